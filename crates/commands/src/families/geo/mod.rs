//! Points on the Earth, kept in a sorted set whose scores are the cells that they lie in.

mod area;
mod grid;
mod members;
mod point;
mod query;
mod search;

use crate::prelude::*;

pub(super) const FILES: &[&[Command]] = &[members::COMMANDS, search::COMMANDS];

/// The metres in a unit of length.
fn parse_unit(args: &Args, index: usize) -> Result<f64> {
    match &*args.word(index) {
        b"M" => Ok(1.0),
        b"KM" => Ok(1000.0),
        b"FT" => Ok(0.3048),
        b"MI" => Ok(1609.34),
        _ => Err(Error::Plain("unsupported unit provided. please use M, KM, FT, MI")),
    }
}

/// Text with four decimals, in both protocols.
fn reply_distance(reply: &mut Reply, distance: f64) {
    let mut rest = (distance * 1e4).round_ties_even() as u64;
    let (mut text, mut start) = ([b'.'; 21], 21);
    while rest > 0 || start > 15 {
        start -= if start == 17 { 2 } else { 1 };
        (text[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
    }
    reply.bulk(&text[start..]);
}
