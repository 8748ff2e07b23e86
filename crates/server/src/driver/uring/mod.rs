//! The io_uring driver. Each socket has one multishot receive, and a whole turn's sends go to the
//! kernel in the same call that collects the next requests. A socket that brings long arguments is
//! polled and read instead, so that they go straight to where they will stay.
//!
//! The kernel reads and writes our memory while an operation runs. So a socket is closed only once
//! its operations have completed, and a `Uring` that has submitted any is never dropped.

mod buffers;
mod outgoing;

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use io_uring::types::{Fd, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};
use potsherd_engine::{Core, Intent, Update};

use super::{Network, Sockets, TURN_INPUT};
use crate::link::{Link, READ_BYTES};
use buffers::Buffers;
use outgoing::Outgoing;

const SUBMISSIONS: u32 = 512;
const COMPLETIONS: u32 = 4096;

/// The low bits of an operation's tag. The rest are its connection's slot.
const RECEIVE: u64 = 0;
const SEND: u64 = 1;
const CANCEL: u64 = 2;
const BELL: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Receiving {
    No,
    /// It will be, when its turn comes.
    Queued,
    Yes,
    Cancelled,
}

pub(super) struct Socket {
    link: Link,
    intent: Intent,
    receiving: Receiving,
    /// Whether its receive is only a poll.
    is_polled: bool,
    outgoing: Option<Outgoing>,
}

impl Socket {
    fn descriptor(&self) -> Fd {
        Fd(self.link.socket.as_raw_fd())
    }
}

impl From<Socket> for Link {
    fn from(socket: Socket) -> Self {
        socket.link
    }
}

pub(super) struct Uring {
    ring: IoUring,
    buffers: Buffers,
    sockets: Sockets<Socket>,
    /// Sockets that need a receive. Starting more than there are buffers would only make them fail.
    unarmed: VecDeque<usize>,
    is_bell_armed: bool,
    completions: Vec<cqueue::Entry>,
    /// The polled sockets that have input, and a buffer to read them with.
    readable: Vec<usize>,
    buffer: Vec<u8>,
}

