//! Sandboxed Lua 5.1 with Redis's scripting API.
//!
//! A [`Script`] is compiled once and shared by all threads. Each thread runs it on a virtual machine
//! from its own pool, and reaches the server only through a [`Host`].
#![forbid(unsafe_code)]

mod error;
mod from_reply;
mod host;
mod inputs;
mod libraries;
mod machine;
mod proof;
mod run;
mod sandbox;
mod script;
mod shebang;
mod to_reply;

pub use error::Error;
pub use host::{Host, Request};
pub use machine::memory_in_use;
pub use proof::{Argument, CallSite};
pub use script::{Digest, Invocation, Script, digest_of};
pub use shebang::Flags;
