//! The speed and the memory of hashes, lists, sets and sorted sets.

use anyhow::{Result, ensure};
use potsherd_harness::Server;

use super::memory::{row, settled_resident_bytes};
use super::speed::Load;
use crate::Options;
use crate::collections::{Collections, TYPES, Type};
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, Template};
use crate::rounds::{EFFICIENCY, TimedSuite};
use crate::stats::Better;
use crate::table::Table;

const DEPTH: usize = 16;
const GOAL: f64 = 1.0;
const MEAN_GOAL: f64 = 1.5;

pub(super) fn speed(contenders: &[Contender], options: &Options) -> Result<()> {
    let (mut setup, mut mixes) = (Vec::new(), Vec::new());
    for (of, &size) in TYPES.iter().flat_map(|of| of.sizes.iter().map(move |size| (of, size))) {
        let (collections, earlier) = (Collections::new(of, size, options.members), mixes.len());
        for (command, operations) in (of.commands)(&collections) {
            let name = format!("{}: {command}", collections.name);
            let mix: Vec<_> = operations.into_iter().map(|operation| (1, operation)).collect();
            mixes.extend(options.selects(&name).then_some((name, mix)));
        }
        setup.extend((mixes.len() > earlier).then(|| (of.fill)(&collections)));
    }
    let cases = mixes.iter().map(|(name, mix)| {
        let commands_per_operation = name.split(" then ").count();
        Load::new(mix, DEPTH / commands_per_operation, options).case(name.clone(), Some(GOAL))
    });
    let suite = TimedSuite {
        title: format!(
            "Collections, one shard on its own core: {} connections at depth {DEPTH}, \
             {} members of each type and size",
            options.connections, options.members
        ),
        placement: Placement::separate()?,
        setup: &setup,
        cases: cases.collect(),
        metrics: &[EFFICIENCY],
        mean_goal: Some(MEAN_GOAL),
    };
    suite.run(contenders, options)
}

pub(super) fn memory(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for of in TYPES {
        for &(size, goal) in of.memory_goals {
            let collections = Collections::new(of, size, options.members);
            if options.selects(&format!("{}:", collections.name)) {
                let bytes = bytes_per_member(contenders, of, &collections)?;
                rows.push(row(collections.name, &bytes, goal));
            }
        }
    }
    ensure!(!rows.is_empty(), "--only matches no case of this suite");

    let table = Table {
        caption: "Resident bytes per member, with its value and its share of the key",
        products: contenders.iter().map(|contender| contender.product).collect(),
        better: Some(Better::Lower),
        rows,
    };
    println!(
        "## Memory of collections: default settings on two cores, {} members of 10 B \
         or 8 digits, values and keys of 16 B\n\n{table}",
        options.members
    );
    Ok(())
}

fn bytes_per_member(
    contenders: &[Contender],
    of: &Type,
    collections: &Collections,
) -> Result<Vec<f64>> {
    let placement = Placement::shared()?;
    let servers = contenders.iter().map(|contender| contender.start(&placement));
    let servers = servers.collect::<Result<Vec<_>>>()?;
    // The first traffic pages in a server's code and its network buffers, which are not data.
    for running in &servers {
        running.with(|server| check_lengths(server, of, collections, 0))?;
    }
    let idle = settled_resident_bytes(&servers)?;
    for running in &servers {
        running.with(|server| fill(server, of, collections))?;
    }
    let members = f64::from(collections.keys) * f64::from(collections.members);
    let full = settled_resident_bytes(&servers)?;
    Ok(full.iter().zip(idle).map(|(full, idle)| (full - idle) / members).collect())
}

fn fill(server: &Server, of: &Type, collections: &Collections) -> Result<()> {
    Driver::sweep(server.endpoint(), &(of.fill)(collections))?;
    // As many reads again check the lengths, and move along a rehash of the keys.
    check_lengths(server, of, collections, collections.members)
}

fn check_lengths(server: &Server, of: &Type, collections: &Collections, len: u32) -> Result<()> {
    let length = collections.call(of.length, [], Template::integer(len.into()));
    Driver::sweep(server.endpoint(), &length)?;
    Ok(())
}
