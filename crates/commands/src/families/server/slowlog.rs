//! SLOWLOG and LATENCY: the commands that took long.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use potsherd_resp::parse_integer;

use super::help;
use super::monitor::shown_words;
use crate::Table;
use crate::command::Handler;
use crate::error::quoted;
use crate::prelude::*;

const MAX_WORDS: usize = 32;
const MAX_WORD: usize = 128;
const MAX_SPIKES: usize = 160;
const LONGEST_BAR: u64 = 50;

const ALL: &str = "request_policy:all_nodes";
const VARIES: &str = "nondeterministic_output";
const SPECIAL: &[&str] = &[VARIES, ALL, "response_policy:special"];

const fn row(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).anytime().with(Flags::ADMIN).route(Route::Session)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("slowlog").doc("2.2.12", "", "Keeps the commands that took long."),
    row("slowlog|get", -2, get).tips(&[ALL, VARIES])
        .doc("2.2.12", "[count]", "Lists the latest entries, newest first."),
    row("slowlog|len", 2, len).tips(&[ALL, "response_policy:agg_sum", VARIES])
        .doc("2.2.12", "", "Counts the entries."),
    row("slowlog|reset", 2, reset).tips(&[ALL, "response_policy:all_succeeded"])
        .doc("2.2.12", "", "Drops the entries."),
    help("slowlog|help"),
    Command::parent("latency").doc("2.8.13", "", "Reports on how long commands take."),
    row("latency|latest", 2, latest).session().tips(SPECIAL)
        .doc("2.8.13", "", "Gives each event's latest and longest spike."),
    row("latency|history", 3, history).session().tips(SPECIAL)
        .doc("2.8.13", "event", "Lists an event's spikes."),
    row("latency|reset", -2, reset_events).session().tips(&[ALL, "response_policy:agg_sum"])
        .doc("2.8.13", "[event...]", "Drops the spikes of some events, or of all."),
    row("latency|histogram", -2, histogram).session().tips(SPECIAL)
        .doc("7.0.0", "[command...]", "Counts commands' calls by how long they took."),
    row("latency|graph", 3, graph).session().tips(SPECIAL)
        .doc("2.8.13", "event", "Draws an event's spikes as bars."),
    row("latency|doctor", 2, doctor).session().tips(SPECIAL)
        .doc("2.8.13", "", "Sums up the spikes in words."),
    help("latency|help"),
];

struct SlowCommand {
    id: usize,
    unix_seconds: u64,
    time: Duration,
    words: Vec<Vec<u8>>,
    /// The client's address and name.
    client: [String; 2],
}

#[derive(Default)]
struct Spikes {
    /// Unix seconds and milliseconds, oldest first, with at most one for each second.
    recent: VecDeque<[u64; 2]>,
    longest: u64,
}

#[derive(Default)]
pub(crate) struct SlowLog {
    /// Newest first.
    entries: VecDeque<SlowCommand>,
    next_id: usize,
    events: BTreeMap<&'static str, Spikes>,
}

