//! The longest common subsequence of two strings.

use super::bytes_or_empty;
use crate::families::sizes::Allowance;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("lcs", -3, lcs).reads().keys(&[KeySpec::range(1, 1, 1, KeyUse::READS)])
        .doc("7.0.0", "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
            "Finds the longest subsequence that two strings share."),
];

/// Bytes that lie side by side in both strings.
struct Run {
    starts: [usize; 2],
    len: usize,
}

fn lcs(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let keys = [args.key(0), args.key(1)];
    keys.iter().for_each(|key| _ = cx.read(*key));
    let [Ok(first), Ok(second)] = keys.map(|key| bytes_or_empty(cx.peek(key))) else {
        return Err(Error::Plain("The specified keys must contain string values"));
    };
    let (mut length_only, mut indexes, mut with_lengths, mut min_len) = (false, false, false, 0);
    let mut options = args.skip(2);
    while let Some(word) = options.next_word() {
        match &*word {
            b"LEN" => length_only = true,
            b"IDX" => indexes = true,
            b"WITHMATCHLEN" => with_lengths = true,
            b"MINMATCHLEN" => min_len = options.next_integer()?.max(0) as usize,
            _ => return Err(Error::Syntax),
        }
    }
    if length_only && indexes {
        return Err(Error::Plain("If you want both the length and indexes, please just use IDX."));
    }
    // Redis's bound, for its table of four-byte cells. Here it bounds the time.
    let cells = (first.len() as u64 + 1) * (second.len() as u64 + 1);
    if cells > cx.settings.proto_max_bulk_len / 4 {
        return Err(Error::Plain(
            "Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    // A row of ours takes a whole word, however short the second string is.
    Allowance::of(cx).check(first.len() * second.len().div_ceil(64) * size_of::<u64>())?;

    let mut runs = common_runs(first, second);
    let len = runs.iter().map(|run| run.len).sum();
    if length_only {
        reply.count(len);
    } else if indexes {
        runs.retain(|run| run.len >= min_len);
        reply.map(2);
        reply.bulk("matches");
        reply.array(runs.len());
        runs.iter().for_each(|run| reply_run(reply, run, with_lengths));
        reply.bulk("len");
        reply.count(len);
    } else {
        let pieces: Vec<_> = runs.iter().rev().map(|r| &first[r.starts[0]..][..r.len]).collect();
        reply.bulk(pieces.concat());
    }
    Ok(())
}

fn reply_run(reply: &mut Reply, run: &Run, with_length: bool) {
    reply.array(2 + usize::from(with_length));
    for start in run.starts {
        reply.array(2);
        reply.count(start);
        reply.count(start + run.len - 1);
    }
    if with_length {
        reply.count(run.len);
    }
}

/// The subsequence, last run first.
///
/// A row of the usual table grows by at most one per column, so a bit per cell is enough: it is
/// clear where the row grows. One long addition then gives the next row, 64 cells at a time.
fn common_runs(first: &[u8], second: &[u8]) -> Vec<Run> {
    let words = second.len().div_ceil(64);
    // By byte of `first`: where its words start in `columns`. All other bytes share the first words.
    let (mut starts, mut columns) = ([0; 256], vec![0u64; words]);
    for byte in first.iter().map(|byte| usize::from(*byte)) {
        if starts[byte] == 0 {
            starts[byte] = columns.len();
            columns.resize(columns.len() + words, 0);
        }
    }
    for (column, byte) in second.iter().enumerate() {
        columns[starts[usize::from(*byte)] + column / 64] |= 1 << (column % 64);
    }
    let mut rows = vec![u64::MAX; words];
    rows.reserve_exact(first.len() * words);
    for (row, byte) in first.iter().enumerate() {
        let mut carry = false;
        for (word, equal) in columns[starts[usize::from(*byte)]..][..words].iter().enumerate() {
            let above = rows[row * words + word];
            let sum;
            (sum, carry) = above.carrying_add(above & equal, carry);
            rows.push(sum | (above & !equal));
        }
    }

    let mut runs: Vec<Run> = Vec::new();
    let (mut row, mut column) = (first.len(), second.len());
    while row > 0 && column > 0 {
        if first[row - 1] == second[column - 1] {
            let starts = [row - 1, column - 1];
            match runs.last_mut().filter(|run| run.starts == [row, column]) {
                Some(run) => *run = Run { starts, len: run.len + 1 },
                None => runs.push(Run { starts, len: 1 }),
            }
            [row, column] = starts;
        } else if rows[row * words + (column - 1) / 64] >> ((column - 1) % 64) & 1 == 0 {
            row -= 1;
        } else {
            column -= 1;
        }
    }
    runs
}
