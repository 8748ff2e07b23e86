//! A connection as commands see it.

use std::fmt;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use potsherd_keyspace::{Db, Waiter as _};
use potsherd_resp::{Protocol, Reply};

use super::channels::Subscriptions;
use super::lock;
use crate::acl::{DEFAULT_USER, User};
use crate::families::{Tracking, Watch};
use crate::replication::Handshake;
use crate::{ClientAddress, Letter, Mail, Server, Transaction, Waiter};

#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub remote: SocketAddr,
    pub local: SocketAddr,
    pub descriptor: i32,
    /// The Unix socket that it came by, if any. Both addresses are then the loopback one.
    pub path: Option<&'static Path>,
}

impl Peer {
    /// The remote and the local address, as CLIENT LIST gives them.
    pub(crate) fn addresses(&self) -> [String; 2] {
        let name = |address: SocketAddr| match self.path {
            Some(path) => format!("{}:0", path.display()),
            None => address.to_string(),
        };
        [self.remote, self.local].map(name)
    }
}

/// As MONITOR gives it.
impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path {
            Some(path) => write!(f, "unix:{}", path.display()),
            None => self.remote.fmt(f),
        }
    }
}

/// What other connections can learn about this one. Its own core keeps it up to date.
pub struct Client {
    pub address: ClientAddress,
    pub(crate) peer: Peer,
    pub(crate) created: u64,
    pub last_active: AtomicU64,
    /// The id of its last command plus one, or zero.
    pub last_command: AtomicUsize,
    pub input_bytes: AtomicUsize,
    pub output_bytes: AtomicUsize,
    /// How many commands it has queued since MULTI, or -1.
    pub queued: AtomicIsize,
    pub queued_bytes: AtomicUsize,
    /// Whether it has been chosen to go, for the memory that it holds.
    pub(crate) is_dropped: AtomicBool,
    profile: Mutex<Profile>,
}

#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub(crate) name: String,
    /// As it was at login, if there has been one.
    pub(crate) user: Option<Arc<User>>,
    pub(crate) library: String,
    pub(crate) library_version: String,
    pub(crate) db: Db,
    pub(crate) protocol: Protocol,
    pub(crate) no_touch: bool,
    pub(crate) no_evict: bool,
    pub(crate) is_monitor: bool,
    pub(crate) is_replica: bool,
    /// Whether it stands for this server's link to its primary.
    pub(crate) is_primary: bool,
    pub(crate) handshake: Option<Box<Handshake>>,
    /// How many, by topic.
    pub(crate) subscriptions: [usize; 3],
    pub(crate) tracking: Option<Tracking>,
    pub(crate) watched_keys: usize,
    pub(crate) waiter: Option<Arc<Waiter>>,
}

impl Profile {
    pub(crate) fn user_name(&self) -> &str {
        self.user.as_ref().map_or(DEFAULT_USER, |user| &user.name)
    }

    pub(crate) fn is_subscribed(&self) -> bool {
        self.subscriptions != [0; 3]
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.waiter.as_ref().is_some_and(|waiter| waiter.is_waiting())
    }

    pub(crate) fn waiting(&self) -> Option<Arc<Waiter>> {
        self.waiter.clone().filter(|_| self.is_blocked())
    }
}

impl Client {
    pub(crate) fn new(address: ClientAddress, peer: Peer, now: u64) -> Self {
        Self {
            address,
            peer,
            created: now,
            last_active: now.into(),
            last_command: 0.into(),
            input_bytes: 0.into(),
            output_bytes: 0.into(),
            queued: (-1).into(),
            queued_bytes: 0.into(),
            is_dropped: false.into(),
            profile: Mutex::default(),
        }
    }

    pub fn set_waiter(&self, waiter: Option<Arc<Waiter>>) {
        self.profile().waiter = waiter;
    }

    pub(crate) fn profile(&self) -> MutexGuard<'_, Profile> {
        lock(&self.profile)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyMode {
    On,
    Off,
    SkipNext,
}

/// The state that a connection's own commands change.
pub struct Session {
    pub client: Arc<Client>,
    pub db: Db,
    pub protocol: Protocol,
    pub touch: bool,
    pub replies: ReplyMode,
    pub(crate) authenticated: bool,
    pub user: Arc<User>,
    /// The connection ends once its replies are sent.
    pub closing: bool,
    pub transaction: Option<Box<Transaction>>,
    pub(crate) watch: Option<Box<Watch>>,
    pub(crate) subscriptions: Option<Box<Subscriptions>>,
    pub(crate) tracking: Option<Box<Tracking>>,
    pub is_monitor: bool,
    pub is_replica: bool,
    pub no_evict: bool,
}

impl Session {
    pub fn new(client: Arc<Client>, server: &Server) -> Self {
        let user = server.acl.default_user();
        Self {
            client,
            db: 0,
            protocol: Protocol::Resp2,
            touch: true,
            replies: ReplyMode::On,
            authenticated: user.is_open(),
            user,
            closing: false,
            transaction: None,
            watch: None,
            subscriptions: None,
            tracking: None,
            is_monitor: false,
            is_replica: false,
            no_evict: false,
        }
    }

    #[inline]
    pub fn is_authenticated(&self) -> bool {
        self.authenticated || self.user.is_open()
    }

    /// Takes the session away for a batch that may pause. Mail waits for the batch to end.
    pub fn lend(&mut self) -> Self {
        Self {
            client: self.client.clone(),
            user: self.user.clone(),
            transaction: self.transaction.take(),
            watch: self.watch.take(),
            subscriptions: self.subscriptions.take(),
            tracking: self.tracking.take(),
            ..*self
        }
    }

    pub fn take_back(&mut self, lent: Self) {
        *self = Self { closing: self.closing || lent.closing, ..lent };
    }

    /// Withdraws from everything that would send it mail.
    pub fn leave(&mut self, server: &Server) {
        self.end_transaction();
        self.unsubscribe_from_all(server);
        self.stop_tracking(server);
        if self.is_replica {
            server.replication.detach(self.client.address.id);
        }
        if std::mem::take(&mut self.is_monitor) {
            server.monitors.set(self.client.address, None);
        }
    }

    /// Writes out a letter that is for the client itself, unless it is no longer wanted.
    /// Returns any mail to pass on.
    #[inline]
    pub fn read_out(&mut self, letter: Letter, server: &Server, reply: &mut Reply) -> Option<Mail> {
        match letter {
            Letter::Unblock(replies) if self.replies != ReplyMode::Off => reply.encoded(&replies),
            Letter::Message(message) if self.subscriptions.as_ref()?.wants(&message) => {
                message.write(reply)
            }
            Letter::Invalidate(notice) => return self.invalidate(notice, server, reply),
            Letter::SlotsLost => return self.leave_lost_slots(server, reply),
            Letter::Monitor(line) if self.is_monitor => reply.status(line),
            _ => {}
        }
        None
    }

    /// Shows other connections what a command has changed.
    pub fn publish(&self) {
        let mut profile = self.client.profile();
        (profile.db, profile.protocol, profile.no_touch) = (self.db, self.protocol, !self.touch);
        profile.watched_keys = self.watch.as_ref().map_or(0, |watch| watch.keys.len());
        (profile.no_evict, profile.is_monitor) = (self.no_evict, self.is_monitor);
        profile.is_replica = self.is_replica;
        profile.subscriptions = self.subscription_counts();
        profile.tracking = self.tracking.as_deref().cloned();
    }
}
