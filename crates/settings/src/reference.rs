//! The table for people: `--help` and the reference page.

use crate::setting::{Access, Setting};
use crate::table::{SETTINGS, Settings};

const USAGE: &str = "\
A multi-core cache server that speaks Redis's protocol.

Usage: potsherd [FILE.toml] [--name value ...]
       potsherd --check [FILE.toml] [--name value ...]
       potsherd --help | --version

Every setting is both a flag and a `name = value` line of the file. Flags override the file.
Sizes take k, m and g (powers of 1000) or kb, mb and gb (powers of 1024).
--check validates the settings and the files that they name, and exits.
";

const HELP_WIDTH: usize = 80;
const HELP_INDENT: &str = "      ";

pub(crate) fn version() -> String {
    format!("potsherd {}\n", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn help() -> String {
    let options = textwrap::Options::new(HELP_WIDTH)
        .initial_indent(HELP_INDENT)
        .subsequent_indent(HELP_INDENT);
    let describe = |setting: &Setting| {
        let fixed = if setting.access == Access::Live { "" } else { " Fixed at start-up." };
        let values = (setting.form)().description;
        let text = format!("{}{fixed}\nValues: {values}", setting.help).replace('`', "");
        let names = setting.names.join(", --");
        format!(
            "\n  --{names} (default: {})\n{}\n",
            default(setting),
            textwrap::fill(&text, &options)
        )
    };
    textwrap::fill(USAGE, HELP_WIDTH) + &SETTINGS.iter().map(describe).collect::<String>()
}

/// The Markdown table of every setting, as `docs/settings.md` holds it.
pub fn reference_table() -> String {
    let row = |setting: &Setting| {
        format!(
            "| `{}` | `{}` | {} | {} | {} |\n",
            setting.names.join("`, `"),
            default(setting),
            (setting.form)().description,
            if setting.access == Access::Live { "yes" } else { "no" },
            setting.help,
        )
    };
    let header = "| Setting | Default | Values | CONFIG SET | Meaning |\n|---|---|---|---|---|\n";
    header.to_owned() + &SETTINGS.iter().map(row).collect::<String>()
}

fn default(setting: &Setting) -> String {
    (setting.to_toml)(&Settings::default()).to_string()
}
