//! Who may see the report without a connection of their own, as on the admin port.

use super::{DEFAULT_USER, Occasion, Reason, User};
use crate::prelude::*;
use crate::{OwnedArgs, Table};

const REPORTS: [&str; 4] = ["cache|prefixes", "cache|hotkeys", "cache|curve", "cache|doctor"];

pub enum Visit {
    Allowed,
    WrongPassword,
    NoPermission,
}

impl Context<'_> {
    /// An empty name is the default user's.
    pub fn visit(&self, name: &[u8], password: &[u8]) -> Visit {
        let name = if name.is_empty() { DEFAULT_USER.as_bytes() } else { name };
        let Some(user) = User::admitting(self.server.acl.find(name), password) else {
            self.log_refusal(Reason::Auth, Occasion::TopLevel, b"admin-port", name);
            return Visit::WrongPassword;
        };
        let none = OwnedArgs::default();
        let args = none.view(&self.server.placement.hasher);
        for name in REPORTS {
            let command = Table::get().find(name.as_bytes()).expect("it is in the table");
            if let Some(denial) = user.denial(command, &args) {
                self.deny(&user, (command, &args), denial, Occasion::TopLevel);
                return Visit::NoPermission;
            }
        }
        Visit::Allowed
    }
}
