//! CLIENT: naming, listing and closing connections.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_resp::parse_integer;

use super::rows::{ON_ALL_NODES, VARIES};
use super::server::help;
use super::sizes::Allowance;
use super::tracking::redirection;
use crate::error::quoted;
use crate::prelude::*;
use crate::state::Profile;
use crate::{Client, Letter, Mail, ReplyMode, Table};

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("client").doc("2.4.0", "", "Looks at and controls connections."),
    Command::new("client|id", 2, id).session()
        .doc("5.0.0", "", "Gives this connection's number."),
    Command::new("client|info", 2, info).session().tips(VARIES)
        .doc("6.2.0", "", "Describes this connection."),
    Command::new("client|list", -2, list).session().with(Flags::ADMIN).tips(VARIES)
        .doc("2.4.0", "[TYPE type | ID id...]", "Describes the open connections, one to a line."),
    Command::new("client|kill", -3, kill).session().with(Flags::ADMIN)
        .doc("2.4.0",
            "(address | (ID id | TYPE type | USER username | ADDR address | LADDR address \
             | SKIPME (YES | NO) | MAXAGE seconds)...)",
            "Closes the connections that pass every filter."),
    Command::new("client|setname", 3, setname).session().tips(ON_ALL_NODES)
        .doc("2.6.9", "name", "Names this connection."),
    Command::new("client|getname", 2, getname).session()
        .doc("2.6.9", "", "Gives this connection's name."),
    Command::new("client|setinfo", 4, setinfo).session().tips(ON_ALL_NODES)
        .doc("7.2.0", "(LIB-NAME name | LIB-VER version)", "Records which library is connected."),
    Command::new("client|reply", 3, reply_mode).session()
        .doc("3.2.0", "(ON | OFF | SKIP)", "Turns replies on or off, or skips the next."),
    Command::new("client|no-touch", 3, no_touch).session()
        .doc("7.2.0", "(ON | OFF)", "Keeps this connection's reads from counting for eviction."),
    Command::new("client|unblock", -3, unblock).session().with(Flags::ADMIN)
        .doc("5.0.0", "id [TIMEOUT | ERROR]", "Ends another connection's blocking command."),
    Command::new("client|no-evict", 3, no_evict).session().with(Flags::ADMIN)
        .doc("7.0.0", "(ON | OFF)", "Spares this connection when clients are dropped for memory."),
    help("client|help"),
];

/// Anything else could forge a field or a line of CLIENT LIST.
fn printable(text: &[u8], what: &str) -> Result<String> {
    if !text.iter().all(u8::is_ascii_graphic) {
        let problem = "cannot contain spaces, newlines or special characters.";
        return Err(Error::Worded(format!("{what} {problem}")));
    }
    Ok(String::from_utf8_lossy(text).into_owned())
}

pub(super) fn client_name(text: &[u8]) -> Result<String> {
    printable(text, "Client names")
}

fn seconds_since(cx: &Context, then: u64) -> u64 {
    cx.now.saturating_sub(then) / 1000
}

