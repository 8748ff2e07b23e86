//! The tables `KEYS` and `ARGV`.

use bstr::BStr;
use mlua::{Lua, Result, Table};

/// The tables of the latest run. Making and collecting them is much of a short script's cost, so
/// they are filled again if that script cannot have changed them.
#[derive(Default)]
pub(crate) struct Inputs {
    reusable: Option<([Table; 2], [usize; 2])>,
}

impl Inputs {
    /// Gives the tables if they are new.
    #[inline]
    pub(crate) fn fill<'a>(
        &mut self,
        lua: &Lua,
        lists: [impl ExactSizeIterator<Item = &'a [u8]>; 2],
        stay_unchanged: bool,
    ) -> Result<Option<[Table; 2]>> {
        let lengths = lists.each_ref().map(ExactSizeIterator::len);
        if let Some((tables, last_lengths)) = &self.reusable
            && stay_unchanged
            && *last_lengths == lengths
        {
            for (table, list) in tables.iter().zip(lists) {
                (1..).zip(list).try_for_each(|(index, word)| put(table, index, word))?;
            }
            return Ok(None);
        }
        self.reusable = None;
        let [keys, arguments] = lists.map(|list| lua.create_sequence_from(list.map(BStr::new)));
        let tables = [keys?, arguments?];
        self.reusable = stay_unchanged.then(|| (tables.clone(), lengths));
        Ok(Some(tables))
    }
}

/// mlua pushes text straight onto Lua's stack, but takes a reference to any other bytes first.
#[inline]
fn put(table: &Table, index: usize, word: &[u8]) -> Result<()> {
    match str::from_utf8(word) {
        Ok(text) => table.raw_seti(index, text),
        Err(_) => table.raw_seti(index, BStr::new(word)),
    }
}
