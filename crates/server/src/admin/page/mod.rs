//! The report as one web page, which has no script and loads nothing.

mod chart;

use maud::{DOCTYPE, Html, html};
use potsherd_commands::report::{Count, Measure, Moment, Percent, Quoted, Report, Size};

use self::chart::{Chart, Line};

pub(super) const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
const MAX_PREFIXES: usize = 50;

pub(super) fn render(report: &Report) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "potsherd" }
            style { (Html::from_already_escaped_const(include_str!("style.css"))) }
            header {
                h1 { "potsherd" }
                p { "Figures for prefixes, hot keys and other sizes are estimates, from samples. "
                    a href="" { "Refresh" } }
            }
            (findings(report))
            div.charts { (hit_ratio(&report.history)) (memory(report)) (curve(report)) }
            (prefixes(report))
            (hot_keys(report))
        }
    };
    page.into_string()
}

fn findings(report: &Report) -> Html {
    html! {
        section #findings {
            h2 { "Findings" }
            @if report.findings.is_empty() { p.healthy { "None." } }
            @for finding in &report.findings {
                article {
                    h3 { (finding.title) " " code { (finding.prefix) } }
                    p { (finding.evidence) }
                    p.remedy { (finding.remedy) }
                }
            }
        }
    }
}

/// A chart of the history, with seconds before the present along the bottom.
fn over_time(title: &'static str, history: &[Moment], lines: Vec<Line>) -> Chart {
    let span = history.first().map_or(0.0, |first| -seconds_ago(history, first)).max(5.0);
    let ago = |seconds: f64| match seconds {
        ..120.0 => format!("{seconds:.0} s ago"),
        _ => format!("{:.0} min ago", seconds / 60.0),
    };
    let ticks = vec![(-span, ago(span)), (-span / 2.0, ago(span / 2.0)), (0.0, "now".into())];
    Chart {
        title,
        lines,
        ticks,
        top: 1.0,
        label: |ratio| Percent(ratio).to_string(),
        has_dots: false,
    }
}

fn seconds_ago(history: &[Moment], moment: &Moment) -> f64 {
    history.last().map_or(0.0, |last| (moment.time as f64 - last.time as f64) / 1000.0)
}

fn hit_ratio(history: &[Moment]) -> Chart {
    let points = history.array_windows().filter_map(|[before, after]| {
        let (hits, misses) = (after.hits - before.hits, after.misses - before.misses);
        (hits + misses > 0)
            .then(|| (seconds_ago(history, after), hits as f64 / (hits + misses) as f64))
    });
    over_time("Hit ratio", history, vec![Line { name: "hits", points: points.collect() }])
}

fn memory(Report { history, room, .. }: &Report) -> Chart {
    let line = |name, bytes: &dyn Fn(&Moment) -> usize| Line {
        name,
        points: history.iter().map(|it| (seconds_ago(history, it), bytes(it) as f64)).collect(),
    };
    let mut lines = vec![line("keys", &|it| it.used), line("evictable", &|it| it.evictable)];
    lines.extend(room.map(|room| line("limit", &|_| room)));
    let most = lines.iter().flat_map(|line| &line.points).fold(1024.0, |most, (_, y)| y.max(most));
    Chart {
        top: most,
        label: |bytes| Size(bytes).to_string(),
        ..over_time("Memory", history, lines)
    }
}

fn curve(report: &Report) -> Chart {
    let points = &report.curve.points;
    let tick =
        |factor: f64, bytes| if factor == 1.0 { "today".into() } else { Size(bytes).to_string() };
    let worst = points.first().map_or(1.0, |smallest| smallest.miss_ratio);
    Chart {
        title: "Miss ratio by memory",
        lines: vec![Line {
            name: "misses",
            points: points.iter().map(|it| (it.factor.log2(), it.miss_ratio)).collect(),
        }],
        ticks: points.iter().map(|it| (it.factor.log2(), tick(it.factor, it.bytes))).collect(),
        top: (worst * 5.0).ceil().max(1.0) / 5.0,
        label: |ratio| Percent(ratio).to_string(),
        has_dots: true,
    }
}

fn prefixes(report: &Report) -> Html {
    const TRAFFIC: [Measure; 4] =
        [Measure::Hits, Measure::Misses, Measure::Evictions, Measure::TtlsCleared];
    let headings =
        ["Prefix", "Keys", "Memory", "No TTL", "Hits", "Misses", "Evictions", "TTLs cleared"];
    html! {
        section #prefixes {
            h2 { "Prefixes" }
            table {
                tr { @for heading in headings { th { (heading) } } }
                @for (prefix, tally) in report.contents.prefixes.iter().take(MAX_PREFIXES) {
                    tr {
                        td { code { (prefix) } }
                        td { (Count(tally[Measure::Keys])) }
                        td { (Size(tally[Measure::Bytes])) }
                        td { (Percent(tally.share_without_ttl())) }
                        @for measure in TRAFFIC { td { (Count(tally[measure])) } }
                    }
                }
            }
        }
    }
}

fn hot_keys(report: &Report) -> Html {
    let headings = ["Key", "Database", "Shard", "Lookups a second", "Share"];
    html! {
        section #hot-keys {
            h2 { "Hot keys" }
            table {
                tr { @for heading in headings { th { (heading) } } }
                @for key in &report.hot_keys {
                    tr {
                        td { code { (Quoted(&key.name)) } }
                        td { (key.db) }
                        td { (key.shard) }
                        td { (Count(key.per_second)) }
                        td { (Percent(key.share)) }
                    }
                }
            }
        }
    }
}
