//! The suites.

mod collections;
mod evicting;
mod expiry;
mod grouped;
mod latency;
mod memory;
mod memtier;
mod misses;
mod overhead;
mod pauses;
mod pubsub;
mod replication;
mod resident;
mod scale;
mod scripts;
mod security;
mod snapshots;
mod soak;
mod speed;
mod sweep;
mod transactions;

use anyhow::Result;
use potsherd_harness::{Server, on_cpus};

use crate::contenders::{Contender, Placement};
use crate::options::{Suite, Via};
use crate::{Options, analytics};
use grouped::Section;

pub fn run(options: &Options) -> Result<()> {
    let contenders = Contender::all(options)?;
    for contender in &contenders {
        println!("- {}: `{}`", contender.product.name(), contender.describe()?);
    }
    if options.transport != Via::Tcp {
        println!("- Transport: {:?}", options.transport);
    }
    println!();
    for suite in &options.suites {
        match suite {
            Suite::Core => speed::core(&contenders, options)?,
            Suite::Shared => speed::shared(&contenders, options)?,
            Suite::Cluster => overhead::cluster(&contenders, options)?,
            Suite::Baseline => overhead::baseline(&contenders, options)?,
            Suite::Memory => memory::run(&contenders, options)?,
            Suite::Memtier => memtier::run(&contenders, options)?,
            Suite::Collections => collections::speed(&contenders, options)?,
            Suite::CollectionMemory => collections::memory(&contenders, options)?,
            Suite::Analytics => {
                Section::new("Bitmaps, HyperLogLogs, geo commands and SORT", analytics::groups())?
                    .run_alone(&contenders, options)?
            }
            Suite::Sweep => sweep::run(&contenders, options)?,
            Suite::Scale => scale::run(&contenders, options)?,
            Suite::Latency => latency::run(&contenders, options)?,
            Suite::Soak => soak::run(&contenders[0], options)?,
            Suite::Scripts => scripts::run(&contenders, options)?,
            Suite::Transactions => transactions::run(&contenders, options)?,
            Suite::Tls => security::tls(&contenders, options)?,
            Suite::Acl => security::acl(&contenders, options)?,
            Suite::Idle => security::idle(&contenders, options)?,
            Suite::Pubsub => pubsub::run(&contenders, options)?,
            Suite::Snapshots => snapshots::run(&contenders, options)?,
            Suite::Replication => replication::run(&contenders, options)?,
            Suite::Pauses => pauses::run(&contenders, options)?,
            Suite::Resident => resident::run(&contenders, options)?,
            Suite::Expiry => expiry::run(&contenders, options)?,
            Suite::Evicting => evicting::run(&contenders, options)?,
            Suite::Misses => misses::best(&contenders, options)?,
            Suite::Curve => misses::curve(&contenders[0], options)?,
            Suite::Policies => misses::like_for_like(&contenders, options)?,
        }
    }
    Ok(())
}

fn describe_load(options: &Options) -> String {
    let Options { connections, keys, key_size, value_size, get_percent, .. } = options;
    format!(
        "{connections} connections, {keys} keys of {key_size} + {value_size} B, {get_percent}% GET"
    )
}

/// Each placement with its description and its goal.
fn one_shard_and_two(one: f64, two: f64) -> Result<[(&'static str, Placement, f64); 2]> {
    Ok([
        ("one shard on its own core", Placement::separate()?, one),
        ("server and client sharing two cores", Placement::shared()?, two),
    ])
}

/// Measures one fresh server after another.
fn measure_each<T: Send>(
    contenders: &[Contender],
    placement: &Placement,
    measure: impl Fn(&Server) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let measure = |contender: &Contender| contender.start(placement)?.with(&measure);
    on_cpus(&placement.client_cpus, || contenders.iter().map(measure).collect())?
}
