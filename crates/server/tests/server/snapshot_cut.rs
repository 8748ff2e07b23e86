//! A snapshot is the keyspace of one instant, whatever happens while it is written.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crate::support::snapshots::{FAR, Folder, await_save, check_contents, contents, every_type};
use crate::support::{SETUPS, Talk, on_each_setup};

/// Each set of changes is in the same pipeline as BGSAVE, so it comes before the walk, or early in it.
#[test]
fn nothing_after_the_cut_shows() {
    let edits = format!(
        "SET plain other; APPEND long more; SETRANGE binary 0 x; INCR number; DEL empty; \
         PERSIST timed; PEXPIREAT padded {FAR}; PEXPIRE \"\" 0; LSET list 0 1; LTRIM long-list 5 9; \
         SADD narrow-integers text; SPOP large-set 400; SREM set a; HINCRBY hash a 1; \
         HSET large-hash f1 changed; HPEXPIRE timed-hash 0 FIELDS 1 c; \
         HPERSIST large-timed-hash FIELDS 1 a; ZINCRBY sorted-set 1 a; \
         ZREMRANGEBYRANK large-sorted-set 0 190; SET new key"
    );
    let moves = "RENAME large-hash renamed; MOVE long 9; COPY hash list REPLACE; SWAPDB 0 9; \
                 SET plain swapped; SELECT 9; HSET renamed f2 changed; FLUSHDB; SET plain again";
    let in_place = "SETBIT plain 0 1; BITFIELD long INCRBY u8 #9000 1; SORT set ALPHA STORE list";
    let eviction = "CONFIG SET maxmemory-policy allkeys-random maxmemory 1; SET a b";
    on_each_setup(|setup| {
        let folder = Folder::new();
        let (_server, mut client) = folder.start(setup.builder(), "");
        client.load(every_type(true));
        let expected = contents(&mut client);
        for changes in [&edits, moves, in_place, "FLUSHALL; SET plain other", eviction] {
            client.load(["SELECT 0".into(), "FLUSHALL".into()].into_iter().chain(every_type(true)));
            let replies = client.run_all(["BGSAVE"].into_iter().chain(changes.split(';')));
            assert_eq!(replies[0].as_str(), Some("Background saving started"));
            assert!(changes == eviction || replies.iter().all(|it| it.as_error().is_none()));
            await_save(&mut client);
            let (_loaded, mut other) = folder.start(SETUPS[2].builder(), "");
            check_contents(&mut other, &expected);
        }
    });
}

const ACCOUNTS: i64 = 20_000;

/// Transfers keep the sum of all accounts at zero, and a token is always under exactly one name.
/// Other keys come and go all the while, so that tables split and merge, and slabs are compacted.
#[test]
fn sums_across_shards_hold_under_concurrent_writes() {
    thread::scope(|scope| {
        for setup in [SETUPS[1], SETUPS[3]] {
            scope.spawn(move || check_sums(setup));
        }
    });
}

fn check_sums(setup: crate::support::Setup) {
    let folder = Folder::new();
    let (server, mut client) = folder.start(setup.builder(), "--hz 500");
    let accounts = |from: i64| (from..from + 100).map(|n| format!(" account{n} 0"));
    client.load(
        (0..ACCOUNTS).step_by(100).map(|n| "MSET".to_owned() + &String::from_iter(accounts(n))),
    );
    client.check("SET token0 token", "+OK");
    let (mut writer, is_done) = (server.client().unwrap(), AtomicBool::new(false));
    let write = || {
        for round in (0..).take_while(|_| !is_done.load(Relaxed)) {
            let mut commands = vec![format!("RENAME token{round} token{}", round + 1)];
            for n in 0..50 {
                let [from, to] = [(); 2].map(|()| fastrand::i64(0..ACCOUNTS));
                let transfer = format!(
                    "MULTI; DECRBY account{from} 7; INCRBY account{to} 5; HINCRBY bank f{to} 2; EXEC; \
                     SET churn{round}-{n} <{}*v> PX 20",
                    20 + round % 64
                );
                commands.extend(transfer.split(';').map(str::to_owned));
            }
            assert!(writer.run_all(commands).iter().all(|reply| reply.as_error().is_none()));
        }
    };
    let audit = "EVAL \"local sum, accounts = 0, redis.call('keys', 'account*') \
        for _, key in ipairs(accounts) do sum = sum + redis.call('get', key) end \
        for _, fee in ipairs(redis.call('hvals', 'bank')) do sum = sum + fee end \
        return {sum, #accounts, #redis.call('keys', 'token*')}\" 0";
    let files: Vec<_> = thread::scope(|scope| {
        scope.spawn(write);
        let saves =
            std::iter::repeat_with(|| (client.call(["SAVE"]), std::fs::read(folder.file())));
        let files = saves.take(4).collect();
        is_done.store(true, Relaxed);
        files
    });
    for (reply, file) in files {
        assert_eq!(reply.unwrap().as_str(), Some("OK"));
        let (_loaded, mut other) = Folder::holding(&file.unwrap()).start(SETUPS[2].builder(), "");
        other.check(audit, &format!("[0, {ACCOUNTS}, 1]"));
    }
}
