use super::{Collections, Command, LARGE, MEDIUM, MEMBER, SMALL, Type, member};
use crate::load::{Shape, Template};

pub(super) const SETS: Type = Type {
    name: "sets",
    sizes: &[SMALL, MEDIUM, LARGE],
    memory_goals: &[(SMALL, Some(0.8)), (MEDIUM, None), (LARGE, Some(0.7))],
    fill: |sets| sets.call("SADD", [member()], Template::integer(1)),
    length: "SCARD",
    commands: |sets| commands(sets, member),
};

pub(super) const INTEGER_SETS: Type = Type {
    name: "integer sets",
    sizes: &[4 * MEDIUM],
    memory_goals: &[(SMALL, Some(0.8)), (MEDIUM, None), (LARGE, Some(0.7))],
    fill: |sets| sets.call("SADD", [Template::digits(MEMBER)], Template::integer(1)),
    length: "SCARD",
    commands: |sets| commands(sets, || Template::digits(MEMBER)),
};

fn commands(sets: &Collections, member: fn() -> Template) -> Vec<Command> {
    let change = |command| {
        sets.on_spare_member(sets.call(command, [member()], Template::any(Shape::Integer)))
    };
    let mut commands = vec![
        ("SISMEMBER", vec![sets.call("SISMEMBER", [member()], Template::integer(1))]),
        ("SADD and SREM", vec![change("SADD"), change("SREM")]),
        ("SRANDMEMBER", vec![sets.call("SRANDMEMBER", [], Template::any(Shape::Bulk))]),
    ];
    if sets.members <= SMALL {
        commands.push(("SMEMBERS", vec![sets.call("SMEMBERS", [], Template::any(Shape::Array))]));
    }
    commands
}
