//! COMMAND: the table, as clients read it.

use super::{docs, help};
use crate::families::rows::UNORDERED;
use crate::families::sizes::Allowance;
use crate::key_spec::Extent;
use crate::prelude::*;
use crate::{Table, glob};

const fn row(name: &'static str, arity: i32, handler: crate::command::Handler) -> Command {
    Command::new(name, arity, handler).anytime().with(Flags::LONG_REPLY).acl(Categories::CONNECTION)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    row("command", -1, info).tips(UNORDERED)
        .doc("2.8.13", "", "Describes every command."),
    row("command|info", -2, info).tips(UNORDERED)
        .doc("2.8.13", "[name...]", "Gives commands' arity, flags and key positions."),
    row("command|count", 2, count)
        .doc("2.8.13", "", "Counts the commands."),
    row("command|list", -2, list).tips(UNORDERED)
        .doc("7.0.0", "[FILTERBY (MODULE name | ACLCAT category | PATTERN pattern)]",
            "Lists the commands' names."),
    row("command|getkeys", -3, getkeys)
        .doc("2.8.13", "command [argument...]", "Picks out the keys among a command's arguments."),
    row("command|getkeysandflags", -3, getkeysandflags)
        .doc("7.0.0", "command [argument...]", "Gives a command's keys, and what it does to each."),
    row("command|docs", -2, docs::docs).tips(UNORDERED)
        .doc("7.0.0", "[name...]", "Gives commands' summaries and syntax."),
    help("command|help").acl(Categories::CONNECTION),
];

fn count(_: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.count(Table::get().top_level().count());
    Ok(())
}

fn list(_: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut commands: Vec<_> = Table::get().commands().iter().collect();
    if !args.is_empty() {
        if args.len() != 3 || *args.word(0) != *b"FILTERBY" {
            return Err(Error::Syntax);
        }
        match &*args.word(1) {
            b"MODULE" => commands.clear(),
            b"ACLCAT" => {
                let category = Categories::named(args.at(2));
                commands.retain(|c| category.is_some_and(|wanted| c.categories.contains(wanted)));
            }
            b"PATTERN" => {
                let pattern = args.at(2).to_ascii_lowercase();
                commands.retain(|c| glob::matches(&pattern, c.name.as_bytes()));
            }
            _ => return Err(Error::Syntax),
        }
    }
    reply.array(commands.len());
    commands.iter().for_each(|command| reply.bulk(command.name));
    Ok(())
}

/// The keys of the request in `args`, each with what is done to it.
fn keys_of<'a>(args: &Args<'a>) -> Result<Vec<(&'a [u8], KeyUse)>> {
    let command = Table::get().named_by(args).ok_or(Error::Plain("Invalid command specified"))?;
    if command.keys.iter().all(|spec| spec.usage.contains(KeyUse::NOT_KEY)) {
        return Err(Error::Plain("The command has no key arguments"));
    }
    if !command.accepts(args.len()) {
        return Err(Error::Plain("Invalid number of arguments specified for command"));
    }
    let args = args.skip(command.name_len.into());
    let of_spec = |spec: &KeySpec| {
        let usage = spec.usage_with(&args);
        Some(spec.indexes(&args, command.name_len)?.map(move |index| (args.at(index), usage)))
    };
    let by_spec: Option<Vec<_>> = command.keys.iter().map(of_spec).collect();
    let keys: Vec<_> = by_spec.into_iter().flatten().flatten().collect();
    if keys.is_empty() && !command.flags.contains(Flags::NO_MANDATORY_KEYS) {
        return Err(Error::Plain("Invalid arguments specified for command"));
    }
    Ok(keys)
}

fn getkeys(_: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let keys = keys_of(args)?;
    reply.array(keys.len());
    keys.iter().for_each(|(key, _)| reply.bulk(key));
    Ok(())
}

fn getkeysandflags(_: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let keys = keys_of(args)?;
    reply.array(keys.len());
    for (key, usage) in keys {
        reply.array(2);
        reply.bulk(key);
        describe_usage(usage, reply);
    }
    Ok(())
}

fn info(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let table = Table::get();
    let commands: Vec<_> = match args.len() {
        0 => table.top_level().map(Some).collect(),
        _ => args.iter().map(|name| table.find(name)).collect(),
    };
    let start = reply.mark();
    reply.array(commands.len());
    for command in commands {
        Allowance::of(cx).check_reply(reply, start)?;
        match command {
            Some(command) => describe(command, reply),
            None => reply.null(),
        }
    }
    Ok(())
}

