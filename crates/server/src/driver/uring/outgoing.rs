//! Output that the kernel is sending.

use io_uring::opcode;
use io_uring::squeue::Entry;
use io_uring::types::Fd;
use potsherd_resp::Output;

use crate::driver::MAX_SLICES;

/// What an operation points to is all on the heap, so this can move while the operation runs.
pub(super) struct Outgoing {
    output: Output,
    sent: usize,
    /// Where the latest operation would end, if the socket took all of it.
    offered: usize,
    message: Option<Box<(libc::msghdr, Vec<libc::iovec>)>>,
}

impl Outgoing {
    pub(super) fn new(output: Output) -> Self {
        Self { output, sent: 0, offered: 0, message: None }
    }

    /// Returns whether everything has gone.
    pub(super) fn advance(&mut self, len: usize) -> bool {
        self.sent += len;
        self.sent == self.output.len()
    }

    pub(super) fn has_filled_socket(&self) -> bool {
        self.sent < self.offered
    }

    /// An operation that sends the rest. Without `may_wait`, it fails if the socket is full.
    #[inline]
    pub(super) fn operation(&mut self, socket: Fd, may_wait: bool) -> Entry {
        let flags = libc::MSG_NOSIGNAL | if may_wait { 0 } else { libc::MSG_DONTWAIT };
        if let Some(bytes) = self.output.contiguous() {
            let rest = &bytes[self.sent..];
            let len = rest.len().min(i32::MAX as usize);
            self.offered = self.sent + len;
            return opcode::Send::new(socket, rest.as_ptr(), len as u32).flags(flags).build();
        }
        let vector = |slice: &[u8]| libc::iovec {
            iov_base: slice.as_ptr().cast_mut().cast(),
            iov_len: slice.len(),
        };
        let vectors = Vec::from_iter(self.output.slices(self.sent).take(MAX_SLICES).map(vector));
        self.offered = self.sent + vectors.iter().map(|vector| vector.iov_len).sum::<usize>();
        // SAFETY: all zeros is a valid `msghdr`, with no address and no control data.
        let header = unsafe { std::mem::zeroed() };
        let (header, vectors) = &mut **self.message.insert(Box::new((header, vectors)));
        (header.msg_iov, header.msg_iovlen) = (vectors.as_mut_ptr(), vectors.len() as _);
        opcode::SendMsg::new(socket, header).flags(flags as u32).build()
    }
}
