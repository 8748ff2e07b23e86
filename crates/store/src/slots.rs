//! Redis Cluster's hash slots.

pub const SLOTS: usize = 1 << 14;

pub type HashSlot = u16;

/// The text in a name's first braces, unless that is empty.
#[inline(always)]
pub fn hash_tag(name: &[u8]) -> Option<&[u8]> {
    let rest = &name[memchr::memchr(b'{', name)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

#[inline]
pub fn slot_of(name: &[u8]) -> HashSlot {
    crc16(hash_tag(name).unwrap_or(name)) % SLOTS as u16
}

const BLOCK: usize = 16;

/// By distance from the end of the text: what each byte adds to its CRC.
static TERMS: [[u16; 256]; BLOCK] = {
    const POLYNOMIAL: u16 = 0x1021;
    let (mut terms, mut byte) = ([[0; 256]; BLOCK], 0);
    while byte < 256 {
        let (mut crc, mut bit) = ((byte as u16) << 8, 0);
        while bit < 8 * BLOCK {
            crc = (crc << 1) ^ ((crc >> 15) * POLYNOMIAL);
            terms[bit / 8][byte] = crc;
            bit += 1;
        }
        byte += 1;
    }
    terms
};

/// CRC-16/XMODEM. It is linear, so the lookups of a block do not wait for each other. Libraries do
/// that for whole blocks only, and most names are shorter than one.
#[inline]
fn crc16(text: &[u8]) -> u16 {
    #[inline(always)]
    fn sum(bytes: &[u8]) -> u16 {
        bytes.iter().rev().zip(&TERMS).fold(0, |sum, (byte, terms)| sum ^ terms[usize::from(*byte)])
    }
    let (head, blocks) = text.as_rchunks::<BLOCK>();
    blocks.iter().fold(sum(head), |crc, block| {
        let [high, low] = crc.to_be_bytes().map(usize::from);
        sum(block) ^ TERMS[BLOCK - 1][high] ^ TERMS[BLOCK - 2][low]
    })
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

    #[test]
    fn the_checksum_is_xmodem_at_every_length() {
        assert_eq!(crc16(b"123456789"), 0x31c3);
        let text: Vec<u8> = (0..100u8).map(|index| index.wrapping_mul(167)).collect();
        let mut expected = 0u16;
        for (len, byte) in text.iter().enumerate() {
            assert_eq!(crc16(&text[..len]), expected, "{len} bytes");
            let shift = |crc: u16, _| (crc << 1) ^ ((crc >> 15) * 0x1021);
            expected = (0..8).fold(expected ^ (u16::from(*byte) << 8), shift);
        }
    }
}
