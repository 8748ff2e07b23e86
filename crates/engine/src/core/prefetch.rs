//! Fetches what a group of jobs will need, so that their cache misses overlap.

use potsherd_commands::{Args, Placement};
use potsherd_keyspace::{Db, Shard};
use potsherd_store::{Key, KeyHasher, PREFETCH_GROUP, Stage};

use crate::round::{Job, Requests};

const KEYS_PER_JOB: usize = 4;
pub(super) const LOAN_GROUP: usize = PREFETCH_GROUP / KEYS_PER_JOB;

pub(super) fn for_part(shard: &mut Shard, requests: &Requests, group: &[Job], hasher: &KeyHasher) {
    let (mut hashes, mut len, mut finds_members) = ([0; PREFETCH_GROUP], 0, false);
    for job in group {
        hashes[len] = job.hash;
        len += usize::from(job.is_keyed);
        finds_members |= job.command.finds_members();
    }
    // Nearly always the whole group is for one database, and prefetching is only a hint.
    let db = requests.callers[usize::from(group[0].batch)].db;
    shard.prefetch(db, &hashes[..len]);
    if len < group.len() {
        prefetch_other_keys(shard, db, requests, group, hasher);
    }
    let Some(dict) = shard.dict(db).filter(|_| finds_members) else { return };
    for stage in Stage::ALL {
        for job in group.iter().filter(|job| job.command.finds_members()) {
            if let [_, first, rest @ ..] = requests.spans_of(job) {
                let (bytes, last) = (requests.bytes_of(job), rest.last().unwrap_or(first));
                dict.prefetch_member(job.hash, first.of(bytes), last.of(bytes), stage);
            }
        }
    }
}

/// For the commands that may have several keys, of which routing has kept no hash.
#[inline(never)]
fn prefetch_other_keys(
    shard: &mut Shard,
    db: Db,
    requests: &Requests,
    group: &[Job],
    hasher: &KeyHasher,
) {
    let (mut hashes, mut len) = ([0; PREFETCH_GROUP], 0);
    for job in group.iter().filter(|job| !job.is_keyed && !job.command.has_no_keys()) {
        if len + KEYS_PER_JOB > PREFETCH_GROUP {
            shard.prefetch(db, &hashes[..std::mem::take(&mut len)]);
        }
        visit_first_keys(requests, job, hasher, |key| {
            hashes[len] = key.hash;
            len += 1;
        });
    }
    shard.prefetch(db, &hashes[..len]);
}

/// The shards must be in order.
pub(super) fn for_loan(
    shards: &mut [Box<Shard>],
    requests: &Requests,
    group: &[Job],
    placement: &Placement,
) {
    let mut keys = Vec::with_capacity(PREFETCH_GROUP);
    for job in group {
        let note = |key: Key| keys.push((placement.shard_of(key), key.hash));
        visit_first_keys(requests, job, &placement.hasher, note);
    }
    keys.sort_unstable_by_key(|(shard, _)| *shard);
    let db = requests.callers[usize::from(group[0].batch)].db;
    for keys in keys.chunk_by(|first, second| first.0 == second.0) {
        if let Ok(at) = shards.binary_search_by_key(&keys[0].0, |shard| shard.index()) {
            shards[at].prefetch(db, &Vec::from_iter(keys.iter().map(|(_, hash)| *hash)));
        }
    }
}

#[inline(always)]
fn visit_first_keys(
    requests: &Requests,
    job: &Job,
    hasher: &KeyHasher,
    mut visit: impl FnMut(Key),
) {
    let args = Args::new(requests.bytes_of(job), requests.spans_of(job), hasher, None);
    job.command
        .likely_key_indexes(&args)
        .take(KEYS_PER_JOB)
        .for_each(|index| visit(args.key(index)));
}
