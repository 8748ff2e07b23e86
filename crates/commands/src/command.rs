//! One row of the command table.

use potsherd_keyspace::Role;
use potsherd_resp::Reply;

use crate::error::{Error, Result};
use crate::key_spec::KeySpec;
use crate::replication::Restate;
use crate::{Args, Context, Server, Source};

pub(crate) type Handler = fn(&mut Context, &Args, &mut Reply) -> Result;

bitflags::bitflags! {
    /// COMMAND INFO reports these by name, up to `ALLOW_BUSY`. The rest are for the engine.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const FAST = 1 << 11;
        const NO_AUTH = 1 << 12;
        const NO_MANDATORY_KEYS = 1 << 13;
        const NO_ASYNC_LOADING = 1 << 14;
        const ASKING = 1 << 15;
        const NO_MULTI = 1 << 16;
        const MOVABLEKEYS = 1 << 17;
        const ALLOW_BUSY = 1 << 18;
        /// The reply can be as large as a whole collection, so a batch holds few of these.
        const LONG_REPLY = 1 << 19;
        /// It can store far more than its arguments, so under a memory limit it may end its batch.
        const AMPLIFIES = 1 << 20;
        /// It changes how later commands are planned.
        const ENDS_BATCH = 1 << 21;
        /// It runs at once, even after MULTI.
        const NEVER_QUEUED = 1 << 22;
        /// It can give a blocked client what it waits for.
        const FEEDS = 1 << 23;
        /// A RESP2 subscriber may send it.
        const WHILE_SUBSCRIBED = 1 << 24;
        /// Its replies are pushes, which CLIENT REPLY does not silence.
        const PUSHES = 1 << 25;
        /// It changes no key, and yet a pause of writes holds it back.
        const MAY_REPLICATE = 1 << 26;
        /// It names no key, and needs the right to all of them.
        const ALL_KEYS = 1 << 27;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Categories: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const BITMAP = 1 << 8;
        const HYPERLOGLOG = 1 << 9;
        const GEO = 1 << 10;
        const STREAM = 1 << 11;
        const PUBSUB = 1 << 12;
        const ADMIN = 1 << 13;
        const FAST = 1 << 14;
        const SLOW = 1 << 15;
        const BLOCKING = 1 << 16;
        const DANGEROUS = 1 << 17;
        const CONNECTION = 1 << 18;
        const TRANSACTION = 1 << 19;
        const SCRIPTING = 1 << 20;
    }
}

impl Categories {
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        Self::from_name(&str::from_utf8(name).ok()?.to_ascii_uppercase())
    }
}

/// How a command reaches the shards that it needs.
#[derive(Clone, Copy)]
pub enum Route {
    /// It goes to the shard that has its keys, or borrows them all if they are on several.
    Keys,
    /// Like `Keys`, unless the function says that its patterns may name keys on any shard.
    KeysAndPatterns(fn(&Args) -> bool),
    /// It is run once for each key, with the arguments that follow that key.
    PerKey(Join),
    /// It is run once on every shard.
    EveryShard(Join),
    /// Its arguments decide.
    Chosen(fn(&Args) -> Reach),
    /// It runs on the connection's own core, after the commands before it, with no shard.
    Session,
    /// It runs there with its keys' shards, which it borrows even if there is only one.
    SessionAndKeys,
    /// Like `Session`, but it borrows every shard as well if its arguments call for that.
    SessionOrAll(fn(&Args) -> bool),
    /// Like `Session`, but it does not wait for the commands before it.
    Multi,
    /// It goes wherever the queued commands and the watched keys take it.
    Exec,
    /// Like `Keys` if its script is proved to stay on them. Otherwise it borrows every shard.
    Script(Source),
}

impl Route {
    /// It borrows every shard.
    pub(crate) const ALL_SHARDS: Self = Self::Chosen(|_| Reach::All);
}

#[derive(Clone, Copy)]
pub enum Reach {
    Anywhere,
    Shard(usize),
    /// The shard of a cluster's slot.
    Slot(u16),
    All,
}

/// How the replies of a command that was run in pieces become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    /// Each is an element of an array, whose header the command does not write.
    Elements,
    /// Each is an array, and they are run together.
    Concatenate,
    /// Each is a count.
    Sum,
    /// All are alike, unless one is an error.
    Agree,
}

