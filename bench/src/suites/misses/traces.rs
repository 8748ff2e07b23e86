//! Sequences of requests: read from files, or made up to have one feature each.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use fastrand::Rng;

const KEY_SIZE: usize = 16;
const REQUESTS: u32 = 400_000;
const POPULATION: usize = 40_000;

pub(super) struct Trace {
    pub(super) name: String,
    pub(super) keys: Vec<u32>,
    /// None for a mix of sizes.
    value_size: Option<usize>,
}

impl Trace {
    /// The file holds one key number a line.
    pub(super) fn read(path: &Path, value_size: usize) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
        let keys = text.split_whitespace().map(str::parse).collect::<Result<_, _>>();
        Ok(Self {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            keys: keys.with_context(|| format!("{} must hold only numbers", path.display()))?,
            value_size: Some(value_size),
        })
    }

    pub(super) fn synthetic(value_size: usize) -> Vec<Self> {
        let (zipf, far) = (Zipf::new(0.8), 1_000_000);
        let made = |name: &str, key: &dyn Fn(u32, u32) -> u32| {
            let mut random = Rng::with_seed(11);
            let keys = (0..REQUESTS).map(|time| key(time, zipf.pick(&mut random))).collect();
            Self { name: name.into(), keys, value_size: Some(value_size) }
        };
        vec![
            made("Zipf", &|_, rank| rank),
            made("Zipf with scans", &|time, rank| {
                if time % 50_000 < 12_000 { far + time } else { rank }
            }),
            made("Zipf that jumps", &|time, rank| time / 100_000 * far + rank),
            made("Zipf that drifts", &|time, rank| far + time / 10 - rank),
            Self { value_size: None, ..made("Zipf of 20 B to 5 KB", &|_, rank| rank) },
        ]
    }

    pub(super) fn value_size(&self, key: u32) -> usize {
        let mixed = || (20.0 * 250f64.powf(Rng::with_seed(key.into()).f64())) as usize;
        self.value_size.unwrap_or_else(mixed)
    }

    /// What all the distinct keys and their values add up to.
    pub(super) fn distinct_bytes(&self) -> usize {
        self.distinct_keys().into_iter().map(|key| KEY_SIZE + self.value_size(key)).sum()
    }

    /// Each key once, in the order of their first requests.
    pub(super) fn distinct_keys(&self) -> Vec<u32> {
        let mut seen = HashSet::new();
        self.keys.iter().copied().filter(|key| seen.insert(*key)).collect()
    }
}

/// The running sums of the ranks' weights.
struct Zipf(Vec<f64>);

impl Zipf {
    fn new(exponent: f64) -> Self {
        let sums = (1..=POPULATION).scan(0.0, |sum, rank| {
            *sum += (rank as f64).powf(-exponent);
            Some(*sum)
        });
        Self(sums.collect())
    }

    fn pick(&self, random: &mut Rng) -> u32 {
        let point = random.f64() * self.0[POPULATION - 1];
        self.0.partition_point(|sum| *sum < point) as u32
    }
}
