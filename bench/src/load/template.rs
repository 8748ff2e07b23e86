//! Protocol bytes with holes in them.

pub const STAMP_LEN: usize = 8;
/// How number 0 is written. Starting here gives every number eight digits with no padding, so
/// memtier_benchmark can name the same keys.
pub const FIRST_STAMP: u32 = 10_000_000;
/// Drawn numbers are below this.
pub const NUMBER_LIMIT: u32 = 9 * FIRST_STAMP;

/// A drawn number as eight decimal digits, one a byte, the first in the lowest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp(u64);

impl Stamp {
    /// Splits the number into halves, quarters and digits, all lanes at once. Each multiplication
    /// and shift is a division, by 100 and then by 10.
    pub(super) fn new(number: u32) -> Self {
        let number = u64::from(FIRST_STAMP + number);
        let halves = (number / 10_000) | ((number % 10_000) << 32);
        let hundreds = ((halves * 10_486) >> 20) & 0x0000_007f_0000_007f;
        let quarters = hundreds | ((halves - hundreds * 100) << 16);
        let tens = ((quarters * 103) >> 10) & 0x000f_000f_000f_000f;
        Self(tens | ((quarters - tens * 10) << 8))
    }
}

/// The type of a reply whose content cannot be foretold. No error or null may occur within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shape {
    Integer = b':',
    Bulk = b'$',
    Array = b'*',
    Map = b'%',
    Set = b'~',
    Double = b',',
    /// A status, an integer or an error.
    Outcome = b'+',
}

/// A place in the expected bytes where any one reply of a shape may come.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wildcard {
    pub(super) offset: usize,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy, Debug)]
struct Hole {
    offset: usize,
    draw: usize,
    /// The character for the digit 0, in every byte.
    zeros: u64,
}

/// Bytes with holes for the numbers that an operation draws. A `draw` is an index into those.
#[derive(Clone, Debug, Default)]
pub struct Template {
    bytes: Vec<u8>,
    holes: Vec<Hole>,
    wildcards: Vec<Wildcard>,
}

impl Template {
    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self { bytes: text.into(), ..Self::default() }
    }

    /// A drawn number as eight digits.
    pub fn digits(draw: usize) -> Self {
        Self::hole(draw, b'0')
    }

    /// A drawn number as eight letters, which no server can store as an integer.
    pub fn letters(draw: usize) -> Self {
        Self::hole(draw, b'a')
    }

    /// Any one reply of this shape.
    pub fn any(shape: Shape) -> Self {
        Self { wildcards: vec![Wildcard { offset: 0, shape }], ..Self::default() }
    }

    pub fn ok() -> Self {
        Self::text("+OK\r\n")
    }

    pub fn integer(number: i64) -> Self {
        Self::text(format!(":{number}\r\n"))
    }

    pub fn bulk(content: Self) -> Self {
        Self::text(format!("${}\r\n", content.bytes.len())).then(content).then(Self::text("\r\n"))
    }

    pub fn array(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        let header = Self::text(format!("*{}\r\n", items.len()));
        items.into_iter().fold(header, Self::then)
    }

    pub fn command(name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::array([Self::text(name)].into_iter().chain(arguments).map(Self::bulk))
    }

    /// This followed by `next`: two parts of an argument, or two commands of a transaction.
    pub fn then(mut self, next: Self) -> Self {
        let start = self.bytes.len();
        self.bytes.extend(&next.bytes);
        self.holes.extend(next.holes.iter().map(|&at| Hole { offset: start + at.offset, ..at }));
        next.place_wildcards(start, &mut self.wildcards);
        self
    }

    fn hole(draw: usize, zero: u8) -> Self {
        let hole = Hole { offset: 0, draw, zeros: u64::from_le_bytes([zero; STAMP_LEN]) };
        Self { holes: vec![hole], ..Self::text([zero; STAMP_LEN]) }
    }

    #[inline]
    pub(super) fn render(&self, stamps: &[Stamp], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&self.bytes);
        let copy = &mut out[start..];
        for hole in &self.holes {
            let characters = stamps[hole.draw].0 + hole.zeros;
            copy[hole.offset..][..STAMP_LEN].copy_from_slice(&characters.to_le_bytes());
        }
    }

    /// Lists the wildcards of a copy that begins at `start`.
    #[inline]
    pub(super) fn place_wildcards(&self, start: usize, out: &mut Vec<Wildcard>) {
        for &wildcard in &self.wildcards {
            out.push(Wildcard { offset: start + wildcard.offset, ..wildcard });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(template: &Template, numbers: &[u32]) -> String {
        let stamps: Vec<_> = numbers.iter().map(|&number| Stamp::new(number)).collect();
        let mut out = Vec::new();
        template.render(&stamps, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn stamps_are_decimal() {
        let digits = Template::digits(0);
        for number in (0..10_000).chain((0..NUMBER_LIMIT).rev().step_by(997)) {
            assert_eq!(rendered(&digits, &[number]), (FIRST_STAMP + number).to_string());
        }
    }

    #[test]
    fn each_hole_takes_its_own_draw() {
        let key = Template::text("k:").then(Template::digits(1));
        let command = Template::command("SET", [key, Template::letters(0)]);
        assert_eq!(
            rendered(&command, &[129, 7]),
            "*3\r\n$3\r\nSET\r\n$10\r\nk:10000007\r\n$8\r\nbaaaabcj\r\n"
        );
    }
}
