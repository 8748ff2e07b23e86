//! TLS. Handshakes run on a thread of their own, and the drivers only seal and open records.

mod configs;
mod handshakes;
mod outbound;
mod session;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use potsherd_settings::Settings;
use rustls::ServerConfig;
use tracing::{info, warn};

use self::configs::Configs;
pub(crate) use self::configs::SetupError;
pub(crate) use self::handshakes::Handshakes;
pub(crate) use self::session::Session;

const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

/// The certificates in use. A connection keeps those that it began with.
pub(crate) struct Tls(Mutex<State>);

struct State {
    configs: Configs,
    settings: Settings,
    /// Of the files when they were last read, whether or not they were any good.
    fingerprint: u64,
    reviewed: Instant,
}

impl State {
    fn load(settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self {
            // First, so that a change while they are read is noticed.
            fingerprint: fingerprint(settings),
            configs: Configs::load(settings)?,
            settings: settings.clone(),
            reviewed: Instant::now(),
        })
    }
}

impl Tls {
    pub(crate) fn new(settings: &Settings) -> Result<Self, SetupError> {
        State::load(settings).map(Mutex::new).map(Self)
    }

    /// Changes nothing if it fails.
    pub(crate) fn reload(&self, settings: &Settings) -> Result<(), SetupError> {
        *self.state() = State::load(settings)?;
        Ok(())
    }

    /// Reloads the files if they have changed. It compares their content, because Kubernetes swaps
    /// a link above them, and a copy can keep its original's time.
    pub(crate) fn review(&self) {
        let mut state = self.state();
        if state.reviewed.elapsed() < REVIEW_INTERVAL {
            return;
        }
        state.reviewed = Instant::now();
        let current = fingerprint(&state.settings);
        if std::mem::replace(&mut state.fingerprint, current) == current {
            return;
        }
        match Configs::load(&state.settings) {
            Ok(configs) => {
                state.configs = configs;
                info!("reloaded the TLS files");
            }
            Err(error) => {
                warn!(%error, "the changed TLS files are bad, so the old ones stay in use")
            }
        }
    }

    fn for_clients(&self) -> Arc<ServerConfig> {
        self.state().configs.server.clone().expect("`tls-port` is fixed at start-up")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("a panic ends the process")
    }
}

fn fingerprint(settings: &Settings) -> u64 {
    let mut hasher = DefaultHasher::new();
    let files = [
        &settings.tls_cert_file,
        &settings.tls_key_file,
        &settings.tls_ca_cert_file,
        &settings.tls_client_cert_file,
        &settings.tls_client_key_file,
    ];
    for file in files.into_iter().flatten() {
        crate::host::read_file(&settings.dir.join(file)).ok().hash(&mut hasher);
    }
    hasher.finish()
}
