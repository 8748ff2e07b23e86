//! Opening, setting up and closing a connection.

use potsherd_resp::{Protocol, parse_integer};

use super::client::client_name;
use super::rows::ON_ALL_PRIMARIES;
use super::server::REDIS_VERSION;
use crate::Session;
use crate::acl::DEFAULT_USER;
use crate::error::quoted;
use crate::prelude::*;

const BEFORE_AUTH: Flags = Flags::NO_AUTH.union(Flags::ALLOW_BUSY).union(Flags::FAST);

const ALWAYS_RUNS: Flags = Flags::NEVER_QUEUED.union(Flags::WHILE_SUBSCRIBED);

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("ping", -1, ping).fast().with(Flags::WHILE_SUBSCRIBED)
        .tips(ON_ALL_PRIMARIES)
        .doc("1.0.0", "[message]", "Replies PONG, or with the message."),
    Command::new("echo", 2, ping).anytime().fast()
        .doc("1.0.0", "message", "Replies with the message."),
    Command::new("hello", -1, hello).session().with(BEFORE_AUTH)
        .doc("6.0.0", "[version [AUTH username password] [SETNAME name]]",
            "Chooses the protocol version, and describes the server."),
    Command::new("auth", -2, auth).session().with(BEFORE_AUTH)
        .doc("1.0.0", "[username] password", "Logs in as a user, or as `default`."),
    Command::new("select", 2, select).anytime().fast().route(Route::Session)
        .doc("1.0.0", "index", "Chooses the database for later commands."),
    Command::new("reset", 1, reset).session().with(BEFORE_AUTH).with(ALWAYS_RUNS)
        .doc("6.2.0", "", "Makes the connection as it was when it opened."),
    Command::new("quit", -1, quit).session().with(BEFORE_AUTH).with(ALWAYS_RUNS)
        .doc("1.0.0", "", "Ends the connection after its replies."),
];

fn ping(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let only_listens = cx.session.as_ref().is_some_and(|session| session.only_listens());
    match args.len() {
        0 | 1 if only_listens && cx.command.name == "ping" => {
            reply.array(2);
            reply.bulk("pong");
            reply.bulk(args.get(0).unwrap_or_default());
        }
        0 => cx.check_fit_to_lead().map(|()| reply.word("PONG"))?,
        1 => reply.bulk(args.at(0)),
        _ => return Err(cx.wrong_arity()),
    }
    Ok(())
}

fn auth(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    match args.len() {
        1 if cx.server.acl.default_user().needs_no_password => {
            return Err(Error::Plain(
                "AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
        1 => cx.log_in(args, DEFAULT_USER.as_bytes(), args.at(0))?,
        2 => cx.log_in(args, args.at(0), args.at(1))?,
        _ => return Err(Error::Syntax),
    }
    reply.ok();
    Ok(())
}

fn hello(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let protocol = match args.get(0).map(parse_integer) {
        None => cx.session().protocol,
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err(Error::Coded("NOPROTO unsupported protocol version")),
        Some(None) => {
            return Err(Error::Plain("Protocol version is not an integer or out of range"));
        }
    };
    let (mut options, mut credentials, mut name) = (args.skip(1), None, None);
    while let Some((option, word)) = options.get(0).zip(options.next_word()) {
        match (&*word, options.len()) {
            (b"AUTH", 2..) => credentials = Some((options.next_value()?, options.next_value()?)),
            (b"SETNAME", 1..) => name = Some(client_name(options.next_value()?)?),
            _ => {
                let option = quoted(option);
                return Err(Error::Worded(format!("Syntax error in HELLO option '{option}'")));
            }
        }
    }
    if let Some((user, password)) = credentials {
        cx.log_in(args, user, password)?;
    }
    let mode = cx.server.mode();
    let role = if cx.settings.replicaof.is_some() { "replica" } else { "master" };
    let session = cx.session();
    if !session.is_authenticated() {
        return Err(Error::Coded(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        session.client.profile().name = name;
    }
    session.protocol = protocol;
    reply.set_protocol(protocol);
    greet(session, mode, role, reply);
    Ok(())
}

fn greet(session: &Session, mode: &str, role: &str, reply: &mut Reply) {
    reply.map(7);
    ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|text| reply.bulk(text));
    reply.count(session.protocol as usize);
    reply.bulk("id");
    reply.count(session.client.address.id as usize);
    ["mode", mode, "role", role, "modules"].iter().for_each(|text| reply.bulk(text));
    reply.array(0);
}

fn select(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.session().db = cx.parse_selected_db(args.at(0))?;
    reply.ok();
    Ok(())
}

fn reset(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let server = cx.server;
    let session = cx.session();
    if session.is_replica {
        return Err(Error::Plain("can only reset normal client connections"));
    }
    session.leave(server);
    session.client.profile().name.clear();
    session.client.profile().user = None;
    *session = Session::new(session.client.clone(), server);
    reply.status("RESET");
    Ok(())
}

fn quit(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.session().closing = true;
    reply.ok();
    Ok(())
}
