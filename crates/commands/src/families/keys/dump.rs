//! Moving one value between servers, in the snapshot format.

use potsherd_keyspace::{Label, Parcel};
use potsherd_rdb::{self as rdb, Payload, Usage};

use crate::families::rows::{OVERWRITES, READS, VARIES};
use crate::prelude::*;

const RESTORE: &str = "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]";

const fn restorer(name: &'static str) -> Command {
    let row = Command::new(name, -4, restore).stores().with(Flags::AMPLIFIES).keys(OVERWRITES);
    row.effect(restate::value).acl(Categories::DANGEROUS)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("dump", 2, dump).reads().with(Flags::LONG_REPLY)
        .keys(READS).tips(VARIES)
        .doc("2.6.0", "key", "Gives a key's value in the form that RESTORE takes."),
    restorer("restore").doc("2.6.0", RESTORE, "Makes a key from what DUMP gave."),
    restorer("restore-asking").with(Flags::ASKING)
        .doc("3.0.0", RESTORE, "RESTORE, as a member of a cluster sends it for MIGRATE."),
];

const BAD_DATA: Error = Error::Plain("Bad data format");

fn dump(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let now = cx.now;
    match cx.read(args.key(0)) {
        Some(entry) => reply.bulk(rdb::dump(entry, now)),
        None => reply.null(),
    }
    Ok(())
}

fn restore(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut options, mut replace, mut is_absolute, mut usage) = (args.skip(3), false, false, None);
    while let Some(word) = options.next_word() {
        match (&*word, usage) {
            (b"REPLACE", _) => replace = true,
            (b"ABSTTL", _) => is_absolute = true,
            (b"IDLETIME", None | Some(Usage::IdleSeconds(_))) => {
                let refusal = Error::Plain("Invalid IDLETIME value, must be >= 0");
                usage =
                    Some(Usage::IdleSeconds(options.next_integer()?.try_into().or(Err(refusal))?));
            }
            (b"FREQ", None | Some(Usage::Frequency(_))) => {
                let refusal = Error::Plain("Invalid FREQ value, must be >= 0 and <= 255");
                usage =
                    Some(Usage::Frequency(options.next_integer()?.try_into().or(Err(refusal))?));
            }
            _ => return Err(Error::Syntax),
        }
    }
    let key = args.key(0);
    if !replace && cx.write(key).exists() {
        return Err(Error::Coded("BUSYKEY Target key name already exists."));
    }
    let deadline = match args.integer(1)? {
        ..0 => return Err(Error::Plain("Invalid TTL value, must be >= 0")),
        0 => None,
        ttl => {
            let deadline = ttl.checked_add(if is_absolute { 0 } else { cx.now as i64 });
            Some(deadline.ok_or(Error::InvalidExpiry("restore"))? as u64)
        }
    };
    let payload = Payload::open(args.at(2)).map_err(Error::of_payload)?;
    let mut parcel = Parcel::default();
    let kind = payload.kind();
    parcel.begin(key, Label { db: cx.db, kind, deadline, usage, is_continued: false });
    decode(cx, &payload, &mut parcel).map_err(Error::of_payload)?;

    let mut place = cx.write(key);
    if deadline.is_some_and(|deadline| place.has_passed(deadline)) {
        place.delete();
    } else {
        place.unpack(parcel);
        place.notify(EventClass::Generic, "restore");
    }
    reply.ok();
    Ok(())
}

fn decode(
    cx: &Context,
    payload: &Payload,
    parcel: &mut Parcel,
) -> std::result::Result<(), rdb::Error> {
    let (limit, mut is_empty) = (cx.payload_limit(), true);
    payload.read(limit, |item| {
        parcel.push(item);
        is_empty = false;
        let len = parcel.bytes() as u64;
        if len > limit as u64 { Err(rdb::Error::TooLong { len, limit }) } else { Ok(()) }
    })?;
    if is_empty { Err(rdb::Error::Truncated) } else { parcel.check() }
}

impl Context<'_> {
    /// Compression lets a payload stand for nearly ninety times its size, so that has a limit.
    pub(crate) fn payload_limit(&self) -> usize {
        let most = Some(self.settings.maxmemory).filter(|limit| *limit > 0).unwrap_or(u64::MAX);
        most.min(self.settings.client_query_buffer_limit) as usize
    }
}

impl Error {
    pub(crate) fn of_payload(error: rdb::Error) -> Self {
        match error {
            rdb::Error::Checksum | rdb::Error::Version(_) | rdb::Error::NotRdb => {
                Error::Plain("DUMP payload version or checksum are wrong")
            }
            rdb::Error::Unsupported(_) | rdb::Error::TooLong { .. } => {
                Error::Worded(format!("Bad data format: {error}"))
            }
            _ => BAD_DATA,
        }
    }
}
