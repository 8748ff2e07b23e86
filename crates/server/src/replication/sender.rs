//! Makes the snapshot for a replica's full sync, and passes it to that replica's connection.

use std::io::{self, Seek, Write};
use std::time::Instant;

use potsherd_commands::{Context, Sink, SnapshotError, Transfer};
use potsherd_engine::Engine;
use potsherd_rdb::{Aux, FileWriter, Version};
use tracing::{info, warn};

use super::payload::MARK_LEN;

const PIECE: usize = 128 << 10;

pub(super) fn send(engine: &Engine, transfer: Transfer) {
    let (id, replica, start) = (transfer.id(), transfer.replica.clone(), Instant::now());
    let is_there = || engine.act(|cx| cx.rouse_replica(id));
    let mut without_keys = Aux::default();
    let snapshot = if transfer.wants_no_keys {
        let libraries = engine.with_all_shards(move |cx| {
            cx.cut_for_replica(id);
            cx.server.functions.sources()
        });
        without_keys.libraries = if transfer.wants_no_functions { Vec::new() } else { libraries };
        None
    } else {
        let cut = move |cx: &mut Context| {
            cx.begin_snapshot(Sink::Remote).inspect(|_| cx.cut_for_replica(id))
        };
        let attempts = std::iter::from_fn(|| is_there().then(|| engine.try_snapshot(cut)));
        let Some(snapshot) = attempts.flatten().next() else { return };
        Some(snapshot)
    };
    let body = |sink: &mut dyn Write| match snapshot {
        Some(snapshot) => snapshot.write_to(sink),
        None => Ok(FileWriter::new(sink, Version::Plain, &without_keys)?.finish()?),
    };
    match frame(body, Pieces { engine, transfer, piece: Vec::new() }) {
        Ok(()) => info!(replica, millis = start.elapsed().as_millis(), "sent a snapshot"),
        Err(error) => warn!(replica, %error, "cannot send a snapshot"),
    }
    // If the pipe has closed early, the connection must find that out.
    is_there();
}

fn frame(
    body: impl FnOnce(&mut dyn Write) -> Result<(), SnapshotError>,
    mut out: Pieces,
) -> Result<(), SnapshotError> {
    if out.transfer.takes_mark {
        let mut random = [0; MARK_LEN / 2];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        let mark = String::from_iter(random.map(|byte| format!("{byte:02x}")));
        write!(out, "$EOF:{mark}\r\n")?;
        body(&mut out)?;
        out.write_all(mark.as_bytes())?;
    } else {
        // Its length must come first.
        let mut file = tempfile::tempfile_in(".")?;
        body(&mut file)?;
        write!(out, "${}\r\n", file.stream_position()?)?;
        file.rewind()?;
        io::copy(&mut file, &mut out)?;
    }
    Ok(out.pass_on(true)?)
}

struct Pieces<'e> {
    engine: &'e Engine,
    transfer: Transfer,
    piece: Vec<u8>,
}

impl Pieces<'_> {
    fn pass_on(&mut self, is_last: bool) -> io::Result<()> {
        if !self.transfer.send(std::mem::take(&mut self.piece), is_last) {
            return Err(io::Error::other("the replica has gone"));
        }
        self.engine.act(|cx| cx.rouse_replica(self.transfer.id()));
        Ok(())
    }
}

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.piece.len() == PIECE {
            self.pass_on(false)?;
        }
        let room = PIECE - self.piece.len();
        self.piece.reserve_exact(room);
        self.piece.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
