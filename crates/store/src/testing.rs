//! What the tests of the collections share.

use proptest::prelude::*;

use crate::{Dict, EMPTY_COLLECTION, KeyHasher, Kind, Position};

/// A dict whose one key holds an empty collection.
pub(crate) fn dict_with(kind: Kind) -> (Dict, Position) {
    let hasher = KeyHasher::from_seed(7);
    let mut dict = Dict::new(hasher.clone());
    let at = dict.put(hasher.key(b"key"), None, kind, EMPTY_COLLECTION, None);
    (dict, at)
}

pub(crate) fn integer_text() -> impl Strategy<Value = Vec<u8>> {
    let wide = (-3..3i64, 0..62).prop_map(|(number, shift)| number << shift);
    prop_oneof![4 => -20..100i64, 1 => wide].prop_map(|number| number.to_string().into_bytes())
}

/// Strings of every packed form, few enough that they come up again.
pub(crate) fn text() -> impl Strategy<Value = Vec<u8>> {
    let len = prop::sample::select(vec![0, 64, 65, 126, 127, 199, 200, 255, 256, 5000, 70_000]);
    prop_oneof![
        10 => integer_text(),
        20 => "[a-j0][0-9]".prop_map(Vec::from),
        1 => len.prop_map(|len| vec![b'x'; len]),
    ]
}
