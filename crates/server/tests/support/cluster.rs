//! Several servers as one cluster.

use potsherd_harness::{Client, Port, Server, ServerBuilder};

use super::{Setup, Talk};

/// The addresses that members may have. Not all need be running.
pub(crate) struct Roster(pub(crate) Vec<Port>);

impl Roster {
    pub(crate) fn new(len: usize) -> Self {
        Self((0..len).map(|_| Port::reserve().unwrap()).collect())
    }

    /// The first `len` addresses, as `cluster-members` takes them.
    pub(crate) fn list(&self, len: usize) -> String {
        self.0[..len].iter().map(|port| port.address.to_string()).collect::<Vec<_>>().join(",")
    }

    /// It has yet to be given the list.
    pub(crate) fn unlisted(&self, setup: Setup, index: usize) -> ServerBuilder {
        let flags = ["--cluster-enabled", "yes", "--cluster-member-index", &index.to_string()];
        setup.builder().port(&self.0[index]).args(flags)
    }

    pub(crate) fn member(&self, setup: Setup, index: usize, len: usize) -> ServerBuilder {
        self.unlisted(setup, index).args(["--cluster-members", &self.list(len)])
    }

    pub(crate) fn start(&self, setup: Setup, len: usize) -> Vec<Server> {
        (0..len).map(|index| self.member(setup, index, len).start().unwrap()).collect()
    }

    pub(crate) fn resizing(&self, len: usize) -> String {
        format!("CONFIG SET cluster-members {}", self.list(len))
    }

    pub(crate) fn resize(&self, client: &mut Client, len: usize) {
        client.check(&self.resizing(len), "+OK");
    }
}
