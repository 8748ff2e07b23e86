//! The load generator: one thread that sends pipelines and checks every reply.
//!
//! A request and the reply that it must get are both [`Template`]s. Making one is a copy and a few
//! 8-byte stores, and checking a pipeline's replies is one comparison.

mod checker;
mod driver;
mod template;
mod workload;

pub use checker::Mismatch;
pub use driver::{Driver, LoadError};
pub use template::{FIRST_STAMP, NUMBER_LIMIT, STAMP_LEN, Shape, Template};
pub use workload::{Operation, Workload};
