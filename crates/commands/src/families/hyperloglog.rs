//! Counting distinct elements in a few kilobytes.

use std::fmt::Write;

use potsherd_keyspace::Role;
use potsherd_store::hyperloglog::{self, Corrupt, Mark, Registers, Run, Sketch};

use super::rows::INSERTS;
use super::strings::string;
use crate::error::quoted;
use crate::prelude::*;

/// The value may change its form, but a right to read it is enough.
const RECODES: KeyUse = KeyUse::RW.union(KeyUse::ACCESS);

/// About what the largest form takes.
const DENSE_BYTES: usize = 12 << 10;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("pfadd", -2, pfadd).stores().fast().keys(INSERTS)
        .doc("2.8.9", "key [element...]", "Adds elements to a HyperLogLog."),
    Command::new("pfcount", -2, pfcount).reads().with(Flags::MAY_REPLICATE)
        .keys(&[KeySpec::rest(1, RECODES)])
        .doc("2.8.9", "key...", "Estimates how many distinct elements some HyperLogLogs have seen."),
    Command::new("pfmerge", -2, pfmerge).stores().grows_to(|_| Some(DENSE_BYTES))
        .keys(&[KeySpec::first(RECODES.union(KeyUse::INSERT)), KeySpec::rest(2, KeyUse::READS)])
        .doc("2.8.9", "destination [source...]", "Adds to one HyperLogLog all that others have seen."),
    Command::new("pfdebug", 3, pfdebug).stores().with(Flags::ADMIN).with(Flags::LONG_REPLY)
        .keys(&[KeySpec::at(2, RECODES)])
        .doc("2.8.9", "(GETREG | DECODE | ENCODING | TODENSE) key",
            "Shows the inside of a HyperLogLog, or makes it dense."),
    Command::new("pfselftest", 1, pfselftest).with(Flags::ADMIN)
        .doc("2.8.9", "", "Checks that both encodings of a HyperLogLog count well."),
];

impl From<Corrupt> for Error {
    fn from(Corrupt: Corrupt) -> Self {
        Self::Coded("INVALIDOBJ Corrupted HLL object detected")
    }
}

/// A missing key counts as an empty sketch.
#[inline]
fn view(entry: Option<Entry>) -> Result<Sketch> {
    let Some(entry) = string(entry)? else { return Ok(Sketch::default()) };
    Sketch::new(entry.bytes())
        .ok_or(Error::Coded("WRONGTYPE Key is not a valid HyperLogLog string value."))
}

fn put(place: &mut Place, sketch: &[u8]) {
    place.put(Kind::EditedString, sketch, place.deadline());
}

/// Returns whether that has changed the key, or created it.
#[inline]
fn add(place: &mut Place, marks: impl Iterator<Item = Mark>, sparse_limit: u64) -> Result<bool> {
    let sketch = view(place.get())?;
    if sketch.is_dense() {
        return Ok(hyperloglog::mark_dense(place.string_mut(), marks));
    }
    match sketch.with_marks(marks, sparse_limit as usize)? {
        Some(changed) => put(place, &changed),
        None if place.exists() => return Ok(false),
        None => put(place, Sketch::default().bytes()),
    }
    Ok(true)
}

/// Returns whether any of the sketches is dense.
fn merge(cx: &mut Context, keys: &Args, union: &mut Registers) -> Result<bool> {
    keys.keys().try_fold(false, |any_is_dense, key| {
        let sketch = view(cx.read(key))?;
        sketch.merge_into(union)?;
        Ok(any_is_dense || sketch.is_dense())
    })
}

fn pfadd(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let sparse_limit = cx.settings.hll_sparse_max_bytes;
    let mut place = cx.write(args.key(0));
    let has_changed = add(&mut place, args.skip(1).iter().map(Mark::of), sparse_limit)?;
    if has_changed {
        place.notify(EventClass::String, "pfadd");
    }
    reply.flag(has_changed);
    Ok(())
}

fn pfcount(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let count = if args.len() == 1 { count_one(cx, args.key(0)) } else { count_union(cx, args) };
    reply.count(count? as usize);
    Ok(())
}

#[inline]
fn count_one(cx: &mut Context, key: Key) -> Result<u64> {
    let Some(entry) = cx.read(key) else { return Ok(0) };
    let sketch = view(Some(entry))?;
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    let count = sketch.count()?;
    // A replica's bytes are for its primary to change.
    if cx.role != Role::Replica {
        let mut place = cx.write_again(key);
        hyperloglog::cache_count(place.string_mut(), count);
        place.note_recoding();
    }
    Ok(count)
}

#[inline(never)]
fn count_union(cx: &mut Context, keys: &Args) -> Result<u64> {
    let mut union = Registers::default();
    merge(cx, keys, &mut union)?;
    Ok(union.count())
}

fn pfmerge(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut union, sparse_limit) = (Registers::default(), cx.settings.hll_sparse_max_bytes);
    let any_is_dense = merge(cx, args, &mut union)?;
    let mut place = cx.write(args.key(0));
    let sketch = view(place.get())?;
    if sketch.is_dense() {
        hyperloglog::overwrite_dense(place.string_mut(), &union);
    } else if any_is_dense {
        let dense = sketch.dense_with(&union);
        put(&mut place, &dense);
    } else {
        add(&mut place, union.marks(), sparse_limit)?;
    }
    hyperloglog::forget_count(place.string_mut());
    place.notify(EventClass::String, "pfadd");
    reply.ok();
    Ok(())
}

fn pfdebug(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = cx.write(args.key(1));
    if !place.exists() {
        return Err(Error::Plain("The specified key does not exist"));
    }
    let sketch = view(place.get())?;
    let was_dense = sketch.is_dense();
    match &*args.word(0) {
        b"ENCODING" => reply.status(if was_dense { "dense" } else { "sparse" }),
        b"DECODE" if was_dense => return Err(Error::Plain("HLL encoding is not sparse")),
        b"DECODE" => reply.bulk(describe_runs(sketch)?.trim_end()),
        b"TODENSE" => {
            make_dense(&mut place)?;
            reply.flag(!was_dense);
        }
        b"GETREG" => {
            let registers = make_dense(&mut place)?;
            reply.array(registers.values().len());
            registers.values().iter().for_each(|value| reply.count(usize::from(*value)));
        }
        _ => {
            let name = quoted(args.at(0));
            return Err(Error::Worded(format!("Unknown PFDEBUG subcommand '{name}'")));
        }
    }
    Ok(())
}

fn describe_runs(sketch: Sketch) -> Result<String> {
    let mut text = String::new();
    sketch.visit_runs(|_, Run { value, len, size }| {
        let _ = match (value, size) {
            (0, 1) => write!(text, "z:{len} "),
            (0, _) => write!(text, "Z:{len} "),
            _ => write!(text, "v:{value},{len} "),
        };
    })?;
    Ok(text)
}

fn make_dense(place: &mut Place) -> Result<Registers> {
    let sketch = view(place.get())?;
    let registers = sketch.registers()?;
    if !sketch.is_dense() {
        let dense = sketch.dense_with(&registers);
        put(place, &dense);
        place.note_recoding();
    }
    Ok(registers)
}

fn pfselftest(_: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    hyperloglog::self_test()
        .map_err(|count| Error::Worded(format!("the self-test failed at {count} elements")))?;
    reply.ok();
    Ok(())
}