pub(crate) fn describe(cx: &Context, client: &Client) -> String {
    let (profile, peer) = (client.profile(), client.peer);
    let command = client.last_command.load(Relaxed).checked_sub(1);
    let (input, output) = (client.input_bytes.load(Relaxed), client.output_bytes.load(Relaxed));
    let (queued, tracking) = (client.queued.load(Relaxed), profile.tracking.as_ref());
    let [remote, local] = peer.addresses();
    let [channels, patterns, sharded] = profile.subscriptions;
    let flags = [
        (profile.is_monitor, 'O'),
        (profile.is_replica, 'S'),
        (profile.is_primary, 'M'),
        (profile.is_subscribed(), 'P'),
        (queued >= 0, 'x'),
        (profile.is_blocked(), 'b'),
        (tracking.is_some(), 't'),
        (tracking.is_some_and(|tracking| tracking.is_redirect_broken), 'R'),
        (tracking.is_some_and(|tracking| tracking.broadcast), 'B'),
        (peer.path.is_some(), 'U'),
        (profile.no_evict, 'e'),
        (profile.no_touch, 'T'),
    ];
    let flags: String = flags.iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    format!(
        "id={} addr={remote} laddr={local} fd={} name={} age={} idle={} flags={} db={} sub={channels} \
         psub={patterns} ssub={sharded} multi={queued} watch={} qbuf={input} qbuf-free=0 \
         argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem={output} tot-mem={} events=r cmd={} \
         user={} redir={} resp={} lib-name={} lib-ver={} io-thread={}\n",
        client.address.id,
        peer.descriptor,
        profile.name,
        seconds_since(cx, client.created),
        seconds_since(cx, client.last_active.load(Relaxed)),
        if flags.is_empty() { "N" } else { &flags },
        profile.db,
        profile.watched_keys,
        input + output + size_of::<Client>(),
        command.map_or("NULL", |id| Table::get().commands()[id].name),
        profile.user_name(),
        redirection(tracking),
        profile.protocol as u8,
        profile.library,
        profile.library_version,
        client.address.core,
    )
}

fn id(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.count(cx.session().client.address.id as usize);
    Ok(())
}

fn info(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let client = cx.session().client.clone();
    reply.verbatim(&describe(cx, &client));
    Ok(())
}

fn keep_type(clients: &mut Vec<Arc<Client>>, name: &[u8]) -> Result {
    let is_of_type: fn(&Profile) -> bool = match &*name.to_ascii_lowercase() {
        b"normal" => |it| !(it.is_subscribed() || it.is_replica || it.is_primary),
        b"pubsub" => Profile::is_subscribed,
        b"replica" | b"slave" => |it| it.is_replica,
        b"master" => |it| it.is_primary,
        _ => return Err(Error::Worded(format!("Unknown client type '{}'", quoted(name)))),
    };
    clients.retain(|client| is_of_type(&client.profile()));
    Ok(())
}

fn list(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut clients, mut rest) = (cx.server.clients(), *args);
    match (rest.next_word().as_deref(), rest.len()) {
        (None, _) => {}
        (Some(b"TYPE"), 1) => keep_type(&mut clients, rest.at(0))?,
        (Some(b"ID"), 1..) => {
            let ids: Option<Vec<i64>> = rest.iter().map(parse_integer).collect();
            let find = |id| clients.binary_search_by_key(&id, |c| c.address.id as i64).ok();
            let found = ids.ok_or(Error::Plain("Invalid client ID"))?.into_iter().filter_map(find);
            clients = found.map(|index| clients[index].clone()).collect();
            Allowance::of(cx)
                .check_ahead(clients.iter().skip(1).map(|it| describe(cx, it).len()))?;
        }
        _ => return Err(Error::Syntax),
    }
    reply.verbatim(&clients.iter().map(|client| describe(cx, client)).collect::<String>());
    Ok(())
}

fn kill(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let own_id = cx.session().client.address.id;
    let mut victims = cx.server.clients();
    if args.len() == 1 {
        victims.retain(|client| client.peer.addresses()[0].as_bytes() == args.at(0));
        if victims.is_empty() {
            return Err(Error::Plain("No such client"));
        }
        reply.ok();
    } else {
        if apply_filters(cx, *args, &mut victims)? {
            victims.retain(|client| client.address.id != own_id);
        }
        reply.count(victims.len());
    }
    victims.iter().for_each(|victim| cx.disconnect(victim));
    Ok(())
}

impl Context<'_> {
    /// The caller's own connection still gets its reply.
    pub(crate) fn disconnect(&mut self, victim: &Client) {
        if victim.address.id == self.session().client.address.id {
            self.session().closing = true;
        } else {
            self.server.unregister(victim.address.id);
            victim.profile().waiter.as_ref().inspect(|waiter| _ = waiter.claim(self.server));
            self.outbox.push(Mail { to: victim.address, letter: Letter::Close });
        }
    }
}

