//! Client-side caching: telling a client when a key that it may have cached changes.

use potsherd_resp::Protocol;

use super::client::on_or_off;
use crate::error::quoted;
use crate::prelude::*;
use crate::{Letter, Mail, Server, Session};

/// Every write is compared with each prefix, and each prefix with the others.
const MAX_PREFIXES: usize = 1024;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("client|tracking", -3, tracking).session()
        .doc("6.0.0",
            "(ON | OFF) [REDIRECT id] [PREFIX prefix]... [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
            "Asks to be told when keys that this connection has read change."),
    Command::new("client|caching", 3, caching).session()
        .doc("6.0.0", "(YES | NO)", "Opts the next command's keys in to tracking, or out of it."),
    Command::new("client|getredir", 2, getredir).session()
        .doc("6.0.0", "", "Tells which connection gets this one's invalidations."),
    Command::new("client|trackinginfo", 2, trackinginfo).session()
        .doc("6.2.0", "", "Describes this connection's tracking."),
];

#[derive(Clone, Default)]
pub(crate) struct Tracking {
    pub(crate) redirect: Option<u64>,
    pub(crate) is_redirect_broken: bool,
    pub(crate) broadcast: bool,
    opt_in: bool,
    opt_out: bool,
    no_loop: bool,
    /// Whether CLIENT CACHING has made an exception of the next command.
    is_excepted: bool,
    prefixes: Vec<Box<[u8]>>,
}

/// Keys that have changed, or with no names, every key.
#[derive(Default)]
pub struct Invalidation {
    pub(crate) names: Option<Vec<Box<[u8]>>>,
    pub(crate) is_own_change: bool,
    /// Whether it comes from the table of readers, which outlives a switch to BCAST.
    pub(crate) was_read: bool,
    /// Whether it has been passed on from the connection that tracks.
    pub(crate) is_redirected: bool,
}

fn tracking(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (server, wanted) = (cx.server, parse_options(cx, args.skip(1))?);
    let session = cx.session();
    if on_or_off(args)? {
        let tracking = combine(session.tracking.as_deref(), wanted)?;
        server.trackers.set(session.client.address, [()]);
        server.prefixes.set(session.client.address, tracking.prefixes.clone());
        session.tracking = Some(Box::new(tracking));
    } else {
        session.stop_tracking(server);
    }
    reply.ok();
    Ok(())
}

fn parse_options(cx: &Context, mut options: Args) -> Result<Tracking> {
    let mut wanted = Tracking::default();
    while let Some(word) = options.next_word() {
        match &*word {
            b"BCAST" => wanted.broadcast = true,
            b"OPTIN" => wanted.opt_in = true,
            b"OPTOUT" => wanted.opt_out = true,
            b"NOLOOP" => wanted.no_loop = true,
            b"PREFIX" => wanted.prefixes.push(options.next_value()?.into()),
            b"REDIRECT" if wanted.redirect.is_some() && !options.is_empty() => {
                return Err(Error::Plain("A client can only redirect to a single other client"));
            }
            b"REDIRECT" => {
                let target = cx.server.client(options.next_integer()? as u64);
                let problem = Error::Plain("The client ID you want redirect to does not exist");
                wanted.redirect = Some(target.ok_or(problem)?.address.id);
            }
            _ => return Err(Error::Syntax),
        }
    }
    Ok(wanted)
}

/// Turning tracking on again adds prefixes and replaces the options, but cannot change the mode.
fn combine(current: Option<&Tracking>, mut wanted: Tracking) -> Result<Tracking> {
    let switch = |mode| {
        Err(Error::Worded(format!(
            "You can't switch {mode} before disabling tracking for this client, and then \
             re-enabling it with a different mode."
        )))
    };
    match (current, &wanted) {
        (_, new) if !new.broadcast && !new.prefixes.is_empty() => {
            return Err(Error::Plain("PREFIX option requires BCAST mode to be enabled"));
        }
        (Some(old), new) if old.broadcast != new.broadcast => return switch("BCAST mode on/off"),
        (_, new) if new.broadcast && (new.opt_in || new.opt_out) => {
            return Err(Error::Plain("OPTIN and OPTOUT are not compatible with BCAST"));
        }
        (_, new) if new.opt_in && new.opt_out => {
            return Err(Error::Plain("You can't specify both OPTIN mode and OPTOUT mode"));
        }
        (Some(old), new) if (old.opt_in && new.opt_out) || (old.opt_out && new.opt_in) => {
            return switch("OPTIN/OPTOUT mode");
        }
        _ => {}
    }
    let existing = current.map_or(&[][..], |old| &old.prefixes);
    if existing.len() + wanted.prefixes.len() > MAX_PREFIXES {
        return Err(Error::Worded(format!("A client can track at most {MAX_PREFIXES} prefixes")));
    }
    for (index, prefix) in wanted.prefixes.iter().enumerate() {
        check_overlap(prefix, existing, "an existing")?;
        check_overlap(prefix, &wanted.prefixes[index + 1..], "another provided")?;
    }
    if wanted.broadcast && wanted.prefixes.is_empty() {
        wanted.prefixes.push(Box::default());
    }
    wanted.prefixes.extend_from_slice(existing);
    wanted.prefixes.sort();
    wanted.prefixes.dedup();
    Ok(wanted)
}

