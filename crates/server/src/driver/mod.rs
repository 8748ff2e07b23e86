//! The two thin drivers, which move bytes between sockets and a core's engine.

mod epoll;
mod executor;
#[allow(unsafe_code)]
mod uring;
mod vigil;

use std::io;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use potsherd_engine::{Chore, Core};

use crate::admission::Arrival;
use crate::host::{Door, Process};
use crate::link::Link;
use vigil::Vigil;

/// The most slices of output that one system call sends.
const MAX_SLICES: usize = 256;
/// About the most that a turn takes in. More would only wait in buffers, at the keys' expense.
const TURN_INPUT: usize = 512 << 10;

pub(crate) struct Driver {
    process: Arc<Process>,
    kind: Kind,
}

enum Kind {
    Uring(executor::Executor, Box<uring::Uring>),
    Epoll(epoll::Epoll),
}

impl Driver {
    /// Must be called on the thread that will run it.
    pub(crate) fn new(process: Arc<Process>, core: usize, use_uring: bool) -> io::Result<Self> {
        let kind = if use_uring {
            let network = Box::new(uring::Uring::new(Sockets::new(process.clone(), core))?);
            Kind::Uring(executor::Executor::new()?, network)
        } else {
            Kind::Epoll(epoll::Epoll::new(Sockets::new(process.clone(), core))?)
        };
        Ok(Self { process, kind })
    }

    /// Returns when the server stops. Nothing is freed then: the process is about to end, which is
    /// quicker, and the kernel may still be using the ring's buffers.
    pub(crate) fn run(self, mut core: Core<'static>) {
        let (process, mut vigil) = (self.process, Vigil::default());
        match self.kind {
            Kind::Uring(executor, network) => {
                let network = Box::leak(network);
                executor.run(core, move |core| exchange(network, core, &process, &mut vigil));
            }
            Kind::Epoll(mut network) => {
                while exchange(&mut network, &mut core, &process, &mut vigil) {
                    for chore in Chore::ALL {
                        if core.is_due(chore) {
                            core.work_on(chore);
                        }
                    }
                }
            }
        }
    }
}

trait Network {
    /// Acts on the core's updates.
    fn send(&mut self, core: &mut Core);
    /// Gives the core what has arrived, after sleeping for up to `wait` if nothing has.
    /// It tells the core that it is awake as soon as the kernel returns.
    fn receive(&mut self, core: &mut Core, wait: Option<Duration>);
}

/// One turn of a core's loop. Returns whether to go on.
fn exchange(
    network: &mut impl Network,
    core: &mut Core,
    process: &Process,
    vigil: &mut Vigil,
) -> bool {
    let (goes_on, is_draining) = (!process.is_stopping(), process.is_draining());
    core.turn();
    if is_draining {
        core.dismiss_finished();
    }
    network.send(core);
    // A CPU that is shared, or rationed, has better uses than waiting.
    let stays_awake =
        process.is_pinned.load(Relaxed) && vigil.goes_on(core.traffic(), Instant::now);
    let wait = if goes_on && !stays_awake { core.try_to_sleep() } else { None };
    network.receive(core, wait);
    goes_on
}

/// A driver's state for each connection, under the slots that the engine chose.
struct Sockets<T> {
    process: Arc<Process>,
    core: usize,
    by_slot: Vec<Option<T>>,
}

impl<T> Sockets<T> {
    fn new(process: Arc<Process>, core: usize) -> Self {
        Self { process, core, by_slot: Vec::new() }
    }

    fn door(&self) -> &Door {
        &self.process.doors[self.core]
    }

    /// Opens the next connection that the acceptor has sent, and returns its slot.
    fn adopt(&mut self, core: &mut Core, state: impl FnOnce(Link) -> T) -> Option<usize> {
        let Arrival { link, peer, input } = self.door().arrivals.try_recv().ok()?;
        let slot = core.open(peer);
        self.by_slot.resize_with(self.by_slot.len().max(slot + 1), || None);
        link.opened(core, slot, &input);
        self.by_slot[slot] = Some(state(link));
        Some(slot)
    }

    fn contains(&self, slot: usize) -> bool {
        self.by_slot[slot].is_some()
    }

    fn close(&mut self, core: &mut Core, slot: usize)
    where
        T: Into<Link>,
    {
        core.release(slot);
        self.door().connections.fetch_sub(1, Relaxed);
        self.by_slot[slot].take().expect("the connection is open").into().close(&[]);
    }
}

impl<T> Index<usize> for Sockets<T> {
    type Output = T;

    fn index(&self, slot: usize) -> &T {
        self.by_slot[slot].as_ref().expect("the connection is open")
    }
}

impl<T> IndexMut<usize> for Sockets<T> {
    fn index_mut(&mut self, slot: usize) -> &mut T {
        self.by_slot[slot].as_mut().expect("the connection is open")
    }
}
