//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};

use crate::contenders::Product;
use crate::load::{NUMBER_LIMIT, STAMP_LEN};

const MAX_STRING_LEN: u64 = 512 << 20;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Suite {
    /// One shard on one core and the client on another: operations per server CPU-second
    Core,
    /// Default settings, with the server and the client sharing two cores: throughput
    Shared,
    /// Like core, for every family of commands, many sizes, and each way in
    Sweep,
    /// The cost of an operation at ten times the keys, depth, arguments and connections
    Scale,
    /// Latency at a fixed rate, while the table grows, keys expire and a snapshot is saved
    Latency,
    /// A long run at the memory limit with unruly clients and saves, checking every reply
    Soak,
    /// Resident bytes per key beyond the key and the value
    Memory,
    /// Like core, with memtier_benchmark from PATH as the client
    Memtier,
    /// What cluster mode costs potsherd
    Cluster,
    /// What this build costs over the one given as --baseline; use many short rounds
    Baseline,
    /// Like core, for the common commands of each type of collection
    Collections,
    /// Resident bytes per member of small and large collections
    CollectionMemory,
    /// Like core, for bitmaps, HyperLogLogs, geo commands and SORT
    Analytics,
    /// The longest wait of another client while a huge set is deleted
    Pauses,
    /// The time to save and to load a snapshot, and BGSAVE's memory and pauses under writes
    Snapshots,
    /// A lock's and a rate limiter's script, and the second as a function, at one shard and at two
    Scripts,
    /// MULTI with ten SETs, at one shard and at two
    Transactions,
    /// Like core, over TLS with client certificates
    Tls,
    /// The CPU that checking a restricted user's commands adds; use many short rounds
    Acl,
    /// Resident bytes for each of 10,000 idle connections
    Idle,
    /// PUBLISH to one subscriber and to a hundred
    Pubsub,
    /// Peak resident memory under a limit, as values change size and type
    Resident,
    /// How soon rare and dense due keys go, and the CPU that idling with TTLs takes
    Expiry,
    /// SET into a full cache, at one shard and at two
    Evicting,
    /// Misses on traces: the adaptive policy against each peer's best, in the same room
    Misses,
    /// Misses on traces under LRU and under LFU, with the same number of keys
    Policies,
    /// What CACHE CURVE foretells under --policy, against a replay at each of its sizes
    Curve,
    /// SET on a primary with one replica, at one shard and at two
    Replication,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Via {
    Tcp,
    Tls,
    Unix,
}

/// Measures potsherd against Redis and Valkey, checks the replies, and prints Markdown tables.
///
/// Tables go to standard output. Server pids and each run's figures go to standard error.
/// The goals are set for the default load.
#[derive(Debug, Parser)]
#[command(name = "potsherd-bench", args_override_self = true)]
pub struct Options {
    /// The suites to run
    #[arg(value_name = "SUITE", default_values = ["core", "shared", "memory"])]
    pub(crate) suites: Vec<Suite>,

    /// The servers to run; ratios need potsherd and a peer
    #[arg(long, help_heading = "Servers", value_delimiter = ',')]
    #[arg(default_value = "potsherd,redis,valkey")]
    pub(crate) servers: Vec<Product>,

    /// The potsherd binary [default: a release build of this checkout]
    #[arg(long, help_heading = "Servers", value_name = "PATH")]
    pub(crate) potsherd: Option<PathBuf>,

    /// Another potsherd binary, for the baseline suite
    #[arg(long, help_heading = "Servers", value_name = "PATH")]
    pub(crate) baseline: Option<PathBuf>,

    /// Redis 8.8 [default: target/peers/redis/bin/redis-server]
    #[arg(long, help_heading = "Servers", value_name = "PATH")]
    pub(crate) redis: Option<PathBuf>,

    /// Valkey 9.1 [default: target/peers/valkey/bin/valkey-server]
    #[arg(long, help_heading = "Servers", value_name = "PATH")]
    pub(crate) valkey: Option<PathBuf>,

    /// More arguments for potsherd, such as "--io epoll"
    #[arg(long, help_heading = "Servers", value_name = "ARGS")]
    #[arg(allow_hyphen_values = true, value_delimiter = ' ')]
    pub(crate) potsherd_args: Vec<String>,

    /// How the load reaches the servers
    #[arg(long, help_heading = "Servers", default_value = "tcp")]
    pub(crate) transport: Via,

    /// Runs of each case on each server
    #[arg(long, help_heading = "Runs", default_value_t = 5, value_parser = positive())]
    pub(crate) rounds: usize,

    /// Length of a run; memtier rounds it up to whole seconds
    #[arg(long = "seconds", help_heading = "Runs", value_name = "SECONDS")]
    #[arg(default_value = "1", value_parser = seconds)]
    pub(crate) run_time: Duration,

    /// Length of the soak
    #[arg(long = "soak-seconds", help_heading = "Runs", value_name = "SECONDS")]
    #[arg(default_value = "1200", value_parser = seconds)]
    pub(crate) soak_time: Duration,

    /// Run only the cases whose name contains one of these, such as "MGET" or "273 B"
    #[arg(long, help_heading = "Runs", value_name = "TEXT", num_args = 1..)]
    pub(crate) only: Vec<String>,

    /// Draw the results of sweep or misses in this SVG file
    #[arg(long, help_heading = "Runs", value_name = "FILE")]
    pub(crate) plot: Option<PathBuf>,

    /// Keys loaded into each server
    #[arg(long, help_heading = "Load", default_value_t = 2_000_000, value_parser = key_count())]
    pub(crate) keys: u32,

    /// Bytes in a key, 8 or more
    #[arg(long, help_heading = "Load", default_value_t = 16, value_parser = string_len())]
    pub(crate) key_size: usize,

    /// Bytes in a value, 8 or more; the memory suite has its own sizes
    #[arg(long, help_heading = "Load", default_value_t = 32, value_parser = string_len())]
    pub(crate) value_size: usize,

    /// Connections, each with one pipeline in flight
    #[arg(long, help_heading = "Load", default_value_t = 50, value_parser = positive())]
    pub(crate) connections: usize,

    /// Commands in a pipeline; each depth is a case
    #[arg(long, help_heading = "Load", value_delimiter = ',')]
    #[arg(default_value = "1,16,64", value_parser = positive())]
    pub(crate) depths: Vec<usize>,

    /// The share of GETs; the rest are SETs
    #[arg(long, help_heading = "Load", default_value_t = 90)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(0..=100))]
    pub(crate) get_percent: usize,

    /// Commands a second in the latency suite
    #[arg(long, help_heading = "Load", default_value_t = 200_000, value_parser = key_count())]
    pub(crate) rate: u32,

    /// The keys that the latency suite ends with
    #[arg(long, help_heading = "Load", value_name = "KEYS", default_value_t = 20_000_000)]
    #[arg(value_parser = RangedU64ValueParser::<u32>::new().range(1000..=u64::from(NUMBER_LIMIT)))]
    pub(crate) grow_to: u32,

    /// Members loaded for each type and size of collection
    #[arg(long, help_heading = "Collections", default_value_t = 2_000_000)]
    #[arg(value_parser = key_count())]
    pub(crate) members: u32,

    /// Members of the set that the pauses suite deletes
    #[arg(long, help_heading = "Collections", value_name = "MEMBERS")]
    #[arg(default_value_t = 10_000_000, value_parser = key_count())]
    pub(crate) huge_set: u32,

    /// Keys in the snapshots suite, each with a value of 100 B
    #[arg(long, help_heading = "Load", default_value_t = 3_000_000, value_parser = key_count())]
    pub(crate) snapshot_keys: u32,

    /// The limit of the resident, evicting and soak suites
    #[arg(long, help_heading = "Eviction", value_name = "BYTES", default_value_t = 256 << 20)]
    pub(crate) maxmemory: u64,

    /// Their policy; the peers use LFU in place of an adaptive one
    #[arg(long, help_heading = "Eviction", default_value = "allkeys-lru")]
    pub(crate) policy: String,

    /// Files with a key number on each line, for the misses suite [default: synthetic traces]
    #[arg(long, help_heading = "Eviction", value_name = "FILE", num_args = 1..)]
    pub(crate) traces: Vec<PathBuf>,

    /// The least time that replaying a trace takes
    #[arg(long = "replay-seconds", help_heading = "Eviction", value_name = "SECONDS")]
    #[arg(default_value = "20", value_parser = seconds)]
    pub(crate) replay_time: Duration,

    /// Value sizes that the memory suite averages over
    #[arg(long, help_heading = "Memory sweep", value_name = "SIZES", value_delimiter = ',')]
    #[arg(default_value = "10,68,126,184,242,300", value_parser = string_len())]
    pub(crate) sweep_values: Vec<usize>,

    /// Key counts that the memory suite averages over
    #[arg(long, help_heading = "Memory sweep", value_name = "COUNTS", value_delimiter = ',')]
    #[arg(default_value = "500000,900000,1600000,2800000,5000000", value_parser = key_count())]
    pub(crate) sweep_keys: Vec<u32>,
}

impl Options {
    pub(crate) fn selects(&self, case_name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| case_name.contains(text))
    }
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

fn key_count() -> RangedU64ValueParser<u32> {
    RangedU64ValueParser::new().range(1..=u64::from(NUMBER_LIMIT))
}

fn string_len() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(STAMP_LEN as u64..=MAX_STRING_LEN)
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    anyhow::ensure!(!duration.is_zero(), "a run must take some time");
    Ok(duration)
}
