use super::{Collections, Command, LARGE, MEDIUM, SMALL, Type, member, one_after_another};
use crate::load::{Shape, Template};

pub(super) const LISTS: Type = Type {
    name: "lists",
    sizes: &[SMALL, MEDIUM, LARGE],
    memory_goals: &[(SMALL, None), (MEDIUM, None), (LARGE, None)],
    fill: |lists| lists.call("RPUSH", [member()], Template::any(Shape::Integer)),
    length: "LLEN",
    commands,
};

fn commands(lists: &Collections) -> Vec<Command> {
    let (bulk, array) = (|| Template::any(Shape::Bulk), Template::any(Shape::Array));
    let push =
        |command| lists.call(command, [member()], Template::integer(i64::from(lists.members) + 1));
    let kept = ["0".into(), (lists.members - 1).to_string()].map(Template::text);
    let trim = lists.call("LTRIM", kept, Template::ok());
    let middle = Template::text((lists.members / 2).to_string());
    vec![
        ("LPUSH then RPOP", one_after_another(push("LPUSH"), lists.call("RPOP", [], bulk()))),
        ("RPUSH then LPOP", one_after_another(push("RPUSH"), lists.call("LPOP", [], bulk()))),
        ("LPUSH then LTRIM", one_after_another(push("LPUSH"), trim)),
        ("LINDEX", vec![lists.call("LINDEX", [middle], bulk())]),
        ("LRANGE of 10", vec![lists.call("LRANGE", ["0", "9"].map(Template::text), array)]),
    ]
}
