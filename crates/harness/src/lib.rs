//! Starts potsherd, Redis or Valkey as a child process and talks to it over loopback.
//!
//! This crate shares no code with the server, so it is an independent check of the protocol.
//!
//! ```no_run
//! use potsherd_harness::{Server, Value};
//!
//! let server = Server::builder("potsherd").args(["--shards", "2"]).start()?;
//! let mut client = server.client()?;
//! assert_eq!(client.call(["SET", "greeting", "hello"])?, Value::ok());
//! assert_eq!(client.call_raw(["GET", "greeting"])?, b"$5\r\nhello\r\n");
//! # Ok::<(), potsherd_harness::Error>(())
//! ```

#![forbid(unsafe_code)]

mod certificates;
mod client;
mod endpoint;
mod error;
mod process;
mod server;
mod value;
mod wire;

pub use certificates::Certificates;
pub use client::Client;
pub use endpoint::{Endpoint, Stream};
pub use error::{Error, Result};
pub use nix::sys::signal::Signal;
pub use process::{cpu_time, on_cpus, raise_descriptor_limit, usable_cpus};
pub use server::{Port, Server, ServerBuilder, Transport};
pub use value::Value;
pub use wire::{encode_command, read_reply};
