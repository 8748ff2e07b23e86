use super::{Group, array, integer};
use crate::load::Template;

pub(super) fn groups() -> Vec<Group> {
    let small = Vec::from_iter((0..1024).step_by(37).map(|offset: u32| offset.to_string()));
    vec![group("128 B", 128, 100_000, &small), group("2 MB", 2_000_000, 8, &["$N".into()])]
}

fn group(size: &str, len: usize, keys: u32, offsets: &[String]) -> Group {
    // A drawn number is written from ten million up, so these are the last bits of 2 MB.
    let mut group = Group::new(format!("bitmaps of {size}"), keys, 5_999_000);
    let (mut rng, last) = (fastrand::Rng::with_seed(1), 8 * len - 1);
    let text = String::from_iter((0..len).map(|_| rng.alphanumeric()));
    group.load(&format!("SET @model {text}"), Template::ok());
    group.load(&format!("SETBIT @model:last {last} 1"), Template::integer(0));
    // A copy may share its bytes with the model until it is changed.
    for suffix in ["", ":last"] {
        group.copy_model(suffix);
        group.load(&format!("SETBIT @$K{suffix} 0 0"), Template::integer(0));
    }

    let each = |command: &'static str| offsets.iter().map(move |at| command.replace('%', at));
    group.mix("GETBIT", each("GETBIT @$K %"), integer());
    group.mix("SETBIT", each("SETBIT @$K % 1").chain(each("SETBIT @$K % 0")), integer());
    group.mix("BITFIELD", each("BITFIELD @$K INCRBY u8 % 1 GET i16 8"), array());
    group.case("BITCOUNT", "BITCOUNT @$K", integer());
    group.case("BITPOS of the last bit", "BITPOS @$K:last 1", Template::integer(last as i64));
    group.case("BITOP of 2", "BITOP AND @result @$K @$J", Template::integer(len as i64));
    group
}
