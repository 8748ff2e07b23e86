//! LZF decompression. The input is a series of literal runs, and of copies from earlier output.

/// Returns `None` unless `input` makes exactly `len` bytes. `output` must be empty.
pub(crate) fn decompress(mut input: &[u8], len: usize, output: &mut Vec<u8>) -> Option<()> {
    /// The longest copy takes three bytes and gives 264.
    const MOST_GROWTH: usize = 88;
    output.reserve_exact((len <= input.len() * MOST_GROWTH).then_some(len)?);
    while let Some(&control) = input.split_off_first() {
        let (mut count, low) = (usize::from(control >> 5), usize::from(control & 0x1f));
        if count == 0 {
            let literal = input.split_off(..=low).filter(|run| output.len() + run.len() <= len)?;
            output.extend_from_slice(literal);
            continue;
        }
        if count == 7 {
            count += usize::from(*input.split_off_first()?);
        }
        let distance = (low << 8 | usize::from(*input.split_off_first()?)) + 1;
        let start = output.len().checked_sub(distance)?;
        let end = Some(output.len() + count + 2).filter(|end| *end <= len)?;
        // A copy may overlap what it writes, which repeats a pattern.
        while output.len() < end {
            output.extend_from_within(start..output.len().min(start + end - output.len()));
        }
    }
    (output.len() == len).then_some(())
}
