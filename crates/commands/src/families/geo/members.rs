//! Adding and looking up single points.

use potsherd_store::{Element, SortedSetRef};

use super::grid::{Cell, FINEST, geohash};
use super::point::Point;
use super::{parse_unit, reply_distance};
use crate::command::Handler;
use crate::families::rows::{READS, UPDATES};
use crate::families::sorted_sets::{AddOptions, add_members, view};
use crate::prelude::*;

const fn lookup(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).reads().quick().keys(READS)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("geoadd", -5, geoadd).stores().quick().keys(UPDATES)
        .doc("3.2.0", "key [NX | XX] [CH] (longitude latitude member)...",
            "Adds points to a sorted set, or moves them."),
    lookup("geopos", -2, geopos)
        .doc("3.2.0", "key [member...]", "Gives the longitude and latitude of members."),
    lookup("geohash", -2, geohashes)
        .doc("3.2.0", "key [member...]", "Gives the standard geohashes of members."),
    lookup("geodist", -4, geodist)
        .doc("3.2.0", "key member1 member2 [M | KM | FT | MI]",
            "Measures the distance between two members."),
];

#[inline]
pub(super) fn position(set: SortedSetRef, member: &[u8]) -> Option<Point> {
    set.score(Element::Bytes(member)).map(|score| Cell::of_score(score).centre())
}

fn geoadd(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut triples, mut options) = (args.skip(1), AddOptions::empty());
    while triples.get(0).is_some_and(|text| text.len() == 2) {
        options |= match &*triples.word(0) {
            b"NX" => AddOptions::NX,
            b"XX" => AddOptions::XX,
            b"CH" => AddOptions::CH,
            _ => break,
        };
        triples = triples.skip(1);
    }
    let count = triples.len() / 3;
    if count == 0 || triples.len() != 3 * count || options.contains(AddOptions::NX | AddOptions::XX)
    {
        return Err(Error::Syntax);
    }
    let score_of =
        |at: usize| Ok(Cell::around(Point::parse(&triples, 3 * at)?, FINEST).scores().start);
    add_members(cx, args.key(0), reply, options, count, score_of, |at| triples.at(3 * at + 2))
}

fn geopos(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let set = view(cx.read(args.key(0)))?;
    reply.array(args.len() - 1);
    for member in args.skip(1).iter() {
        match position(set, member) {
            Some(point) => point.reply(reply),
            None => reply.null_array(),
        }
    }
    Ok(())
}

fn geohashes(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let set = view(cx.read(args.key(0)))?;
    reply.array(args.len() - 1);
    args.skip(1).iter().for_each(|member| reply.bulk_or_null(position(set, member).map(geohash)));
    Ok(())
}

fn geodist(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let unit = match args.len() {
        3 => 1.0,
        4 => parse_unit(args, 3)?,
        _ => return Err(Error::Syntax),
    };
    let set = view(cx.read(args.key(0)))?;
    match position(set, args.at(1)).zip(position(set, args.at(2))) {
        Some((from, to)) => reply_distance(reply, from.distance_to(to) / unit),
        None => reply.null(),
    }
    Ok(())
}
