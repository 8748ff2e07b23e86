//! A history of changes: its name, and its latest bytes.

use potsherd_keyspace::Db;

use super::backlog::Backlog;

pub(super) const ID_LEN: usize = 40;
/// An id starts with this many digits for its server's port, and as many again for its run.
const MARK_LEN: usize = 8;

/// A point in a history, from which a replica can go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub id: String,
    /// How many bytes of the stream lie before it.
    pub offset: u64,
    /// The database that the stream had selected.
    pub db: Db,
}

impl Bookmark {
    pub fn new(id: &str, offset: u64, db: Db) -> Option<Self> {
        let is_valid = is_id(id) && i64::try_from(offset).is_ok();
        is_valid.then(|| Self { id: id.to_owned(), offset, db })
    }
}

pub(super) fn is_id(text: &str) -> bool {
    text.len() == ID_LEN && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub(super) struct History {
    pub(super) id: String,
    /// The id that it had before, and the offset up to which that one holds.
    pub(super) former: Option<(String, u64)>,
    pub(super) backlog: Backlog,
    /// Unset if the next effect must select its database in any case.
    pub(super) db: Option<Db>,
    /// The end of the latest effect. What follows only keeps the links alive.
    pub(super) last_effect: u64,
}

impl History {
    pub(super) fn starting_at(Bookmark { id, offset, db }: Bookmark) -> Self {
        let backlog = Backlog::starting_at(offset);
        Self { id, former: None, backlog, db: Some(db), last_effect: offset }
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark { id: self.id.clone(), offset: self.backlog.end(), db: self.db.unwrap_or(0) }
    }

    /// From here on, the history has another author.
    pub(super) fn rename(&mut self, id: String) {
        self.former = Some((std::mem::replace(&mut self.id, id), self.backlog.end()));
    }

    /// Whether a replica that has got this far can be sent the rest.
    pub(super) fn continues(&self, id: &[u8], offset: u64) -> bool {
        let was_ours = |(former, end): &(String, u64)| former.as_bytes() == id && offset <= *end;
        (self.id.as_bytes() == id || self.former.as_ref().is_some_and(was_ours))
            && (self.backlog.start()..=self.backlog.end()).contains(&offset)
    }
}

/// Names this server's histories so that it will know them after a restart, with nothing on disk.
pub(super) struct Author(String);

impl Author {
    pub(super) fn new(port: u16) -> Self {
        let port_mark = (u32::from(port) + 1).wrapping_mul(0x9e37_79b9);
        Self(format!("{port_mark:08x}{:08x}", fastrand::u32(..)))
    }

    pub(super) fn new_id(&self) -> String {
        self.0.chars().chain(std::iter::repeat_with(|| fastrand::digit(16))).take(ID_LEN).collect()
    }

    /// Whether a history was written by another run of a server on this port.
    pub(super) fn has_forgotten(&self, id: &[u8]) -> bool {
        let own = self.0.as_bytes();
        id.starts_with(&own[..MARK_LEN]) && !id.starts_with(own)
    }
}
