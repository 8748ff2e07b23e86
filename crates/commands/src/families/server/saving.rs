//! Saving the snapshot file, and stopping.

use potsherd_store::Type;

use super::Page;
use crate::families::rows::VARIES;
use crate::persistence::{Asker, LoadProgress, SaveRequest};
use crate::prelude::*;

const SAVES: Flags = Flags::ADMIN.union(Flags::NOSCRIPT).union(Flags::NO_ASYNC_LOADING);

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("save", 1, save).with(SAVES).with(Flags::NO_MULTI).with(Flags::ENDS_BATCH)
        .route(Route::ALL_SHARDS)
        .doc("1.0.0", "", "Writes the snapshot file, and replies once it is on the disk."),
    Command::new("bgsave", -1, bgsave).with(SAVES).route(Route::ALL_SHARDS)
        .doc("1.0.0", "[SCHEDULE]", "Starts writing the snapshot file."),
    Command::new("lastsave", 1, lastsave).anytime().fast()
        .acl(Categories::ADMIN.union(Categories::DANGEROUS)).tips(VARIES)
        .doc("1.0.0", "", "Gives the Unix time of the last save, or else of start-up."),
    Command::new("shutdown", -1, shutdown).session()
        .with(Flags::ADMIN).with(Flags::NO_MULTI).with(Flags::ALLOW_BUSY).with(Flags::ENDS_BATCH)
        .doc("1.0.0", "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
];

pub(super) fn check_may_save(cx: &Context) -> Result {
    if cx.settings.warm_restart {
        return Err(Error::Plain("With warm-restart on, the server saves only as it stops"));
    }
    match cx.server.persistence.history().saving_since {
        Some(_) => Err(Error::Plain("Background save already in progress")),
        None => Ok(()),
    }
}

impl Context<'_> {
    /// Blocks the client until a thread answers it, unless it is in a transaction or a script.
    pub(crate) fn await_answer(&mut self, args: &Args, reply: &Reply) -> Option<Asker> {
        self.wait_for(args.take(0), Type::String, None);
        self.block(args, reply.protocol()).map(Asker)
    }
}

/// Only its own client waits.
fn save(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    check_may_save(cx)?;
    let (snapshot, client) = (cx.begin_save(), cx.await_answer(args, reply));
    cx.server.persistence.request(SaveRequest::Save { snapshot, client });
    Ok(())
}

fn bgsave(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if args.len() > 1 || (args.len() == 1 && *args.word(0) != *b"SCHEDULE") {
        return Err(Error::Syntax);
    }
    check_may_save(cx)?;
    // A cut within a transaction would save half of it.
    let snapshot = if cx.may_block { cx.begin_save() } else { None };
    if snapshot.is_some() {
        cx.server.persistence.request(SaveRequest::Save { snapshot, client: None });
        reply.status("Background saving started");
    } else {
        cx.server.persistence.schedule_save();
        reply.status("Background saving scheduled");
    }
    Ok(())
}

fn lastsave(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.count((cx.server.persistence.history().last_save / 1000) as usize);
    Ok(())
}

fn shutdown(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    const OPTIONS: [&[u8]; 5] = [b"SAVE", b"NOSAVE", b"FORCE", b"ABORT", b"NOW"];
    let words: Vec<_> = (0..args.len()).map(|index| args.word(index)).collect();
    let [save, nosave, force, abort, now] = OPTIONS.map(|name| words.iter().any(|w| **w == *name));
    let is_unknown = words.iter().any(|word| !OPTIONS.contains(&&**word));
    if is_unknown || (save && nosave) || (abort && (save || nosave || force || now)) {
        return Err(Error::Syntax);
    }
    if abort {
        return Err(Error::Plain("No shutdown in progress."));
    }
    if !nosave {
        cx.check_not_busy()?;
    }
    cx.server.replication.set_hurried(now);
    let persistence = &cx.server.persistence;
    if !nosave && (save || cx.settings.saves_on_stop()) && !persistence.is_loading() {
        persistence.request_stop(cx.await_answer(args, reply), force);
    } else {
        cx.session().closing = true;
        cx.server.host.shut_down();
    }
    Ok(())
}

pub(super) fn info(cx: &Context, page: &mut Page) {
    let persistence = &cx.server.persistence;
    let (history, is_loading) = (persistence.history().clone(), persistence.is_loading());
    let seconds = |millis: Option<u64>| millis.map_or(-1, |millis| (millis / 1000) as i64);
    let so_far = history.saving_since.map(|start| cx.now.saturating_sub(start));
    page.field("loading", u8::from(is_loading));
    page.field("async_loading", 0);
    page.field("rdb_changes_since_last_save", cx.changes() - history.saved_changes);
    page.field("rdb_bgsave_in_progress", u8::from(so_far.is_some() || history.is_scheduled));
    page.field("rdb_last_save_time", history.last_save / 1000);
    page.state("rdb_last_bgsave_status", if history.last_error.is_some() { "err" } else { "ok" });
    history.last_error.inspect(|error| page.aside("rdb_last_bgsave_error", error));
    page.field("rdb_last_bgsave_time_sec", seconds(history.last_attempt.map(|(_, took)| took)));
    page.field("rdb_current_bgsave_time_sec", seconds(so_far));
    page.count("rdb_saves", history.saves);
    page.field("rdb_last_load_keys_expired", history.load.expired_keys);
    page.field("rdb_last_load_keys_loaded", history.load.keys);
    page.field("aof_enabled", 0);
    page.field("aof_rewrite_in_progress", 0);
    if is_loading {
        let LoadProgress { started, total_bytes, read_bytes, .. } = history.load;
        let percent = 100.0 * read_bytes as f64 / total_bytes.max(read_bytes).max(1) as f64;
        let left = cx.now.saturating_sub(started) as f64 * (100.0 / percent.max(0.01) - 1.0);
        page.field("loading_start_time", started / 1000);
        page.field("loading_total_bytes", total_bytes);
        page.field("loading_loaded_bytes", read_bytes);
        page.field("loading_loaded_perc", format_args!("{percent:.2}"));
        page.field("loading_eta_seconds", left as u64 / 1000);
    }
}