#[derive(Clone, Copy)]
pub struct Command {
    /// In lower case. A subcommand's is `parent|child`.
    pub name: &'static str,
    /// As Redis counts: with the name, and negative for "at least".
    pub(crate) arity: i32,
    pub flags: Flags,
    pub route: Route,
    pub(crate) handler: Handler,
    /// How its effect is stated for replicas, if repeating it would not do.
    pub(crate) restate: Option<Restate>,
    pub(crate) growth: Option<fn(&Args) -> Option<usize>>,
    pub(crate) waits_if: Option<fn(&Args) -> bool>,
    pub(crate) keys: &'static [KeySpec],
    pub(crate) categories: Categories,
    pub(crate) tips: &'static [&'static str],
    pub(crate) group: &'static str,
    pub(crate) since: &'static str,
    pub(crate) syntax: &'static str,
    pub(crate) summary: &'static str,
    /// Its index in the table.
    pub id: u16,
    /// How many of a request's arguments are its name: two for a subcommand.
    pub name_len: u8,
    /// Whether its first argument is its only key.
    pub has_one_key: bool,
    pub(crate) has_subcommands: bool,
    /// With fewer arguments than this it cannot be slow, so only a sample of its runs is timed.
    pub(crate) quick_below: u8,
}

impl Command {
    pub(crate) const fn new(name: &'static str, arity: i32, handler: Handler) -> Self {
        Self {
            name,
            arity,
            flags: Flags::empty(),
            route: Route::Keys,
            handler,
            restate: None,
            growth: None,
            waits_if: None,
            keys: &[],
            categories: Categories::empty(),
            tips: &[],
            group: "",
            since: "",
            syntax: "",
            summary: "",
            id: 0,
            name_len: 1,
            has_one_key: false,
            has_subcommands: false,
            quick_below: 0,
        }
    }

    /// A command that does nothing without a subcommand.
    pub(crate) const fn parent(name: &'static str) -> Self {
        Self::new(name, -2, |cx, _, _| Err(cx.wrong_arity()))
    }

    pub(crate) const fn with(mut self, flags: Flags) -> Self {
        self.flags = self.flags.union(flags);
        self
    }

    pub(crate) const fn reads(self) -> Self {
        self.with(Flags::READONLY)
    }

    /// It writes, and is allowed when memory is full.
    pub(crate) const fn writes(self) -> Self {
        self.with(Flags::WRITE)
    }

    /// It writes, and needs memory to do so.
    pub(crate) const fn stores(self) -> Self {
        self.writes().with(Flags::DENYOOM)
    }

    pub(crate) const fn fast(self) -> Self {
        self.with(Flags::FAST)
    }

    /// It cannot be slow unless it has many arguments.
    pub(crate) const fn quick(self) -> Self {
        self.quick_up_to(64)
    }

    pub(crate) const fn quick_up_to(mut self, args: u8) -> Self {
        self.quick_below = args + 1;
        self
    }

    /// It is allowed while the data is loading or stale.
    pub(crate) const fn anytime(self) -> Self {
        self.with(Flags::LOADING).with(Flags::STALE)
    }

    pub(crate) const fn session(self) -> Self {
        self.anytime().with(Flags::NOSCRIPT).route(Route::Session)
    }

    pub(crate) const fn route(mut self, route: Route) -> Self {
        self.route = route;
        self
    }

    pub(crate) const fn effect(mut self, restate: Restate) -> Self {
        self.restate = Some(restate);
        self
    }

    /// It can store far more than its arguments, which may yet say how large its result can be.
    pub(crate) const fn grows_to(mut self, most: fn(&Args) -> Option<usize>) -> Self {
        self.growth = Some(most);
        self.with(Flags::AMPLIFIES)
    }

    /// It can block, but only if its arguments ask to.
    pub(crate) const fn blocks_if(mut self, asks_to_wait: fn(&Args) -> bool) -> Self {
        self.waits_if = Some(asks_to_wait);
        self.with(Flags::BLOCKING)
    }

    pub(crate) const fn keys(mut self, keys: &'static [KeySpec]) -> Self {
        self.keys = keys;
        self
    }

    /// Adds to the ACL categories that its flags and its family imply.
    pub(crate) const fn acl(mut self, categories: Categories) -> Self {
        self.categories = self.categories.union(categories);
        self
    }

