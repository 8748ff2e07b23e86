//! The glommio executor that runs a core's tasks: the network's turn, and one for each chore.
//! No other module names glommio.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use glommio::sync::Semaphore;
use glommio::{Latency, LocalExecutor, LocalExecutorBuilder, Placement, Shares};
use potsherd_engine::{Chore, Core};

/// The network's task queue has 1,000.
const BACKGROUND_SHARES: usize = 250;

pub(super) struct Executor(Box<LocalExecutor>);

impl Executor {
    pub(super) fn new() -> io::Result<Self> {
        // The thread is already pinned, within its affinity mask, which glommio would ignore.
        // Sockets use a ring of our own, so the executor's rings and buffers can be tiny.
        let builder = LocalExecutorBuilder::new(Placement::Unbound).io_memory(0).ring_depth(16);
        let executor = builder.make().map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(Box::new(executor)))
    }

    /// Calls `exchange` until it returns false. That sleeps in our own ring, and only when no chore
    /// is due. The executor itself never sleeps, as that costs a barrier across the whole process.
    pub(super) fn run(
        self,
        core: Core<'static>,
        mut exchange: impl FnMut(&mut Core<'static>) -> bool + 'static,
    ) {
        let core = Rc::new(RefCell::new(core));
        self.0.run(async move {
            let executor = glommio::executor();
            let shares = Shares::Static(BACKGROUND_SHARES);
            let background = executor.create_task_queue(shares, Latency::NotImportant, "chores");
            let done = Rc::new(Semaphore::new(0));
            let chores = Chore::ALL.map(|chore| {
                let steps = Rc::new(Semaphore::new(0));
                let work = work(core.clone(), chore, steps.clone(), done.clone());
                let task = glommio::spawn_local_into(work, background);
                (chore, steps, task.expect("the queue exists"))
            });
            while exchange(&mut core.borrow_mut()) {
                let mut has_chores = false;
                for (chore, steps, _) in &chores {
                    if core.borrow().is_due(*chore) {
                        // At most one step a turn, however much of its share a chore has saved up.
                        steps.signal(u64::from(steps.available() == 0));
                        has_chores = true;
                    }
                }
                if has_chores && core.borrow().was_quiet() {
                    // Merely yielding would have the network spend its share on empty turns.
                    _ = done.try_acquire(done.available());
                    _ = done.acquire(1).await;
                } else if has_chores {
                    executor.yield_task_queue_now().await;
                }
            }
        });
    }
}

async fn work(
    core: Rc<RefCell<Core<'static>>>,
    chore: Chore,
    steps: Rc<Semaphore>,
    done: Rc<Semaphore>,
) {
    while steps.acquire(1).await.is_ok() {
        core.borrow_mut().work_on(chore);
        done.signal(1);
    }
}
