//! Which shard owns a key.

use potsherd_store::{Key, KeyHasher};

#[derive(Clone)]
pub struct Placement {
    pub hasher: KeyHasher,
    pub shards: usize,
}

impl Placement {
    /// Keys with the same `{hash tag}` share a shard.
    #[inline(always)]
    pub fn shard_of(&self, key: Key) -> usize {
        if self.shards == 1 {
            return 0;
        }
        let hash = hash_tag(key.name).map_or(key.hash, |tag| self.hasher.hash(tag));
        // These are the bits that a shard's table does not use.
        (((hash >> 8) & 0xff_ffff) as usize * self.shards) >> 24
    }
}

#[inline(always)]
fn hash_tag(name: &[u8]) -> Option<&[u8]> {
    let rest = &name[memchr::memchr(b'{', name)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_the_text_in_the_first_braces() {
        assert_eq!(hash_tag(b"a{b}{c}"), Some(&b"b"[..]));
        assert_eq!(hash_tag(b"a{{b}}"), Some(&b"{b"[..]));
        assert_eq!([hash_tag(b"a{}{b}"), hash_tag(b"a}{b"), hash_tag(b"a")], [None; 3]);
    }
}
