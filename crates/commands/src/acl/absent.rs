//! Redis's commands that potsherd lacks. Rules written for Redis name them, as in `-debug`, and
//! must still load, while a misspelt name must still be refused.

const NAMES: &str = "asking bgrewriteaof bgsave bitcount bitfield bitfield_ro bitop bitpos cluster \
    debug dump failover fcall fcall_ro function geoadd geodist geohash geopos georadius \
    georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore getbit lastsave \
    latency|doctor latency|graph lolwut memory|doctor memory|malloc-stats memory|purge migrate \
    module pfadd pfcount pfdebug pfmerge pfselftest psync readonly readwrite replconf replicaof \
    restore restore-asking role save script|debug setbit slaveof sort sort_ro sync wait waitaof";

/// Whether `name`, in lower case, is such a command or a subcommand of one.
pub(super) fn is_absent(name: &str) -> bool {
    let parent = name.split_once('|').map_or(name, |(parent, _)| parent);
    NAMES.split(' ').any(|absent| absent == name || absent == parent)
}
