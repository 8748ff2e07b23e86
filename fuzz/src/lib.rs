//! A target for each parser. It takes any bytes, and panics if they show a fault.
#![forbid(unsafe_code)]

mod commands;
mod globs;
mod hyperloglog;
mod lua;
mod rdb;
mod requests;
mod server;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Well-formed inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: [Target; 6] = [
    Target { name: "resp", run: requests::run, seeds: requests::seeds },
    Target { name: "rdb", run: rdb::run, seeds: rdb::seeds },
    Target { name: "globs", run: globs::run, seeds: globs::seeds },
    Target { name: "commands", run: commands::run, seeds: commands::seeds },
    Target { name: "hyperloglog", run: hyperloglog::run, seeds: hyperloglog::seeds },
    Target { name: "lua", run: lua::run, seeds: lua::seeds },
];

/// The contents of the files in a folder of the server's tests.
fn fixtures(folder: &str, extension: &str) -> Vec<Vec<u8>> {
    let folder = format!("{}/../crates/server/tests/{folder}", env!("CARGO_MANIFEST_DIR"));
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let wanted = files.filter(|file| file.extension().is_some_and(|it| it == extension));
    wanted.map(|file| std::fs::read(file).unwrap()).collect()
}

#[test]
fn each_target_passes_its_seeds_whole_and_cut_short() {
    for Target { name, run, seeds } in &TARGETS {
        let seeds = seeds();
        assert!(!seeds.is_empty(), "{name}");
        for seed in seeds {
            run(&seed);
            run(&seed[..seed.len() * 2 / 3]);
        }
    }
}
