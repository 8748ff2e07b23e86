//! Writing a listpack, the only form that a stream's node has.

use potsherd_store::Element;

const HEADER: usize = 6;

#[derive(Default)]
pub(super) struct Listpack {
    bytes: Vec<u8>,
    count: usize,
}

impl Listpack {
    pub(super) fn begin(&mut self) {
        self.bytes.clear();
        self.bytes.resize(HEADER, 0);
        self.count = 0;
    }

    pub(super) fn push_number(&mut self, number: u64) {
        self.push(Element::Integer(number as i64));
    }

    #[inline]
    pub(super) fn push(&mut self, element: Element) {
        let (start, bytes) = (self.bytes.len(), &mut self.bytes);
        match element {
            Element::Integer(number @ 0..128) => bytes.push(number as u8),
            Element::Integer(number @ -4096..4096) => {
                bytes.extend((number as u16 & 0x1fff | 0xc000).to_be_bytes());
            }
            Element::Integer(number) => {
                let (marker, width) = match number {
                    -0x8000..0x8000 => (0xf1, 2),
                    -0x80_0000..0x80_0000 => (0xf2, 3),
                    -0x8000_0000..0x8000_0000 => (0xf3, 4),
                    _ => (0xf4, 8),
                };
                bytes.push(marker);
                bytes.extend_from_slice(&number.to_le_bytes()[..width]);
            }
            Element::Bytes(text) => {
                match text.len() {
                    len @ ..64 => bytes.push(0x80 | len as u8),
                    len @ 64..4096 => bytes.extend((0xe000 | len as u16).to_be_bytes()),
                    len => bytes.extend([0xf0].into_iter().chain((len as u32).to_le_bytes())),
                }
                bytes.extend_from_slice(text);
            }
        }
        self.push_size(self.bytes.len() - start);
        self.count += 1;
    }

    pub(super) fn finish(&mut self) -> &[u8] {
        self.bytes.push(0xff);
        let (total, count) = (self.bytes.len() as u32, self.count.min(0xffff) as u16);
        self.bytes[..4].copy_from_slice(&total.to_le_bytes());
        self.bytes[4..HEADER].copy_from_slice(&count.to_le_bytes());
        &self.bytes
    }

    /// Seven bits to a byte, with the top bit set in all but the first.
    #[inline]
    fn push_size(&mut self, size: usize) {
        let last = size.ilog2() / 7;
        let group = |index: u32| (size >> (7 * index)) as u8 & 0x7f | u8::from(index < last) << 7;
        self.bytes.extend((0..=last).rev().map(group));
    }
}
