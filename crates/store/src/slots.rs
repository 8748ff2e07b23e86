//! Redis Cluster's hash slots.

pub const SLOTS: usize = 1 << 14;

pub type HashSlot = u16;

/// The text in a name's first braces, unless that is empty.
#[inline(always)]
pub fn hash_tag(name: &[u8]) -> Option<&[u8]> {
    let rest = &name[memchr::memchr(b'{', name)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

#[inline(always)]
pub fn slot_of(name: &[u8]) -> HashSlot {
    let crc = match crc16(name) {
        (crc, false) => crc,
        (crc, true) => crc_of_tag(name).unwrap_or(crc),
    };
    crc % SLOTS as u16
}

#[inline(never)]
fn crc_of_tag(name: &[u8]) -> Option<u16> {
    hash_tag(name).map(|tag| crc16(tag).0)
}

const BLOCK: usize = 16;

/// By distance from the end of a block: what each byte adds to its CRC. Above that, an opening brace
/// has a bit for each distance, so that two cannot cancel.
static TERMS: [[u32; 256]; BLOCK] = {
    const POLYNOMIAL: u16 = 0x1021;
    let (mut terms, mut byte) = ([[0; 256]; BLOCK], 0);
    while byte < 256 {
        let (mut crc, mut bit) = ((byte as u16) << 8, 0);
        while bit < 8 * BLOCK {
            crc = (crc << 1) ^ ((crc >> 15) * POLYNOMIAL);
            terms[bit / 8][byte] = crc as u32 | ((byte as u8 == b'{') as u32) << (16 + bit / 8);
            bit += 1;
        }
        byte += 1;
    }
    terms
};

/// CRC-16/XMODEM, and whether the text has an opening brace. The CRC is linear, so the lookups of a
/// block do not wait for each other. Libraries do that for whole blocks only, and most names are shorter.
#[inline(always)]
fn crc16(text: &[u8]) -> (u16, bool) {
    #[inline(always)]
    fn sum(bytes: &[u8]) -> u32 {
        bytes.iter().rev().zip(&TERMS).fold(0, |sum, (byte, terms)| sum ^ terms[usize::from(*byte)])
    }
    let (head, blocks) = text.as_rchunks::<BLOCK>();
    let mut braces = sum(head);
    let mut crc = braces as u16;
    for block in blocks {
        let ([high, low], terms) = (crc.to_be_bytes().map(usize::from), sum(block));
        crc = (terms ^ TERMS[BLOCK - 1][high] ^ TERMS[BLOCK - 2][low]) as u16;
        braces |= terms;
    }
    (crc, braces >> 16 != 0)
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
    fn a_tag_is_noticed_wherever_it_is() {
        for (before, after) in (0..40).flat_map(|before| (0..40).map(move |after| (before, after)))
        {
            let name = format!("{}{{b}}{}", "x".repeat(before), "{".repeat(after));
            assert_eq!(slot_of(name.as_bytes()), 3300, "{name}");
        }
    }

    #[test]
    fn the_checksum_is_xmodem_at_every_length() {
        assert_eq!(crc16(b"123456789"), (0x31c3, false));
        let text: Vec<u8> = (0..100u8).map(|index| index.wrapping_mul(167)).collect();
        let mut expected = 0u16;
        for (len, byte) in text.iter().enumerate() {
            assert_eq!(crc16(&text[..len]).0, expected, "{len} bytes");
            let shift = |crc: u16, _| (crc << 1) ^ ((crc >> 15) * 0x1021);
            expected = (0..8).fold(expected ^ (u16::from(*byte) << 8), shift);
        }
    }
}
