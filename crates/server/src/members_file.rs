//! Follows `cluster-members-file`. Reading it over and over is the one way that works however the
//! file is replaced: Kubernetes, for one, swaps a symbolic link above it.

use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use potsherd_commands::Context;
use potsherd_engine::Engine;
use potsherd_settings::Membership;
use tracing::{error, info};

const INTERVAL: Duration = Duration::from_secs(1);

/// The thread lasts until the process ends.
pub(crate) fn follow(engine: &'static Engine) -> io::Result<()> {
    let Some(file) = engine.server.settings().cluster_members_file.clone() else { return Ok(()) };
    let work = move || {
        let mut reported = None;
        loop {
            thread::sleep(INTERVAL);
            let problem = apply(engine, &file).err();
            if let Some(problem) = problem.as_ref().filter(|_| problem != reported) {
                error!(problem, "the list of members stays as it was");
            }
            reported = problem;
        }
    };
    crate::spawn("members-file", work)
}

fn apply(engine: &Engine, file: &Path) -> Result<(), String> {
    let membership = Membership::read(file).map_err(|error| error.to_string())?;
    let must_wait = engine.server.long_runs.has_any() || engine.server.persistence.is_loading();
    if must_wait || membership == engine.server.settings().membership() {
        return Ok(());
    }
    engine.with_all_shards(move |cx| adopt(cx, &membership))
}

fn adopt(cx: &mut Context, membership: &Membership) -> Result<(), String> {
    let settings = cx.server.settings().with_membership(membership).map_err(|e| e.to_string())?;
    cx.configure(settings);
    info!(members = membership.members.len(), epoch = membership.epoch, "the cluster has changed");
    Ok(())
}
