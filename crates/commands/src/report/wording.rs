//! Figures and names as people read them.

use std::fmt::{self, Display, Formatter};

/// A whole number, in groups of three digits.
pub struct Count(pub f64);
pub struct Size(pub f64);
pub struct Percent(pub f64);
/// A name from a client, which can neither end its line nor hide what it holds.
pub struct Quoted<'a>(pub &'a [u8]);
pub(super) struct Millis(pub(super) u64);

impl Display for Count {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.round() as u64 {
            small @ ..1000 => write!(f, "{small}"),
            large => write!(f, "{},{:03}", Self((large / 1000) as f64), large % 1000),
        }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match ((self.0 as u64).max(1).ilog2() as usize / 10).min(4) {
            0 => write!(f, "{:.0} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB"][power - 1];
                write!(f, "{:.1} {unit}", self.0 / 1024f64.powi(power as i32))
            }
        }
    }
}

impl Display for Percent {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1$}%", self.0 * 100.0, usize::from(self.0 > 0.0 && self.0 < 0.1))
    }
}

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        for chunk in self.0.utf8_chunks() {
            write!(f, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
        }
        f.write_str("\"")
    }
}

impl Display for Millis {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.div_ceil(1000) {
            seconds @ ..120 => write!(f, "{seconds} s"),
            seconds @ ..7200 => write!(f, "{} min", (seconds + 30) / 60),
            seconds => write!(f, "{} h", (seconds + 1800) / 3600),
        }
    }
}
