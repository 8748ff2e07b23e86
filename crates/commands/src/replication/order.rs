//! Puts the effects of all shards in one order: by round, and within a round by job.
//!
//! While a history is kept, the router numbers every round. Each part of a round reports its
//! effects before its shard does anything else, and the round is written once it and all before it
//! are whole. What a shard does between rounds, such as expiry, follows its last round.

use core::fmt::NumBuffer;
use std::collections::VecDeque;

use potsherd_keyspace::Turn;
use potsherd_resp::{Output, Protocol, Reply};

use super::effects::{Effect, Rank, Report};
use super::history::History;

/// A report's buffers are used again, unless they have held more than this.
const KEPT_BYTES: usize = 1 << 20;
const KEPT_REPORTS: usize = 16;

#[derive(Default)]
struct Round {
    /// Unset until its first report.
    awaited: Option<usize>,
    parts: Vec<Report>,
    afterwards: Vec<Report>,
}

#[derive(Default)]
pub(super) struct Order {
    /// The number of the first round that has yet to be written, which is the first of `rounds`.
    next: u64,
    rounds: VecDeque<Round>,
    /// The size of their reports.
    waiting_bytes: usize,
    spare: Vec<Report>,
    /// Each effect's place in the order, its part, and its index there.
    sorted: Vec<(u64, u32, u32)>,
}

impl Order {
    pub(super) fn after(round: u64) -> Self {
        Self { next: round + 1, ..Self::default() }
    }

    /// A turn that follows everything that has been reported.
    pub(super) fn last_turn(&self) -> Turn {
        Turn { round: self.next + self.rounds.len() as u64 - 1, reports: 0 }
    }

    pub(super) fn has_written(&self, round: u64) -> bool {
        round < self.next
    }

    pub(super) fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    /// Takes the contents of a report, and writes whatever is no longer held up.
    pub(super) fn take(&mut self, turn: Turn, report: &mut Report, history: &mut History) {
        let report = (!report.effects.is_empty())
            .then(|| std::mem::replace(report, self.spare.pop().unwrap_or_default()));
        self.waiting_bytes += report.as_ref().map_or(0, Report::len);
        let Some(index) = turn.round.checked_sub(self.next).map(|index| index as usize) else {
            return self.write(report, history);
        };
        if index >= self.rounds.len() {
            self.rounds.resize_with(index + 1, Round::default);
        }
        let round = &mut self.rounds[index];
        if turn.reports == 0 {
            return round.afterwards.extend(report);
        }
        round.awaited = Some(round.awaited.unwrap_or(turn.reports) - 1);
        round.parts.extend(report);
        while let Some(round) = self.rounds.pop_front_if(|round| round.awaited == Some(0)) {
            self.next += 1;
            self.merge(&round.parts, history);
            round.parts.into_iter().for_each(|part| self.recycle(part));
            round.afterwards.into_iter().for_each(|report| self.write(Some(report), history));
        }
    }

    fn write(&mut self, report: Option<Report>, history: &mut History) {
        if let Some(report) = report {
            self.merge(std::slice::from_ref(&report), history);
            self.recycle(report);
        }
    }

    fn merge(&mut self, parts: &[Report], history: &mut History) {
        self.sorted.clear();
        for (report, part) in parts.iter().zip(0..) {
            let effects = report.effects.iter().zip(0..);
            self.sorted.extend(effects.map(|(effect, index)| (effect.rank.order, part, index)));
        }
        if parts.len() > 1 {
            self.sorted.sort_by_key(|(order, ..)| *order);
        }
        let effect =
            |&(_, part, index): &(u64, u32, u32)| &parts[part as usize].effects[index as usize];
        let are_one_unit = |first: &_, second: &_| {
            let unit = effect(first).rank.unit;
            unit == effect(second).rank.unit && unit != Rank::AFTERWARDS.unit
        };
        let served = |place: &_| effect(place).rank.served;
        let units = self.sorted.chunk_by_mut(are_one_unit).flat_map(|unit| {
            unit.sort_by_key(served);
            unit.chunk_by(|first, second| served(first) == served(second))
        });
        for unit in units {
            if unit.len() > 1 {
                history.backlog.append(b"*1\r\n$5\r\nMULTI\r\n");
            }
            for place in unit {
                select(history, effect(place));
                history.backlog.append(parts[place.1 as usize].bytes_of(effect(place)));
            }
            if unit.len() > 1 {
                history.backlog.append(b"*1\r\n$4\r\nEXEC\r\n");
            }
            history.last_effect = history.backlog.end();
        }
    }

    fn recycle(&mut self, mut report: Report) {
        self.waiting_bytes -= report.len();
        if report.len() <= KEPT_BYTES && self.spare.len() < KEPT_REPORTS {
            report.clear();
            self.spare.push(report);
        } else {
            self.sorted = Vec::new();
        }
    }
}

#[inline]
fn select(history: &mut History, effect: &Effect) {
    if history.db.replace(effect.db) != Some(effect.db) {
        let mut output = Output::default();
        let mut command = Reply::new(&mut output, Protocol::Resp2);
        command.array(2);
        command.bulk("SELECT");
        command.bulk(effect.db.format_into(&mut NumBuffer::new()));
        output.slices(0).for_each(|bytes| history.backlog.append(bytes));
    }
}
