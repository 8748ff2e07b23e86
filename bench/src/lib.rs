//! Measures potsherd against Redis and Valkey.
//!
//! A suite lists cases, and a case runs a [`load::Workload`]. Results go to standard output as
//! Markdown, and progress to standard error.

#![forbid(unsafe_code)]

pub mod load;

mod analytics;
mod collections;
mod contenders;
mod groups;
mod options;
mod rounds;
mod stats;
mod suites;
mod table;
mod workloads;

pub use options::Options;
pub use suites::run;
