//! A cluster's list of members, and the rules among its settings.

use std::collections::HashSet;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::path::Path;

use toml_edit::Value;

use crate::error::StartError;
use crate::file;
use crate::syntax::{BadValue, Form, Syntax};
use crate::table::Settings;

pub const MAX_MEMBERS: usize = 1000;

/// Where clients reach one member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// A name in lower case, or an IP address with no brackets.
    pub host: String,
    pub port: u16,
}

impl Member {
    fn parse(word: &str) -> Option<Self> {
        let (host, port) = word.rsplit_once(':')?;
        let host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?.to_string(),
            None => is_host_name(host).then(|| host.to_ascii_lowercase())?,
        };
        let is_wildcard = host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
        Some(Self { host, port: port.parse().ok().filter(|port| *port != 0 && !is_wildcard)? })
    }
}

fn is_host_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    (1..=255).contains(&text.len()) && text.bytes().all(is_allowed)
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

pub(crate) struct Members;

impl Syntax<Vec<Member>> for Members {
    fn form(&self) -> Form {
        Form { list: true, ..Form::plain(format!("up to {MAX_MEMBERS} of `HOST:PORT`")) }
    }

    fn parse(&self, text: &str) -> Result<Vec<Member>, BadValue> {
        let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|w| !w.is_empty());
        let members: Option<Vec<_>> = words.take(MAX_MEMBERS + 1).map(Member::parse).collect();
        let members = members.ok_or(BadValue::Other(
            "each member must be a HOST:PORT that clients can reach, with an IPv6 address in \
             brackets",
        ))?;
        if members.len() > MAX_MEMBERS {
            return Err(BadValue::Other("there are too many members"));
        }
        let is_distinct = members.iter().collect::<HashSet<_>>().len() == members.len();
        is_distinct.then_some(members).ok_or(BadValue::Other("a member is listed twice"))
    }

    fn show(&self, value: &Vec<Member>) -> String {
        value.iter().map(Member::to_string).collect::<Vec<_>>().join(",")
    }

    fn to_toml(&self, value: &Vec<Member>) -> Value {
        value.iter().map(Member::to_string).collect()
    }
}

/// Cluster settings that do not go together.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ClusterError {
    #[error("the cluster's settings need `cluster-enabled yes`")]
    Disabled,
    #[error("`replicaof` is not allowed in cluster mode")]
    Replica,
    #[error("cluster mode needs `cluster-members`")]
    NoMembers,
    #[error("cluster mode needs `cluster-member-index`")]
    NoIndex,
    #[error("`cluster-member-index` counts from 0, and must be below the number of members, {0}")]
    NotListed(usize),
    #[error("`cluster-epoch` must change whenever `cluster-members` does")]
    SameEpoch,
    #[error("the members and the epoch come from `cluster-members-file`; edit that")]
    FromFile,
}

/// What all members must agree on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    pub members: Vec<Member>,
    /// Zero if there is none.
    pub epoch: u64,
}

impl Membership {
    /// Reads a settings file that gives `cluster-members`, and perhaps `cluster-epoch`.
    pub fn read(file: &Path) -> Result<Self, StartError> {
        let mut loaded = Settings::default();
        file::load(file, &mut loaded)?;
        let membership = loaded.membership();
        if membership.members.is_empty() || Settings::default().joined(&membership) != loaded {
            return Err(StartError::MembersFile(file.to_owned()));
        }
        Ok(membership)
    }
}

impl Settings {
    pub fn membership(&self) -> Membership {
        Membership { members: self.cluster_members.clone(), epoch: self.cluster_epoch }
    }

    /// These settings with what `cluster-members-file` now says.
    pub fn with_membership(&self, membership: &Membership) -> Result<Self, ClusterError> {
        let changed = self.joined(membership);
        changed.check_epoch(self).map(|()| changed)
    }

    fn joined(&self, Membership { members, epoch }: &Membership) -> Self {
        Self { cluster_members: members.clone(), cluster_epoch: *epoch, ..self.clone() }
    }

    fn check_epoch(&self, before: &Self) -> Result<(), ClusterError> {
        let is_reused = self.cluster_epoch != 0
            && self.cluster_epoch == before.cluster_epoch
            && self.cluster_members != before.cluster_members;
        if is_reused { Err(ClusterError::SameEpoch) } else { Ok(()) }
    }

    fn check_cluster(&self) -> Result<(), ClusterError> {
        let (has_members, has_index) =
            (!self.cluster_members.is_empty(), self.cluster_member_index >= 0);
        match (self.cluster_enabled, has_members, has_index) {
            (false, false, false) | (true, true, true) => Ok(()),
            (false, ..) => Err(ClusterError::Disabled),
            (true, false, _) => Err(ClusterError::NoMembers),
            (true, _, false) => Err(ClusterError::NoIndex),
        }
    }

    /// For CONFIG SET. A running member may be left out of the list, on its way to being stopped.
    pub(crate) fn check_cluster_change(&self, before: &Self) -> Result<(), ClusterError> {
        if self.cluster_members_file.is_some() && self.membership() != before.membership() {
            return Err(ClusterError::FromFile);
        }
        self.check_cluster().and(self.check_epoch(before))
    }

    /// For start-up, once every flag has been read.
    pub(crate) fn complete_cluster(&mut self) -> Result<(), StartError> {
        if let Some(file) = &self.cluster_members_file {
            *self = self.joined(&Membership::read(&self.dir.join(file))?);
        }
        self.check_cluster()?;
        if self.cluster_enabled {
            if self.cluster_member_index as usize >= self.cluster_members.len() {
                return Err(ClusterError::NotListed(self.cluster_members.len()).into());
            }
            if self.replicaof.is_some() {
                return Err(ClusterError::Replica.into());
            }
            self.databases = 1;
        }
        Ok(())
    }
}
