//! Every family of commands, on many sizes, kinds of traffic and ways in.

mod chart;
mod commands;
mod strings;

use anyhow::{Result, ensure};
use potsherd_harness::raise_descriptor_limit;

use super::grouped::Section;
use crate::collections::TYPES;
use crate::contenders::{Contender, Placement, Product};
use crate::options::Via;
use crate::stats::{Summary, geometric_mean};
use crate::{Options, analytics};

const MEAN_GOAL: f64 = 2.0;
/// Of each type and size.
const MEMBERS: u32 = 1_000_000;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    raise_descriptor_limit()?;
    let (mut results, mut has_run) = (Vec::new(), false);
    for (section, contenders) in sections(contenders)? {
        let title = section.title.clone();
        let ratios = section.run(&contenders, options)?;
        has_run |= ratios.is_some();
        results.extend(ratios.filter(|ratios| !ratios.is_empty()).map(|ratios| (title, ratios)));
    }
    ensure!(has_run, "--only matches no case of this suite");
    if results.is_empty() {
        return Ok(());
    }
    let all = results.iter().flat_map(|(_, ratios)| ratios.clone()).collect();
    results.push(("All".into(), all));
    println!("## The sweep, against the better peer\n");
    println!("| Part | Cases | Geometric mean | Lowest | Highest |\n|---|---|---|---|---|");
    for (title, ratios) in &results {
        let (mean, Summary { min, max, .. }) =
            (geometric_mean(ratios), Summary::of(ratios.clone()));
        println!("| {title} | {} | {mean:.2}x | {min:.2}x | {max:.2}x |", ratios.len());
    }
    println!("\nGoal: a mean of {MEAN_GOAL}x, and no case under 1x.\n");
    options.plot.as_ref().map_or(Ok(()), |path| chart::draw(path, &results))
}

fn sections(contenders: &[Contender]) -> Result<Vec<(Section, Vec<Contender>)>> {
    let of_size = |size| {
        let timed = TYPES.iter().filter(|of| !of.sizes.is_empty());
        timed.map(move |of| of.group(size, if size < 10 { MEMBERS / 4 } else { MEMBERS }))
    };
    let (setup, traffic) = strings::traffic();
    let mut traffic = Section::new("Skew and connections", traffic)?;
    traffic.setup = setup;
    let usual = [
        Section::new("Values of 8 B to 1 MiB", strings::sizes())?,
        Section::new("Strings, keys and scripts", commands::strings_and_keys())?,
        Section::new("Collections of 3", of_size(3))?,
        Section::new("Collections of 1M", of_size(MEMBERS))?,
        Section::new("Whole collections", commands::whole_collections())?,
        Section::new("Bitmaps, HyperLogLogs, geo, SORT", analytics::groups())?,
        traffic,
        Section::new("RESP3", [commands::resp3()])?,
    ];
    let mut sections = Vec::from(usual.map(|section| (section, contenders.to_vec())));

    let on_epoll = |contender: &Contender| match contender.product {
        Product::Potsherd => contender.with_args(["--io", "epoll"]),
        _ => contender.clone(),
    };
    for (title, contenders, placement) in [
        ("Unix socket", Contender::all_via(contenders, Via::Unix)?, Placement::separate()?),
        ("TLS", Contender::all_via(contenders, Via::Tls)?, Placement::separate()?),
        ("epoll", contenders.iter().map(on_epoll).collect(), Placement::separate()?),
        ("Two shards", contenders.to_vec(), Placement::shared()?),
    ] {
        let mut section = Section::new(title, strings::sample(title))?;
        section.placement = placement;
        sections.push((section, contenders));
    }
    Ok(sections)
}
