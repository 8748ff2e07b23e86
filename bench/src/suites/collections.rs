//! The speed and the memory of hashes, lists, sets and sorted sets.

use anyhow::Result;
use potsherd_harness::Server;

use super::grouped::Section;
use super::memory::settled_resident_bytes;
use crate::Options;
use crate::collections::{Collections, TYPES, Type};
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, Template};
use crate::stats::Better;
use crate::table::{Row, Table};

pub(super) fn speed(contenders: &[Contender], options: &Options) -> Result<()> {
    let of_each_size = |of: &'static Type| of.sizes.iter().map(|it| of.group(*it, options.members));
    let title = format!("Collections with {} members of each type and size", options.members);
    Section::new(&title, TYPES.iter().flat_map(of_each_size))?.run_alone(contenders, options)
}

pub(super) fn memory(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for of in TYPES {
        for &(size, goal) in of.memory_goals {
            let collections = Collections::new(of, size, options.members);
            if options.selects(&format!("{}:", collections.name)) {
                let bytes = bytes_per_member(contenders, of, &collections)?;
                rows.push(Row::of(&collections.name, bytes, goal));
            }
        }
    }
    let caption = "Resident bytes per member, with its value and its share of the key";
    let table = Table::new(caption, contenders, Some(Better::Lower), rows)?;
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
