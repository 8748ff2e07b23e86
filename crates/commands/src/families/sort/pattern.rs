//! The patterns of BY and GET, which name a key for each element.

use core::fmt::NumBuffer;

use potsherd_store::{Element, HashRef, HashSlot, Key, PREFETCH_GROUP, Type, hash_tag, slot_of};

use crate::families::strings::is_string;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub(super) enum Pattern<'a> {
    /// `#`
    Itself,
    /// Without a star, it names no key.
    Nothing,
    /// `prefix*suffix`, or `prefix*suffix->field`
    Key { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        let Some(star) = memchr::memchr(b'*', text) else {
            return if text == b"#" { Self::Itself } else { Self::Nothing };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        match rest.windows(2).position(|pair| pair == b"->").filter(|at| at + 2 < rest.len()) {
            Some(at) => Self::Key { prefix, suffix: &rest[..at], field: Some(&rest[at + 2..]) },
            None => Self::Key { prefix, suffix: rest, field: None },
        }
    }

    /// Whether it may name a key on another shard than that of this hash tag.
    pub(super) fn may_stray_from(self, tag: &[u8]) -> bool {
        matches!(self, Self::Key { prefix, .. } if hash_tag(prefix) != Some(tag))
    }

    /// Adds the name of the element's key, if the pattern gives one.
    fn write_name(self, element: Element, names: &mut Vec<u8>) {
        if let Self::Key { prefix, suffix, .. } = self {
            names.extend_from_slice(prefix);
            match element {
                Element::Bytes(text) => names.extend_from_slice(text),
                Element::Integer(number) => {
                    names.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes())
                }
            }
            names.extend_from_slice(suffix);
        }
    }
}

/// Whether a cluster can tell from a pattern's text that its keys are in this slot.
pub(super) fn stays_in_slot(text: &[u8], slot: HashSlot) -> bool {
    let plain = &text[..text.iter().take_while(|byte| !b"*?[\\".contains(byte)).count()];
    (plain.len() == text.len() || hash_tag(plain).is_some()) && slot_of(plain) == slot
}

/// Shows `visit` what each pattern finds for each element. The keys are looked up in groups, so
/// that their cache misses overlap.
pub(super) fn look_up<'e>(
    cx: &mut Context,
    elements: impl Iterator<Item = Element<'e>>,
    patterns: &[Pattern],
    mut visit: impl FnMut(Option<Element>) -> Result,
) -> Result {
    const MAX_NAMES: usize = 64 << 10;
    let mut wanted = elements.flat_map(|it| patterns.iter().map(move |pattern| (it, *pattern)));
    let (mut names, mut group) = (Vec::with_capacity(1024), Vec::with_capacity(PREFETCH_GROUP));
    let mut hashes = Vec::with_capacity(PREFETCH_GROUP);
    let (placement, db) = (&cx.server.placement, cx.db);
    loop {
        names.clear();
        while group.len() < PREFETCH_GROUP
            && names.len() < MAX_NAMES
            && let Some((element, pattern)) = wanted.next()
        {
            let start = names.len();
            pattern.write_name(element, &mut names);
            group.push((
                element,
                pattern,
                start..names.len(),
                placement.hasher.hash(&names[start..]),
            ));
        }
        if group.is_empty() {
            return Ok(());
        }
        for shard in cx.shards.iter_mut() {
            let named =
                group.iter().filter(|(_, pattern, ..)| matches!(pattern, Pattern::Key { .. }));
            let keys =
                named.map(|(.., name, hash)| Key { name: &names[name.clone()], hash: *hash });
            hashes.clear();
            hashes.extend(
                keys.filter(|it| placement.shard_of(*it) == shard.index()).map(|it| it.hash),
            );
            shard.prefetch(db, &hashes);
        }
        for (element, pattern, name, hash) in group.drain(..) {
            visit(match pattern {
                Pattern::Itself => Some(element),
                Pattern::Nothing => None,
                Pattern::Key { field, .. } => read(cx, Key { name: &names[name], hash }, field),
            })?;
        }
    }
}

/// A value of the wrong type counts as missing.
#[inline]
fn read<'c>(cx: &'c mut Context, key: Key, field: Option<&[u8]>) -> Option<Element<'c>> {
    let Some(field) = field else {
        return cx.read(key).filter(is_string).map(|entry| Element::Bytes(entry.bytes()));
    };
    let now = cx.shard_of(key).now();
    let entry = cx.read(key).filter(|entry| entry.kind().value_type() == Type::Hash)?;
    HashRef::new(entry, now).value(field)
}
