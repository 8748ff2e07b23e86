#![forbid(unsafe_code)]

use clap::Parser;
use potsherd_bench::{Options, run};

fn main() -> anyhow::Result<()> {
    run(&Options::parse())
}
