use super::{Group, array, integer};
use crate::load::{FIRST_STAMP, Shape, Template};

pub(super) fn groups() -> Vec<Group> {
    // Each circle holds some ten of the small set's members, and some seventy of the large one's.
    vec![group(30, 20_000, 30.0), group(100_000, 1, 1.3)]
}

/// The members lie at random within a degree each way. `radius` is in kilometres.
fn group(members: u32, keys: u32, radius: f64) -> Group {
    let mut group = Group::new(format!("geo sets of {members}"), keys, members);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut point = || format!("{:.6} {:.6}", 10.0 + rng.f64(), 50.0 + rng.f64());
    let located = (0..members).map(|member| format!("{} m:{}", point(), FIRST_STAMP + member));
    for batch in Vec::from_iter(located).chunks(5000) {
        group.load(&format!("GEOADD @model {}", batch.join(" ")), integer());
    }
    group.copy_model("");

    let circle = format!("GEOSEARCH @$K FROMMEMBER m:$N BYRADIUS {radius} km");
    let side = 2.0 * radius;
    let nearest =
        format!("GEOSEARCH @$K FROMMEMBER m:$N BYBOX {side} {side} km COUNT 5 WITHDIST WITHCOORD");
    group.case("GEOPOS", "GEOPOS @$K m:$N", array());
    group.case("GEODIST", "GEODIST @$K m:$N m:$M km", Template::any(Shape::Bulk));
    group.case("GEOSEARCH of a circle", &circle, array());
    group.case("GEOSEARCH of the nearest 5 in a box", &nearest, array());
    // One more member moves about, so that the others stay spread.
    group.mix("GEOADD", (0..64).map(|_| format!("GEOADD @$K {} rover", point())), integer());
    group
}
