//! Storage for one database of one shard.
//!
//! A [`Dict`] keeps each key, with its deadline and value, in one slot of a slab, and finds it
//! through a segmented table of four-byte handles. It knows nothing of commands, clocks or policy.
//!
//! A small collection is packed in that slot too, and a large one is an object beside it. Each type
//! has a view to read it and one to change it, such as [`SetRef`] and [`SetMut`], that hide which.

mod allocation;
pub mod bits;
mod blob;
#[allow(unsafe_code)]
mod blocks;
mod copies;
mod dict;
mod element;
mod entry;
#[allow(unsafe_code)]
mod frames;
mod garbage;
mod hash;
mod hashes;
mod heap;
pub mod hyperloglog;
mod lists;
mod members;
mod packed;
mod picks;
#[allow(unsafe_code)]
mod prefetch;
mod rope;
mod sequence;
mod sets;
#[allow(unsafe_code)]
mod simd;
mod slots;
mod sorted_sets;
mod streams;
mod table;
#[cfg(test)]
mod testing;
mod value;

pub use blob::Inbound;
pub use blocks::{Evacuation, Purge, Slack};
pub use copies::Copies;
pub use dict::{Cut, Dict, PREFETCH_GROUP, Position, Search, Totals};
pub use element::{Element, Text};
pub use entry::{ACCESS_BITS, Entry};
pub use frames::promote_filled_memory;
pub use garbage::Garbage;
pub use hash::{Key, KeyHasher};
pub use hashes::{Field, HashMut, HashRef, Lifetime, MAX_FIELD_DEADLINE};
pub use lists::{ListLimit, ListMut, ListRef};
pub use packed::{EMPTY_COLLECTION, ElementBuffer, Limits};
pub use picks::Picks;
pub use prefetch::Stage;
pub use sequence::End;
pub use sets::{SetLimits, SetMut, SetRef};
pub use slots::{HashSlot, SLOTS, hash_tag, slot_of};
pub use sorted_sets::{Scored, SortedSetMut, SortedSetRef};
pub use streams::{
    Consumer, Fault, Group, Groups, Log, NodeLimits, Pending, Stream, StreamEntry, StreamId,
    StreamMut, StreamPart, Threshold,
};
pub use table::{SEGMENT_BYTES, Walk};
pub use value::{Kind, Type, Value};
