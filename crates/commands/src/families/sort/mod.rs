//! SORT, which orders a list, a set or a sorted set, and can join it with other keys.

mod options;
mod order;
mod pattern;

use potsherd_store::End::{Back, Front};
use potsherd_store::{Element, ElementBuffer, ListRef, SetRef, SortedSetRef, Type};

use self::options::{Options, find_destination, may_stray};
use self::pattern::look_up;
use super::strings::check_room;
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
    row("sort").stores().with(Flags::AMPLIFIES).keys(&[SOURCE, NAMED_BY_PATTERNS, DESTINATION])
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
    // They are copied, because looking up other keys can move them.
    let mut copy = ElementBuffer::default();
    entry.map_or(Ok(()), |entry| copy_elements(entry, &options, &mut copy))?;
    let mut elements = Vec::with_capacity(copy.len());
    elements.extend(copy.iter());
    if options.keeps_order {
        return deliver(cx, elements.into_iter(), &options, reply);
    }
    let indexes = order::arrange(cx, &elements, &options)?;
    deliver(cx, indexes.map(|index| elements[index]), &options, reply)
}

/// Copies all that have to be sorted, or else only those that LIMIT leaves.
fn copy_elements(entry: Entry, options: &Options, copy: &mut ElementBuffer) -> Result {
    let window = |len| if options.keeps_order { options.window(len) } else { 0..len };
    let from = if options.keeps_order && options.is_descending { Back } else { Front };
    let ranks = |len: usize| match (window(len), from) {
        (window, Front) => window,
        (window, Back) => len - window.end..len - window.start,
    };
    match entry.kind().value_type() {
        Type::List => {
            let list = ListRef::new(entry);
            list.range(ranks(list.len()), from).for_each(|element| copy.push(element));
        }
        Type::SortedSet => {
            let set = SortedSetRef::new(entry);
            set.range(ranks(set.len()), from).for_each(|item| copy.push(item.member));
        }
        Type::Set => {
            let (set, window) = (SetRef::new(entry), window(SetRef::new(entry).len()));
            set.iter().take(window.end).skip(window.start).for_each(|member| copy.push(member));
        }
        _ => return Err(Error::WrongType),
    }
    Ok(())
}

fn deliver<'e>(
    cx: &mut Context,
    elements: impl ExactSizeIterator<Item = Element<'e>>,
    options: &Options,
    reply: &mut Reply,
) -> Result {
    let Some(destination) = options.destination else {
        reply.array(elements.len() * options.gets.len().max(1));
        return visit_results(cx, elements, options, |text| reply.bulk_or_null(text));
    };
    let (mut results, mut bytes) = (ElementBuffer::default(), 0);
    visit_results(cx, elements, options, |text| {
        bytes += text.map_or(0, <[u8]>::len);
        results.push(Element::Bytes(text.unwrap_or_default()));
    })?;
    let mut place = cx.write(destination);
    if results.is_empty() {
        place.delete();
    } else {
        let mut list = place.empty_list();
        list.expect(results.len(), bytes);
        results.iter().for_each(|element| list.push(Back, element));
        place.notify(EventClass::List, "sortstore");
    }
    reply.count(results.len());
    Ok(())
}

/// GET can repeat a large value any number of times, so it is stopped at `maxmemory`.
fn visit_results<'e>(
    cx: &mut Context,
    elements: impl Iterator<Item = Element<'e>>,
    options: &Options,
    mut visit: impl FnMut(Option<&[u8]>),
) -> Result {
    const FRAMING: usize = "$0\r\n\r\n".len();
    if options.gets.is_empty() {
        elements.for_each(|element| visit(Some(&element.text())));
        return Ok(());
    }
    let (mut bytes, settings) = (0, cx.settings);
    look_up(cx, elements, &options.gets, |found| {
        let text = found.map(Element::text);
        bytes += FRAMING + text.map_or(0, |text| text.len());
        check_room(bytes, settings).map(|()| visit(text.as_deref()))
    })
}
