//! Puts a batch's replies back in the order of its requests.

use potsherd_commands::Join;
use potsherd_resp::{Mark, Output, Protocol, Reply, parse_integer};

use crate::round::{Batch, Piece, Round};

/// A guess at a reply's size, to spare the output from growing in many steps.
const TYPICAL_REPLY: usize = 48;

pub(crate) fn stitch(round: &Round, batch: &Batch, output: &mut Output) {
    let mut pieces = &round.pieces[batch.pieces.clone()];
    if batch.sole_part.is_some() {
        let (source, start, _) = locate(round, pieces[0]);
        let (_, _, end) = locate(round, pieces[pieces.len() - 1]);
        return output.append(source, start, end);
    }
    output.reserve(pieces.len() * TYPICAL_REPLY);
    while let [piece, rest @ ..] = pieces {
        pieces = rest;
        if let Piece::Join { join: how, pieces: count } = *piece {
            let joined = pieces.split_off(..count as usize).expect("a join's pieces follow it");
            join(how, joined.iter().map(|piece| locate(round, *piece)), output);
        } else {
            let (source, start, end) = locate(round, *piece);
            output.append(source, start, end);
        }
    }
}

type Located<'a> = (&'a Output, Mark, Mark);

#[inline(always)]
fn locate(round: &Round, piece: Piece) -> Located<'_> {
    let Piece::Reply { part, index } = piece else { unreachable!("joins do not nest") };
    let part = round.part(part);
    let (start, end) = part.reply(index);
    (&part.output, start, end)
}

fn join<'a>(how: Join, replies: impl Iterator<Item = Located<'a>> + Clone, output: &mut Output) {
    let error = replies.clone().find(|&(source, start, end)| source.copied(start, end)[0] == b'-');
    if let Some((source, start, end)) = error.or(replies.clone().find(|_| how == Join::Agree)) {
        return output.append(source, start, end);
    }
    let total = replies.clone().map(|reply| header(reply).0).sum();
    let mut reply = Reply::new(output, Protocol::Resp2);
    if how == Join::Sum {
        return reply.count(total);
    }
    reply.array(total);
    replies.for_each(|reply @ (source, _, end)| output.append(source, header(reply).1, end));
}

/// The number on a reply's first line, and where that line ends.
fn header((source, start, end): Located) -> (usize, Mark) {
    let bytes = source.copied(start, end);
    let len = bytes.iter().position(|byte| *byte == b'\r').expect("a reply ends a line");
    let number = parse_integer(&bytes[1..len]).expect("only counts and arrays are joined");
    (number as usize, start.skip(len + 2))
}
