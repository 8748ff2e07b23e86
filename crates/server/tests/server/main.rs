//! Black-box tests of the `potsherd` binary that need no other program.

#[path = "../support/mod.rs"]
mod support;

mod acl;
mod admin;
mod auth;
mod bad_input;
mod blocking;
mod cache;
mod clients;
mod cluster;
mod debug;
mod deploy;
mod diagnostics;
mod draining;
mod eviction;
mod expiry;
mod functions;
mod hashes_and_sets;
mod info;
mod large_results;
mod lifecycle;
mod lists_and_sorted_sets;
mod loading;
mod long_arguments;
mod long_scripts;
mod migrate;
mod ordering;
mod overload;
mod pubsub;
mod replication;
mod resident;
mod saving;
mod scan;
mod scripts;
mod snapshot_cut;
mod streams;
mod tls;
mod tracking;
mod transactions;
mod transcripts;
mod unix_socket;

const MIB: u64 = 1 << 20;