fn check_overlap(prefix: &[u8], others: &[Box<[u8]>], which: &str) -> Result {
    match others.iter().find(|other| other.starts_with(prefix) || prefix.starts_with(other)) {
        None => Ok(()),
        Some(other) => Err(Error::Worded(format!(
            "Prefix '{}' overlaps with {which} prefix '{}'. \
             Prefixes for a single client must not overlap.",
            quoted(prefix),
            quoted(other),
        ))),
    }
}

fn caching(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let tracking = cx.session().tracking.as_mut().ok_or(Error::Plain(
        "CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
         OPTOUT mode enabled",
    ))?;
    let (answer, mode, is_allowed) = match &*args.word(0) {
        b"YES" => ("YES", "OPTIN", tracking.opt_in),
        b"NO" => ("NO", "OPTOUT", tracking.opt_out),
        _ => return Err(Error::Syntax),
    };
    if !is_allowed {
        return Err(Error::Worded(format!(
            "CLIENT CACHING {answer} is only valid when tracking is enabled in {mode} mode."
        )));
    }
    tracking.is_excepted = true;
    reply.ok();
    Ok(())
}

/// Redis's number for it: -1 without tracking, and 0 without a redirection.
pub(crate) fn redirection(tracking: Option<&Tracking>) -> i64 {
    tracking.map_or(-1, |tracking| tracking.redirect.unwrap_or(0) as i64)
}

fn getredir(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.integer(redirection(cx.session().tracking.as_deref()));
    Ok(())
}

fn trackinginfo(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let current = cx.session().tracking.as_deref();
    let tracking = current.cloned().unwrap_or_default();
    let mut flags = vec![
        (true, if current.is_some() { "on" } else { "off" }),
        (tracking.broadcast, "bcast"),
        (tracking.opt_in, "optin"),
        (tracking.opt_in && tracking.is_excepted, "caching-yes"),
        (tracking.opt_out, "optout"),
        (tracking.opt_out && tracking.is_excepted, "caching-no"),
        (tracking.no_loop, "noloop"),
        (tracking.is_redirect_broken, "broken_redirect"),
    ];
    flags.retain(|(is_set, _)| *is_set);
    reply.map(3);
    reply.bulk("flags");
    reply.set(flags.len());
    flags.iter().for_each(|(_, flag)| reply.bulk(flag));
    reply.bulk("redirect");
    reply.integer(redirection(current));
    reply.bulk("prefixes");
    reply.array(tracking.prefixes.len());
    tracking.prefixes.iter().for_each(|prefix| reply.bulk(prefix));
    Ok(())
}

impl Session {
    pub fn is_tracking(&self) -> bool {
        self.tracking.is_some()
    }

    /// Whether the keys that its next command reads are to be remembered.
    #[inline]
    pub fn tracks_reads(&self) -> bool {
        self.tracking.as_ref().is_some_and(|t| !t.broadcast && t.opt_in == t.is_excepted)
    }

    pub fn has_caching_exception(&self) -> bool {
        self.tracking.as_ref().is_some_and(|tracking| tracking.is_excepted)
    }

    pub fn end_caching_exception(&mut self) {
        self.tracking.iter_mut().for_each(|tracking| tracking.is_excepted = false);
    }

    pub(crate) fn stop_tracking(&mut self, server: &Server) {
        if self.tracking.take().is_some() {
            server.trackers.set(self.client.address, None);
            server.prefixes.set(self.client.address, None);
        }
    }

    /// An invalidation always comes to the tracking connection first, where it waits behind the
    /// replies in flight. So it never overtakes the value that it invalidates.
    pub(crate) fn invalidate(
        &mut self,
        mut notice: Invalidation,
        server: &Server,
        reply: &mut Reply,
    ) -> Option<Mail> {
        if !notice.is_redirected {
            let tracking = self.tracking.as_mut()?;
            if (tracking.no_loop && notice.is_own_change) || (tracking.broadcast && notice.was_read)
            {
                return None;
            }
            // A prefix can cover keys whose very names the user has no right to.
            if let Some(names) = notice.names.as_mut().filter(|_| !notice.was_read) {
                names.retain(|name| self.user.may_read(name));
                names.first()?;
            }
            if let Some(id) = tracking.redirect {
                notice.is_redirected = true;
                let to = server.client(id).map(|target| target.address);
                tracking.is_redirect_broken = to.is_none();
                if to.is_none() && self.protocol == Protocol::Resp3 {
                    reply.push(2);
                    reply.bulk("tracking-redir-broken");
                    reply.count(id as usize);
                }
                return Some(Mail { to: to?, letter: Letter::Invalidate(notice) });
            }
        }
        let heading: &[&str] = match self.protocol {
            Protocol::Resp3 => &["invalidate"],
            _ if notice.is_redirected && self.is_subscribed() => {
                &["message", "__redis__:invalidate"]
            }
            _ => return None,
        };
        reply.push(heading.len() + 1);
        heading.iter().for_each(|word| reply.bulk(word));
        match notice.names {
            Some(names) => {
                reply.array(names.len());
                names.iter().for_each(|name| reply.bulk(name));
            }
            None => reply.null(),
        }
        None
    }
}
