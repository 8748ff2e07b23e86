use super::{Collections, Command, LARGE, MEDIUM, MEMBER, SMALL, Type, member, value};
use crate::load::{Shape, Template};

pub(super) const HASHES: Type = Type {
    name: "hashes",
    sizes: &[SMALL, 4 * MEDIUM, LARGE],
    memory_goals: &[(SMALL, Some(0.8)), (MEDIUM, None), (LARGE, Some(0.7))],
    fill: |hashes| hashes.call("HSET", [member(), value()], Template::integer(1)),
    length: "HLEN",
    commands,
};

/// The peers round each field up to their allocator's sizes, so the ratio varies with its length.
pub(super) const SHORT_HASHES: Type = Type {
    name: "hashes with 8 B values",
    sizes: &[],
    fill: |hashes| hashes.call("HSET", [member(), Template::letters(MEMBER)], Template::integer(1)),
    ..HASHES
};

fn commands(hashes: &Collections) -> Vec<Command> {
    let integer = || Template::any(Shape::Integer);
    let churn = [
        hashes.call("HSET", [member(), value()], integer()),
        hashes.call("HDEL", [member()], integer()),
    ];
    let mut commands = vec![
        ("HGET", vec![hashes.call("HGET", [member()], Template::bulk(value()))]),
        ("HSET", vec![hashes.call("HSET", [member(), value()], Template::integer(0))]),
        ("HINCRBY", vec![hashes.call("HINCRBY", ["hits", "1"].map(Template::text), integer())]),
        ("HSET and HDEL", churn.map(|change| hashes.on_spare_member(change)).into()),
    ];
    if hashes.members <= SMALL {
        commands.push(("HGETALL", vec![hashes.call("HGETALL", [], Template::any(Shape::Array))]));
    }
    commands
}
