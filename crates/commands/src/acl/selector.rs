//! One set of rights. A command is allowed if any one of its user's selectors allows all of it.

use potsherd_settings::{ChannelDefault, Settings};

use super::commands::Commands;
use super::patterns::{Access, Patterns};
use super::rules::Flaw;
use crate::prelude::*;
use crate::state::Topic;

/// Why a command is not allowed. An index is that of the first argument at fault. Where selectors
/// give different reasons, the greatest is from the one that came closest, and is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial {
    Command,
    /// It names no key, and may reach any.
    AllKeys,
    Key(usize),
    Channel(usize),
}

#[derive(Clone)]
pub(crate) struct Selector {
    commands: Commands,
    pub(super) keys: Patterns,
    channels: Patterns,
}

impl Selector {
    pub(super) fn new(settings: &Settings) -> Self {
        let channels = Patterns::all(settings.acl_pubsub_default == ChannelDefault::All);
        Self { channels, ..Self::all(false) }
    }

    pub(super) fn all(allow: bool) -> Self {
        let patterns = Patterns::all(allow);
        Self { commands: Commands::all(allow), keys: patterns.clone(), channels: patterns }
    }

    pub(super) fn apply(&mut self, rule: &[u8]) -> std::result::Result<(), Flaw> {
        match (&*rule.to_ascii_lowercase(), rule) {
            (b"allkeys" | b"~*", _) => self.keys = Patterns::all(true),
            (b"resetkeys", _) => self.keys = Patterns::all(false),
            (b"allchannels" | b"&*", _) => self.channels = Patterns::all(true),
            (b"resetchannels", _) => self.channels = Patterns::all(false),
            (b"allcommands", _) => self.commands = Commands::all(true),
            (b"nocommands", _) => self.commands = Commands::all(false),
            (_, [b'~' | b'%', ..]) if self.keys.is_everything() => {
                return Err(Flaw::AfterEverything { kind: "keys", list: "patterns" });
            }
            (_, [b'&', ..]) if self.channels.is_everything() => {
                return Err(Flaw::AfterEverything { kind: "channels", list: "channels" });
            }
            (_, [b'~', pattern @ ..]) => self.keys.add(pattern, Access::all())?,
            (_, [b'%', rest @ ..]) => {
                let tilde = memchr::memchr(b'~', rest).ok_or(Flaw::Syntax)?;
                self.keys.add(&rest[tilde + 1..], Access::parse(&rest[..tilde])?)?;
            }
            (_, [b'&', pattern @ ..]) => self.channels.add(pattern, Access::all())?,
            (_, [sign @ (b'+' | b'-'), name @ ..]) => self.commands.change(name, *sign == b'+')?,
            _ => return Err(Flaw::Syntax),
        }
        Ok(())
    }

    pub(super) fn allows_all(&self) -> bool {
        self.commands.allows_all() && self.keys.is_everything() && self.channels.is_everything()
    }

    #[inline(always)]
    pub(super) fn plainly_allows(&self, command: &Command, key: &[u8]) -> bool {
        self.commands.include(command)
            && !command.flags.contains(Flags::PUBSUB)
            && self.keys.allow(key, Access::all)
    }

    pub(super) fn denial(&self, command: &Command, args: &Args) -> Option<Denial> {
        if !self.commands.allows(command, args) {
            Some(Denial::Command)
        } else if command.flags.contains(Flags::PUBSUB) {
            self.denied_channel(command, args).map(Denial::Channel)
        } else if command.flags.contains(Flags::ALL_KEYS) {
            let needed =
                if command.flags.contains(Flags::WRITE) { Access::WRITE } else { Access::READ };
            (!self.keys.allow_every(needed)).then_some(Denial::AllKeys)
        } else {
            self.denied_key(command, args).map(Denial::Key)
        }
    }

    #[inline(always)]
    fn allows_key(&self, spec: &KeySpec, args: &Args, index: usize) -> bool {
        self.keys.allow(args.at(index), || Access::needed_for(spec.usage_with(args)))
    }

    /// Keys that cannot be found, for a count that makes no sense, are the command's to refuse.
    fn denied_key(&self, command: &Command, args: &Args) -> Option<usize> {
        command.keys.iter().find_map(|spec| {
            spec.indexes(args, command.name_len)?.find(|index| !self.allows_key(spec, args, *index))
        })
    }

    fn denied_channel(&self, command: &Command, args: &Args) -> Option<usize> {
        let (topic, names) = match command.name {
            "publish" | "spublish" => (Topic::Channel, args.take(1)),
            "subscribe" | "ssubscribe" => (Topic::Channel, *args),
            "psubscribe" => (Topic::Pattern, *args),
            _ => return None,
        };
        names.iter().position(|name| !self.allows_topic(topic, name))
    }

    pub(super) fn allows_topic(&self, topic: Topic, name: &[u8]) -> bool {
        match topic {
            Topic::Pattern => self.channels.include(name),
            Topic::Channel | Topic::ShardChannel => self.channels.allow(name, Access::all),
        }
    }

    /// As ACL GETUSER gives them.
    pub(crate) fn fields(&self) -> [(&'static str, Vec<u8>); 3] {
        [
            ("commands", self.commands.describe().into()),
            ("keys", self.keys.describe(b'~')),
            ("channels", self.channels.describe(b'&')),
        ]
    }

    /// Rules that make it again, whatever `acl-pubsub-default` is.
    pub(super) fn describe(&self) -> Vec<u8> {
        let [(_, commands), (_, keys), (_, channels)] = self.fields();
        let reset = if self.channels.is_everything() { "" } else { "resetchannels" };
        let mut parts = vec![keys, reset.into(), channels, commands];
        parts.retain(|part| !part.is_empty());
        parts.join(&b' ')
    }
}
