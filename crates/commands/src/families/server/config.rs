//! CONFIG: reading and changing settings at run time.

use potsherd_settings::{ChangeError, Settings};

use super::help;
use crate::families::rows::ON_ALL_NODES;
use crate::glob;
use crate::prelude::*;

const fn row(name: &'static str, arity: i32, handler: crate::command::Handler) -> Command {
    Command::new(name, arity, handler).session().with(Flags::ADMIN)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("config").doc("2.0.0", "", "Reads and changes settings."),
    row("config|get", -3, get)
        .doc("2.0.0", "pattern...", "Lists the settings whose names match, with their values."),
    row("config|set", -4, set).route(Route::ALL_SHARDS).with(Flags::ENDS_BATCH).tips(ON_ALL_NODES)
        .doc("2.0.0", "(name value)...", "Changes settings, all or none."),
    row("config|rewrite", 2, rewrite).tips(ON_ALL_NODES)
        .doc("2.8.0", "", "Saves the current settings to the file that the server started with."),
    row("config|resetstat", 2, resetstat).route(Route::ALL_SHARDS).with(Flags::ENDS_BATCH)
        .tips(ON_ALL_NODES)
        .doc("2.0.0", "", "Sets INFO's statistics back to zero."),
    help("config|help"),
];

fn get(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let patterns: Vec<_> = args.iter().map(<[u8]>::to_ascii_lowercase).collect();
    let mut entries = cx.server.settings().entries();
    entries.retain(|(name, _)| patterns.iter().any(|p| glob::matches(p, name.as_bytes())));
    reply.map(entries.len());
    for (name, value) in entries {
        // Redis repeats a full name as the client spelled it.
        let spelled = args.iter().find(|arg| arg.eq_ignore_ascii_case(name.as_bytes()));
        reply.bulk(spelled.unwrap_or(name.as_bytes()));
        reply.bulk(value);
    }
    Ok(())
}

/// Holding every shard makes the change one instant for all of them, and excludes other changes.
fn set(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if !args.len().is_multiple_of(2) {
        return Err(Error::Syntax);
    }
    let changes: Vec<_> = args.iter().step_by(2).zip(args.iter().skip(1).step_by(2)).collect();
    let settings = cx.server.settings().with_changes(&changes).map_err(Error::worded)?;
    cx.check_membership(&settings)?;
    apply_credentials(cx, &changes, &settings)?;
    cx.configure(settings);
    reply.ok();
    Ok(())
}

impl Context<'_> {
    /// Every shard must be in hand.
    pub fn configure(&mut self, settings: Settings) {
        self.follow_membership(&settings);
        self.shards.iter_mut().for_each(|shard| shard.configure(&settings));
        self.server.replace_settings(settings);
    }
}

/// A setting that is given its present value counts too: its file, or the user, may have changed.
fn apply_credentials(cx: &Context, changes: &[(&[u8], &[u8])], settings: &Settings) -> Result {
    let names = changes.iter().map(|(name, _)| String::from_utf8_lossy(name).to_lowercase());
    if let Some(name) = names.clone().find(|name| name.starts_with("tls-"))
        && !cx.server.host.reload_tls(settings)
    {
        return Err(Error::worded(ChangeError::Tls(name)));
    }
    let stays_empty =
        settings.requirepass.is_empty() && cx.server.settings().requirepass.is_empty();
    if names.clone().any(|name| name == "requirepass") && !stays_empty {
        cx.server.acl.require_password(&settings.requirepass);
    }
    Ok(())
}

fn rewrite(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.server.host.rewrite_settings(&cx.server.settings()).map_err(Error::Worded)?;
    reply.ok();
    Ok(())
}

fn resetstat(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.shards.iter_mut().for_each(|shard| shard.reset_statistics());
    cx.server.reset_statistics();
    // It was counted before it ran.
    cx.counters.of(cx.command).count_call();
    reply.ok();
    Ok(())
}
