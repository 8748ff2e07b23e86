//! The `struct` library: numbers and strings laid out as a format describes.

use bstr::BString;
use mlua::{MultiValue, Result, Value};

use super::{Arguments, Library, number_of};
use crate::to_reply::truncate;

const MAX_INTEGER_SIZE: usize = 32;
const NATIVE_ALIGNMENT: usize = 8;

pub(super) fn fill(library: &Library) -> Result<()> {
    library.add("pack", pack)?;
    library.add("unpack", unpack)?;
    library.add("size", size)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// A size of zero means the whole string, or in unpacking the number before it.
    Chars,
    ZeroTerminated,
}

struct Field {
    kind: Kind,
    size: usize,
    /// The bytes to skip before it.
    gap: usize,
}

struct Format<'a> {
    args: &'a Arguments<'a>,
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(args: &'a Arguments<'a>, text: &'a [u8]) -> Self {
        let rest = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
        Self { args, rest, is_big_endian: false, alignment: 1 }
    }

    /// The next field, given the offset at which the last one ended.
    fn next(&mut self, offset: usize) -> Result<Option<Field>> {
        while let Some(&option) = self.rest.split_off_first() {
            self.args.run.spend(1)?;
            let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match option {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => (integer, self.integer_size()?),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Chars, self.count(1)?),
                b's' => (Kind::ZeroTerminated, 0),
                _ => {
                    self.control(option)?;
                    continue;
                }
            };
            let unit = if kind == Kind::Chars { 1 } else { size.clamp(1, self.alignment) };
            let gap = (unit - (offset & (unit - 1))) & (unit - 1);
            return Ok(Some(Field { kind, size, gap }));
        }
        Ok(None)
    }

    fn control(&mut self, option: u8) -> Result<()> {
        match option {
            b' ' => {}
            b'<' | b'>' => self.is_big_endian = option == b'>',
            b'!' => match self.count(NATIVE_ALIGNMENT)? {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                odd => return Err(self.args.error(format!("alignment {odd} is not a power of 2"))),
            },
            _ => {
                let option = char::from(option);
                return Err(self.args.bad(1, format_args!("invalid format option '{option}'")));
            }
        }
        Ok(())
    }

    fn integer_size(&mut self) -> Result<usize> {
        match self.count(4)? {
            size @ ..=MAX_INTEGER_SIZE => Ok(size),
            size => Err(self.args.error(format_args!(
                "integral size {size} is larger than limit of {MAX_INTEGER_SIZE}"
            ))),
        }
    }

    fn count(&mut self, default: usize) -> Result<usize> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let Some(digits @ [_, ..]) = self.rest.split_off(..len) else { return Ok(default) };
        let count = String::from_utf8_lossy(digits).parse::<i32>();
        count.map(|count| count as usize).map_err(|_| self.args.error("integral size overflow"))
    }

    /// Turns a little-endian number into the format's order, or back.
    fn reorder(&self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}

fn pack(mut args: Arguments) -> Result<BString> {
    // Redis reports the first missing value as nil.
    args.values.push_back(Value::Nil);
    let text = args.bytes(1)?;
    let (mut format, mut packed, mut position) = (Format::new(&args, &text), Vec::new(), 1);
    while let Some(Field { kind, size, gap }) = format.next(packed.len())? {
        let start = packed.len() + gap;
        packed.resize(start, 0);
        position += usize::from(kind != Kind::Padding);
        match kind {
            Kind::Padding => packed.push(0),
            Kind::Signed | Kind::Unsigned | Kind::Float => {
                let bits = match args.number(position)? {
                    number if kind == Kind::Float && size == 4 => (number as f32).to_bits().into(),
                    number if kind == Kind::Float => number.to_bits(),
                    number if number < 0.0 => truncate(number) as u64,
                    number => number as u64,
                };
                packed.extend(bits.to_le_bytes());
                packed.resize(start + size, 0);
                format.reorder(&mut packed[start..]);
            }
            Kind::Chars | Kind::ZeroTerminated => {
                let text = args.bytes(position)?;
                let wanted = if size == 0 { Some(&*text) } else { text.get(..size) };
                packed.extend(wanted.ok_or_else(|| args.bad(position + 1, "string too short"))?);
                packed.extend((kind == Kind::ZeroTerminated).then_some(0));
            }
        }
        args.run.check_size(packed.len())?;
    }
    Ok(packed.into())
}

/// The values, and then the position after them.
fn unpack(args: Arguments) -> Result<MultiValue> {
    let (text, data) = (args.bytes(1)?, args.bytes(2)?);
    let start @ 1.. = args.integer_or(3, 1)? else {
        return Err(args.bad(3, "offset must be 1 or greater"));
    };
    let (mut format, mut offset) = (Format::new(&args, &text), start as usize - 1);
    let mut values = MultiValue::new();
    let too_short = || args.bad(2, "data string too short");
    while let Some(Field { kind, mut size, gap }) = format.next(offset)? {
        offset += gap;
        let rest = data.get(offset..).ok_or_else(too_short)?;
        if kind == Kind::ZeroTerminated {
            let end = memchr::memchr(0, rest);
            size = end.ok_or_else(|| args.error("unfinished string in data"))?;
            offset += 1;
        } else if kind == Kind::Chars && size == 0 {
            let previous = values.pop_back().as_ref().and_then(number_of);
            let previous =
                previous.ok_or_else(|| args.error("format 'c0' needs a previous size"))?;
            size = truncate(previous) as usize;
        }
        let bytes = rest.get(..size).ok_or_else(too_short)?;
        offset += size;
        match kind {
            Kind::Padding => {}
            Kind::Chars | Kind::ZeroTerminated => {
                values.push_back(Value::String(args.lua.create_string(bytes)?));
            }
            _ => values.push_back(Value::Number(read_number(&format, kind, bytes))),
        }
        args.run.check_size(values.len() * size_of::<Value>())?;
    }
    values.push_back(Value::Number(offset as f64 + 1.0));
    Ok(values)
}

fn read_number(format: &Format, kind: Kind, bytes: &[u8]) -> f64 {
    let mut little = [0; MAX_INTEGER_SIZE];
    little[..bytes.len()].copy_from_slice(bytes);
    format.reorder(&mut little[..bytes.len()]);
    let bits = u64::from_le_bytes(*little.first_chunk().expect("the buffer is wider"));
    let spare = 64 - 8 * bytes.len().clamp(1, 8);
    match kind {
        Kind::Float if bytes.len() == 4 => f32::from_bits(bits as u32).into(),
        Kind::Float => f64::from_bits(bits),
        Kind::Signed => ((bits << spare) as i64 >> spare) as f64,
        _ => bits as f64,
    }
}

fn size(args: Arguments) -> Result<usize> {
    let text = args.bytes(1)?;
    let (mut format, mut total) = (Format::new(&args, &text), 0);
    while let Some(Field { kind, size, gap }) = format.next(total)? {
        match (kind, size) {
            (Kind::ZeroTerminated, _) => return Err(args.bad(1, "option 's' has no fixed size")),
            (Kind::Chars, 0) => return Err(args.bad(1, "option 'c0' has no fixed size")),
            _ => total += gap + size,
        }
    }
    Ok(total)
}