fn describe(command: &Command, reply: &mut Reply) {
    reply.array(10);
    reply.bulk(command.name);
    reply.integer(command.arity.into());
    let reported = Flags::from_bits_retain(Flags::ALLOW_BUSY.bits() * 2 - 1);
    let reported = command.flags & reported;
    reply_names(reply, reported.iter_names().map(|(name, _)| name.to_lowercase()));
    fixed_key_range(command).iter().for_each(|number| reply.integer(*number));
    let categories = command.categories.iter_names();
    reply_names(reply, categories.map(|(name, _)| format!("@{}", name.to_lowercase())));

    let tips = [implied_tips(command.route), command.tips].concat();
    reply.set(tips.len());
    tips.iter().for_each(|tip| reply.bulk(tip));
    reply.set(command.keys.len());
    command.keys.iter().for_each(|spec| describe_keys(spec, reply));
    let children: Vec<_> = Table::get().subcommands(command.name).collect();
    if children.is_empty() {
        reply.set(0)
    } else {
        reply.array(children.len())
    }
    children.iter().for_each(|child| describe(child, reply));
}

fn reply_names(reply: &mut Reply, names: impl Iterator<Item = String>) {
    let names: Vec<_> = names.collect();
    reply.set(names.len());
    names.iter().for_each(|name| reply.status(name));
}

/// A cluster client splits a command among servers just as the engine does among shards.
fn implied_tips(route: Route) -> &'static [&'static str] {
    const MULTI: &str = "request_policy:multi_shard";
    const ALL: &str = "request_policy:all_shards";
    const SUM: &str = "response_policy:agg_sum";
    const AGREE: &str = "response_policy:all_succeeded";
    match route {
        Route::PerKey(Join::Sum) => &[MULTI, SUM],
        Route::PerKey(Join::Agree) => &[MULTI, AGREE],
        Route::PerKey(_) => &[MULTI],
        Route::EveryShard(Join::Sum) => &[ALL, SUM],
        Route::EveryShard(Join::Agree) => &[ALL, AGREE],
        Route::EveryShard(_) => &[ALL],
        _ => &[],
    }
}

/// The first key, last key and step, for the keys that need no count to find.
fn fixed_key_range(command: &Command) -> [i64; 3] {
    let ranges = command.keys.iter().filter_map(|spec| {
        let Extent::Range { last, step } = spec.extent else { return None };
        let (start, last) = (i64::from(spec.start), i64::from(last));
        Some([start, if last < 0 { last } else { start + last }, step.into()])
    });
    ranges.reduce(|[first, _, step], [_, last, _]| [first, last, step]).unwrap_or_default()
}

fn describe_usage(usage: KeyUse, reply: &mut Reply) {
    let spell = |name: &str| if name.len() == 2 { name.to_owned() } else { name.to_lowercase() };
    reply_names(reply, usage.iter_names().map(|(name, _)| spell(name)));
}

fn describe_keys(spec: &KeySpec, reply: &mut Reply) {
    reply.map(3);
    reply.bulk("flags");
    describe_usage(spec.usage, reply);
    match spec.extent {
        Extent::Optional { keyword: None, .. } => start_search(reply, "begin_search", "unknown", 0),
        Extent::Optional { keyword: Some(keyword), .. } => {
            describe_keyword(reply, keyword, spec.start.into())
        }
        Extent::Trailing(keyword) => describe_keyword(reply, keyword, -2),
        Extent::Streams => describe_keyword(reply, "STREAMS", spec.start.into()),
        _ => describe_search(reply, "begin_search", "index", &[("index", spec.start.into())]),
    }
    let step = ("keystep", spec.step() as i64);
    let (kind, fields): (_, &[_]) = match spec.extent {
        Extent::Range { last, .. } => ("range", &[("lastkey", last.into()), step, ("limit", 0)]),
        Extent::Counted { .. } => ("keynum", &[("keynumidx", 0), ("firstkey", 1), step]),
        Extent::Optional { keyword: None, .. } => ("unknown", &[]),
        Extent::Optional { .. } => ("range", &[("lastkey", 0), step, ("limit", 0)]),
        Extent::Trailing(_) => ("range", &[("lastkey", -1), step, ("limit", 0)]),
        Extent::Streams => ("range", &[("lastkey", -1), step, ("limit", 2)]),
    };
    describe_search(reply, "find_keys", kind, fields);
}

fn describe_keyword(reply: &mut Reply, keyword: &str, start: i64) {
    start_search(reply, "begin_search", "keyword", 2);
    ["keyword", keyword, "startfrom"].iter().for_each(|text| reply.bulk(text));
    reply.integer(start);
}

fn start_search(reply: &mut Reply, stage: &str, kind: &str, fields: usize) {
    reply.bulk(stage);
    reply.map(2);
    ["type", kind, "spec"].iter().for_each(|text| reply.bulk(text));
    reply.map(fields);
}

fn describe_search(reply: &mut Reply, stage: &str, kind: &str, fields: &[(&str, i64)]) {
    start_search(reply, stage, kind, fields.len());
    for (name, value) in fields {
        reply.bulk(name);
        reply.integer(*value);
    }
}
