//! Redis's wire protocol: a request parser, and a reply writer for RESP2 and RESP3.
#![forbid(unsafe_code)]

mod double;
mod inline;
mod number;
mod output;
mod reply;
mod request;

pub use double::DoubleText;
pub use inline::split_words;
pub use number::parse_integer;
pub use output::{Mark, Output};
pub use reply::{Protocol, Reply};
pub use request::{LONG_ARGUMENT, Limits, Parsed, Parser, ProtocolError, Span};
