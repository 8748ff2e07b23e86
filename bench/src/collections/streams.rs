use super::{Collections, Command, LARGE, MEDIUM, MEMBER, SMALL, Type, one_after_another, value};
use crate::load::{Operation, Shape, Template};

/// Only weighed.
pub(super) const STREAMS: Type = Type {
    name: "streams",
    sizes: &[],
    memory_goals: &[(SMALL, None), (MEDIUM, None), (LARGE, None)],
    fill: |streams| add(streams, ""),
    length: "XLEN",
    commands: |_| Vec::new(),
};

/// Their entries keep the IDs from 1-0 on.
pub(super) const FIXED_STREAMS: Type = Type {
    name: "fixed streams",
    sizes: &[SMALL, LARGE],
    memory_goals: &[],
    fill: fill_with_group,
    length: "XLEN",
    commands: reads,
};

/// They lose an entry for each that they gain.
pub(super) const CAPPED_STREAMS: Type =
    Type { name: "capped streams", commands: writes, ..FIXED_STREAMS };

/// `words` with the key in place of `_`, and a value in place of `?`.
fn call(streams: &Collections, words: &str, shape: Shape) -> Operation {
    let (name, rest) = words.split_once(' ').expect("every command has a key");
    let arguments = rest.split_whitespace().map(|word| match word {
        "_" => streams.key(),
        "?" => value(),
        _ => Template::text(word),
    });
    let request = Template::command(name, arguments);
    Operation { request, ..streams.call(name, [], Template::any(shape)) }
}

fn add(streams: &Collections, trimming: &str) -> Operation {
    call(streams, &format!("XADD _ {trimming} * event ?"), Shape::Bulk)
}

fn fill_with_group(streams: &Collections) -> Operation {
    let script = "for n = 1, ARGV[1] do redis.call('xadd', KEYS[1], '1-*', 'event', ARGV[2]) end \
                  return redis.call('xgroup', 'create', KEYS[1], 'workers', 0)";
    let [script, one, count] = [script, "1", &streams.members.to_string()].map(Template::text);
    let request = Template::command("EVAL", [script, one, streams.key(), count, value()]);
    let mut operation = Operation { request, ..streams.call("EVAL", [], Template::ok()) };
    operation.draws[MEMBER] = 0..1;
    operation
}

fn reads(streams: &Collections) -> Vec<Command> {
    let list = |words: &str| call(streams, words, Shape::Array);
    let [before, middle] = [1, 0].map(|back| format!("1-{}", streams.members / 2 - back));
    let acknowledge = || call(streams, &format!("XACK _ workers {middle}"), Shape::Integer);
    let rewind = list(&format!("XGROUP SETID _ workers {before}"));
    let rewind = Operation { reply: Template::ok(), ..rewind };
    let read = one_after_another(rewind, list("XREADGROUP GROUP workers ann COUNT 1 STREAMS _ >"));
    let claim = list(&format!("XCLAIM _ workers bob 0 {middle} FORCE"));
    vec![
        ("XLEN", vec![call(streams, "XLEN _", Shape::Integer)]),
        ("XRANGE of 10", vec![list("XRANGE _ - + COUNT 10")]),
        ("XREVRANGE of 1", vec![list("XREVRANGE _ + - COUNT 1")]),
        ("XREAD of 5", vec![list(&format!("XREAD COUNT 5 STREAMS _ {before}"))]),
        ("SETID then XREADGROUP then XACK", one_after_another(read[0].clone(), acknowledge())),
        ("XCLAIM then XACK", one_after_another(claim, acknowledge())),
        ("XPENDING", vec![list("XPENDING _ workers - + 10")]),
        ("XINFO STREAM", vec![list("XINFO STREAM _")]),
    ]
}

fn writes(streams: &Collections) -> Vec<Command> {
    let cap = format!("MAXLEN {}", streams.members);
    let trim = call(streams, &format!("XTRIM _ {cap}"), Shape::Integer);
    let read =
        call(streams, "XREADGROUP GROUP workers ann COUNT 1 NOACK STREAMS _ >", Shape::Array);
    vec![
        ("XADD MAXLEN", vec![add(streams, &cap)]),
        ("XADD MAXLEN ~", vec![add(streams, &cap.replace(' ', " ~ "))]),
        ("XADD then XTRIM", one_after_another(add(streams, ""), trim)),
        ("XADD then XREADGROUP", one_after_another(add(streams, &cap), read)),
    ]
}
