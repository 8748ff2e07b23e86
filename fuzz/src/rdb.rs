//! Snapshot files, and RESTORE's payloads with their checksums made right.

use crc_fast::{CrcAlgorithm, checksum};
use potsherd_harness::Value;
use potsherd_rdb::{Error, Reader};
use potsherd_resp::split_words;

use crate::server::with_server;

/// By type: commands that read and change whatever was restored.
const USES: [(&str, &str); 6] = [
    ("string", "APPEND k x;INCR k"),
    ("list", "LRANGE k 0 -1;LINSERT k BEFORE a b;RPOP k 2;SORT k ALPHA"),
    ("set", "SMEMBERS k;SADD k 1 a;SPOP k 2;SINTER k k"),
    ("hash", "HGETALL k;HSET k a b;HPERSIST k FIELDS 1 a;HRANDFIELD k 3;HDEL k a c"),
    ("zset", "ZRANGE k 0 -1 WITHSCORES;ZADD k 1 a;ZRANK k a;ZPOPMIN k 2;ZUNION 1 k"),
    (
        "stream",
        "XINFO STREAM k FULL;XINFO GROUPS k;XREVRANGE k + -;XADD k * a b;XPENDING k g;\
         XREADGROUP GROUP g c STREAMS k >;XAUTOCLAIM k g d 0 0;XDEL k 1-1;XTRIM k MAXLEN 1",
    ),
];

pub(crate) fn run(input: &[u8]) {
    if input.starts_with(b"REDIS") || input.starts_with(b"VALKEY") {
        _ = read_file(input);
    } else {
        restore(&[input, &checksum(CrcAlgorithm::Crc64Redis, input).to_le_bytes()].concat());
    }
}

fn read_file(file: &[u8]) -> Result<(), Error> {
    let mut reader = Reader::new(file, 1 << 20)?;
    while reader.next_key()?.is_some() {
        reader.value(|_| Ok::<_, Error>(()))?;
    }
    Ok(())
}

fn restore(payload: &[u8]) {
    with_server(|server| {
        server.ask("FUNCTION RESTORE ?", payload);
        let is_restored = server.ask("RESTORE k 0 ?", payload) == Value::ok();
        let kind = server.ask("TYPE k", b"");
        if let Some((_, commands)) = USES.iter().find(|(name, _)| kind.as_str() == Some(name)) {
            assert!(is_restored, "a refused payload has left a key");
            server.check_dump(b"k");
            commands.split(';').for_each(|words| _ = server.ask(words, b""));
            server.check_dump(b"k");
        }
    });
}

/// The stored snapshots, the payloads in the transcripts, and a stream with a group.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let transcripts = crate::fixtures("transcripts", "txt").concat();
    let commands = transcripts.split(|byte| *byte == b'\n').flat_map(split_words);
    let restores = commands.filter(|words| words.len() > 3 && words[0] == b"RESTORE");
    let stream = with_server(|server| {
        let commands =
            "XADD k 1-1 a b;XADD k 2-1 c d;XGROUP CREATE k g 0;XREADGROUP GROUP g c STREAMS k >";
        commands.split(';').for_each(|words| _ = server.ask(words, b""));
        server.ask("DUMP k", b"").as_bytes().unwrap().to_vec()
    });
    let payloads = restores.map(|mut words| words.swap_remove(3)).chain([stream]);
    let unsealed = payloads.map(|payload| payload[..payload.len().saturating_sub(8)].to_vec());
    unsealed.chain(crate::fixtures("snapshots", "rdb")).collect()
}
