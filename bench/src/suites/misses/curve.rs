//! How near CACHE CURVE comes to the truth.

use anyhow::{Context, Result};

use super::replay::{Room, replay};
use super::{play, side_by_side, traces};
use crate::Options;
use crate::contenders::{Contender, Placement};

/// Today's room, as a share of what all the distinct keys and their values add up to.
const ROOM: f64 = 0.15;
const GOAL_POINTS: f64 = 3.0;

pub(in crate::suites) fn curve(potsherd: &Contender, options: &Options) -> Result<()> {
    println!("## CACHE CURVE under {}\n", options.policy);
    println!("Percent of reads that miss: foretold, and then replayed.\n");
    println!("| Trace | A quarter | Half | Today | Twice | Four times | Worst error |");
    println!("|---|---|---|---|---|---|---|");
    for trace in traces(options)? {
        let today = trace.distinct_bytes() as f64 * ROOM;
        let foretold = potsherd.start(&Placement::shared()?)?.with(|server| {
            replay(
                server,
                &trace,
                Room::Bytes(today as u64),
                &options.policy,
                options.replay_time,
            )?;
            let reply = server.client()?.call(["CACHE", "CURVE"])?;
            let points = reply.field("points").and_then(|points| points.as_items());
            let points = points.context("CACHE CURVE gave no points")?.iter().map(|point| {
                let number = |name| point.field(name)?.as_str()?.parse::<f64>().ok();
                Some((number("factor")?, 100.0 * number("miss_ratio")?))
            });
            points.collect::<Option<Vec<_>>>().context("a point lacks a figure")
        })?;
        let real = side_by_side(&foretold, |(factor, _)| {
            let room = Room::Bytes((today * factor) as u64);
            Ok(play(potsherd, &trace, room, &options.policy, options)?.miss_percent)
        })?;
        let pairs = foretold.iter().map(|(_, percent)| percent).zip(real);
        let worst = pairs.clone().fold(0.0, |worst, (told, real)| (told - real).abs().max(worst));
        let cells = String::from_iter(pairs.map(|(told, real)| format!(" {told:.1}, {real:.1} |")));
        println!("| {} |{cells} {worst:.1} |", trace.name);
    }
    println!("\nGoal: within {GOAL_POINTS} points.\n");
    Ok(())
}
