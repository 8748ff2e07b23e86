//! MIGRATE.

use std::ops::Range;
use std::time::Duration;

use potsherd_settings::Endpoint;

use crate::args::integer_in;
use crate::families::rows::VARIES;
use crate::migration::{Migration, Requests, Target};
use crate::prelude::*;

const KEY: usize = 2;
const OPTIONS: usize = 5;
const DEFAULT_TIMEOUT_MS: u64 = 1000;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    // Its effect is that of the DEL that it calls.
    Command::new("migrate", -6, migrate).writes().with(Flags::ENDS_BATCH).effect(|_, _| {})
        .with(Flags::MOVABLEKEYS).acl(Categories::DANGEROUS).tips(VARIES)
        .keys(&[
            KeySpec::at(3, KeyUse::TAKES).found_by(sole_key),
            KeySpec::trailing("KEYS", KeyUse::TAKES, listed_keys),
        ])
        .doc("2.6.0",
            "host port key index milliseconds [COPY] [REPLACE] \
             [AUTH password | AUTH2 username password] [KEYS key...]",
            "Moves keys to another server."),
];

/// Each option that comes before KEYS, or is KEYS, with the indexes of its values.
fn options<'a>(args: &Args<'a>) -> impl Iterator<Item = (crate::args::Word, Range<usize>)> {
    let mut next = OPTIONS;
    std::iter::from_fn(move || {
        let (word, start) = (args.skip(next).next_word()?, next + 1);
        next = match &*word {
            b"AUTH" => start + 1,
            b"AUTH2" => start + 2,
            b"KEYS" => args.len(),
            _ => start,
        };
        Some((word, start..next))
    })
}

fn listed_keys(args: &Args) -> Option<Range<usize>> {
    let listed = options(args).find(|(word, _)| **word == *b"KEYS").map_or(0..0, |(_, keys)| keys);
    (listed.is_empty() || args.at(KEY).is_empty()).then_some(listed)
}

fn sole_key(args: &Args) -> Option<Range<usize>> {
    Some(if listed_keys(args)?.is_empty() { KEY..KEY + 1 } else { 0..0 })
}

/// The indexes of the credentials, in order.
pub(in crate::families) fn secrets(args: &Args) -> Vec<usize> {
    options(args).filter(|(word, _)| **word != *b"KEYS").flat_map(|(_, values)| values).collect()
}

fn migrate(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut keys, mut credentials) = (args.skip(KEY).take(1), args.take(0));
    let (mut keeps_keys, mut replaces) = (false, false);
    for (word, values) in options(args) {
        if values.end > args.len() {
            return Err(Error::Syntax);
        }
        let values = args.skip(values.start).take(values.len());
        match &*word {
            b"COPY" => keeps_keys = true,
            b"REPLACE" => replaces = true,
            b"AUTH" | b"AUTH2" => credentials = values,
            b"KEYS" if args.at(KEY).is_empty() => keys = values,
            b"KEYS" => {
                return Err(Error::Plain(
                    "When using MIGRATE KEYS option, the key argument must be set to the empty string",
                ));
            }
            _ => return Err(Error::Syntax),
        }
    }
    let timeout = u64::try_from(args.integer(4)?).ok().filter(|millis| *millis > 0);
    args.integer(3)?;
    if keys.keys().all(|key| cx.peek(key).is_none()) {
        reply.status("NOKEY");
        return Ok(());
    }
    let host = Endpoint::parse_host(args.at(0)).ok_or(Error::Plain("Invalid target host"))?;
    let endpoint = Endpoint { host, port: integer_in(args.at(1), 0..=65535)? as u16 };
    let mut greeting = Requests::default();
    if !credentials.is_empty() {
        greeting.add(&Vec::from_iter([&b"AUTH"[..]].into_iter().chain(credentials.iter())));
    }
    greeting.add(&[b"SELECT", args.at(3)]);
    let timeout = Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT_MS).min(u32::MAX.into()));
    let target = Target { endpoint, greeting, timeout };
    let migration = Migration::new(cx, target, keys, [keeps_keys, replaces]);
    match cx.await_answer(args, reply) {
        Some(client) => _ = cx.server.migrations.queue.0.send((migration, client)),
        None => migration.run_in_place(cx, reply)?,
    }
    Ok(())
}
