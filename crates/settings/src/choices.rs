//! Settings whose value is one word from a list.

use std::fmt;

use crate::syntax::{BadValue, Form, Syntax};

pub(crate) trait Choice: Copy + fmt::Display + 'static {
    const ALL: &[Self];
    /// The word for each of `ALL`.
    const WORDS: &[&str];
}

pub(crate) struct OneOf;

impl<T: Choice> Syntax<T> for OneOf {
    fn form(&self) -> Form {
        Form::plain(format!("`{}`", T::WORDS.join("`, `")))
    }

    fn parse(&self, text: &str) -> Result<T, BadValue> {
        let index = T::WORDS.iter().position(|word| word.eq_ignore_ascii_case(text));
        index.map(|index| T::ALL[index]).ok_or(BadValue::NotOneOf(T::WORDS))
    }

    fn show(&self, value: &T) -> String {
        value.to_string()
    }
}

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant),+
        }

        impl Choice for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
            const WORDS: &[&str] = &[$($word),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(Self::WORDS[*self as usize])
            }
        }
    };
}

choice! {
    /// Which keys make room at the memory limit. Redis's error lists its own in this order.
    Policy {
        VolatileLru = "volatile-lru",
        VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm",
        AllKeysLru = "allkeys-lru",
        AllKeysLfu = "allkeys-lfu",
        AllKeysRandom = "allkeys-random",
        AllKeysLrm = "allkeys-lrm",
        NoEviction = "noeviction",
        VolatileAdaptive = "volatile-adaptive",
        AllKeysAdaptive = "allkeys-adaptive",
    }
}

choice! {
    /// The least severe kind of message that is logged.
    LogLevel {
        Debug = "debug",
        Verbose = "verbose",
        Notice = "notice",
        Warning = "warning",
        Nothing = "nothing",
    }
}

choice! {
    /// The channels that a new user or selector starts with.
    ChannelDefault { All = "allchannels", None = "resetchannels" }
}

choice! {
    /// Whether a TLS client must show a certificate.
    ClientCertificates { No = "no", Yes = "yes", Optional = "optional" }
}

choice! {
    TlsVersion { V1_2 = "TLSv1.2", V1_3 = "TLSv1.3" }
}

choice! {
    /// The kernel interface that drives the sockets.
    IoDriver { Auto = "auto", Uring = "uring", Epoll = "epoll" }
}

choice! {
    /// Whether each shard's thread keeps to one core.
    Pinning { Auto = "auto", Yes = "yes", No = "no" }
}

choice! {
    /// How each line of the log is written.
    LogFormat { Text = "text", Json = "json" }
}

choice! {
    /// When a replica loads its primary's snapshot as it arrives, without keeping it in a file.
    DisklessLoad { Disabled = "disabled", OnEmptyDb = "on-empty-db", FlushDb = "flushdb" }
}

choice! {
    /// Who may use a command that is off by default.
    Audience { Nobody = "no", Everybody = "yes", Local = "local" }
}

impl Policy {
    /// Whether it evicts only keys that have a deadline.
    pub fn is_volatile(self) -> bool {
        use Policy::*;
        matches!(
            self,
            VolatileLru
                | VolatileLrm
                | VolatileLfu
                | VolatileRandom
                | VolatileTtl
                | VolatileAdaptive
        )
    }
}
