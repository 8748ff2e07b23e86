//! The deadlines of single fields.

use potsherd_store::{Field, Lifetime};

use super::options::{Condition, Options, field_deadline, field_list};
use super::{effects, held, notify_deletion, read_hash, reply_value, write_hash};
use crate::command::Handler;
use crate::deadline::TimeForm::{self, Millis, Seconds, UnixMillis, UnixSeconds};
use crate::families::rows::{READS, READS_AND_UPDATES, UPDATES, VARIES};
use crate::families::sizes::Allowance;
use crate::prelude::*;

/// What is replied for each field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const REFUSED: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

const FIELDS: &str = "key FIELDS numfields field...";

const fn setter(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -6, handler).writes().fast().keys(UPDATES).effect(effects::of_hexpire)
}

const fn getter(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -5, handler).reads().fast().keys(READS)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    setter("hexpire", |cx, args, reply| expire(cx, args, reply, Seconds))
        .doc("7.4.0", "key seconds [NX | XX | GT | LT] FIELDS numfields field...",
            "Makes fields expire after some seconds."),
    setter("hpexpire", |cx, args, reply| expire(cx, args, reply, Millis))
        .doc("7.4.0", "key milliseconds [NX | XX | GT | LT] FIELDS numfields field...",
            "Makes fields expire after some milliseconds."),
    setter("hexpireat", |cx, args, reply| expire(cx, args, reply, UnixSeconds))
        .doc("7.4.0", "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field...",
            "Makes fields expire at a Unix time in seconds."),
    setter("hpexpireat", |cx, args, reply| expire(cx, args, reply, UnixMillis))
        .doc("7.4.0", "key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field...",
            "Makes fields expire at a Unix time in milliseconds."),
    getter("httl", |cx, args, reply| tell(cx, args, reply, Seconds)).tips(VARIES)
        .doc("7.4.0", FIELDS, "Tells how many seconds each field has left."),
    getter("hpttl", |cx, args, reply| tell(cx, args, reply, Millis)).tips(VARIES)
        .doc("7.4.0", FIELDS, "Tells how many milliseconds each field has left."),
    getter("hexpiretime", |cx, args, reply| tell(cx, args, reply, UnixSeconds))
        .doc("7.4.0", FIELDS, "Gives each field's deadline as a Unix time in seconds."),
    getter("hpexpiretime", |cx, args, reply| tell(cx, args, reply, UnixMillis))
        .doc("7.4.0", FIELDS, "Gives each field's deadline as a Unix time in milliseconds."),
    Command::new("hpersist", -5, hpersist).writes().fast().keys(UPDATES)
        .doc("7.4.0", FIELDS, "Clears the deadlines of fields."),
    Command::new("hgetex", -5, hgetex).writes().fast().keys(READS_AND_UPDATES)
        .effect(effects::of_hgetex)
        .doc("8.0.0",
            "key [EX seconds | PX milliseconds | EXAT unix-time-seconds \
             | PXAT unix-time-milliseconds | PERSIST] FIELDS numfields field...",
            "Reads fields and changes their deadlines."),
];

/// Gives fields one deadline, or none, and announces that once at the end.
struct Retiming<'a> {
    place: Place<'a>,
    deadline: Option<u64>,
    has_changed: bool,
}

impl<'a> Retiming<'a> {
    fn new(place: Place<'a>, deadline: Option<u64>) -> Self {
        Self { place, deadline, has_changed: false }
    }

    /// Redis changes the encoding even if no field then gets a deadline.
    fn relabelled(mut self) -> Self {
        if self.place.exists() {
            self.place.hash().expect_deadlines();
        }
        self
    }

    fn field(&self, name: &[u8]) -> Option<Field<'_>> {
        held(&self.place).field(name)
    }

    fn removes(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.place.has_passed(deadline))
    }

    fn apply(&mut self, name: &[u8], condition: Option<Condition>) -> i64 {
        let Some(Field { deadline: old, .. }) = self.field(name) else { return NO_FIELD };
        match self.deadline {
            None if old.is_none() => return NO_DEADLINE,
            Some(new) if condition.is_some_and(|it| !it.allows(old, new)) => return REFUSED,
            _ => self.has_changed = true,
        }
        if self.removes() {
            self.place.hash().remove(name);
            return REMOVED;
        }
        self.place.hash().set_deadline(name, self.deadline);
        CHANGED
    }

    fn apply_to_all(mut self, names: Args, condition: Option<Condition>, reply: &mut Reply) {
        reply.array(names.len());
        names.iter().for_each(|name| reply.integer(self.apply(name, condition)));
        self.finish();
    }

    fn finish(mut self) {
        match self.deadline {
            _ if !self.has_changed => {}
            _ if self.removes() => notify_deletion(&mut self.place),
            Some(_) => self.place.notify(EventClass::Hash, "hexpire"),
            None => self.place.notify(EventClass::Hash, "hpersist"),
        }
    }
}

fn expire(cx: &mut Context, args: &Args, reply: &mut Reply, form: TimeForm) -> Result {
    let deadline = field_deadline(cx, form, args.at(1));
    let place = write_hash(cx, args)?;
    let (deadline, (names, condition)) = (deadline?, Condition::parse(args)?);
    Retiming::new(place, Some(deadline)).relabelled().apply_to_all(names, condition, reply);
    Ok(())
}

fn hpersist(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    Retiming::new(write_hash(cx, args)?, None).apply_to_all(field_list(args)?, None, reply);
    Ok(())
}

fn hgetex(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (options, allowance) = (Options::of_hgetex(cx, args), Allowance::of(cx));
    let place = write_hash(cx, args)?;
    let Options { fields, lifetime, .. } = options?;
    let values = fields.iter().skip(1).filter_map(|name| held(&place).value(name));
    allowance.check_ahead(values.map(|value| value.text().len()))?;
    let mut retiming = match lifetime {
        Some(Lifetime::Until(deadline)) => Retiming::new(place, Some(deadline)).relabelled(),
        Some(_) => Retiming::new(place, None).relabelled(),
        None => Retiming::new(place, None),
    };
    reply.array(fields.len());
    for name in fields.iter() {
        reply_value(reply, retiming.field(name).map(|field| field.value));
        if lifetime.is_some() {
            retiming.apply(name, None);
        }
    }
    retiming.finish();
    Ok(())
}

fn tell(cx: &mut Context, args: &Args, reply: &mut Reply, form: TimeForm) -> Result {
    let now = cx.now;
    let (hash, names) = (read_hash(cx, args)?, field_list(args)?);
    reply.array(names.len());
    for name in names.iter() {
        reply.integer(match hash.field(name).map(|field| field.deadline) {
            Some(Some(deadline)) if deadline > now => form.amount_rounded_up(now, deadline),
            Some(None) => NO_DEADLINE,
            _ => NO_FIELD,
        });
    }
    Ok(())
}
