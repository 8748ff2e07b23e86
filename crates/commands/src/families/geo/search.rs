//! Finding the members within a circle or a box.

use potsherd_store::End::Front;
use potsherd_store::{Scored, SortedSetRef};

use super::area::Area;
use super::grid::Cell;
use super::query::Form::{self, Radius, RadiusByMember, Search, SearchStore};
use super::query::Query;
use super::reply_distance;
use crate::command::Handler;
use crate::families::rows::READS;
use crate::families::sequence::sort_window;
use crate::families::sorted_sets::{Built, view};
use crate::prelude::*;

const fn listing(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).reads().with(Flags::LONG_REPLY).keys(READS)
}

const fn storing(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).stores().with(Flags::AMPLIFIES).with(Flags::LONG_REPLY)
}

/// For a form that stores only if one of its options says so.
fn nothing_unless_stored(args: &Args) -> Option<usize> {
    let is_store = |index| matches!(&*args.word(index), b"STORE" | b"STOREDIST");
    (!(1..args.len()).any(is_store)).then_some(0)
}

type Find = fn(&Args) -> Option<usize>;

const fn keys_of(form: Form, store: Find, store_distance: Find) -> [KeySpec; 3] {
    let start = form.options() as u8 + 1;
    [
        KeySpec::first(KeyUse::READS),
        KeySpec::optional(start, Some("STORE"), store, KeyUse::OVERWRITES),
        KeySpec::optional(start, Some("STOREDIST"), store_distance, KeyUse::OVERWRITES),
    ]
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    listing("geosearch", -7, |cx, args, reply| search(cx, args, reply, Search))
        .doc("6.2.0",
            "key (FROMMEMBER member | FROMLONLAT longitude latitude) \
             (BYRADIUS radius (M | KM | FT | MI) | BYBOX width height (M | KM | FT | MI)) \
             [ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
            "Lists the members within a circle or a box."),
    storing("geosearchstore", -8, |cx, args, reply| search(cx, args, reply, SearchStore))
        .keys(&[KeySpec::first(KeyUse::OVERWRITES), KeySpec::at(2, KeyUse::READS)])
        .effect(restate::value)
        .doc("6.2.0",
            "destination source (FROMMEMBER member | FROMLONLAT longitude latitude) \
             (BYRADIUS radius (M | KM | FT | MI) | BYBOX width height (M | KM | FT | MI)) \
             [ASC | DESC] [COUNT count [ANY]] [STOREDIST]",
            "Stores the members that GEOSEARCH would list, with their positions or distances."),
    storing("georadius", -6, |cx, args, reply| search(cx, args, reply, Radius))
        .grows_to(nothing_unless_stored)
        .keys(&const { keys_of(
            Radius,
            |args| Radius.key_after(b"STORE", args),
            |args| Radius.key_after(b"STOREDIST", args),
        ) })
        .effect(restate::stored_value)
        .doc("3.2.0",
            "key longitude latitude radius (M | KM | FT | MI) [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
            "The old form of GEOSEARCH and GEOSEARCHSTORE, for a circle round a point."),
    storing("georadiusbymember", -5, |cx, args, reply| search(cx, args, reply, RadiusByMember))
        .grows_to(nothing_unless_stored)
        .keys(&const { keys_of(
            RadiusByMember,
            |args| RadiusByMember.key_after(b"STORE", args),
            |args| RadiusByMember.key_after(b"STOREDIST", args),
        ) })
        .effect(restate::stored_value)
        .doc("3.2.0",
            "key member radius (M | KM | FT | MI) [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
            "The old form of GEOSEARCH and GEOSEARCHSTORE, for a circle round a member."),
    listing("georadius_ro", -6, |cx, args, reply| search(cx, args, reply, Radius))
        .doc("3.2.10",
            "key longitude latitude radius (M | KM | FT | MI) [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC]",
            "GEORADIUS, without the options that store."),
    listing("georadiusbymember_ro", -5, |cx, args, reply| search(cx, args, reply, RadiusByMember))
        .doc("3.2.10",
            "key member radius (M | KM | FT | MI) [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC]",
            "GEORADIUSBYMEMBER, without the options that store."),
];

struct Hit<'a> {
    item: Scored<'a>,
    /// In metres.
    distance: f64,
    /// How many were found before it, which settles ties.
    turn: usize,
}

fn search(cx: &mut Context, args: &Args, reply: &mut Reply, form: Form) -> Result {
    let source = args.key(form.source());
    view(cx.read(source))?;
    let set = view(cx.peek(source))?;
    let query = Query::parse(cx.command, form, args, set)?;
    let hits = find(set, &query);
    let Some(destination) = query.destination else {
        reply.array(hits.len());
        hits.iter().for_each(|hit| reply_hit(reply, hit, &query));
        return Ok(());
    };
    let score = |hit: &Hit| match query.stores_distance {
        true => hit.distance / query.unit,
        false => hit.item.score,
    };
    let mut items = Vec::from_iter(hits.iter().map(|hit| Scored { score: score(hit), ..hit.item }));
    items.sort_unstable_by(Scored::compare);
    let event = if form == SearchStore { "geosearchstore" } else { "georadiusstore" };
    Built::of(cx, items.iter().copied(), items.len()).store_as(event, cx, destination, reply);
    Ok(())
}

fn find<'a>(set: SortedSetRef<'a>, query: &Query) -> Vec<Hit<'a>> {
    let count = query.count.unwrap_or(usize::MAX);
    let enough = if query.takes_any { count } else { usize::MAX };
    let (area, mut hits) = (Area::new(query.centre, query.shape), Vec::with_capacity(32));
    'cells: for scores in area.cells().map(Cell::scores) {
        let from_start = set.range(set.count_by_score(|it| it < scores.start)..set.len(), Front);
        for item in from_start.take_while(|item| item.score < scores.end) {
            if let Some(distance) = area.distance_to(Cell::of_score(item.score).centre()) {
                hits.push(Hit { item, distance, turn: hits.len() });
                if hits.len() == enough {
                    break 'cells;
                }
            }
        }
    }
    // A COUNT without ANY asks for the nearest.
    if let Some(is_descending) = query.is_descending.or((count < enough).then_some(false)) {
        // No distance is negative, so their bits are in the same order as they are.
        let flip = if is_descending { u64::MAX } else { 0 };
        let rank = |hit: &Hit| (hit.distance.to_bits() ^ flip, hit.turn);
        let window = 0..count.min(hits.len());
        sort_window(&mut hits, window, |first, second| rank(first).cmp(&rank(second)));
    }
    hits
}

fn reply_hit(reply: &mut Reply, Hit { item, distance, .. }: &Hit, query: &Query) {
    if query.details() > 0 {
        reply.array(1 + query.details());
    }
    reply.bulk(item.member.text());
    if query.with_distance {
        reply_distance(reply, distance / query.unit);
    }
    if query.with_hash {
        reply.integer(item.score as i64);
    }
    if query.with_position {
        Cell::of_score(item.score).centre().reply(reply);
    }
}