impl Context<'_> {
    /// Logs a command that has taken `time`, if that is long.
    #[inline]
    pub(crate) fn note_time(&self, command: &Command, args: &Args, time: Duration) {
        let slow_micros = u128::try_from(self.settings.slowlog_log_slower_than);
        if slow_micros.is_ok_and(|limit| time.as_micros() >= limit)
            && !command.flags.contains(Flags::SKIP_SLOWLOG)
        {
            self.log_slow(command, args, time);
        }
        if (1..=time.as_millis()).contains(&self.settings.latency_monitor_threshold.into()) {
            let event =
                if command.flags.contains(Flags::FAST) { "fast-command" } else { "command" };
            self.server
                .slow_log()
                .events
                .entry(event)
                .or_default()
                .add(self.now / 1000, time.as_millis() as u64);
        }
    }

    #[cold]
    fn log_slow(&self, command: &Command, args: &Args, time: Duration) {
        let shorten = |word: &[u8]| match word.split_at_checked(MAX_WORD) {
            Some((head, rest @ [_, ..])) => {
                [head, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => word.to_vec(),
        };
        let mut words: Vec<_> = shown_words(command, args).take(MAX_WORDS).map(shorten).collect();
        if let hidden @ 2.. =
            (usize::from(command.name_len) + args.len() + 1).saturating_sub(MAX_WORDS)
        {
            words[MAX_WORDS - 1] = format!("... ({hidden} more arguments)").into_bytes();
        }
        let client = self.server.client(self.client.id);
        let client = client.map(|c| [c.peer.addresses()[0].clone(), c.profile().name.clone()]);
        let mut log = self.server.slow_log();
        let (id, unix_seconds, client) = (log.next_id, self.now / 1000, client.unwrap_or_default());
        log.next_id += 1;
        log.entries.push_front(SlowCommand { id, unix_seconds, time, words, client });
        log.entries.truncate(self.server.settings().slowlog_max_len);
    }
}

impl Spikes {
    fn add(&mut self, second: u64, millis: u64) {
        let earlier = self.recent.pop_back_if(|[then, _]| *then == second);
        self.recent.push_back([second, millis.max(earlier.map_or(0, |[_, millis]| millis))]);
        self.recent.drain(..self.recent.len().saturating_sub(MAX_SPIKES));
        self.longest = self.longest.max(millis);
    }
}

fn get(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.allow_at_most(1, args)?;
    let count = match args.get(0).map_or(Some(10), parse_integer) {
        Some(-1) => usize::MAX,
        Some(count @ 0..) => count as usize,
        _ => return Err(Error::Plain("count should be greater than or equal to -1")),
    };
    let log = cx.server.slow_log();
    reply.array(log.entries.len().min(count));
    for entry in log.entries.iter().take(count) {
        reply.array(6);
        reply.count(entry.id);
        reply.integer(entry.unix_seconds as i64);
        reply.integer(entry.time.as_micros() as i64);
        reply.array(entry.words.len());
        entry.words.iter().for_each(|word| reply.bulk(word));
        entry.client.iter().for_each(|text| reply.bulk(text));
    }
    Ok(())
}

fn len(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.count(cx.server.slow_log().entries.len());
    Ok(())
}

fn reset(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.server.slow_log().entries.clear();
    reply.ok();
    Ok(())
}

fn latest(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let log = cx.server.slow_log();
    reply.array(log.events.len());
    for (event, spikes) in &log.events {
        reply.array(4);
        reply.bulk(event);
        let numbers = spikes.recent.back().into_iter().flatten().chain([&spikes.longest]);
        numbers.for_each(|number| reply.integer(*number as i64));
    }
    Ok(())
}

fn history(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let log = cx.server.slow_log();
    let spikes = log.events.iter().filter(|(event, _)| event.as_bytes() == args.at(0));
    let recent: Vec<_> = spikes.flat_map(|(_, spikes)| &spikes.recent).collect();
    reply.array(recent.len());
    for spike in recent {
        reply.array(2);
        spike.iter().for_each(|number| reply.integer(*number as i64));
    }
    Ok(())
}

fn graph(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (log, event) = (cx.server.slow_log(), quoted(args.at(0)));
    let unknown = || Error::Worded(format!("No samples available for event '{event}'"));
    let Spikes { recent, longest } = log.events.get(&*event).ok_or_else(unknown)?;
    let lengths = recent.iter().map(|[_, millis]| *millis);
    let (low, high) = (lengths.clone().min().unwrap_or(0), lengths.max().unwrap_or(0));
    let mut text = format!("{event} - high {high} ms, low {low} ms (all time high {longest} ms)\n");
    text.extend(recent.iter().map(|[second, millis]| {
        let bar = "#".repeat((millis * LONGEST_BAR).div_ceil(high.max(1)) as usize);
        format!("{:>7} s ago {millis:>7} ms {bar}\n", (cx.now / 1000).saturating_sub(*second))
    }));
    reply.verbatim(&text);
    Ok(())
}

fn doctor(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let sum_up = |(event, Spikes { recent, longest }): (&&str, &Spikes)| {
        let count = recent.len() as u64;
        let mean = recent.iter().map(|[_, millis]| millis).sum::<u64>() / count.max(1);
        format!(
            "{event}: {count} recent spikes, of {mean} ms on average. The longest ever took {longest} ms.\n"
        )
    };
    let report = String::from_iter(cx.server.slow_log().events.iter().map(sum_up));
    reply.verbatim(&match cx.settings.latency_monitor_threshold {
        _ if !report.is_empty() => report + "SLOWLOG GET shows the commands. A `fast-command` is slow only if its core was kept from running.\n",
        0 => "Latency is not being watched. Set latency-monitor-threshold to start.\n".into(),
        millis => format!("No command has taken {millis} ms or more.\n"),
    });
    Ok(())
}

fn reset_events(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let is_named = |event: &str| args.is_empty() || args.iter().any(|arg| arg == event.as_bytes());
    reply.count(cx.server.slow_log().events.extract_if(.., |event, _| is_named(event)).count());
    Ok(())
}

fn histogram(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let is_named = |command: &&Command| {
        let names = [command.name, command.name.split('|').next().unwrap_or_default()];
        args.is_empty()
            || args
                .iter()
                .any(|arg| names.iter().any(|name| arg.eq_ignore_ascii_case(name.as_bytes())))
    };
    let named = Table::get().commands().iter().filter(is_named);
    let mut summaries: Vec<_> =
        named.map(|command| (command.name, cx.server.summary(command))).collect();
    summaries.retain(|(_, summary)| !summary.shares.is_empty());
    reply.map(summaries.len());
    for (name, summary) in summaries {
        let calls_within = |(micros, share): &(f64, f64)| {
            (
                (micros.ceil() as usize).next_power_of_two(),
                (share * summary.calls as f64).round() as usize,
            )
        };
        let buckets: BTreeMap<_, _> = summary.shares.iter().map(calls_within).collect();
        reply.bulk(name);
        reply.map(2);
        reply.bulk("calls");
        reply.count(summary.calls as usize);
        reply.bulk("histogram_usec");
        reply.map(buckets.len());
        buckets.into_iter().flat_map(<[usize; 2]>::from).for_each(|number| reply.count(number));
    }
    Ok(())
}
