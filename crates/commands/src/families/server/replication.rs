//! The commands that set replication up, and that replicas send.

use potsherd_resp::parse_integer;
use potsherd_settings::Endpoint;

use crate::ReplyMode;
use crate::args::{integer, integer_in};
use crate::error::quoted;
use crate::prelude::*;
use crate::replication::{Failover, Quorum, Request};

const CONTROL: Flags = Flags::ADMIN.union(Flags::NOSCRIPT).union(Flags::NO_ASYNC_LOADING);

const fn following(name: &'static str) -> Command {
    Command::new(name, 3, replicaof)
        .with(CONTROL.union(Flags::STALE).union(Flags::ENDS_BATCH))
        .route(Route::ALL_SHARDS)
}

const fn syncing(name: &'static str, arity: i32) -> Command {
    Command::new(name, arity, sync).with(CONTROL.union(Flags::NO_MULTI)).route(Route::Session)
}

const fn waiting(name: &'static str, arity: i32, handler: crate::command::Handler) -> Command {
    Command::new(name, arity, handler)
        .with(Flags::BLOCKING)
        .acl(Categories::CONNECTION)
        .route(Route::Session)
        .tips(&["request_policy:all_shards", "response_policy:agg_min"])
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    following("replicaof")
        .doc("5.0.0", "(host port | NO ONE)", "Follows another server, or stops following."),
    following("slaveof").doc("1.0.0", "(host port | NO ONE)", "The old name of REPLICAOF."),
    syncing("psync", -3).route(Route::SessionOrAll(asks_to_take_over))
        .doc("2.8.0", "id offset [FAILOVER]",
             "Streams the changes from an offset on, or after a snapshot."),
    syncing("sync", 1).doc("1.0.0", "", "Streams a snapshot, and then the changes."),
    Command::new("replconf", -1, replconf).session().with(Flags::ADMIN).with(Flags::ALLOW_BUSY)
        .doc("3.0.0", "[(option value)...]", "Tells a primary about one of its replicas."),
    Command::new("role", 1, role).session().fast()
        .acl(Categories::ADMIN.union(Categories::DANGEROUS))
        .doc("2.8.12", "", "Tells whether this is a primary or a replica, and of what."),
    Command::new("failover", -1, failover).route(Route::ALL_SHARDS)
        .with(Flags::ADMIN).with(Flags::NOSCRIPT).with(Flags::STALE).with(Flags::ENDS_BATCH)
        .doc("6.2.0", "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
            "Changes places with a replica, once that has every write."),
    waiting("waitaof", 4, waitaof)
        .doc("7.2.0", "numlocal numreplicas milliseconds",
            "Like WAIT, for replicas that keep an append-only file. `numlocal` must be 0."),
    waiting("wait", 3, wait)
        .doc("3.0.0", "numreplicas milliseconds",
            "Waits until enough replicas have the writes so far, and counts those that do."),
];

fn replicaof(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.refuse_in_cluster("REPLICAOF")?;
    if cx.server.replication.is_failing_over() {
        return Err(Error::Plain("REPLICAOF not allowed while failing over."));
    }
    let primary = if *args.word(0) == *b"NO" && *args.word(1) == *b"ONE" {
        None
    } else {
        let port = parse_integer(args.at(1)).and_then(|port| port.try_into().ok());
        let port = port.ok_or(Error::Plain("Invalid master port"))?;
        let host = Endpoint::parse_host(args.at(0)).ok_or(Error::Plain("Invalid master host"))?;
        Some(Endpoint { host, port })
    };
    if primary != cx.server.settings().replicaof {
        match &primary {
            Some(primary) => tracing::info!(%primary, "becoming a replica"),
            None => tracing::info!("becoming a primary"),
        }
        cx.change_primary(primary);
    } else if primary.is_some() {
        reply.status("OK Already connected to specified master");
        return Ok(());
    }
    reply.ok();
    Ok(())
}

fn failover(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if cx.server.cluster.is_some() {
        return Err(Error::Plain("FAILOVER not allowed in cluster mode."));
    }
    if args.len() == 1 && *args.word(0) == *b"ABORT" {
        cx.abort_failover("a client has aborted it")?;
    } else {
        cx.start_failover(parse_failover(*args, cx.now)?)?;
    }
    reply.ok();
    Ok(())
}

fn parse_failover(mut options: Args, now: u64) -> Result<Failover> {
    let mut failover = Failover::default();
    while let Some(word) = options.next_word() {
        match &*word {
            b"TIMEOUT" if failover.deadline.is_none() => match options.next_integer()? {
                ..=0 => return Err(Error::Plain("FAILOVER timeout must be greater than 0")),
                millis => failover.deadline = Some(now + millis as u64),
            },
            b"TO" if failover.target.is_none() => {
                let host = String::from_utf8_lossy(options.next_value()?).into();
                let port = integer_in(options.next_value()?, 1..=65535)? as u16;
                failover.target = Some(Endpoint { host, port });
            }
            b"FORCE" if !failover.is_forced => failover.is_forced = true,
            _ => return Err(Error::Syntax),
        }
    }
    Ok(failover)
}

