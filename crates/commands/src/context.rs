//! What a running command can reach.

use std::sync::Arc;

use potsherd_keyspace::{Db, Place, Role, Shard};
use potsherd_resp::{Output, Reply};
use potsherd_settings::Settings;
use potsherd_store::{Entry, Key};

use crate::acl::User;
use crate::args::integer_in;
use crate::blocking::Wait;
use crate::error::{Error, Result, quoted};
use crate::families::Invalidation;
use crate::state::Message;
use crate::{
    Args, ClientAddress, Command, Counters, Effects, Join, Overseer, Route, Server, Session, Waiter,
};

/// Something for a connection, which may be on another core.
pub struct Mail {
    pub to: ClientAddress,
    pub letter: Letter,
}

pub enum Letter {
    Close,
    /// Its last command has no reply yet.
    Block(Arc<Waiter>),
    /// That reply.
    Unblock(Output),
    Message(Arc<Message>),
    Invalidate(Invalidation),
    /// It is a replica, and there is more for it.
    Replicate,
    /// A line of MONITOR's feed.
    Monitor(Arc<str>),
    /// This member of a cluster has lost some slots.
    SlotsLost,
    /// A key has what it waits for, but serving it takes all of these shards.
    Ready {
        db: Db,
        name: Box<[u8]>,
        shards: Vec<usize>,
    },
}

pub struct Context<'a> {
    /// The shards that the command's route asked for, in order.
    pub shards: &'a mut [Box<Shard>],
    pub server: &'a Server,
    pub settings: &'a Settings,
    pub counters: &'a Counters,
    /// Only a command that runs on its connection's own core has this.
    pub session: Option<&'a mut Session>,
    pub outbox: &'a mut Vec<Mail>,
    pub role: Role,
    pub effects: &'a mut Effects,
    /// Present wherever a script can run.
    pub overseer: Option<&'a dyn Overseer>,
    pub command: &'static Command,
    pub client: ClientAddress,
    /// The user that a script's calls and SORT's patterns must be checked against, if they must.
    pub user: Option<Arc<User>>,
    /// False in a transaction or a script.
    pub may_block: bool,
    pub is_in_script: bool,
    /// Whether the client may cache what it reads.
    pub tracks_reads: bool,
    /// Whether the slow log is set so low that even a quick command may belong in it.
    pub times_all: bool,
    /// Set while the command that has just run is about to block.
    pub wait: Option<Box<Wait>>,
    pub db: Db,
    /// Whether lookups count as uses, for eviction.
    pub touch: bool,
    /// Milliseconds since the Unix epoch.
    pub now: u64,
}

impl Context<'_> {
    /// Runs a command whole, on behalf of another. Its `shards_needed` must be in hand.
    pub(crate) fn call(&mut self, command: &'static Command, args: &Args, reply: &mut Reply) {
        let outer = (self.command, std::mem::replace(&mut self.may_block, false));
        let start = reply.mark();
        self.counters.of(command).count_call();
        command.execute(self, args, reply);
        if let Route::PerKey(Join::Elements) = command.route
            && reply.error_since(start).is_none()
        {
            reply.array_since(start, args.len());
        }
        (self.command, self.may_block) = outer;
    }

    /// Looks a key up for its value.
    #[inline(always)]
    pub(crate) fn read(&mut self, key: Key) -> Option<Entry<'_>> {
        let (db, touch) = (self.db, self.touch);
        self.shard_of(key).read(db, key, touch)
    }

    /// Looks a key up for facts about it, which is not a use of it.
    pub(crate) fn inspect(&mut self, key: Key) -> Option<Entry<'_>> {
        let db = self.db;
        self.shard_of(key).read(db, key, false)
    }

    /// The same, with no `keymiss` event.
    pub(crate) fn inspect_quietly(&mut self, key: Key) -> Option<Entry<'_>> {
        let db = self.db;
        self.shard_of(key).read_quietly(db, key)
    }

    /// Looks again at a key that was read, so that a command can hold several at once.
    pub(crate) fn peek(&self, key: Key) -> Option<Entry<'_>> {
        self.shards[self.index_of(key)].peek(self.db, key)
    }

    #[inline(always)]
    pub(crate) fn write<'s>(&'s mut self, key: Key<'s>) -> Place<'s> {
        self.write_in(self.db, key)
    }

    /// The same for a key that the command has read, which is not a second use of it.
    #[inline(always)]
    pub(crate) fn write_again<'s>(&'s mut self, key: Key<'s>) -> Place<'s> {
        let db = self.db;
        self.shard_of(key).place(db, key, false)
    }

    #[inline(always)]
    pub(crate) fn write_in<'s>(&'s mut self, db: Db, key: Key<'s>) -> Place<'s> {
        let touch = self.touch;
        self.shard_of(key).place(db, key, touch)
    }

    #[inline(always)]
    pub(crate) fn shard_of(&mut self, key: Key) -> &mut Shard {
        &mut self.shards[self.index_of(key)]
    }

    pub(crate) fn session(&mut self) -> &mut Session {
        self.session.as_mut().expect("the command's route provides its session")
    }

    pub(crate) fn parse_db(&self, text: &[u8]) -> Result<Db> {
        let index = integer_in(text, i32::MIN.into()..=i32::MAX.into())?;
        Db::try_from(index).ok().filter(|db| *db < self.settings.databases).ok_or(Error::NoSuchDb)
    }

    pub(crate) fn parse_selected_db(&self, text: &[u8]) -> Result<Db> {
        self.parse_db(text).or_else(|error| match error {
            Error::NoSuchDb => self.refuse_in_cluster("SELECT").and(Err(error)),
            _ => Err(error),
        })
    }

    /// For a subcommand whose arity sets only a minimum.
    pub(crate) fn allow_at_most(&self, len: usize, args: &Args) -> Result {
        if args.len() > len { Err(self.wrong_subcommand(args)) } else { Ok(()) }
    }

    /// For a subcommand whose arguments make no sense.
    pub(crate) fn wrong_subcommand(&self, args: &Args) -> Error {
        let (parent, child) = self.command.name.split_once('|').unwrap_or_default();
        Error::Worded(format!(
            "unknown subcommand or wrong number of arguments for '{}'. Try {} HELP.",
            quoted(args.spelling_of(child)),
            parent.to_uppercase(),
        ))
    }

    pub(crate) fn wrong_arity(&self) -> Error {
        Error::Arity(self.command.name)
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.shards.iter().any(|shard| shard.dict(self.db).is_some_and(|dict| dict.is_full()))
    }

    #[inline(always)]
    fn index_of(&self, key: Key) -> usize {
        if let [only] = &*self.shards {
            debug_assert_eq!(only.index(), self.server.placement.shard_of(key));
            return 0;
        }
        self.search_for(key)
    }

    #[inline(never)]
    fn search_for(&self, key: Key) -> usize {
        let owner = self.server.placement.shard_of(key);
        let found = self.shards.binary_search_by_key(&owner, |shard| shard.index());
        found.expect("the command's route provides the shards of its keys")
    }
}
