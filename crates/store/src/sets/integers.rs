//! A packed set of integers: sorted, and all of the width that the largest needs.

use crate::element::{read_integer, width_of};
use crate::packed::{self, Editor, HEADER};

#[derive(Clone, Copy)]
pub(super) struct Integers<'a> {
    numbers: &'a [u8],
    len: usize,
    width: usize,
}

impl<'a> Integers<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let (numbers, len) = (&bytes[HEADER..], packed::count(bytes));
        let width = (numbers.len() as u32).checked_div(len as u32).unwrap_or(1) as usize;
        Self { numbers, len, width }
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn get(self, index: usize) -> i64 {
        let start = index * self.width;
        match self.numbers[start..].first_chunk() {
            Some(word) => {
                let excess = 64 - 8 * self.width;
                i64::from_le_bytes(*word) << excess >> excess
            }
            None => read_integer(&self.numbers[start..start + self.width]),
        }
    }

    /// Where `number` is, or where it would go.
    #[inline]
    pub(super) fn search(self, number: i64) -> Result<usize, usize> {
        if self.len == 0 {
            return Err(0);
        }
        let (mut low, mut size) = (0, self.len);
        while size > 1 {
            let middle = low + size / 2;
            low = std::hint::select_unpredictable(self.get(middle) <= number, middle, low);
            size -= size / 2;
        }
        let found = self.get(low);
        if found == number { Ok(low) } else { Err(low + usize::from(found < number)) }
    }

    /// The size of the set once it has `number` too.
    pub(super) fn bytes_with(self, number: i64) -> usize {
        HEADER + (self.len + 1) * self.width.max(width_of(number))
    }
}

pub(super) fn insert(editor: &mut Editor, index: usize, number: i64) {
    let old = Integers::new(editor.entry().bytes());
    let width = old.width.max(width_of(number));
    if width == old.width || old.len == 0 {
        let at = HEADER + index * width;
        editor.splice(at..at, width, |room| room.copy_from_slice(&number.to_le_bytes()[..width]));
    } else {
        let mut numbers: Vec<i64> = (0..old.len).map(|index| old.get(index)).collect();
        numbers.insert(index, number);
        editor.splice(HEADER..HEADER + old.numbers.len(), numbers.len() * width, |room| {
            for (room, number) in room.chunks_mut(width).zip(&numbers) {
                room.copy_from_slice(&number.to_le_bytes()[..width]);
            }
        });
    }
    editor.add_to_count(1);
}

pub(super) fn remove(editor: &mut Editor, index: usize) {
    let width = Integers::new(editor.entry().bytes()).width;
    editor.replace(HEADER + index * width..HEADER + (index + 1) * width, &[], -1);
}
