//! What a running script needs from the server.

use std::ops::ControlFlow;

use potsherd_resp::{Reply, Span};

pub trait Host {
    /// Runs a command, and writes its reply or its error.
    fn call(&mut self, request: &Request, reply: &mut Reply);
    /// Whether the script's user may run a command. An error is the text of an error reply.
    fn permits(&mut self, request: &Request) -> Result<bool, String>;
    /// Whether the commands that follow are to reach replicas.
    fn replicate(&mut self, is_wanted: bool);
    /// Called many times a millisecond while a script runs. The host may do other work before it
    /// returns, other scripts included. A break kills the script.
    fn checkpoint(&mut self) -> ControlFlow<()>;
}

/// A command's name and arguments.
#[derive(Default)]
pub struct Request {
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
}

impl Request {
    #[inline]
    pub fn push(&mut self, word: &[u8]) {
        self.spans.push(Span::new(self.bytes.len(), word.len()));
        self.bytes.extend_from_slice(word);
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }
}

// Lua's callbacks are made once, so they cannot borrow the host of each run. The slot is empty
// while the host is in use, which is what lets a host switch stacks and run another script.
scoped_tls_hkt::scoped_thread_local!(pub(crate) static mut HOST: for<'a> &'a mut (dyn Host + 'a));