impl Uring {
    pub(super) fn new(sockets: Sockets<Socket>) -> io::Result<Self> {
        // Deferring completions to our own calls needs Linux 6.1, the newest thing that we use.
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)?;
        // SAFETY: once a receive has been submitted, the `Uring` is never dropped.
        let buffers = unsafe { Buffers::register(&ring)? };
        let ((unarmed, completions, readable), buffer) = (Default::default(), vec![0; READ_BYTES]);
        Ok(Self {
            ring,
            buffers,
            sockets,
            unarmed,
            is_bell_armed: false,
            completions,
            readable,
            buffer,
        })
    }

    /// # Safety
    ///
    /// Whatever the operation points to must stay in place until it completes.
    #[inline]
    unsafe fn push(&mut self, operation: squeue::Entry, slot: usize, kind: u64) {
        let operation = operation.user_data((slot as u64) << 2 | kind);
        // SAFETY: the caller's promise.
        while unsafe { self.ring.submission().push(&operation) }.is_err() {
            check(self.ring.submit());
        }
    }

    #[inline]
    fn start_send(&mut self, slot: usize, may_wait: bool) {
        let socket = &mut self.sockets[slot];
        let descriptor = socket.descriptor();
        if let Some(outgoing) = &mut socket.outgoing {
            let operation = outgoing.operation(descriptor, may_wait);
            // SAFETY: `outgoing` is neither changed nor dropped before this send completes.
            unsafe { self.push(operation, slot, SEND) };
        }
    }

    /// Brings a socket's operations into line with the engine's intent for it.
    #[inline]
    fn follow_intent(&mut self, core: &mut Core, slot: usize) {
        let socket = &mut self.sockets[slot];
        match (socket.intent, socket.receiving) {
            (Intent::Read, Receiving::No) => {
                socket.receiving = Receiving::Queued;
                self.unarmed.push_back(slot);
            }
            (Intent::Pause | Intent::Close, Receiving::Yes) => {
                socket.receiving = Receiving::Cancelled;
                self.cancel(slot, RECEIVE);
            }
            (Intent::Close, Receiving::No) if socket.outgoing.is_none() => {
                self.sockets.close(core, slot);
            }
            // Not `shutdown`: a socket that is shut down never reopens its window, and then a
            // client that is still sending would wait for a minute to be reset.
            (Intent::Close, Receiving::No) => self.cancel(slot, SEND),
            _ => {}
        }
    }

    fn cancel(&mut self, slot: usize, kind: u64) {
        let cancel = opcode::AsyncCancel::new((slot as u64) << 2 | kind).build();
        // SAFETY: it points to nothing.
        unsafe { self.push(cancel, slot, CANCEL) };
    }

    fn arm(&mut self, core: &mut Core) {
        if !std::mem::replace(&mut self.is_bell_armed, true) {
            // Each ring is an event, so the bell need never be read.
            let bell = Fd(self.sockets.door().bell.as_raw_fd());
            let watch = opcode::PollAdd::new(bell, libc::POLLIN as u32).multi(true).build();
            // SAFETY: it points to nothing.
            unsafe { self.push(watch, 0, BELL) };
        }
        for _ in 0..buffers::COUNT {
            let Some(slot) = self.unarmed.pop_front() else { break };
            let socket = &mut self.sockets[slot];
            if socket.intent == Intent::Read {
                (socket.receiving, socket.is_polled) =
                    (Receiving::Yes, core.expects_long_input(slot));
                let receive = match socket.is_polled {
                    true => opcode::PollAdd::new(socket.descriptor(), libc::POLLIN as u32).build(),
                    false => opcode::RecvMulti::new(socket.descriptor(), buffers::GROUP).build(),
                };
                // SAFETY: it writes only to the provided buffers, which outlive it.
                unsafe { self.push(receive, slot, RECEIVE) };
            } else {
                socket.receiving = Receiving::No;
                self.follow_intent(core, slot);
            }
        }
    }

    #[inline]
    fn on_receive(&mut self, core: &mut Core, slot: usize, completion: &cqueue::Entry) {
        let result = completion.result();
        if let Some(id) = cqueue::buffer_select(completion.flags()) {
            let (len, link) = (result.max(0) as usize, &mut self.sockets[slot].link);
            // SAFETY: both come from this completion, which is handled once.
            unsafe { self.buffers.consume(id, len, |bytes| link.received(core, slot, bytes)) };
        }
        let socket = &mut self.sockets[slot];
        if cqueue::more(completion.flags()) {
            if socket.receiving == Receiving::Yes && core.expects_long_input(slot) {
                socket.receiving = Receiving::Cancelled;
                self.cancel(slot, RECEIVE);
            }
            return;
        }
        if socket.is_polled && result > 0 && socket.intent == Intent::Read {
            return self.readable.push(slot);
        }
        socket.receiving = Receiving::No;
        if result <= 0 && !matches!(-result, libc::ENOBUFS | libc::ECANCELED) {
            if result == 0 { core.input_ended(slot) } else { core.broken(slot) }
        } else {
            self.follow_intent(core, slot);
        }
    }

    /// Those that do not fit in this turn are first in the next.
    fn read_polled(&mut self, core: &mut Core) {
        let (mut readable, mut served, mut input) = (std::mem::take(&mut self.readable), 0, 0);
        while let Some(&slot) = readable.get(served).filter(|_| input < TURN_INPUT) {
            input += self.sockets[slot].link.read(core, slot, &mut self.buffer).0;
            served += 1;
        }
        readable.rotate_left(served);
        for slot in readable.drain(..) {
            self.sockets[slot].receiving = Receiving::No;
            self.follow_intent(core, slot);
        }
        self.readable = readable;
    }

    #[inline]
    fn on_send(&mut self, core: &mut Core, slot: usize, result: i32) {
        let socket = &mut self.sockets[slot];
        let outgoing = socket.outgoing.as_mut().expect("a send was running");
        match usize::try_from(result) {
            _ if socket.intent == Intent::Close => core.broken(slot),
            Ok(len) if outgoing.advance(len) => {
                socket.outgoing = socket.link.sent(core, slot).map(Outgoing::new);
                return self.start_send(slot, false);
            }
            Ok(_) if !outgoing.has_filled_socket() => return self.start_send(slot, false),
            _ if result >= 0 || -result == libc::EAGAIN => {
                core.congested(slot);
                return self.start_send(slot, true);
            }
            _ => core.broken(slot),
        }
        socket.outgoing = None;
    }

    fn on_bell(&mut self, core: &mut Core, completion: &cqueue::Entry) {
        self.is_bell_armed = cqueue::more(completion.flags());
        let new_socket = |link| Socket {
            link,
            intent: Intent::Read,
            receiving: Receiving::No,
            is_polled: false,
            outgoing: None,
        };
        while let Some(slot) = self.sockets.adopt(core, new_socket) {
            self.follow_intent(core, slot);
        }
    }
}

impl Network for Uring {
    fn send(&mut self, core: &mut Core) {
        while let Some(Update { slot, output, intent }) = core.next_update() {
            let socket = &mut self.sockets[slot];
            socket.intent = intent;
            if let Some(output) = output.and_then(|it| socket.link.send(core, slot, it)) {
                socket.outgoing = Some(Outgoing::new(output));
                self.start_send(slot, false);
            }
            self.follow_intent(core, slot);
        }
        self.arm(core);
    }

    fn receive(&mut self, core: &mut Core, wait: Option<Duration>) {
        check(match wait.filter(|_| self.unarmed.is_empty()).map(Timespec::from) {
            Some(time) => {
                self.ring.submitter().submit_with_args(1, &SubmitArgs::new().timespec(&time))
            }
            None => self.ring.submit(),
        });
        core.woke();
        let mut completions = std::mem::take(&mut self.completions);
        completions.extend(self.ring.completion());
        let ran_out = completions.iter().any(|completion| -completion.result() == libc::ENOBUFS);
        for completion in completions.drain(..) {
            let slot = (completion.user_data() >> 2) as usize;
            match completion.user_data() & 3 {
                RECEIVE => self.on_receive(core, slot, &completion),
                SEND => self.on_send(core, slot, completion.result()),
                BELL => self.on_bell(core, &completion),
                _ => {}
            }
        }
        self.completions = completions;
        self.read_polled(core);
        self.buffers.adjust(ran_out);
        if ran_out {
            // The first in line took the buffers, so it must not be first again.
            self.unarmed.rotate_left(self.unarmed.len().min(1));
        }
    }
}

/// Passes over the errors that only mean "call again".
fn check(outcome: io::Result<usize>) {
    if let Err(error) = outcome {
        let code = error.raw_os_error();
        let is_passing =
            matches!(code, Some(libc::ETIME | libc::EINTR | libc::EBUSY | libc::EAGAIN));
        assert!(is_passing, "io_uring failed: {error}");
    }
}
