//! Reading a whole snapshot, a key at a time.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use potsherd_store::Type;

use crate::codes::{self, Dialect, Encoding, FIRST_CHECKSUMMED, Layout, op};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::values::{self, Buffers, Item};
use crate::{Usage, functions};

/// Aux fields beyond this many bytes in all are passed over.
const MOST_AUX_BYTES: usize = 1 << 20;

/// A snapshot's facts about itself, such as `repl-id`. Readers ignore those that they do not know.
#[derive(Clone, Debug, Default)]
pub struct Aux {
    pub(crate) fields: Vec<(Vec<u8>, Vec<u8>)>,
    bytes: usize,
    /// The source of each library of functions. They too come before the keys.
    pub libraries: Vec<Arc<[u8]>>,
}

impl Aux {
    pub fn add(&mut self, name: &str, value: impl ToString) {
        self.fields.push((name.into(), value.to_string().into()));
    }

    /// The value of a field, if it is there and is text.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.fields.iter().find(|(other, _)| other == name.as_bytes())?;
        str::from_utf8(value).ok()
    }
}

/// What comes before a key's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyFacts {
    pub db: u64,
    pub kind: Type,
    /// In milliseconds since the Unix epoch.
    pub deadline: Option<u64>,
    pub usage: Option<Usage>,
}

/// It consumes nothing beyond the snapshot's last byte, so the source may carry more.
pub struct Reader<R> {
    input: Input<R>,
    version: u16,
    dialect: Dialect,
    aux: Aux,
    has_module_settings: bool,
    /// How many more bytes of libraries it may have. They are all held at once.
    room_for_libraries: usize,
    db: u64,
    sizes: BTreeMap<u16, u64>,
    name: Vec<u8>,
    encoding: Encoding,
    buffers: Buffers,
}

impl<R: BufRead> Reader<R> {
    /// A string of more than `longest` bytes will be an error.
    pub fn new(source: R, longest: usize) -> Result<Self> {
        let mut input = Input::new(source, longest);
        let header = input.array::<9>()?;
        let digits = header.strip_prefix(b"REDIS").or(header.strip_prefix(b"VALKEY"));
        let version = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let version = version.ok_or(Error::NotRdb)?;
        Ok(Self {
            input,
            version,
            dialect: Dialect::of(version)?,
            aux: Aux::default(),
            has_module_settings: false,
            room_for_libraries: longest,
            db: 0,
            sizes: BTreeMap::new(),
            name: Vec::new(),
            encoding: (Type::String, Layout::Plain),
            buffers: Buffers::default(),
        })
    }

    /// The aux fields so far. Servers write them before the first key.
    pub fn aux(&self) -> &Aux {
        &self.aux
    }

    /// Whether it has passed over what a module keeps apart from any key. Redis's own builds write
    /// that even if the module was never used.
    pub fn has_module_settings(&self) -> bool {
        self.has_module_settings
    }

    /// The next database whose size the snapshot has claimed, with that number of keys.
    #[inline]
    pub fn take_size(&mut self) -> Option<(u16, u64)> {
        self.sizes.pop_first()
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// The name of the latest key.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Reads as far as the next key's value, which must then be read with `value`.
    /// At the end, it verifies the checksum and returns `None`.
    pub fn next_key(&mut self) -> Result<Option<KeyFacts>> {
        let (mut time, mut usage) = (None, None);
        self.name.clear();
        loop {
            let input = &mut self.input;
            match input.byte()? {
                op::DEADLINE_MILLIS => time = Some(input.millis()?),
                op::DEADLINE_SECONDS => {
                    time = Some(i64::from(u32::from_le_bytes(input.array()?)) * 1000);
                }
                op::IDLE => usage = Some(Usage::IdleSeconds(input.length()?)),
                op::FREQUENCY => usage = Some(Usage::Frequency(input.byte()?)),
                op::SELECT_DB => self.db = input.length()?,
                op::DB_SIZE => {
                    let (keys, _volatile) = (input.length()?, input.length()?);
                    self.sizes.extend(u16::try_from(self.db).map(|db| (db, keys)));
                }
                op::SLOT_INFO => self.skip_lengths(3)?,
                op::AUX => self.read_aux()?,
                op::MODULE_AUX => self.skip_module_settings()?,
                op::FUNCTION => {
                    self.aux.libraries.push(functions::read(input, &mut self.room_for_libraries)?);
                }
                op::EARLY_FUNCTION => return Err(functions::EARLY_FORMAT),
                op::EXTENSION => {
                    return Err(Error::Unsupported(match self.dialect {
                        Dialect::Redis => "a module's data on a key",
                        Dialect::Valkey => "a slot import in progress",
                    }));
                }
                op::END => return self.verify().map(|()| None),
                code => {
                    // The name comes first even so, for the message.
                    let (named, encoding) =
                        (input.string(&mut self.name), codes::encoding(code, self.dialect));
                    self.encoding = encoding?;
                    let deadline = time.map(|time| time.max(0) as u64);
                    let facts = KeyFacts { db: self.db, kind: self.encoding.0, deadline, usage };
                    return named.map(|()| Some(facts));
                }
            }
        }
    }

    /// Shows `visit` each item of the latest key's value. A collection may turn out to have none.
    pub fn value<E: From<Error>>(
        &mut self,
        mut visit: impl FnMut(Item) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        values::read(&mut self.input, &mut self.buffers, self.encoding, &mut visit)
    }

    fn skip_lengths(&mut self, count: usize) -> Result {
        (0..count).try_for_each(|_| self.input.length().map(drop))
    }

    fn read_aux(&mut self) -> Result {
        self.buffers.iter_mut().try_for_each(|buffer| self.input.string(buffer))?;
        let [name, value] = &self.buffers;
        let bytes = self.aux.bytes + size_of::<Buffers>() + name.len() + value.len();
        if bytes <= MOST_AUX_BYTES {
            self.aux.bytes = bytes;
            self.aux.fields.push((name.clone(), value.clone()));
        }
        Ok(())
    }

    /// The module's id, and then values that each say what they are.
    fn skip_module_settings(&mut self) -> Result {
        self.has_module_settings = true;
        self.skip_lengths(1)?;
        loop {
            match self.input.length()? {
                0 => return Ok(()),
                1 | 2 => self.skip_lengths(1)?,
                3 => _ = self.input.array::<4>()?,
                4 => _ = self.input.array::<8>()?,
                5 => self.input.string(&mut self.buffers[0])?,
                _ => return Err(Error::Damaged("a module's settings are invalid")),
            }
        }
    }

    /// Zero is what a server writes when its checksums are turned off.
    fn verify(&mut self) -> Result {
        let actual = self.input.settle()?;
        let stated = if self.version < FIRST_CHECKSUMMED { [0; 8] } else { self.input.array()? };
        self.input.settle()?;
        if [0, actual].contains(&u64::from_le_bytes(stated)) {
            Ok(())
        } else {
            Err(Error::Checksum)
        }
    }
}
