//! `potsherd [FILE.toml] [--name value ...]`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::{Origin, Problem, StartError};
use crate::machine::Machine;
use crate::setting::Setting;
use crate::table::Settings;
use crate::{file, reference};

/// What the command line asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum Invocation {
    /// Run the server. `file` is the absolute path of the settings file.
    Serve { settings: Settings, file: Option<PathBuf> },
    /// Say whether the server could start with these settings.
    Check(Settings),
    /// Print this text, which ends in a newline, and exit.
    Print(String),
}

struct Flag {
    setting: &'static Setting,
    origin: Origin,
    words: Vec<String>,
}

impl Flag {
    /// A password may itself begin with dashes.
    fn takes_anything(&self) -> bool {
        self.words.is_empty() && self.setting.is_secret()
    }

    fn apply(&self, settings: &mut Settings) -> Result<(), Problem> {
        if self.words.len() != 1 && !(self.setting.form)().list {
            return Err(Problem::not_one_value(self.setting));
        }
        (self.setting.set)(settings, &self.words.join(" "))
            .map_err(|reason| Problem::bad_value(self.setting, reason))
    }
}

/// Reads the arguments after the program's name. Flags override the file, and the file overrides
/// the defaults for this machine.
pub fn from_command_line(
    args: impl IntoIterator<Item = OsString>,
    machine: &Machine,
) -> Result<Invocation, StartError> {
    let mut args = args.into_iter().zip(1..).peekable();
    let mut only_checks = args.next_if(|(arg, _)| arg == "--check").is_some();
    let file = args.next_if(|(arg, _)| !arg.as_encoded_bytes().starts_with(b"-"));

    let mut flags: Vec<Flag> = Vec::new();
    for (arg, position) in args {
        let refuse = |problem| Origin::Argument(position).error(problem);
        let arg = arg.into_string().map_err(|_| refuse(Problem::NotUtf8))?;
        match (arg.as_str(), flags.last_mut()) {
            (_, Some(flag)) if flag.takes_anything() => flag.words.push(arg),
            ("--check", _) => only_checks = true,
            ("-h" | "--help", _) => return Ok(Invocation::Print(reference::help())),
            ("-v" | "-V" | "--version", _) => return Ok(Invocation::Print(reference::version())),
            (text, _) if text.starts_with("--") => flags.push(start_flag(&text[2..])?),
            (_, Some(flag)) => flag.words.push(arg),
            (_, None) => return Err(refuse(Problem::Usage)),
        }
    }

    let mut settings = machine.default_settings();
    let file = file.map(|(path, _)| load_file(path.into(), &mut settings)).transpose()?;
    for flag in flags {
        flag.apply(&mut settings).map_err(|problem| flag.origin.error(problem))?;
    }
    settings.dir = resolve_folder(&settings.dir)?;
    crate::secrets::fetch(&mut settings)?;
    settings.complete_cluster()?;
    Ok(if only_checks { Invocation::Check(settings) } else { Invocation::Serve { settings, file } })
}

/// Reads `name` or `name=value`.
fn start_flag(text: &str) -> Result<Flag, StartError> {
    // Redis also takes `"--name value"` as one argument.
    let (name, words) = match text.split_once(['=', ' ']) {
        Some((name, value)) => (name, vec![value.to_owned()]),
        None => (text, Vec::new()),
    };
    let origin = Origin::Flag(name.to_owned());
    let setting = Setting::find(name).ok_or_else(|| origin.error(Problem::unknown(name)))?;
    Ok(Flag { setting, origin, words })
}

/// Any but `.` is made absolute, since the process then changes into it.
fn resolve_folder(folder: &Path) -> Result<PathBuf, StartError> {
    if folder == "." {
        return Ok(folder.to_owned());
    }
    let resolved = folder.canonicalize().ok().filter(|path| path.is_dir());
    resolved.ok_or_else(|| StartError::NoFolder(folder.to_owned()))
}

fn load_file(file: PathBuf, settings: &mut Settings) -> Result<PathBuf, StartError> {
    file::load(&file, settings)?;
    std::path::absolute(&file).map_err(|reason| StartError::Unreadable { file, reason })
}
