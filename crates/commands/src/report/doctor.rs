//! Tells from a report what is going wrong. The thresholds are those of docs/incidents.md.

use std::fmt;

use potsherd_keyspace::Shard;
use potsherd_settings::Policy;

use super::wording::{Count, Millis, Percent, Quoted, Size};
use super::{Measure, Prefix, Report};
use crate::Context;

/// No more findings of one kind.
const MOST: usize = 5;
const RECENT_MS: u64 = 3_600_000;
const HUGE_BYTES: usize = 2 << 20;
/// A shard with this many times the mean of the others is out of line.
const UNEVEN: f64 = 2.5;

pub struct Finding {
    pub title: &'static str,
    pub prefix: Prefix,
    pub evidence: String,
    pub remedy: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, prefix, evidence, remedy } = self;
        writeln!(f, "{title}\n  Prefix: {prefix}\n  Evidence: {evidence}\n  Remedy: {remedy}")
    }
}

pub(super) fn examine(cx: &Context, report: &Report) -> Vec<Finding> {
    let mut findings = Vec::from_iter(cleared_ttls(cx, report).take(MOST));
    findings.extend(shrinking_pool(cx, report));
    findings.extend(mass_expiries(cx, report).take(MOST));
    findings.extend(costly_evictions(report));
    findings.extend(hot_keys(report).take(MOST));
    findings.extend(huge_keys(cx, report).take(MOST));
    findings.extend(uneven_shard(cx, report));
    findings
}

fn cleared_ttls(cx: &Context, report: &Report) -> impl Iterator<Item = Finding> {
    let is_recent = |time: u64| time > 0 && cx.now.saturating_sub(time) < RECENT_MS;
    let mut rows =
        Vec::from_iter(report.contents.prefixes.iter().filter(|it| is_recent(it.1.last_cleared)));
    rows.sort_by(|a, b| b.1[Measure::TtlsCleared].total_cmp(&a.1[Measure::TtlsCleared]));
    rows.into_iter().map(|(prefix, tally)| Finding {
        title: "TTLs are being cleared",
        prefix: *prefix,
        evidence: format!(
            "TTLs removed by overwrites: about {}, the last {} ago. {} of about {} keys now have no \
             TTL.",
            Count(tally[Measure::TtlsCleared]),
            Millis(cx.now.saturating_sub(tally.last_cleared)),
            Percent(tally.share_without_ttl()),
            Count(tally[Measure::Keys]),
        ),
        remedy: format!("Write with EX or KEEPTTL, or add \"{prefix} keep\" to ttl-rules."),
    })
}

fn shrinking_pool(cx: &Context, report: &Report) -> Option<Finding> {
    let (policy, room) = (cx.settings.maxmemory_policy, report.room? as f64);
    let kept = report.history.iter().map(|it| it.used.saturating_sub(it.evictable) as f64 / room);
    let (lowest, present) = (kept.clone().fold(1.0, f64::min), kept.clone().next_back()?);
    let is_shrinking = match policy {
        // A replica evicts nothing, whatever its policy.
        _ if cx.settings.replicaof.is_some() => false,
        Policy::NoEviction => present >= 0.9,
        _ => {
            policy.is_volatile() && (present >= 0.75 || (present >= 0.5 && present - lowest >= 0.1))
        }
    };
    let measure = if policy.is_volatile() { Measure::BytesWithoutTtl } else { Measure::Bytes };
    let (prefix, tally) = report.contents.greatest(|tally| tally[measure])?;
    is_shrinking.then(|| Finding {
        title: "The evictable pool is shrinking",
        prefix,
        evidence: format!(
            "{policy} may not evict {} of the {} for keys, against {} at the last hour's lowest. \
             About {} of that has this prefix. At 100%, writes are refused.",
            Percent(present),
            Size(room),
            Percent(lowest),
            Size(tally[measure]),
        ),
        remedy: match policy {
            Policy::NoEviction => {
                "Raise maxmemory, or choose a maxmemory-policy that evicts.".into()
            }
            _ => format!(
                "Give these keys a TTL, as \"{prefix} default=1h\" in ttl-rules does at their next \
                 write. If any key may go, use allkeys-adaptive."
            ),
        },
    })
}

fn mass_expiries(cx: &Context, report: &Report) -> impl Iterator<Item = Finding> {
    report.contents.waves.iter().map(|wave| Finding {
        title: "A mass expiry is ahead",
        prefix: wave.prefix,
        evidence: format!(
            "In {}, about {} keys will expire within {}.",
            Millis(wave.start.saturating_sub(cx.now)),
            Count(wave.keys),
            Millis(wave.end - wave.start + 1),
        ),
        remedy: format!(
            "Vary their TTLs, as \"{} jitter=20%\" in ttl-rules does for new ones. Read through \
             CACHE LEASE, so that each key is filled once.",
            wave.prefix
        ),
    })
}

