//! Hashes.

mod effects;
mod expiry;
mod options;
mod read;
mod write;

use potsherd_store::{Element, HashRef, Type};

use super::collection::{of_type, place_of};
use crate::prelude::*;

pub(super) const FILES: &[&[Command]] = &[read::COMMANDS, write::COMMANDS, expiry::COMMANDS];

/// A missing key counts as an empty hash.
#[inline(always)]
fn view(entry: Option<Entry>, now: u64) -> HashRef {
    entry.map_or_else(HashRef::default, |entry| HashRef::new(entry, now))
}

#[inline(always)]
fn held<'a>(place: &'a Place) -> HashRef<'a> {
    view(place.get(), place.now())
}

#[inline(always)]
fn read_hash<'a>(cx: &'a mut Context, args: &Args) -> Result<HashRef<'a>> {
    let now = cx.now;
    Ok(view(of_type(cx.read(args.key(0)), Type::Hash)?, now))
}

#[inline(always)]
fn write_hash<'a>(cx: &'a mut Context, args: &Args<'a>) -> Result<Place<'a>> {
    let mut place = place_of(cx, args.key(0), Type::Hash)?;
    if held(&place).may_hide_fields() {
        // Any argument may name a field.
        place.expire_named_fields(args.skip(1).iter());
    }
    Ok(place)
}

#[inline(always)]
fn reply_value(reply: &mut Reply, value: Option<Element>) {
    reply.bulk_or_null(value.map(Element::text));
}

fn notify_deletion(place: &mut Place) {
    let is_empty = place.hash().get().is_empty();
    place.notify_removal(EventClass::Hash, "hdel", is_empty);
}
