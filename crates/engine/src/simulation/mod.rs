pub(crate) fn is_dropped(_: crate::sync::Rule) -> bool {
    false
}
pub(crate) fn let_others_run() {}
