//! CLIENT PAUSE: holding commands back for a while, as before a planned failover.

use std::sync::atomic::Ordering::Relaxed;

use crate::Server;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("client|pause", -3, pause).session().with(Flags::ADMIN)
        .doc("3.0.0", "milliseconds [WRITE | ALL]", "Makes all commands, or all writes, wait."),
    Command::new("client|unpause", 2, unpause).session().with(Flags::ADMIN)
        .doc("6.2.0", "", "Ends a pause early."),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Writes,
    All,
    /// The writes that could reach a key that MIGRATE is sending.
    Migration,
}

impl Pause {
    /// Whether the keys must stand still.
    pub fn holds_all_writes(self) -> bool {
        self != Self::Migration
    }

    pub fn holds(self, command: &Command, args: &Args, server: &Server) -> bool {
        match command.route {
            _ if self == Self::All => true,
            _ if self == Self::Migration && !server.migrations.concerns(command, args) => false,
            Route::Script(source) => {
                !command.flags.contains(Flags::READONLY)
                    && !source.declares_no_writes(args.at(0), server)
            }
            _ => command.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE),
        }
    }
}

impl Server {
    #[inline]
    pub fn pause(&self, now: u64) -> Option<Pause> {
        let is_on = |pause: &Pause| self.paused_until[*pause as usize].load(Relaxed) > now;
        let chosen = [Pause::All, Pause::Writes].into_iter().find(is_on);
        let holds_writes = self.persistence.holds_writes(now) || self.replication.is_failing_over();
        let for_migration = self.migrations.holds_any().then_some(Pause::Migration);
        chosen.or(holds_writes.then_some(Pause::Writes)).or(for_migration)
    }

    pub fn holds_all_writes(&self, now: u64) -> bool {
        self.pause(now).is_some_and(Pause::holds_all_writes)
    }
}

fn pause(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let pause = match args.skip(1).next_word().as_deref() {
        _ if args.len() > 2 => return cx.allow_at_most(2, args),
        Some(b"WRITE") => Pause::Writes,
        None | Some(b"ALL") => Pause::All,
        _ => return Err(Error::Plain("CLIENT PAUSE mode must be WRITE or ALL")),
    };
    if let Some(deadline) = cx.parse_millisecond_timeout(args.at(0))? {
        cx.server.paused_until[pause as usize].fetch_max(deadline, Relaxed);
    }
    reply.ok();
    Ok(())
}

fn unpause(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.server.paused_until.iter().for_each(|until| until.store(0, Relaxed));
    reply.ok();
    Ok(())
}
