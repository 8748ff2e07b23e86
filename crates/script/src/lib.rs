//! Sandboxed Lua 5.1 with Redis's scripting API.
//!
//! A [`Script`] is compiled once and shared by all threads. Each thread runs it on a virtual machine
//! from its own pool, and reaches the server only through a [`Host`]. So it is with a [`Function`].
#![forbid(unsafe_code)]

mod error;
mod from_reply;
mod host;
mod inputs;
mod libraries;
mod library;
mod machine;
mod pool;
mod proof;
mod registration;
mod run;
mod sandbox;
mod script;
mod shebang;
mod to_reply;

pub use error::Error;
pub use host::{Host, Request};
pub use library::{Declaration, Function, Header, Library};
pub use machine::STACK_BYTES;
pub use pool::{Purpose, forget_dropped_libraries, memory_in_use};
pub use proof::{Argument, CallSite, Proved};
pub use script::{Digest, Invocation, Script, digest_of};
pub use shebang::Flags;
