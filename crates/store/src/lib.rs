//! Storage for one database of one shard.
//!
//! A [`Dict`] keeps each key, with its deadline and value, in one slot of a slab, and finds it
//! through a segmented table of four-byte handles. It knows nothing of commands, clocks or policy.

mod dict;
mod entry;
#[allow(unsafe_code)]
mod frames;
mod hash;
mod heap;
#[allow(unsafe_code)]
mod prefetch;
mod table;
mod value;

pub use dict::{Dict, Position, Totals};
pub use entry::{ACCESS_BITS, Entry};
pub use hash::{Key, KeyHasher};
pub use table::Walk;
pub use value::{Kind, Value};
