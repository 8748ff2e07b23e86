//! Checks a command where it is about to run, and words the refusal.

use std::sync::Arc;

use super::{Denial, Reason, User};
use crate::prelude::*;
use crate::{Client, Server, Session};

/// Where a command was refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    TopLevel,
    Transaction,
    Script,
}

impl Denial {
    /// Only ACL DRYRUN names a key or a channel, since clients write errors to their logs.
    pub(crate) fn explain(self, user: &User, command: &Command, named: Option<&Args>) -> String {
        let (index, kind) = match self {
            Self::Command => {
                let (user, command) = (&user.name, command.name);
                return format!("User {user} has no permissions to run the '{command}' command");
            }
            Self::AllKeys => {
                return format!("The '{}' command needs access to all keys", command.name);
            }
            Self::Key(index) => (index, "key"),
            Self::Channel(index) => (index, "channel"),
        };
        match named.map(|args| String::from_utf8_lossy(args.at(index))) {
            Some(name) => {
                format!("User {} has no permissions to access the '{name}' {kind}", user.name)
            }
            None => format!("No permissions to access a {kind}"),
        }
    }

    /// For a queued command whose user has lost the right to it since.
    fn explain_at_exec(self) -> String {
        let reason = match self {
            Self::Command => "execute the command or subcommand",
            Self::AllKeys | Self::Key(_) => "touch the specified keys",
            Self::Channel(_) => "access one of the channels used as arguments",
        };
        format!(
            "ACLs rules changed between the moment the transaction was accumulated and the EXEC \
             call. This command is no longer allowed for the following reason: no permission to \
             {reason}"
        )
    }
}

impl Session {
    pub fn occasion(&self) -> Occasion {
        if self.transaction.is_some() { Occasion::Transaction } else { Occasion::TopLevel }
    }

    /// The user that its scripts must be checked against, if they must.
    pub fn restricted_user(&self) -> Option<Arc<User>> {
        self.user.is_restricted().then(|| self.user.clone())
    }
}

impl Server {
    /// The current version of the user that a connection has logged in as.
    fn user_of(&self, client: &Client) -> Option<Arc<User>> {
        let user = client.profile().user.clone();
        user.map_or_else(|| Some(self.acl.default_user()), |user| self.acl.latest(&user))
    }
}

impl Context<'_> {
    /// Logs a denial, and gives the error for it. The caller counts the rejection.
    #[cold]
    pub fn deny(
        &self,
        user: &User,
        (command, args): (&Command, &Args),
        denial: Denial,
        occasion: Occasion,
    ) -> Error {
        let (reason, object) = match denial {
            Denial::Command => (Reason::Command, command.name.as_bytes()),
            Denial::AllKeys => (Reason::Key, &b"*"[..]),
            Denial::Key(index) => (Reason::Key, args.at(index)),
            Denial::Channel(index) => (Reason::Channel, args.at(index)),
        };
        self.log_refusal(reason, occasion, object, user.name.as_bytes());
        let explanation = denial.explain(user, command, None);
        match occasion {
            Occasion::Script => Error::Worded(format!("ACL failure in script: {explanation}")),
            Occasion::TopLevel | Occasion::Transaction => Error::NoPermission(explanation),
        }
    }

    #[inline]
    pub(crate) fn authorize_in_script(&self, command: &Command, args: &Args) -> Result {
        let Some(user) = &self.user else { return Ok(()) };
        let Some(denial) = user.denial(command, args) else { return Ok(()) };
        Err(self.deny(user, (command, args), denial, Occasion::Script))
    }

    /// An earlier command of the transaction may itself have changed the user, or its rights.
    pub(crate) fn authorize_at_exec(&mut self, command: &Command, args: &Args) -> Result {
        let server = self.server;
        self.session().catch_up(server);
        self.user = self.session().restricted_user();
        let Some(user) = &self.user else { return Ok(()) };
        let Some(denial) = user.denial(command, args) else { return Ok(()) };
        self.deny(user, (command, args), denial, Occasion::Transaction);
        Err(Error::NoPermission(denial.explain_at_exec()))
    }

    /// For the blocked client that is about to be served.
    pub(crate) fn authorize_on_waking(&self, command: &Command, args: &Args) -> Result {
        let user = self.server.client(self.client.id).and_then(|it| self.server.user_of(&it));
        let user = user.ok_or(Error::NoAuth)?;
        let Some(denial) = user.denial(command, args) else { return Ok(()) };
        Err(self.deny(&user, (command, args), denial, Occasion::TopLevel))
    }

    /// Answers a command that may not run after all.
    #[cold]
    pub(crate) fn reject(&self, command: &Command, error: Error, reply: &mut Reply) {
        self.counters.of(command).count_rejection();
        self.counters.count_error(&error);
        reply.error(error);
    }

    pub(crate) fn log_in(&mut self, args: &Args, name: &[u8], password: &[u8]) -> Result {
        let Some(user) = User::admitting(self.server.acl.find(name), password) else {
            let (occasion, object) =
                (self.session().occasion(), args.spelling_of(self.command.name));
            self.log_refusal(Reason::Auth, occasion, object, name);
            return Err(Error::WrongPassword);
        };
        let session = self.session();
        session.client.profile().user = Some(user.clone());
        (session.user, session.authenticated) = (user, true);
        Ok(())
    }
}