fn costly_evictions(report: &Report) -> Option<Finding> {
    let [_, _, today, double, fourfold] = &report.curve.points[..] else { return None };
    let evicted = report.history.last()?.evicted - report.history.first()?.evicted;
    let gains = |point: &super::Point, least: f64| today.miss_ratio - point.miss_ratio >= least;
    let is_costly = report.curve.reads >= 1000.0 && (gains(double, 0.05) || gains(fourfold, 0.1));
    let (prefix, tally) =
        report.contents.greatest(|tally| tally[Measure::Misses].min(tally[Measure::Evictions]))?;
    (is_costly && evicted > 0).then(|| Finding {
        title: "Evictions are hurting the hit ratio",
        prefix,
        evidence: format!(
            "{} of reads miss, against about {} with twice the memory and {} with four times. This \
             prefix has had about {} evictions and {} misses.",
            Percent(today.miss_ratio),
            Percent(double.miss_ratio),
            Percent(fourfold.miss_ratio),
            Count(tally[Measure::Evictions]),
            Count(tally[Measure::Misses]),
        ),
        remedy: "Raise maxmemory as far as CACHE CURVE shows a gain, or store less under the \
                 prefixes that earn few hits."
            .into(),
    })
}

fn hot_keys(report: &Report) -> impl Iterator<Item = Finding> {
    let hot = report.hot_keys.iter().filter(|key| key.share >= 0.15 && key.lookups >= 2000.0);
    hot.map(|key| Finding {
        title: "A key is hot",
        prefix: Prefix::of(&key.name),
        evidence: format!(
            "{} in database {} gets {} of all lookups, about {} a second, all on shard {}.",
            Quoted(&key.name),
            key.db,
            Percent(key.share),
            Count(key.per_second),
            key.shard,
        ),
        remedy: "Cache it in the application with CLIENT TRACKING, or split it into several keys."
            .into(),
    })
}

/// Where all values are large, none stands out.
fn huge_keys(cx: &Context, report: &Report) -> impl Iterator<Item = Finding> {
    let keys: usize = cx.shards.iter().map(|shard| shard.key_count()).sum();
    let used = report.history.last().map_or(0, |present| present.used);
    let large = &report.contents.large_keys;
    let rest = used.saturating_sub(large.iter().map(|key| key.bytes).sum());
    let usual = rest / keys.saturating_sub(large.len()).max(1);
    let least = HUGE_BYTES.max(100 * usual).min(32 * HUGE_BYTES);
    large.iter().filter(move |key| key.bytes >= least).map(move |key| Finding {
        title: "A key is huge",
        prefix: Prefix::of(&key.name),
        evidence: format!(
            "{} in database {} takes {}, which is {} of what all keys take.",
            Quoted(&key.name),
            key.db,
            Size(key.bytes as f64),
            Percent(key.bytes as f64 / used as f64),
        ),
        remedy: "Trim it or split it. Reading it whole holds up its shard, and it is evicted all \
                 at once."
            .into(),
    })
}

fn uneven_shard(cx: &Context, report: &Report) -> Option<Finding> {
    // A hot key has a finding of its own.
    let spread_lookups = |shard: &Shard| {
        let hot = report.hot_keys.iter().filter(|key| key.shard == shard.index());
        shard.heat().lookups - hot.map(|key| key.lookups).sum::<f64>()
    };
    let keys = Vec::from_iter(cx.shards.iter().map(|shard| shard.key_count() as f64));
    let lookups = Vec::from_iter(cx.shards.iter().map(|shard| spread_lookups(shard)));
    let outlier = |amounts: &[f64], least: f64, what| {
        let (shard, most) = amounts.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
        let (all, others) = (amounts.iter().sum::<f64>(), amounts.len() as f64 - 1.0);
        (*most >= least && *most > UNEVEN * (all - most) / others).then_some((
            shard,
            most / all,
            what,
        ))
    };
    let many_keys = keys.iter().sum::<f64>() >= 100.0 * keys.len() as f64;
    let (shard, share, what) =
        outlier(&keys, 1000.0, "keys")
            .or(outlier(&lookups, 10_000.0, "recent lookups").filter(|_| many_keys))?;
    Some(Finding {
        title: "A shard is uneven",
        prefix: report.contents.commonest[shard]?,
        evidence: format!(
            "Shard {shard} has {} of the {what}, where its share is {}.",
            Percent(share),
            Percent(1.0 / keys.len() as f64),
        ),
        remedy: "Keys with the same {hash tag} lie on one shard. Put the id inside the braces, or \
                 drop them."
            .into(),
    })
}
