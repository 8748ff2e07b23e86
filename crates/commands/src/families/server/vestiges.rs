//! The commands for what this server does not have: modules, and the append-only file.

use super::help;
use crate::families::rows::UNORDERED;
use crate::prelude::*;

const ADMIN: Flags = Flags::ADMIN.union(Flags::NOSCRIPT);

const fn loader(name: &'static str, arity: i32) -> Command {
    Command::new(name, arity, |_, _, _| Err(Error::Plain("This server cannot load modules")))
        .with(ADMIN.union(Flags::NO_ASYNC_LOADING))
}

const NO_MODULES: &str = "Always an error: there are no modules.";

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("module").doc("4.0.0", "", "Is about modules, of which there are none."),
    Command::new("module|list", 2, list).with(ADMIN).tips(UNORDERED)
        .doc("4.0.0", "", "Gives an empty list."),
    loader("module|load", -3).doc("4.0.0", "path [argument...]", NO_MODULES),
    loader("module|loadex", -3).doc("7.0.0", "path [argument...]", NO_MODULES),
    loader("module|unload", 3).doc("4.0.0", "name", NO_MODULES),
    help("module|help"),
    Command::new("bgrewriteaof", 1, bgrewriteaof).with(ADMIN).with(Flags::NO_ASYNC_LOADING)
        .doc("1.0.0", "", "Always an error: there is no append-only file."),
];

fn list(_: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.array(0);
    Ok(())
}

fn bgrewriteaof(_: &mut Context, _: &Args, _: &mut Reply) -> Result {
    Err(Error::Plain("This server keeps no append-only file. BGSAVE writes a snapshot"))
}
