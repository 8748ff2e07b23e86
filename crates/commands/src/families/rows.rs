//! What many rows of the table have in common.

use crate::key_spec::{KeySpec, KeyUse};

// What a command does with its only key, which comes first.
pub(super) const READS: &[KeySpec] = &[KeySpec::first(KeyUse::READS)];
pub(super) const INSPECTS: &[KeySpec] = &[KeySpec::first(KeyUse::INSPECTS)];
pub(super) const UPDATES: &[KeySpec] = &[KeySpec::first(KeyUse::UPDATES)];
pub(super) const READS_AND_UPDATES: &[KeySpec] = &[KeySpec::first(KeyUse::READS_AND_UPDATES)];
pub(super) const INSERTS: &[KeySpec] = &[KeySpec::first(KeyUse::INSERTS)];
pub(super) const DELETES: &[KeySpec] = &[KeySpec::first(KeyUse::DELETES)];
pub(super) const TAKES: &[KeySpec] = &[KeySpec::first(KeyUse::TAKES)];
pub(super) const OVERWRITES: &[KeySpec] = &[KeySpec::first(KeyUse::OVERWRITES)];

// Tips for cluster clients.
pub(super) const VARIES: &[&str] = &["nondeterministic_output"];
pub(super) const UNORDERED: &[&str] = &["nondeterministic_output_order"];
pub(super) const ON_ALL_NODES: &[&str] =
    &["request_policy:all_nodes", "response_policy:all_succeeded"];
pub(super) const ON_ALL_PRIMARIES: &[&str] =
    &["request_policy:all_shards", "response_policy:all_succeeded"];
pub(super) const ON_ANY_PRIMARY: &[&str] =
    &["request_policy:all_shards", "response_policy:one_succeeded"];
pub(super) const REPORT: &[&str] =
    &["nondeterministic_output", "request_policy:all_shards", "response_policy:special"];