    /// Hints for cluster clients, beyond those that its route implies.
    pub(crate) const fn tips(mut self, tips: &'static [&'static str]) -> Self {
        self.tips = tips;
        self
    }

    /// In `syntax`, `[x]` is optional, `(x)` is a group, `|` is a choice, `...` repeats what it
    /// follows, and capitals are literal.
    pub(crate) const fn doc(
        mut self,
        since: &'static str,
        syntax: &'static str,
        summary: &'static str,
    ) -> Self {
        (self.since, self.syntax, self.summary) = (since, syntax, summary);
        self
    }

    /// `len` counts the name too.
    #[inline(always)]
    pub(crate) fn accepts(&self, len: usize) -> bool {
        len as i64 == i64::from(self.arity) || (self.arity < 0 && len >= -self.arity as usize)
    }

    /// The indexes of the keys among `args`, or `None` if the arguments make no sense.
    pub fn key_indexes(&self, args: &Args) -> Option<impl Iterator<Item = usize>> {
        let ranges = self.keys.iter().map(|spec| spec.indexes(args, self.name_len));
        ranges.clone().all(|range| range.is_some()).then(|| ranges.flatten().flatten())
    }

    /// The same in one pass. For arguments that make no sense, it may give some all the same.
    #[inline]
    pub fn likely_key_indexes(&self, args: &Args) -> impl Iterator<Item = usize> {
        self.keys.iter().filter_map(|spec| spec.indexes(args, self.name_len)).flatten()
    }

    /// The shards that must be in hand to run it whole. They are in no order, and may repeat.
    pub fn shards_needed(&self, args: &Args, server: &Server) -> Vec<usize> {
        let placement = &server.placement;
        let reach = match self.route {
            Route::KeysAndPatterns(may_stray) if may_stray(args) => Reach::All,
            Route::Keys | Route::KeysAndPatterns(_) | Route::PerKey(_) | Route::SessionAndKeys => {
                let mut shards = Vec::new();
                let keys = self.likely_key_indexes(args).map(|index| args.key(index));
                keys.for_each(|key| shards.push(placement.shard_of(key)));
                return shards;
            }
            Route::Script(source) => match source.confined_keys(args, server) {
                Some(keys) => return keys.keys().map(|key| placement.shard_of(key)).collect(),
                None => Reach::All,
            },
            Route::EveryShard(_) => Reach::All,
            Route::Chosen(choose) => choose(args),
            Route::SessionOrAll(needs_all) if needs_all(args) => Reach::All,
            Route::Session | Route::SessionOrAll(_) | Route::Multi | Route::Exec => Reach::Anywhere,
        };
        match reach {
            Reach::All => (0..placement.shards).collect(),
            Reach::Shard(shard) if shard < placement.shards => vec![shard],
            Reach::Slot(slot) => vec![placement.shard_of_slot(slot)],
            Reach::Shard(_) | Reach::Anywhere => Vec::new(),
        }
    }

    /// Whether it may pause with its shards in hand, for which it needs a stack of its own.
    pub fn may_pause(&self) -> bool {
        matches!(self.route, Route::Script(_)) || self.name == "migrate"
    }

    /// For a row that amplifies: the most that this request makes its first key take, if known.
    pub fn most_growth(&self, args: &Args) -> Option<usize> {
        self.growth?(args)
    }

    /// For a row that can block: whether this request might.
    #[inline]
    pub fn may_wait(&self, args: &Args) -> bool {
        self.waits_if.is_none_or(|asks_to_wait| asks_to_wait(args))
    }

    pub fn has_no_keys(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether it is one of the quick commands that look for members of a collection by name.
    #[inline(always)]
    pub fn finds_members(&self) -> bool {
        const NAMED: Categories = Categories::HASH
            .union(Categories::SET)
            .union(Categories::SORTEDSET)
            .union(Categories::GEO);
        self.categories.intersects(NAMED)
            && (self.flags.contains(Flags::FAST) || self.quick_below > 0)
    }

    /// The memory that a request may need. Its framing takes about as much room as its keys'
    /// headers and table slots will.
    #[inline(always)]
    pub fn memory_for(&self, bytes: usize, words: usize) -> usize {
        if self.flags.contains(Flags::DENYOOM) { bytes + 4 * words } else { 0 }
    }

    /// How many arguments go with each key of a per-key command.
    pub fn key_step(&self) -> usize {
        self.keys.first().map_or(1, KeySpec::step)
    }

    /// Runs the command, and writes its reply or its error.
    #[inline(always)]
    pub fn execute(&'static self, cx: &mut Context, args: &Args, reply: &mut Reply) {
        let is_quick = args.len() < usize::from(self.quick_below) && !cx.times_all;
        match cx.counters.of(self).count_run(is_quick) {
            0 => self.run(cx, args, reply),
            runs => self.run_timed(cx, args, reply, runs),
        }
    }

    #[inline(never)]
    fn run_timed(&'static self, cx: &mut Context, args: &Args, reply: &mut Reply, runs: u64) {
        let clock = &cx.server.stopwatch;
        let start = clock.raw();
        self.run(cx, args, reply);
        let time = clock.delta(start, clock.raw());
        cx.counters.of(self).record(time, runs);
        cx.note_time(self, args, time);
    }

    #[inline(always)]
    fn run(&'static self, cx: &mut Context, args: &Args, reply: &mut Reply) {
        cx.command = self;
        let start = reply.mark();
        let outcome = if self.flags.contains(Flags::DENYOOM) && cx.is_full() {
            Err(Error::OutOfMemory)
        } else if cx.role != Role::Alone
            && self.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
        {
            cx.run_replicated(args, reply)
        } else {
            (self.handler)(cx, args, reply)
        };
        if let Err(error) = outcome {
            cx.counters.of(self).count_failure();
            cx.counters.count_error(&error);
            reply.truncate(start);
            reply.error(error);
        } else if cx.wait.is_some() {
            reply.truncate(start);
            cx.block(args, reply.protocol());
        } else if cx.tracks_reads && self.flags.contains(Flags::READONLY) {
            cx.track_reads(self, args);
        }
    }
}
