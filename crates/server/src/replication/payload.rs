//! The snapshot in a full sync, as a replica receives it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use potsherd_engine::LoadError;

use super::failure::Failure;
use super::wire::{Line, Wire};

pub(super) const MARK_LEN: usize = 40;
const PIECE: usize = 256 << 10;

/// Reads the snapshot that comes next on the wire, and nothing after it.
pub(super) fn open(wire: &mut Wire) -> Result<Box<dyn Read + '_>, Failure> {
    let header = wire.read_line()?;
    if let Some(mark) = header.strip_prefix("$EOF:").filter(|mark| mark.len() == MARK_LEN) {
        let (mark, held) = (mark.as_bytes().to_vec(), VecDeque::new());
        return Ok(Box::new(UpToMark { source: &mut wire.input, mark, held }));
    }
    match header.strip_prefix('$').and_then(|len| len.parse().ok()) {
        Some(len) => Ok(Box::new(wire.input.by_ref().take(len))),
        None => Err(Failure::Refused { request: "PSYNC", reply: header }),
    }
}

/// Copies the snapshot to a file with no name, which leaves nothing behind whatever happens.
pub(super) fn spool(mut snapshot: impl Read) -> Result<File, Failure> {
    let (mut file, mut piece) =
        (tempfile::tempfile_in(".").map_err(Failure::Spool)?, vec![0; PIECE]);
    while let len @ 1.. = snapshot.read(&mut piece)? {
        file.write_all(&piece[..len]).map_err(Failure::Spool)?;
    }
    Ok(file)
}

pub(super) fn buffered(snapshot: impl Read) -> impl BufRead {
    BufReader::with_capacity(PIECE, snapshot)
}

/// Reads a snapshot through, since one that fails as it loads leaves no keys at all.
pub(super) fn check(snapshot: impl Read) -> Result<(), LoadError> {
    let mut reader = potsherd_rdb::Reader::new(buffered(snapshot), u32::MAX as usize)?;
    while reader.next_key()?.is_some() {
        reader.value(|_| Ok::<_, LoadError>(()))?;
    }
    Ok(())
}

/// Reads a file, and meanwhile keeps the primary from giving up on the replica.
pub(super) struct Attended<'a> {
    file: &'a File,
    line: &'a mut Line,
}

impl<'a> Attended<'a> {
    pub(super) fn new(mut file: &'a File, line: &'a mut Line) -> io::Result<Self> {
        file.rewind().map(|()| Self { file, line })
    }
}

impl Read for Attended<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The file is whole, so the load can do without the primary.
        let _ = self.line.beat_if_due();
        self.file.read(buffer)
    }
}

/// The primary sends nothing after the mark until it is spoken to.
struct UpToMark<R> {
    source: R,
    mark: Vec<u8>,
    /// Its last bytes may be the mark.
    held: VecDeque<u8>,
}

impl<R: BufRead> Read for UpToMark<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.held.len() <= MARK_LEN && self.held != self.mark {
            let bytes @ [_, ..] = self.source.fill_buf()? else {
                return Err(io::ErrorKind::UnexpectedEof.into());
            };
            self.held.extend(bytes);
            let len = bytes.len();
            self.source.consume(len);
        }
        let len = buffer.len().min(self.held.len() - MARK_LEN);
        self.held.read(&mut buffer[..len])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_is_found_however_it_arrives() {
        let (mark, snapshot) = (vec![b'm'; MARK_LEN], [&[b'm'; 39][..], &[b's'; 70]].concat());
        let sent = [&snapshot[..], &mark].concat();
        for step in 1..sent.len() {
            let source = BufReader::with_capacity(step, &sent[..]);
            let (mark, mut read) = (mark.clone(), Vec::new());
            UpToMark { source, mark, held: VecDeque::new() }.read_to_end(&mut read).unwrap();
            assert_eq!(read, snapshot);
        }
    }
}
