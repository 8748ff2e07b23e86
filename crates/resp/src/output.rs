//! Encoded replies on their way to a socket.

use bytes::Bytes;

/// A run of bytes, with large values spliced in by reference instead of being copied.
#[derive(Debug, Default)]
pub struct Output {
    pub(crate) bytes: Vec<u8>,
    /// Each value belongs just before its offset in `bytes`, and is followed by at least one byte.
    shared: Vec<(usize, Bytes)>,
    shared_len: usize,
}

/// A point between two replies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark(usize);

impl Mark {
    /// The point `len` copied bytes further on.
    pub fn skip(self, len: usize) -> Self {
        Self(self.0 + len)
    }
}

impl From<Vec<u8>> for Output {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }
}

impl Output {
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() + self.shared_len
    }

    /// The length without any shared values.
    #[inline]
    pub fn copied_len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.bytes.len())
    }

    #[inline]
    pub fn reserve(&mut self, additional: usize) {
        self.bytes.reserve(additional);
    }

    /// Appends bytes that are already as they should be sent.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.shared.clear();
        self.shared_len = 0;
    }

    /// Takes back everything written since `mark`.
    pub fn truncate(&mut self, mark: Mark) {
        self.bytes.truncate(mark.0);
        let kept = self.shared_before(mark);
        self.shared_len -= self.shared.drain(kept..).map(|(_, value)| value.len()).sum::<usize>();
    }

    /// The bytes between two marks, without any shared values.
    #[inline]
    pub fn copied(&self, from: Mark, to: Mark) -> &[u8] {
        &self.bytes[from.0..to.0]
    }

    /// Appends the replies that lie between two marks of `source`.
    #[inline]
    pub fn append(&mut self, source: &Self, from: Mark, to: Mark) {
        if !source.shared.is_empty() {
            self.share_from(source, from, to);
        }
        self.bytes.extend_from_slice(source.copied(from, to));
    }

    /// The slices to send, in order, less the first `sent` bytes.
    pub fn slices(&self, mut sent: usize) -> impl Iterator<Item = &[u8]> {
        let tail = self.shared.last().map_or(0, |(offset, _)| *offset);
        let mut start = 0;
        let pairs = self.shared.iter().flat_map(move |(offset, value)| {
            [&self.bytes[std::mem::replace(&mut start, *offset)..*offset], value]
        });
        pairs.chain([&self.bytes[tail..]]).filter_map(move |slice| {
            let skipped = sent.min(slice.len());
            sent -= skipped;
            (skipped < slice.len()).then(|| &slice[skipped..])
        })
    }

    /// The whole output, if it is one slice.
    #[inline]
    pub fn contiguous(&self) -> Option<&[u8]> {
        self.shared.is_empty().then_some(&self.bytes)
    }

    /// Puts `header` at `mark`, before what has been written since.
    pub(crate) fn insert(&mut self, mark: Mark, header: &[u8]) {
        self.bytes.splice(mark.0..mark.0, header.iter().copied());
        let first = self.shared_before(mark);
        self.shared[first..].iter_mut().for_each(|(offset, _)| *offset += header.len());
    }

    pub(crate) fn share(&mut self, value: Bytes) {
        self.shared_len += value.len();
        self.shared.push((self.bytes.len(), value));
    }

    fn share_from(&mut self, source: &Self, from: Mark, to: Mark) {
        for (offset, value) in &source.shared[source.shared_before(from)..source.shared_before(to)]
        {
            self.shared_len += value.len();
            self.shared.push((self.bytes.len() + offset - from.0, value.clone()));
        }
    }

    fn shared_before(&self, mark: Mark) -> usize {
        self.shared.partition_point(|(offset, _)| *offset < mark.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Protocol, Reply};

    fn text(output: &Output, sent: usize) -> String {
        output.slices(sent).map(|slice| str::from_utf8(slice).unwrap()).collect()
    }

    #[test]
    fn shared_values_keep_their_place() {
        let mut source = Output::default();
        let marks = ["one", "two", "six"].map(|value| {
            Reply::new(&mut source, Protocol::Resp2).shared_bulk(Bytes::from(value));
            source.mark()
        });
        let mut output = Output::default();
        Reply::new(&mut output, Protocol::Resp2).ok();
        let start = output.mark();
        output.append(&source, marks[0], marks[1]);
        Reply::new(&mut output, Protocol::Resp2).array_since(start, 1);

        let expected = "+OK\r\n*1\r\n$3\r\ntwo\r\n";
        assert_eq!(output.len(), expected.len());
        for sent in 0..=expected.len() {
            assert_eq!(text(&output, sent), expected[sent..]);
        }
        source.truncate(marks[0]);
        assert_eq!((text(&source, 0).as_str(), source.len()), ("$3\r\none\r\n", 9));
    }
}
