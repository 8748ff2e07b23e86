//! LOLWUT: a pot, broken afresh each time.

use super::REDIS_VERSION;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("lolwut", -1, lolwut).reads().fast()
        .doc("5.0.0", "[VERSION version]", "Draws a pot, in one piece for each shard."),
];

/// Half of the pot's width, from the rim down.
const PROFILE: [i32; 12] = [9, 6, 6, 10, 14, 16, 17, 16, 14, 11, 8, 9];
const WIDEST: i32 = 17;
const GLAZES: [char; 8] = ['#', '.', 'o', '=', '%', ':', '+', '~'];

fn lolwut(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if args.len() >= 2 && *args.word(0) == *b"VERSION" {
        args.integer(1)?;
    }
    let inside = |_| {
        let row = fastrand::usize(..PROFILE.len());
        (fastrand::i32(-PROFILE[row]..PROFILE[row]), row as i32)
    };
    let centres = Vec::from_iter((0..cx.server.placement.shards.min(64)).map(inside));
    let mut picture = String::new();
    for (y, half) in (0..).zip(PROFILE) {
        picture.extend((-WIDEST..half).map(|x| {
            // A letter is about twice as tall as it is wide.
            let distance = |(_, at): &(_, &(i32, i32))| (x - at.0).pow(2) + 4 * (y - at.1).pow(2);
            let nearest = GLAZES.iter().cycle().zip(&centres).min_by_key(distance);
            nearest.filter(|_| x >= -half).map_or(' ', |(glaze, _)| *glaze)
        }));
        picture.push('\n');
    }
    let version = env!("CARGO_PKG_VERSION");
    reply.verbatim(&format!("{picture}\npotsherd {version}. Redis ver. {REDIS_VERSION}\n"));
    Ok(())
}
