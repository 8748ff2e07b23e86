//! libFuzzer's way in. `POTSHERD_FUZZ` names the target.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use potsherd_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("POTSHERD_FUZZ").unwrap_or_default();
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("the targets are {:?}", TARGETS.each_ref().map(|it| it.name)))
});

fn sow() {
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        let file = format!("{}/corpus/{}/seed-{index}", env!("CARGO_MANIFEST_DIR"), TARGET.name);
        fs::write(file, seed).expect("run.sh has made the folder");
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| (TARGET.run)(input));
