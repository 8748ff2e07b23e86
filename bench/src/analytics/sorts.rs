use super::{Group, array, integer, joined};
use crate::load::{FIRST_STAMP, Template};

pub(super) fn groups() -> Vec<Group> {
    vec![group(10, 50_000), group(1000, 200)]
}

fn group(len: u32, keys: u32) -> Group {
    let mut group = Group::new(format!("lists of {len}"), keys, len);
    let (mut rng, mut ids) = (fastrand::Rng::with_seed(1), Vec::from_iter(0..len));
    rng.shuffle(&mut ids);
    let id = |index: u32| FIRST_STAMP + ids[index as usize];
    let weights = joined(len, |index| format!("@weight:{} {}", id(index), rng.u32(..100_000)));
    group.load(&format!("RPUSH @model {}", joined(len, |index| id(index).to_string())), integer());
    group.load(&format!("MSET {weights}"), Template::ok());
    group.load("HSET @user:$N name user-number-$N", Template::integer(1));
    group.copy_model("");

    group.case("SORT", "SORT @$K", array());
    group.case("SORT ALPHA of the last 5", "SORT @$K ALPHA DESC LIMIT 0 5", array());
    group.case(
        "SORT with BY and GET",
        "SORT @$K BY @weight:* GET @user:*->name LIMIT 0 10",
        array(),
    );
    group.case("SORT with STORE", "SORT @$K STORE @result", Template::integer(len.into()));
    group
}