/// Returns whether the caller is to be spared.
fn apply_filters(cx: &Context, mut filters: Args, clients: &mut Vec<Arc<Client>>) -> Result<bool> {
    let mut skip_me = true;
    while let Some(word) = filters.next_word() {
        let value = filters.next_value()?;
        match (&*word, parse_integer(value)) {
            (b"ID", Some(id @ 1..)) => clients.retain(|client| client.address.id == id as u64),
            (b"ID", _) => return Err(Error::Plain("client-id should be greater than 0")),
            (b"MAXAGE", Some(age @ 1..)) => {
                clients.retain(|client| seconds_since(cx, client.created) >= age as u64);
            }
            (b"MAXAGE", Some(_)) => return Err(Error::Plain("maxage should be greater than 0")),
            (b"MAXAGE", None) => {
                return Err(Error::Plain("maxage is not an integer or out of range"));
            }
            (b"TYPE", _) => keep_type(clients, value)?,
            (b"ADDR", _) => clients.retain(|c| c.peer.addresses()[0].as_bytes() == value),
            (b"LADDR", _) => clients.retain(|c| c.peer.addresses()[1].as_bytes() == value),
            (b"USER", _) if let Some(user) = cx.server.acl.find(value) => {
                clients.retain(|client| client.profile().user_name() == &*user.name);
            }
            (b"USER", _) => return Err(Error::Worded(format!("No such user '{}'", quoted(value)))),
            (b"SKIPME", _) if value.eq_ignore_ascii_case(b"yes") => skip_me = true,
            (b"SKIPME", _) if value.eq_ignore_ascii_case(b"no") => skip_me = false,
            _ => return Err(Error::Syntax),
        }
    }
    Ok(skip_me)
}

fn unblock(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let error = match args.skip(1).next_word().as_deref() {
        _ if args.len() > 2 => return cx.allow_at_most(2, args),
        None | Some(b"TIMEOUT") => None,
        Some(b"ERROR") => Some(Error::Coded("UNBLOCKED client unblocked via CLIENT UNBLOCK")),
        _ => return Err(Error::Plain("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
    };
    let client = cx.server.client(args.integer(0)? as u64);
    let mail =
        client.and_then(|client| client.profile().waiter.as_ref()?.give_up(cx.server, error));
    reply.flag(mail.is_some());
    cx.outbox.extend(mail);
    Ok(())
}

fn setname(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.session().client.profile().name = client_name(args.at(0))?;
    reply.ok();
    Ok(())
}

fn getname(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(Some(&cx.session().client.profile().name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setinfo(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut profile, attribute) = (cx.session().client.profile(), quoted(args.at(0)));
    let field = match &*args.word(0) {
        b"LIB-NAME" => &mut profile.library,
        b"LIB-VER" => &mut profile.library_version,
        _ => return Err(Error::Worded(format!("Unrecognized option '{attribute}'"))),
    };
    *field = printable(args.at(1), &attribute)?;
    reply.ok();
    Ok(())
}

fn reply_mode(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let replies = &mut cx.session().replies;
    match &*args.word(0) {
        b"ON" => {
            *replies = ReplyMode::On;
            reply.ok();
        }
        b"SKIP" if *replies != ReplyMode::Off => *replies = ReplyMode::SkipNext,
        b"OFF" | b"SKIP" => *replies = ReplyMode::Off,
        _ => return Err(Error::Syntax),
    }
    Ok(())
}

pub(super) fn on_or_off(args: &Args) -> Result<bool> {
    match &*args.word(0) {
        b"ON" => Ok(true),
        b"OFF" => Ok(false),
        _ => Err(Error::Syntax),
    }
}

fn no_touch(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.session().touch = !on_or_off(args)?;
    reply.ok();
    Ok(())
}

fn no_evict(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.session().no_evict = on_or_off(args)?;
    reply.ok();
    Ok(())
}
