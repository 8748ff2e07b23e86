use super::{Collections, Command, LARGE, MEDIUM, MEMBER, SMALL, Type, member};
use crate::load::{Operation, Shape, Template};

pub(super) const SORTED_SETS: Type = Type {
    name: "sorted sets",
    sizes: &[SMALL, MEDIUM, LARGE],
    memory_goals: &[(SMALL, Some(0.8)), (MEDIUM, None), (LARGE, Some(0.7))],
    fill: |sets| sets.call("ZADD", [Template::digits(MEMBER), member()], Template::integer(1)),
    length: "ZCARD",
    commands,
};

/// Their scores need all eight bytes of a double.
pub(super) const FRACTIONAL_SORTED_SETS: Type = Type {
    name: "fractional sorted sets",
    sizes: &[],
    fill: |sets| {
        let score = Template::digits(MEMBER).then(Template::text(".12345678"));
        sets.call("ZADD", [score, member()], Template::integer(1))
    },
    ..SORTED_SETS
};

/// A further draw, as wide as the scores that were loaded.
const SCORE: usize = 2;

fn commands(sets: &Collections) -> Vec<Command> {
    let [integer, bulk, array] =
        [Shape::Integer, Shape::Bulk, Shape::Array].map(|shape| move || Template::any(shape));
    let with_score = |mut operation: Operation| {
        operation.draws.push(0..sets.members);
        operation
    };
    let add = |reply| with_score(sets.call("ZADD", [Template::digits(SCORE), member()], reply));
    let churn = [add(integer()), sets.call("ZREM", [member()], integer())];
    let top = ["0", "9", "REV", "WITHSCORES"].map(Template::text);
    let [to, by, limit, offset, count] = ["+inf", "BYSCORE", "LIMIT", "0", "5"].map(Template::text);
    let window = [Template::digits(MEMBER), to, by, limit, offset, count];
    vec![
        ("ZSCORE", vec![sets.call("ZSCORE", [member()], bulk())]),
        ("ZRANK", vec![sets.call("ZRANK", [member()], integer())]),
        ("ZRANGE of the top 10", vec![sets.call("ZRANGE", top, array())]),
        ("ZRANGE of 5 by score", vec![sets.call("ZRANGE", window, array())]),
        ("ZADD", vec![add(Template::integer(0))]),
        ("ZINCRBY", vec![sets.call("ZINCRBY", [Template::text("1"), member()], bulk())]),
        ("ZADD and ZREM", churn.map(|change| sets.on_spare_member(change)).into()),
    ]
}
