//! HyperLogLog sketches, which are strings in Redis's format.
//!
//! ```text
//! "HYLL"  encoding:1  unused:3  cached count:8  registers, dense or sparse
//! ```
//!
//! The top bit of the count marks it as stale. A client can write any bytes, so none are trusted.

mod dense;
mod estimate;
mod lanes;
mod mark;
mod self_test;
mod sparse;
#[cfg(test)]
mod tests;

pub use dense::Registers;
pub use mark::Mark;
pub use self_test::self_test;
pub use sparse::Run;

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

const ENCODING: usize = 4;
const COUNT: usize = 8;
const HEADER: usize = 16;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const STALE: u8 = 0x80;

/// The runs of a sparse sketch do not add up to its registers.
#[derive(Debug, PartialEq, Eq)]
pub struct Corrupt;

/// A string whose header is that of a sketch.
#[derive(Clone, Copy)]
pub struct Sketch<'a>(&'a [u8]);

impl Default for Sketch<'_> {
    fn default() -> Self {
        Self(b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff")
    }
}

impl<'a> Sketch<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let is_sketch = match bytes.split_first_chunk::<HEADER>()? {
            ([b'H', b'Y', b'L', b'L', DENSE, ..], body) => body.len() == dense::LEN,
            ([b'H', b'Y', b'L', b'L', SPARSE, ..], _) => true,
            _ => false,
        };
        is_sketch.then_some(Self(bytes))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn is_dense(self) -> bool {
        self.0[ENCODING] == DENSE
    }

    #[inline]
    pub fn cached_count(self) -> Option<u64> {
        let count = self.0[COUNT..].first_chunk().map(|count| u64::from_le_bytes(*count));
        count.filter(|_| self.0[HEADER - 1] < STALE)
    }

    pub fn count(self) -> Result<u64, Corrupt> {
        if self.is_dense() {
            return Ok(self.registers()?.count());
        }
        let mut histogram = [0; _];
        self.visit_runs(|_, run| histogram[usize::from(run.value)] += run.len as u32)?;
        Ok(estimate::count(&histogram))
    }

    /// Shows each run of a sparse sketch, with the index of its first register.
    #[inline]
    pub fn visit_runs(self, visit: impl FnMut(usize, Run)) -> Result<(), Corrupt> {
        sparse::visit_runs(&self.0[HEADER..], visit)
    }

    #[inline]
    pub fn registers(self) -> Result<Registers, Corrupt> {
        let mut registers = Registers::default();
        self.merge_into(&mut registers).map(|()| registers)
    }

    pub fn merge_into(self, union: &mut Registers) -> Result<(), Corrupt> {
        if self.is_dense() {
            union.merge_packed(&self.0[HEADER..]);
            return Ok(());
        }
        self.visit_runs(|first, run| union.merge_run(first, run))
    }

    /// A dense sketch with this one's header and those registers.
    pub fn dense_with(self, registers: &Registers) -> Vec<u8> {
        let mut bytes = vec![0; HEADER + dense::LEN];
        bytes[..HEADER].copy_from_slice(&self.0[..HEADER]);
        bytes[ENCODING] = DENSE;
        registers.pack(&mut bytes[HEADER..]);
        bytes
    }

    /// What a sparse sketch becomes with these marks, unless they change nothing. It turns dense
    /// rather than grow past `limit` bytes.
    pub fn with_marks(
        self,
        mut marks: impl Iterator<Item = Mark>,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, Corrupt> {
        let mut editor = sparse::Editor::new(self.0, limit)?;
        while let Some(mark) = marks.next() {
            if !editor.raise(mark)? {
                let so_far = Sketch(editor.bytes());
                let mut bytes = so_far.dense_with(&so_far.registers()?);
                mark_dense(&mut bytes, std::iter::once(mark).chain(marks));
                return Ok(Some(bytes));
            }
        }
        let mut changed = editor.into_changed();
        changed.iter_mut().for_each(|bytes| forget_count(bytes));
        Ok(changed)
    }
}

/// Adds marks to a dense sketch where it lies. Returns whether that changed it.
#[inline]
pub fn mark_dense(sketch: &mut [u8], marks: impl Iterator<Item = Mark>) -> bool {
    let has_changed =
        marks.fold(false, |any, mark| any | dense::raise(&mut sketch[HEADER..], mark));
    if has_changed {
        forget_count(sketch);
    }
    has_changed
}

/// Gives a dense sketch these registers, where it lies.
pub fn overwrite_dense(sketch: &mut [u8], registers: &Registers) {
    registers.pack(&mut sketch[HEADER..]);
}

pub fn cache_count(sketch: &mut [u8], count: u64) {
    sketch[COUNT..HEADER].copy_from_slice(&count.to_le_bytes());
}

#[inline]
pub fn forget_count(sketch: &mut [u8]) {
    sketch[HEADER - 1] |= STALE;
}
