//! What a row of the table becomes.

use std::fmt;

use crate::syntax::{BadValue, Form};
use crate::table::{SETTINGS, Settings};

/// Whether CONFIG SET may change a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Live,
    Fixed,
    /// Fixed too, but Redis words the refusal differently.
    Protected,
}

/// One setting, with its type erased.
pub(crate) struct Setting {
    /// The name, then its aliases.
    pub(crate) names: &'static [&'static str],
    pub(crate) help: &'static str,
    pub(crate) access: Access,
    pub(crate) form: fn() -> Form,
    pub(crate) set: fn(&mut Settings, &str) -> Result<(), BadValue>,
    pub(crate) show: fn(&Settings) -> String,
    pub(crate) to_toml: fn(&Settings) -> toml_edit::Value,
}

impl Setting {
    pub(crate) fn name(&self) -> &'static str {
        self.names[0]
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(crate) fn is_secret(&self) -> bool {
        (self.form)().secret
    }

    pub(crate) fn find(name: &str) -> Option<&'static Setting> {
        SETTINGS.iter().find(|setting| setting.is_called(name))
    }

    /// The valid name that a mistyped one most likely stands for.
    pub(crate) fn nearest_name(name: &str) -> &'static str {
        // Comparing takes the product of the two lengths.
        let name = name[..name.floor_char_boundary(64)].to_ascii_lowercase();
        let likeness = |valid: &str| {
            strsim::normalized_damerau_levenshtein(&name, valid) + strsim::jaro(&name, valid)
        };
        let names = SETTINGS.iter().flat_map(|setting| setting.names);
        names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).expect("the table has rows")
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Settings");
        for setting in SETTINGS.iter().filter(|setting| !setting.is_secret()) {
            fields.field(setting.name(), &(setting.show)(self));
        }
        fields.finish_non_exhaustive()
    }
}

/// Declares `Settings`, its defaults and `SETTINGS` from the rows of the table.
macro_rules! settings {
    ($(
        $(#[doc = $help:literal])+
        $($name:literal)|+ => $field:ident: $type:ty = $default:expr, $syntax:expr, $access:expr;
    )+) => {
        /// The value of every setting. `Debug` leaves secrets out.
        #[derive(Clone, PartialEq)]
        pub struct Settings {
            $($(#[doc = $help])+ pub $field: $type,)+
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        pub(crate) static SETTINGS: &[$crate::setting::Setting] = {
            use $crate::syntax::Syntax;
            &[$($crate::setting::Setting {
                names: &[$($name),+],
                help: concat!($($help),+).trim_ascii(),
                access: $access,
                form: || Syntax::<$type>::form(&$syntax),
                set: |settings, text| {
                    $syntax.amend(&settings.$field, text).map(|value| settings.$field = value)
                },
                show: |settings| $syntax.show(&settings.$field),
                to_toml: |settings| $syntax.to_toml(&settings.$field),
            },)+]
        };
    };
}
pub(crate) use settings;
