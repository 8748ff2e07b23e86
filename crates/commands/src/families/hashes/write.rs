//! Setting, changing and removing fields.

use core::fmt::NumBuffer;

use potsherd_store::{Element, Lifetime};

use super::options::{Options, field_list};
use super::{effects, held, notify_deletion, reply_value, write_hash};
use crate::families::rows::{DELETES, INSERTS, READS_AND_UPDATES, TAKES, UPDATES};
use crate::long_double::LongDouble;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("hset", -4, hset).stores().fast().keys(UPDATES)
        .doc("2.0.0", "key (field value)...", "Sets fields of a hash, and counts the new ones."),
    Command::new("hmset", -4, hmset).stores().fast().keys(UPDATES)
        .doc("2.0.0", "key (field value)...", "The old form of HSET, which replies OK."),
    Command::new("hsetnx", 4, hsetnx).stores().fast().keys(INSERTS)
        .doc("2.0.0", "key field value", "Sets a field that the hash does not have yet."),
    Command::new("hsetex", -6, hsetex).stores().fast().keys(UPDATES).effect(effects::of_hsetex)
        .doc("8.0.0",
            "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds \
             | PXAT unix-time-milliseconds | KEEPTTL] FIELDS numfields (field value)...",
            "Sets fields of a hash with one deadline, all or none."),
    Command::new("hincrby", 4, hincrby).stores().fast().keys(READS_AND_UPDATES)
        .doc("2.0.0", "key field increment", "Adds to the integer in a field."),
    Command::new("hincrbyfloat", 4, hincrbyfloat).stores().fast().keys(READS_AND_UPDATES)
        .effect(effects::of_hincrbyfloat)
        .doc("2.6.0", "key field amount", "Adds to the decimal number in a field."),
    Command::new("hdel", -3, hdel).writes().fast().keys(DELETES)
        .doc("2.0.0", "key field...", "Removes fields, and counts those that existed."),
    Command::new("hgetdel", -5, hgetdel).writes().fast().keys(TAKES).effect(effects::of_hgetdel)
        .doc("8.0.0", "key FIELDS numfields field...", "Reads fields and removes them."),
];

/// Returns how many of the fields are new.
#[inline]
fn set_pairs(place: &mut Place, pairs: Args, lifetime: Lifetime) -> usize {
    let mut hash = place.hash();
    hash.expect(pairs.iter());
    let names = (0..pairs.len()).step_by(2);
    let added = names.filter(|at| hash.set(pairs.at(*at), pairs.at(at + 1), lifetime)).count();
    place.notify(EventClass::Hash, "hset");
    added
}

#[inline]
fn set_all(cx: &mut Context, args: &Args) -> Result<usize> {
    if args.len().is_multiple_of(2) {
        return Err(cx.wrong_arity());
    }
    Ok(set_pairs(&mut write_hash(cx, args)?, args.skip(1), Lifetime::Forever))
}

fn hset(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(set_all(cx, args)?);
    Ok(())
}

fn hmset(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    set_all(cx, args)?;
    reply.ok();
    Ok(())
}

fn hsetnx(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = write_hash(cx, args)?;
    let is_new = place.hash().get().value(args.at(1)).is_none();
    if is_new {
        set_pairs(&mut place, args.skip(1), Lifetime::Forever);
    }
    reply.flag(is_new);
    Ok(())
}

fn hsetex(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let Options { fields, lifetime, must_exist } = Options::of_hsetex(cx, args)?;
    let mut place = write_hash(cx, args)?;
    let (hash, names) = (held(&place), fields.iter().step_by(2));
    let allowed = must_exist
        .is_none_or(|wanted| names.clone().all(|name| hash.value(name).is_some() == wanted));
    reply.flag(allowed);
    if !allowed {
        return Ok(());
    }
    match lifetime.unwrap_or(Lifetime::Forever) {
        Lifetime::Until(deadline) if place.has_passed(deadline) => {
            let mut hash = place.hash();
            hash.expect(fields.iter());
            hash.expect_deadlines();
            names.for_each(|name| _ = hash.remove(name));
            place.notify(EventClass::Hash, "hset");
            notify_deletion(&mut place);
        }
        lifetime => {
            set_pairs(&mut place, fields, lifetime);
            if let Lifetime::Until(_) = lifetime {
                place.notify(EventClass::Hash, "hexpire");
            }
        }
    }
    Ok(())
}

fn hincrby(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut sum, mut digits) = (args.integer(2)?, NumBuffer::new());
    let mut place = write_hash(cx, args)?;
    place.hash().update(args.at(1), Lifetime::Unchanged, |old| {
        let Some(old) = old.map_or(Some(0), Element::integer) else {
            return Err(Error::Plain("hash value is not an integer"));
        };
        sum = sum.checked_add(old).ok_or(Error::Overflow)?;
        Ok(sum.format_into(&mut digits))
    })?;
    place.notify(EventClass::Hash, "hincrby");
    reply.integer(sum);
    Ok(())
}

fn hincrbyfloat(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let amount = LongDouble::parse(args.at(2)).ok_or(Error::NotFloat)?;
    amount.add(LongDouble::ZERO).map_err(|_| Error::Plain("value is NaN or Infinity"))?;
    let mut place = write_hash(cx, args)?;
    place.hash().update(args.at(1), Lifetime::Unchanged, |old| -> Result<String> {
        let old = old.map_or(Some(LongDouble::ZERO), |old| LongDouble::parse(&old.text()));
        let sum = old.ok_or(Error::Plain("hash value is not a float"))?.add(amount)?.to_string();
        reply.bulk(&sum);
        Ok(sum)
    })?;
    place.notify(EventClass::Hash, "hincrbyfloat");
    Ok(())
}

fn hdel(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut place, mut removed) = (write_hash(cx, args)?, 0);
    if place.exists() {
        let mut hash = place.hash();
        removed = args.skip(1).iter().filter(|name| hash.remove(name)).count();
    }
    if removed > 0 {
        notify_deletion(&mut place);
    }
    reply.count(removed);
    Ok(())
}

fn hgetdel(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = write_hash(cx, args)?;
    let (names, mut has_removed) = (field_list(args)?, false);
    reply.array(names.len());
    for name in names.iter() {
        reply_value(reply, held(&place).value(name));
        has_removed |= place.exists() && place.hash().remove(name);
    }
    if has_removed {
        notify_deletion(&mut place);
    }
    Ok(())
}