fn asks_to_take_over(args: &Args) -> bool {
    args.get(2).is_some_and(|word| word.eq_ignore_ascii_case(b"FAILOVER"))
}

fn sync(cx: &mut Context, args: &Args, _: &mut Reply) -> Result {
    if cx.session().is_replica {
        return Ok(());
    }
    let request = match args.get(0) {
        Some(id) => Request::From { id, offset: args.integer(1)? },
        None => Request::Everything,
    };
    if asks_to_take_over(args) {
        cx.take_over(args.at(0))?;
    }
    cx.attach_replica(request)?;
    // From now on, the connection carries nothing but the stream.
    let server = cx.server;
    let session = cx.session();
    session.leave(server);
    (session.is_replica, session.replies) = (true, ReplyMode::Off);
    Ok(())
}

fn replconf(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if !args.len().is_multiple_of(2) {
        return Err(Error::Syntax);
    }
    let client = cx.session().client.clone();
    let mut handshake = client.profile().handshake.clone().unwrap_or_default();
    for index in (0..args.len()).step_by(2) {
        let value = args.at(index + 1);
        match &*args.word(index) {
            // These two get no reply.
            b"GETACK" => return Ok(()),
            b"ACK" => {
                let offset_at = |index| u64::try_from(parse_integer(args.get(index)?)?).ok();
                let on_disk = offset_at(index + 3).filter(|_| *args.word(index + 2) == *b"FACK");
                offset_at(index + 1).into_iter().for_each(|offset| cx.acknowledge(offset, on_disk));
                return Ok(());
            }
            b"LISTENING-PORT" => handshake.port = integer_in(value, 0..=65535)? as u16,
            b"IP-ADDRESS" => {
                let host = Endpoint::parse_host(value);
                handshake.host = Some(host.ok_or(Error::Plain("Invalid replica address"))?);
            }
            b"RDB-ONLY" => handshake.wants_snapshot_only = integer_in(value, 0..=1)? == 1,
            b"RDB-FILTER-ONLY" if value.is_empty() || value.eq_ignore_ascii_case(b"functions") => {
                (handshake.wants_no_keys, handshake.wants_no_functions) = (true, value.is_empty());
            }
            b"RDB-FILTER-ONLY" => {
                let filter = quoted(value);
                return Err(Error::Worded(format!("Unsupported rdb-filter-only option: {filter}")));
            }
            b"CAPA" => match &*args.word(index + 1) {
                b"EOF" => handshake.takes_mark = true,
                b"PSYNC2" => handshake.takes_new_id = true,
                b"GUARDED" => handshake.guards_itself = true,
                b"ORPHANED" => cx.hear_orphan(),
                _ => {}
            },
            _ => {
                let option = quoted(args.at(index));
                return Err(Error::Worded(format!("Unrecognized REPLCONF option: {option}")));
            }
        }
    }
    client.profile().handshake = Some(handshake);
    reply.ok();
    Ok(())
}

fn role(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.server.replication.write_role(reply);
    Ok(())
}

fn wait(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if cx.settings.replicaof.is_some() {
        return Err(Error::Plain(
            "WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if \
             a replica is configured to be writable (which is not the default) writes to replicas \
             are just local and are not propagated.",
        ));
    }
    let wanted = integer(args.at(0))?.max(0) as usize;
    let deadline = cx.parse_millisecond_timeout(args.at(1))?;
    await_quorum(cx, (wanted, false), deadline, reply);
    Ok(())
}

fn waitaof(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let wants_own_file = integer_in(args.at(0), 0..=1)? == 1;
    let wanted = args.integer(1).ok().and_then(|count| count.try_into().ok());
    let wanted = wanted.ok_or(Error::Plain("value is out of range, must be positive"))?;
    let deadline = cx.parse_millisecond_timeout(args.at(2))?;
    if cx.settings.replicaof.is_some() {
        return Err(Error::Plain(
            "WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    }
    if wants_own_file {
        return Err(Error::Plain(
            "WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    await_quorum(cx, (wanted, true), deadline, reply);
    Ok(())
}

fn await_quorum(
    cx: &mut Context,
    (wanted, is_for_disk): (usize, bool),
    deadline: Option<u64>,
    reply: &mut Reply,
) {
    let reached = cx.confirmed_replicas(is_for_disk);
    let quorum = Quorum { wanted, is_for_disk, reached: reached.into() };
    quorum.write(reply);
    if reached < wanted {
        cx.wait_for_replicas(quorum, deadline);
    }
}
