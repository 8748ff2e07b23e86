//! COMMAND DOCS and the HELP subcommands, both made from the rows' summaries and syntax.

use std::iter::Peekable;

use crate::Table;
use crate::families::sizes::Allowance;
use crate::prelude::*;

/// The row for a `parent|help` subcommand.
pub(crate) const fn help(name: &'static str) -> Command {
    Command::new(name, 2, list_subcommands).anytime().doc("5.0.0", "", "Shows this list.")
}

fn list_subcommands(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let parent = cx.command.name.trim_end_matches("|help");
    let children = Table::get().subcommands(parent);
    reply.array(1 + 2 * children.clone().count());
    reply
        .status(format_args!("{} <subcommand> [argument...], with one of:", parent.to_uppercase()));
    for child in children {
        let name = child.name[parent.len() + 1..].to_uppercase();
        reply.status(format!("{name} {}", child.syntax).trim_end());
        reply.status(format_args!("    {}", child.summary));
    }
    Ok(())
}

pub(super) fn docs(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let table = Table::get();
    let commands: Vec<_> = match args.len() {
        0 => table.top_level().collect(),
        _ => args.iter().filter_map(|name| table.find(name)).collect(),
    };
    let start = reply.mark();
    reply.map(commands.len());
    for command in commands {
        Allowance::of(cx).check_reply(reply, start)?;
        document(command, reply);
    }
    Ok(())
}

fn document(command: &Command, reply: &mut Reply) {
    let arguments = parse_syntax(command.syntax);
    let children: Vec<_> = Table::get().subcommands(command.name).collect();
    reply.bulk(command.name);
    reply.map(3 + usize::from(!arguments.is_empty()) + usize::from(!children.is_empty()));
    let fields = ["summary", command.summary, "since", command.since, "group", command.group];
    fields.iter().for_each(|text| reply.bulk(text));
    reply_arguments(&arguments, reply);
    if !children.is_empty() {
        reply.bulk("subcommands");
        reply.map(children.len());
        children.iter().for_each(|child| document(child, reply));
    }
}

#[derive(Debug, Default)]
struct Argument {
    name: String,
    kind: &'static str,
    /// The literal word that introduces it.
    token: Option<String>,
    flags: Vec<&'static str>,
    children: Vec<Argument>,
}

fn reply_arguments(arguments: &[Argument], reply: &mut Reply) {
    if arguments.is_empty() {
        return;
    }
    reply.bulk("arguments");
    reply.array(arguments.len());
    for Argument { name, kind, token, flags, children } in arguments {
        let extras = [token.is_some(), !flags.is_empty(), !children.is_empty()];
        reply.map(2 + extras.into_iter().filter(|present| *present).count());
        ["name", name, "type", kind].iter().for_each(|text| reply.bulk(text));
        token.iter().flat_map(|token| ["token", token]).for_each(|text| reply.bulk(text));
        if !flags.is_empty() {
            reply.bulk("flags");
            reply.set(flags.len());
            flags.iter().for_each(|flag| reply.status(flag));
        }
        reply_arguments(children, reply);
    }
}

fn parse_syntax(syntax: &str) -> Vec<Argument> {
    let spaced = ["[", "]", "(", ")", "|", "..."]
        .iter()
        .fold(syntax.to_owned(), |text, mark| text.replace(mark, &format!(" {mark} ")));
    let mut words = spaced.split_whitespace().peekable();
    let arguments = parse_sequence(&mut words);
    debug_assert_eq!(words.next(), None, "in {syntax}");
    arguments
}

fn parse_sequence<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> Vec<Argument> {
    let mut sequence = Vec::new();
    while let Some(word) = words.next_if(|word| !matches!(*word, "]" | ")" | "|")) {
        let mut argument = match word {
            "[" | "(" => parse_group(words),
            _ if word.contains(char::is_lowercase) => named(word),
            token => Argument { kind: "pure-token", token: Some(token.to_owned()), ..named(token) },
        };
        argument.flags.extend((word == "[").then_some("optional"));
        argument.flags.extend(words.next_if_eq(&"...").map(|_| "multiple"));
        sequence.push(argument);
    }
    sequence
}

/// Reads up to and including the closing bracket.
fn parse_group<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> Argument {
    let mut choices = Vec::new();
    loop {
        let mut sequence = parse_sequence(words);
        let token = match &sequence[..] {
            [first, next, ..] if first.kind == "pure-token" && next.token.is_none() => {
                sequence.remove(0).token
            }
            _ => None,
        };
        let choice = combine("block", sequence);
        choices.push(Argument { token: token.or(choice.token.clone()), ..choice });
        if words.next() != Some("|") {
            return combine("oneof", choices);
        }
    }
}

fn combine(kind: &'static str, mut children: Vec<Argument>) -> Argument {
    match &children[..] {
        [_] => children.remove(0),
        _ => Argument { name: format!("{}-{kind}", children[0].name), kind, children, ..named("") },
    }
}

/// An argument's type follows from its name.
fn named(name: &str) -> Argument {
    let kind = match name.trim_end_matches(char::is_numeric) {
        "key" | "newkey" | "source" | "destination" => "key",
        "pattern" => "pattern",
        "unix-time-seconds" | "unix-time-milliseconds" => "unix-time",
        "amount" | "score" | "weight" | "timeout" => "double",
        "seconds" | "milliseconds" | "count" | "index" | "offset" | "start" | "end" | "stop"
        | "increment" | "decrement" | "length" | "cursor" | "numkeys" | "numfields" | "limit"
        | "rank" | "id" => "integer",
        _ => "string",
    };
    Argument { name: name.to_lowercase(), kind, ..Argument::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn syntax_becomes_nested_arguments() {
        let [key, choice] = &parse_syntax("key... [EX seconds | KEEPTTL]")[..] else { panic!() };
        assert_eq!((key.kind, &key.flags[..]), ("key", &["multiple"][..]));
        assert_eq!((choice.kind, &choice.flags[..]), ("oneof", &["optional"][..]));
        let choices: Vec<_> =
            choice.children.iter().map(|c| (c.kind, c.token.as_deref())).collect();
        assert_eq!(choices, [("integer", Some("EX")), ("pure-token", Some("KEEPTTL"))]);
    }

    #[test]
    fn every_row_has_syntax_that_parses() {
        for command in Table::get().commands() {
            assert_eq!(parse_syntax(command.syntax).is_empty(), command.syntax.is_empty());
        }
    }
}
