//! Every setting, declared once.
//!
//! A row is its help sentence, then
//! `"name" | "alias" => field: Type = default, syntax, access;`.

use std::path::PathBuf;

use crate::bind::{Addresses, BindAddress};
use crate::choices::{
    Audience, ChannelDefault, ClientCertificates, DisklessLoad, IoDriver, LogFormat, LogLevel,
    OneOf, Pinning, Policy, TlsVersion,
};
use crate::cluster::{MAX_MEMBERS, Member, Members};
use crate::events::{EventLetters, KeyspaceEvents};
use crate::output_limits::{LimitsByClass, OutputLimits};
use crate::replication::{Endpoint, HostAndPort};
use crate::saving::{FileName, SavePoint, Schedule};
use crate::setting::Access::{Fixed, Live, Protected};
use crate::setting::settings;
use crate::share::{Share, SizeOrPercent};
use crate::syntax::{Clamped, Folder, GB, Integer, MB, Memory, Only, OptionalPath, Text, YesNo};
use crate::transports::{Octal, TlsVersions};
use crate::ttl_rules::{Rules, TtlRule};

/// The upper bound of most of Redis's numeric settings.
const INT_MAX: i64 = i32::MAX as i64;

settings! {
    /// Addresses to listen on: `*` is every IPv4 address, `::*` every IPv6 one, and a leading `-`
    /// skips an address that this machine lacks.
    "bind" => bind: Vec<BindAddress> = BindAddress::loopback(), Addresses, Fixed;

    /// Port for plain TCP; 0 for none.
    "port" => port: u16 = 6379, Integer(0..=65535), Fixed;

    /// Unix socket to listen on; empty for none.
    "unixsocket" => unixsocket: Option<PathBuf> = None, OptionalPath, Fixed;

    /// Permissions of the Unix socket; 0 leaves them to the umask.
    "unixsocketperm" => unixsocketperm: u32 = 0, Octal, Fixed;

    /// Port for TLS, on the `bind` addresses; 0 for none.
    "tls-port" => tls_port: u16 = 0, Integer(0..=65535), Fixed;

    /// PEM file of the server's certificate, and then any intermediate ones.
    "tls-cert-file" => tls_cert_file: Option<PathBuf> = None, OptionalPath, Live;

    /// PEM file of that certificate's private key, unencrypted.
    "tls-key-file" => tls_key_file: Option<PathBuf> = None, OptionalPath, Live;

    /// PEM file of the authorities that sign the certificates of clients and of a primary.
    "tls-ca-cert-file" => tls_ca_cert_file: Option<PathBuf> = None, OptionalPath, Live;

    /// Whether a TLS client must show a certificate; `optional` checks one only if it is shown.
    "tls-auth-clients"
        => tls_auth_clients: ClientCertificates = ClientCertificates::Yes, OneOf, Live;

    /// Whether a replica reaches its primary by TLS, from its next connection on.
    "tls-replication" => tls_replication: bool = false, YesNo, Live;

    /// Certificate that a replica shows its primary, if not that of `tls-cert-file`.
    "tls-client-cert-file" => tls_client_cert_file: Option<PathBuf> = None, OptionalPath, Live;

    /// The private key of `tls-client-cert-file`.
    "tls-client-key-file" => tls_client_key_file: Option<PathBuf> = None, OptionalPath, Live;

    /// Versions of TLS to allow; empty for both.
    "tls-protocols" => tls_protocols: Vec<TlsVersion> = Vec::new(), TlsVersions, Live;

    /// While the user `default` needs no password, serve this machine's clients only.
    "protected-mode" => protected_mode: bool = true, YesNo, Live;

    /// Password of the user `default`; empty for none. The variable `POTSHERD_REQUIREPASS` can
    /// give it instead.
    "requirepass" => requirepass: String = String::new(), Text::Secret, Live;

    /// File whose one line is `requirepass`, read at start-up.
    "requirepass-file" => requirepass_file: Option<PathBuf> = None, OptionalPath, Fixed;

    /// File of users, read at start-up and by ACL LOAD, and written by ACL SAVE.
    "aclfile" => aclfile: Option<PathBuf> = None, OptionalPath, Fixed;

    /// Whether a new user may use every channel, or none.
    "acl-pubsub-default" => acl_pubsub_default: ChannelDefault = ChannelDefault::None, OneOf, Live;

    /// Entries kept in ACL LOG.
    "acllog-max-len" => acllog_max_len: usize = 128, Integer(0..=i64::MAX), Live;

    /// Whether DEBUG may be used; `local` allows it to this machine's clients.
    "enable-debug-command" => enable_debug_command: Audience = Audience::Nobody, OneOf, Fixed;

    /// How many connections the kernel may queue until the server accepts them.
    "tcp-backlog" => tcp_backlog: u32 = 511, Integer(0..=INT_MAX), Fixed;

    /// Seconds of silence before the kernel probes a new connection's peer; 0 for no probes.
    "tcp-keepalive" => tcp_keepalive: u32 = 300, Integer(0..=INT_MAX), Live;

    /// Seconds after which an idle client is disconnected; 0 for never.
    "timeout" => timeout: u32 = 0, Integer(0..=INT_MAX), Live;

    /// Most clients connected at once, over all shards.
    "maxclients" => maxclients: u32 = 10_000, Integer(1..=u32::MAX as i64), Live;

    /// Largest argument of a request, and largest string value.
    "proto-max-bulk-len" => proto_max_bulk_len: u64 = 512 * MB, Memory(MB..=2 * GB), Live;

    /// Most input that may wait for one client before the server disconnects it.
    "client-query-buffer-limit" => client_query_buffer_limit: u64 = GB, Memory(MB..=2 * GB), Live;

    /// Resident memory of the whole process; 0 for no limit, and if it is not given under a cgroup
    /// memory limit, 75% of that limit.
    "maxmemory" => maxmemory: u64 = 0, Memory(0..=u64::MAX), Live;

    /// Which keys make room at `maxmemory`; `noeviction` refuses the write instead.
    "maxmemory-policy" => maxmemory_policy: Policy = Policy::NoEviction, OneOf, Live;

    /// Memory that clients' buffers may take from keys, before the largest are dropped; 0 for a
    /// fifth of `maxmemory`.
    "maxmemory-clients" => maxmemory_clients: Share = Share::Bytes(0), SizeOrPercent, Live;

    /// Keys compared for each eviction: more is closer to the ideal choice, and slower.
    "maxmemory-samples" => maxmemory_samples: u32 = 5, Integer(1..=64), Live;

    /// How slowly a key's LFU counter grows: higher values tell very hot keys apart.
    "lfu-log-factor" => lfu_log_factor: u32 = 10, Integer(0..=INT_MAX), Live;

    /// Idle minutes that take one off a key's LFU counter; 0 for no decay.
    "lfu-decay-time" => lfu_decay_time: u32 = 1, Integer(0..=INT_MAX), Live;

    /// What writes do to the TTLs of keys that start with each prefix; the longest that matches
    /// applies.
    "ttl-rules" => ttl_rules: Vec<TtlRule> = Vec::new(), Rules, Live;

    /// Most fields in a hash that is reported as a `listpack`.
    "hash-max-listpack-entries" | "hash-max-ziplist-entries"
        => hash_max_listpack_entries: usize = 512, Integer(0..=i64::MAX), Live;

    /// Longest field or value in a hash that is reported as a `listpack`.
    "hash-max-listpack-value" | "hash-max-ziplist-value"
        => hash_max_listpack_value: u64 = 64, Memory(0..=i64::MAX as u64), Live;

    /// Most members in a set of integers that is reported as an `intset`.
    "set-max-intset-entries" => set_max_intset_entries: usize = 512, Integer(0..=i64::MAX), Live;

    /// Most members in a set that is reported as a `listpack`.
    "set-max-listpack-entries"
        => set_max_listpack_entries: usize = 128, Integer(0..=i64::MAX), Live;

    /// Longest member in a set that is reported as a `listpack`.
    "set-max-listpack-value" => set_max_listpack_value: usize = 64, Integer(0..=i64::MAX), Live;

    /// Most elements in a list that is reported as a `listpack`; or from -1 to -5, a limit of 4,
    /// 8, 16, 32 or 64 KiB.
    "list-max-listpack-size" | "list-max-ziplist-size"
        => list_max_listpack_size: i32 = -2, Integer(-INT_MAX - 1..=INT_MAX), Live;

    /// Accepted, and has no effect: lists are never compressed.
    "list-compress-depth" => list_compress_depth: i32 = 0, Integer(0..=INT_MAX), Live;

    /// Most members in a sorted set that is reported as a `listpack`.
    "zset-max-listpack-entries" | "zset-max-ziplist-entries"
        => zset_max_listpack_entries: usize = 128, Integer(0..=i64::MAX), Live;

    /// Longest member in a sorted set that is reported as a `listpack`.
    "zset-max-listpack-value" | "zset-max-ziplist-value"
        => zset_max_listpack_value: u64 = 64, Memory(0..=i64::MAX as u64), Live;

    /// Most bytes that a HyperLogLog grows to before it turns dense.
    "hll-sparse-max-bytes" => hll_sparse_max_bytes: u64 = 3000, Memory(0..=i64::MAX as u64), Live;

    /// Most entries in a node of a stream, which is what trimming with `~` removes whole; 0 for
    /// no limit.
    "stream-node-max-entries" => stream_node_max_entries: usize = 100, Integer(0..=i64::MAX), Live;

    /// Most bytes in such a node, as Redis would count them; 0 for no limit.
    "stream-node-max-bytes"
        => stream_node_max_bytes: u64 = 4096, Memory(0..=i64::MAX as u64), Live;

    /// Accepted, and has no effect: a large value that is evicted is always freed in steps.
    "lazyfree-lazy-eviction" => lazyfree_lazy_eviction: bool = true, YesNo, Live;

    /// Accepted, and has no effect: a large value that expires is always freed in steps.
    "lazyfree-lazy-expire" => lazyfree_lazy_expire: bool = true, YesNo, Live;

    /// Whether replicas are sent UNLINK, and not DEL, for a set that SPOP empties. Here, a large
    /// value is always freed in steps.
    "lazyfree-lazy-server-del" => lazyfree_lazy_server_del: bool = true, YesNo, Live;

    /// Accepted, and has no effect: a large value that DEL removes is always freed in steps.
    "lazyfree-lazy-user-del" => lazyfree_lazy_user_del: bool = true, YesNo, Live;

    /// Accepted, and has no effect: a flushed database is always freed in steps.
    "lazyfree-lazy-user-flush" => lazyfree_lazy_user_flush: bool = true, YesNo, Live;

    /// Milliseconds that a script may run before other commands get a BUSY error; 0 for no limit.
    "busy-reply-threshold" | "lua-time-limit"
        => busy_reply_threshold: u64 = 5000, Integer(0..=i64::MAX), Live;

    /// Most memory that one run of a script may allocate, and its largest reply.
    "script-max-memory" => script_max_memory: u64 = GB, Memory(MB..=GB), Live;

    /// Number of shards, each with its own thread; 0 for one per usable core.
    "shards" => shards: usize = 0, Integer(0..=1024), Fixed;

    /// Network driver; `auto` is io_uring, or epoll where the kernel refuses io_uring.
    "io" => io: IoDriver = IoDriver::Auto, OneOf, Fixed;

    /// Whether each shard keeps to one core; `auto` pins, but lets go under a CPU quota or when
    /// other work contends for the cores.
    "pin-shards" => pin_shards: Pinning = Pinning::Auto, OneOf, Fixed;

    /// Move the store's memory onto transparent huge pages as it fills, which speeds up lookups.
    "huge-pages" => huge_pages: bool = true, YesNo, Fixed;

    /// Unsent output at which a client is cut off: at once at the first size, or after the seconds
    /// at the second. `pubsub` also covers invalidations and MONITOR.
    "client-output-buffer-limit" => client_output_buffer_limit: OutputLimits =
        OutputLimits::default(), LimitsByClass, Live;

    /// Which changes to keys are published, and whether by key (`K`), by event (`E`) or both.
    "notify-keyspace-events" => notify_keyspace_events: KeyspaceEvents =
        KeyspaceEvents::default(), EventLetters, Live;

    /// Keys remembered for client-side caching, over all shards; 0 is no limit.
    "tracking-table-max-keys"
        => tracking_table_max_keys: usize = 1_000_000, Integer(0..=i64::MAX), Live;

    /// Microseconds from which a command goes in the slow log; -1 turns the log off.
    "slowlog-log-slower-than"
        => slowlog_log_slower_than: i64 = 10_000, Integer(-1..=i64::MAX), Live;

    /// Entries kept in the slow log.
    "slowlog-max-len" => slowlog_max_len: usize = 128, Integer(0..=i64::MAX), Live;

    /// Milliseconds from which a command counts as a spike for `LATENCY LATEST`; 0 is never.
    "latency-monitor-threshold" => latency_monitor_threshold: u64 = 0, Integer(0..=i64::MAX), Live;

    /// The primary to follow; empty for none. REPLICAOF changes it.
    "replicaof" | "slaveof" => replicaof: Option<Endpoint> = None, HostAndPort, Fixed;

    /// User as whom a replica logs in to its primary; empty for `default`.
    "masteruser" => masteruser: String = String::new(), Text::Plain, Live;

    /// Password that a replica gives its primary; empty for none. The variable
    /// `POTSHERD_MASTERAUTH` can give it instead.
    "masterauth" => masterauth: String = String::new(), Text::Secret, Live;

    /// File whose one line is `masterauth`, read at start-up.
    "masterauth-file" => masterauth_file: Option<PathBuf> = None, OptionalPath, Fixed;

    /// Must be `yes`: a replica takes writes from its primary only.
    "replica-read-only" | "slave-read-only" => replica_read_only: () = (),
        Only { word: "yes", because: "a replica that took writes would differ from its primary" },
        Live;

    /// Whether a replica answers reads while its link is down.
    "replica-serve-stale-data" | "slave-serve-stale-data"
        => replica_serve_stale_data: bool = true, YesNo, Live;

    /// Sentinel promotes the replica with the lowest priority, and never one with 0.
    "replica-priority" | "slave-priority"
        => replica_priority: u32 = 100, Integer(0..=INT_MAX), Live;

    /// Address at which a replica tells its primary that it is; empty for the link's own.
    "replica-announce-ip" | "slave-announce-ip"
        => replica_announce_ip: String = String::new(), Text::Plain, Live;

    /// The port that goes with it; 0 for the one that the server listens on.
    "replica-announce-port" | "slave-announce-port"
        => replica_announce_port: u16 = 0, Integer(0..=65535), Live;

    /// Latest changes that are kept, so that a replica that lost its link needs no snapshot.
    "repl-backlog-size" => repl_backlog_size: u64 = MB, Memory(1..=i64::MAX as u64), Live;

    /// Seconds without a replica after which a primary stops keeping changes; 0 for never.
    "repl-backlog-ttl" => repl_backlog_ttl: u32 = 3600, Integer(0..=INT_MAX), Live;

    /// Seconds of silence after which either end gives up a replication link.
    "repl-timeout" => repl_timeout: u32 = 60, Integer(1..=INT_MAX), Live;

    /// Seconds between the signs of life that a primary sends its replicas.
    "repl-ping-replica-period" | "repl-ping-slave-period"
        => repl_ping_replica_period: u32 = 10, Integer(1..=INT_MAX), Live;

    /// When a replica loads a snapshot as it arrives. Otherwise it keeps its keys until the whole
    /// snapshot is in a temporary file in `dir`.
    "repl-diskless-load" => repl_diskless_load: DisklessLoad = DisklessLoad::OnEmptyDb, OneOf, Live;

    /// Accepted, and has no effect: a snapshot goes straight to any replica that can take it so.
    "repl-diskless-sync" => repl_diskless_sync: bool = true, YesNo, Live;

    /// Accepted, and has no effect: each replica gets a snapshot of its own, with no delay.
    "repl-diskless-sync-delay" => repl_diskless_sync_delay: u32 = 0, Integer(0..=INT_MAX), Live;

    /// Whether replicas keep their keys when their primary restarts empty.
    "repl-empty-primary-guard" => repl_empty_primary_guard: bool = true, YesNo, Live;

    /// A primary refuses writes while it has fewer replicas than this within the lag below.
    "min-replicas-to-write" | "min-slaves-to-write"
        => min_replicas_to_write: usize = 0, Integer(0..=INT_MAX), Live;

    /// Seconds for which such a replica may have been silent; 0 turns the rule off.
    "min-replicas-max-lag" | "min-slaves-max-lag"
        => min_replicas_max_lag: u32 = 10, Integer(0..=INT_MAX), Live;

    /// Be one member of a cluster, which serves only its own hash slots and has one database.
    "cluster-enabled" => cluster_enabled: bool = false, YesNo, Fixed;

    /// Where clients reach each member, in the same order on all of them.
    "cluster-members" => cluster_members: Vec<Member> = Vec::new(), Members, Live;

    /// This member's place in `cluster-members`, from 0; -1 outside a cluster.
    "cluster-member-index"
        => cluster_member_index: i32 = -1, Integer(-1..=MAX_MEMBERS as i64 - 1), Live;

    /// A number that is new for each change of `cluster-members`. A member loads only a snapshot
    /// of the same epoch, and with 0 it loads none.
    "cluster-epoch" => cluster_epoch: u64 = 0, Integer(0..=i64::MAX), Live;

    /// TOML file that overrides `cluster-members` and `cluster-epoch`, read again every second.
    "cluster-members-file" => cluster_members_file: Option<PathBuf> = None, OptionalPath, Fixed;

    /// Times a second that background work, such as sampled expiry, runs.
    "hz" => hz: u32 = 10, Clamped { accepted: Integer(0..=INT_MAX), min: 1, max: 500 }, Live;

    /// Number of databases that SELECT can choose from.
    "databases" => databases: u16 = 16, Integer(1..=65535), Fixed;

    /// The server's working folder, which must exist. The snapshot file is there.
    "dir" => dir: PathBuf = PathBuf::from("."), Folder, Protected;

    /// Least severe kind of message to log.
    "loglevel" => loglevel: LogLevel = LogLevel::Notice, OneOf, Fixed;

    /// Whether each line of the log is plain text or a JSON object.
    "log-format" => log_format: LogFormat = LogFormat::Text, OneOf, Fixed;

    /// HTTP port for `/metrics`, `/healthz` and `/readyz`, on the `bind` addresses; 0 for none.
    "admin-port" => admin_port: u16 = 0, Integer(0..=65535), Fixed;

    /// Seconds after SIGTERM for which the server fails `/readyz` but still serves as usual.
    "shutdown-delay" => shutdown_delay: u64 = 0, Integer(0..=INT_MAX), Live;

    /// Most seconds after that to wait for the requests in flight.
    "shutdown-timeout" => shutdown_timeout: u64 = 10, Integer(0..=INT_MAX), Live;

    /// Save a snapshot once any pair's seconds have passed and its changes have been made, and on
    /// a clean stop; empty for neither.
    "save" => save: Vec<SavePoint> = SavePoint::defaults(), Schedule, Live;

    /// Save only on a clean stop, whatever `save` says, and remove the file once it is loaded.
    "warm-restart" => warm_restart: bool = false, YesNo, Fixed;

    /// Name of the snapshot file, in `dir`.
    "dbfilename" => dbfilename: String = "dump.rdb".into(), FileName, Protected;

    /// While there is a schedule and the disk has failed the last save, refuse writes.
    "stop-writes-on-bgsave-error" => stop_writes_on_bgsave_error: bool = true, YesNo, Live;

    /// Must be `no`: the server keeps no append-only file.
    "appendonly" => appendonly: () = (),
        Only { word: "no", because: "potsherd keeps no append-only file, only snapshots" }, Live;

    /// Must be `no`: the server stays in the foreground.
    "daemonize" => daemonize: () = (),
        Only { word: "no", because: "potsherd stays in the foreground, for a supervisor to run" },
        Fixed;
}
