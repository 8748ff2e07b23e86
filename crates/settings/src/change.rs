//! CONFIG GET and CONFIG SET.

use crate::setting::{Access, Setting};
use crate::syntax::BadValue;
use crate::table::{SETTINGS, Settings};

/// Why CONFIG SET changed nothing. It displays as Redis's error, less the leading `ERR `.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error("Unknown option or number of arguments for CONFIG SET - '{0}'")]
    Unknown(String),
    #[error("{} - can't set immutable config", failed(.0))]
    Immutable(String),
    #[error("{} - can't set protected config", failed(.0))]
    Protected(String),
    #[error("{} - duplicate parameter", failed(.0))]
    Duplicate(String),
    #[error("{} - Unable to update TLS configuration. Check server logs.", failed(.0))]
    Tls(String),
    #[error("{} - {reason}", failed(.name))]
    Invalid { name: &'static str, reason: BadValue },
    #[error("{} - {}", failed("cluster-members"), .0)]
    Cluster(#[from] crate::ClusterError),
}

fn failed(name: &str) -> String {
    format!("CONFIG SET failed (possibly related to argument '{name}')")
}

impl Settings {
    /// Every name and alias, with its value as CONFIG GET prints it.
    pub fn entries(&self) -> Vec<(&'static str, String)> {
        SETTINGS
            .iter()
            .flat_map(|setting| setting.names.iter().map(|name| (*name, (setting.show)(self))))
            .collect()
    }

    /// These settings with all of CONFIG SET's pairs applied, or the first objection.
    pub fn with_changes(&self, changes: &[(&[u8], &[u8])]) -> Result<Settings, ChangeError> {
        // Like Redis, object to any name before looking at a value.
        let mut targets: Vec<&Setting> = Vec::new();
        for (name, _) in changes {
            let name = String::from_utf8_lossy(name).into_owned();
            let Some(setting) = Setting::find(&name) else {
                return Err(ChangeError::Unknown(name));
            };
            match setting.access {
                Access::Fixed => return Err(ChangeError::Immutable(name)),
                Access::Protected => return Err(ChangeError::Protected(name)),
                Access::Live if targets.iter().any(|earlier| earlier.is_called(&name)) => {
                    return Err(ChangeError::Duplicate(name));
                }
                Access::Live => targets.push(setting),
            }
        }

        let mut changed = self.clone();
        for (setting, (_, value)) in targets.into_iter().zip(changes) {
            str::from_utf8(value)
                .map_err(|_| BadValue::NotUtf8)
                .and_then(|text| (setting.set)(&mut changed, text))
                .map_err(|reason| ChangeError::Invalid { name: setting.name(), reason })?;
        }
        changed.check_cluster_change(self)?;
        Ok(changed)
    }
}
