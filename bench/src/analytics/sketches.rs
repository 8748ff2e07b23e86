use super::{Group, integer};
use crate::load::Template;

pub(super) fn groups() -> Vec<Group> {
    // Only the last is dense.
    vec![group(50, 50_000), group(1000, 5000), group(50_000, 1000)]
}

fn group(elements: u32, keys: u32) -> Group {
    let mut group = Group::new(format!("HyperLogLogs of {elements}"), keys, elements);
    group.load("PFADD @model user:$N", integer());
    group.load("PFADD @model:other other:$N", integer());
    group.copy_model("");
    group.copy_model(":other");
    group.case("PFADD", "PFADD @$K user:$N", Template::integer(0));
    group.case("PFCOUNT", "PFCOUNT @$K", integer());
    group.case("PFCOUNT of 2", "PFCOUNT @$K @$J:other", integer());
    group.case("PFMERGE of 2", "PFMERGE @result @$K @$J:other", Template::ok());
    group
}
