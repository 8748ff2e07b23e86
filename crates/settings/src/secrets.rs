//! Passwords from a file or the environment, which keeps them off the command line.

use crate::error::StartError;
use crate::setting::Setting;
use crate::table::{SETTINGS, Settings};

/// No longer one can be sent before authentication.
const MAX_PASSWORD: usize = 16 << 10;

impl Settings {
    /// Whether logs must leave out the value of the setting with this name.
    pub fn is_secret(name: &[u8]) -> bool {
        str::from_utf8(name).ok().and_then(Setting::find).is_some_and(Setting::is_secret)
    }
}

/// Fills in each secret from the file that `NAME-file` gives, or from `POTSHERD_NAME`.
pub(crate) fn fetch(settings: &mut Settings) -> Result<(), StartError> {
    for setting in SETTINGS.iter().filter(|setting| setting.is_secret()) {
        let name = setting.name();
        let variable = format!("POTSHERD_{}", name.to_uppercase().replace('-', "_"));
        let file = Setting::find(&format!("{name}-file")).map(|row| (row.show)(settings));
        let is_given = !(setting.show)(settings).is_empty();
        let (place, bytes) =
            match (is_given, file.filter(|file| !file.is_empty()), std::env::var_os(&variable)) {
                (_, None, None) => continue,
                (false, None, Some(value)) => (variable, value.into_encoded_bytes()),
                (false, Some(file), None) => {
                    let bytes = crate::file::read(&settings.dir.join(&file))?;
                    (file, bytes)
                }
                _ => return Err(StartError::SecretGivenTwice { name, variable }),
            };
        let password = only_line(&bytes).map_err(|flaw| StartError::BadSecret { place, flaw })?;
        (setting.set)(settings, password).expect("any text is a password");
    }
    Ok(())
}

/// An empty secret is a mistake that would otherwise leave the server open.
fn only_line(bytes: &[u8]) -> Result<&str, &'static str> {
    let text = str::from_utf8(bytes).or(Err("is not UTF-8 text"))?;
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => Err("is empty"),
        line if line.len() > MAX_PASSWORD => Err("is longer than 16 KiB"),
        line if line.contains(['\r', '\n']) => Err("has more than one line"),
        line => Ok(line),
    }
}
