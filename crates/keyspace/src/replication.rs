//! A shard's part in replication. On a primary it notes what it removes of its own accord. On a
//! replica it removes nothing of its own accord.

use potsherd_settings::Settings;
use potsherd_store::{HashMut, HashRef, Position};

use crate::{Db, EventClass, Place, Shard};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A primary that keeps no history, because no replica needs one.
    Alone,
    Primary,
    Replica,
}

/// A key that was evicted or has expired, or some fields that have.
pub struct Lapse {
    pub db: Db,
    pub name: Box<[u8]>,
    /// Empty if the whole key has gone.
    pub fields: Vec<Box<[u8]>>,
}

/// Where a shard is in the one order of all rounds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn {
    /// The number of the latest round that had one.
    pub round: u64,
    /// How many reports of effects that round makes in all. Zero once this shard has made its own.
    pub reports: usize,
}

#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) is_replica: bool,
    pub(crate) is_kept: bool,
    turn: Turn,
    lapses: Vec<Lapse>,
    /// The fields of the next lapse.
    fields: Vec<Box<[u8]>>,
    /// Keys whose deadline a rule has chosen, which their command does not say.
    deadlines: Vec<(Db, Box<[u8]>)>,
    /// How many of the shard's changes were lapses.
    changes: u64,
}

impl Journal {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { is_replica: settings.replicaof.is_some(), ..Self::default() }
    }

    pub(crate) fn note_deadline(&mut self, db: Db, name: &[u8]) {
        if self.is_kept && self.deadlines.last().is_none_or(|last| (last.0, &*last.1) != (db, name))
        {
            self.deadlines.push((db, name.into()));
        }
    }

    pub(crate) fn note_field(&mut self, name: &[u8]) {
        if self.is_kept {
            self.fields.push(name.into());
        }
    }
}

impl Shard {
    #[inline]
    pub fn role(&self) -> Role {
        match self.journal {
            Journal { is_replica: true, .. } => Role::Replica,
            Journal { is_kept: true, .. } => Role::Primary,
            _ => Role::Alone,
        }
    }

    pub fn keep_journal(&mut self, is_kept: bool) {
        self.journal.is_kept = is_kept;
    }

    #[inline]
    pub fn turn(&mut self) -> &mut Turn {
        &mut self.journal.turn
    }

    #[inline]
    pub fn has_lapses(&self) -> bool {
        !self.journal.lapses.is_empty()
    }

    pub fn take_lapses(&mut self) -> impl Iterator<Item = Lapse> {
        self.journal.lapses.drain(..)
    }

    /// The next key whose deadline a rule has chosen, with that deadline.
    #[inline]
    pub fn take_ruled_deadline(&mut self) -> Option<(Db, Box<[u8]>, u64)> {
        loop {
            let (db, name) = self.journal.deadlines.pop()?;
            if let Some(deadline) =
                self.peek(db, self.hasher.key(&name)).and_then(|it| it.deadline())
            {
                return Some((db, name, deadline));
            }
        }
    }

    /// While a journal is kept, this moves only when a command changes something.
    #[inline]
    pub fn commanded_changes(&self) -> u64 {
        self.stats.changes.wrapping_sub(self.journal.changes)
    }

    /// Until the time is next set, no deadline has passed. A primary's commands run like this,
    /// because only the primary says when a key has gone.
    pub fn suspend_deadlines(&mut self) {
        self.now = 0;
    }

    #[inline(never)]
    pub(crate) fn note_lapse(&mut self, db: Db, at: Position) {
        self.journal.changes += 1;
        let name = self.dbs[usize::from(db)].get(at).name().into();
        let fields = std::mem::take(&mut self.journal.fields);
        self.journal.lapses.push(Lapse { db, name, fields });
    }
}

impl Place<'_> {
    /// The time by which deadlines have passed.
    #[inline]
    pub fn now(&self) -> u64 {
        self.shard.now
    }

    /// Removes those of the named fields that have expired, and that a large hash only hides. A
    /// replica still has them, so it must be told before a command treats them as missing.
    #[cold]
    pub fn expire_named_fields<'n>(&mut self, names: impl Iterator<Item = &'n [u8]>) {
        let (Some(at), shard) = (&mut self.at, &mut *self.shard) else { return };
        let dict = &mut shard.dbs[usize::from(self.db)];
        let (mut hash, mut expired) = (HashMut::new(dict, at, shard.thresholds.hash, 0), 0);
        for name in names {
            let deadline = hash.get().field(name).and_then(|field| field.deadline);
            if deadline.is_some_and(|deadline| deadline < shard.now) {
                hash.remove(name);
                shard.journal.note_field(name);
                expired += 1;
            }
        }
        if expired == 0 {
            return;
        }
        let at = *at;
        shard.stats.expired_fields += expired;
        shard.changed_at(self.db, at, EventClass::Hash, "hexpired");
        if HashRef::new(shard.dbs[usize::from(self.db)].get(at), 0).is_empty() {
            shard.changed_at(self.db, at, EventClass::Generic, "del");
            self.remove();
        }
    }
}
