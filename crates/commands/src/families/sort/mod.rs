//! SORT, which orders a list, a set or a sorted set, and can join it with other keys.

mod held;
mod options;
mod order;
mod pattern;

use potsherd_store::End::{Back, Front};
use potsherd_store::{Element, ListRef, SetRef, SortedSetRef, Type};

use self::held::Held;
use self::options::{Options, find_destination, may_stray};
use self::pattern::look_up;
use super::sizes::{Allowance, check_room};
use crate::prelude::*;

pub(super) const CATEGORIES: Categories = Categories::SET
    .union(Categories::SORTEDSET)
    .union(Categories::LIST)
    .union(Categories::DANGEROUS);

const SOURCE: KeySpec = KeySpec::first(KeyUse::READS);
/// Clients are told that there are such keys, though no argument is one.
const NAMED_BY_PATTERNS: KeySpec = KeySpec::optional(2, None, |_| None, KeyUse::READS);
const DESTINATION: KeySpec = KeySpec::optional(2, None, find_destination, KeyUse::OVERWRITES);

const fn row(name: &'static str) -> Command {
    Command::new(name, -2, sort).with(Flags::LONG_REPLY).route(Route::KeysAndPatterns(may_stray))
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    row("sort").stores().grows_to(|args| find_destination(args).is_none().then_some(0))
        .keys(&[SOURCE, NAMED_BY_PATTERNS, DESTINATION])
        .effect(restate::stored_value)
        .doc("1.0.0",
            "key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC | DESC] [ALPHA] \
             [STORE destination]",
            "Lists or stores the elements of a collection in order, or values that they name."),
    row("sort_ro").reads().keys(&[SOURCE, NAMED_BY_PATTERNS])
        .doc("7.0.0", "key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC | DESC] [ALPHA]",
            "SORT, without STORE."),
];

fn sort(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut options = Options::parse(cx, args)?;
    let must_repeat = cx.is_in_script || options.destination.is_some();
    let entry = cx.read(args.key(0));
    // A set has no order of its own that another server would share.
    if options.keeps_order
        && must_repeat
        && entry.is_some_and(|it| it.kind().value_type() == Type::Set)
    {
        (options.keeps_order, options.by, options.is_alphabetic) = (false, None, true);
    }
    let elements = entry.map_or(Ok(Held::with_capacity(0)), |entry| hold(entry, &options))?;
    if options.keeps_order {
        return deliver(cx, elements.iter(), &options, reply);
    }
    let ranks = order::arrange(cx, &elements, &options)?;
    deliver(cx, ranks.iter().map(|(_, index)| elements.at(*index)), &options, reply)
}

/// Copies all that have to be sorted, or else only those that LIMIT leaves.
fn hold(entry: Entry, options: &Options) -> Result<Held> {
    let window = |len| if options.keeps_order { options.window(len) } else { 0..len };
    let from = if options.keeps_order && options.is_descending { Back } else { Front };
    let ranks = |len: usize| match (window(len), from) {
        (window, Front) => window,
        (window, Back) => len - window.end..len - window.start,
    };
    Ok(match entry.kind().value_type() {
        Type::List => {
            let list = ListRef::new(entry);
            Held::of(list.range(ranks(list.len()), from), window(list.len()).len())
        }
        Type::SortedSet => {
            let set = SortedSetRef::new(entry);
            let members = set.range(ranks(set.len()), from).map(|item| item.member);
            Held::of(members, window(set.len()).len())
        }
        Type::Set => {
            let set = SetRef::new(entry);
            let window = window(set.len());
            Held::of(set.iter().take(window.end).skip(window.start), window.len())
        }
        _ => return Err(Error::WrongType),
    })
}

/// GET can repeat a large value any number of times.
fn deliver<'e>(
    cx: &mut Context,
    elements: impl ExactSizeIterator<Item = Element<'e>> + Clone,
    Options { gets, destination, .. }: &Options,
    reply: &mut Reply,
) -> Result {
    let (settings, allowance, start) = (cx.settings, Allowance::of(cx), reply.mark());
    match (*destination, gets.len()) {
        (None, 0) => {
            reply.array(elements.len());
            elements.for_each(|element| reply.bulk(element.text()));
        }
        (None, count) => {
            reply.array(elements.len() * count);
            look_up(cx, elements, gets, |found| {
                allowance.check_reply(reply, start)?;
                reply.bulk_or_null(found.map(Element::text));
                Ok(())
            })?;
        }
        (Some(key), 0) => store(cx, key, elements, reply),
        (Some(key), _) => {
            let mut results = Held::with_capacity(elements.len());
            look_up(cx, elements, gets, |found| {
                allowance.check(results.bytes())?;
                results.push(found);
                check_room(results.bytes(), settings)
            })?;
            store(cx, key, results.iter(), reply);
        }
    }
    Ok(())
}

fn store<'e>(
    cx: &mut Context,
    key: Key,
    elements: impl ExactSizeIterator<Item = Element<'e>> + Clone,
    reply: &mut Reply,
) {
    reply.count(elements.len());
    let mut place = cx.write(key);
    if elements.len() == 0 {
        place.delete();
    } else {
        place.put_list(elements);
        place.notify(EventClass::List, "sortstore");
    }
}
