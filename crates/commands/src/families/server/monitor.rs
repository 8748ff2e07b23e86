//! MONITOR: a live feed of the commands that the server takes.

use std::fmt::Write;
use std::sync::Arc;

use potsherd_keyspace::Db;
use potsherd_settings::Settings;

use crate::families::keys::migrate;
use crate::prelude::*;
use crate::{Letter, Mail, Server, Session};

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("monitor", 1, monitor).session().with(Flags::ADMIN)
        .doc("1.0.0", "", "Streams the commands that all clients send."),
];

fn monitor(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    if !cx.may_block {
        return Err(Error::Plain("MONITOR isn't allowed for DENY BLOCKING client"));
    }
    if !std::mem::replace(&mut cx.session().is_monitor, true) {
        cx.server.monitors.set(cx.client, [()]);
        reply.ok();
    }
    Ok(())
}

/// A command as a log may show it: its name and its arguments, with no password.
pub(super) fn shown_words<'a>(
    command: &Command,
    args: &Args<'a>,
) -> impl Iterator<Item = &'a [u8]> {
    let (name, args) = (command.name, *args);
    let follows = move |index: usize, distance, word: &str| {
        index
            .checked_sub(distance)
            .is_some_and(|at| args.at(at).eq_ignore_ascii_case(word.as_bytes()))
    };
    let secrets = if name == "migrate" { migrate::secrets(&args) } else { Vec::new() };
    let is_secret = move |index| match name {
        "auth" | "acl|setuser" | "acl|getuser" | "acl|deluser" => true,
        "acl|dryrun" => index > 1,
        "hello" => follows(index, 1, "auth") || follows(index, 2, "auth"),
        "config|set" => index > 0 && Settings::is_secret(args.at(index - 1)),
        _ => secrets.binary_search(&index).is_ok(),
    };
    let shown = args
        .iter()
        .enumerate()
        .map(move |(index, arg)| if is_secret(index) { b"(redacted)" } else { arg });
    name.split('|').map(move |word| args.spelling_of(word)).chain(shown)
}

impl Session {
    #[inline]
    pub fn show_monitors(
        &self,
        server: &Server,
        command: &Command,
        args: &Args,
        outbox: &mut Vec<Mail>,
    ) {
        if server.is_monitored() {
            server.show_monitors((self.db, &self.client.peer), command, args, outbox);
        }
    }
}

impl Server {
    #[inline]
    pub fn is_monitored(&self) -> bool {
        self.monitors.has_members()
    }

    /// `source` is a client's address, or `lua`.
    #[cold]
    pub(crate) fn show_monitors(
        &self,
        (db, source): (Db, &dyn std::fmt::Display),
        command: &Command,
        args: &Args,
        outbox: &mut Vec<Mail>,
    ) {
        if command.flags.intersects(Flags::ADMIN) {
            return;
        }
        let now = self.host.now();
        let mut line = format!("{}.{:06} [{db} {source}]", now.as_secs(), now.subsec_micros());
        for word in shown_words(command, args) {
            line += " \"";
            for byte in word {
                let _ = match byte {
                    b'\'' => write!(line, "'"),
                    0x07 => write!(line, "\\a"),
                    0x08 => write!(line, "\\b"),
                    _ => write!(line, "{}", byte.escape_ascii()),
                };
            }
            line += "\"";
        }
        let line = Arc::<str>::from(line);
        let mail = |(to, ()): &(_, ())| Mail { to: *to, letter: Letter::Monitor(line.clone()) };
        outbox.extend(self.monitors.members().iter().map(mail));
    }
}
