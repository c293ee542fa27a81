//! Lets a partition's thread wait for other threads, a deadline and a descriptor all at once.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::sleep_state::SleepState;
use super::wake_list::WakeList;

pub(crate) struct Signal {
    pub(crate) tasks: WakeList,
    state: CachePadded<SleepState>,
    bell: OwnedFd,
}

impl Signal {
    pub(crate) fn new(tasks: usize) -> io::Result<Arc<Self>> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::new(Self { tasks: WakeList::new(tasks), state: SleepState::new().into(), bell }))
    }

    /// Makes the thread look for work again. This is a system call only if it sleeps.
    pub(crate) fn wake(&self) {
        if self.state.notify() {
            // This fails only if the counter is full, which wakes the thread too.
            let _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
        }
    }

    /// Sleeps until a wake-up, the deadline, or until the descriptor is readable.
    pub(crate) fn sleep(&self, deadline: Option<Instant>, descriptor: Option<BorrowedFd<'_>>) {
        if cfg!(miri) {
            // Miri has no `ppoll`.
            return self.spin(deadline);
        }
        if self.state.begin_wait(true) {
            let bell = self.bell.as_fd();
            let mut watched = [bell, descriptor.unwrap_or(bell)]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            // Waking early, as after a signal handler, only costs a look.
            let _ = poll(
                &mut watched[..=descriptor.iter().len()],
                left.and_then(|it| Timespec::try_from(it).ok()).as_ref(),
            );
            if !watched[0].revents().is_empty() {
                let _ = rustix::io::read(&self.bell, &mut [0; 8]);
            }
        }
        self.state.end_wait();
    }

    /// Like [`Self::sleep`], without leaving the CPU.
    pub(crate) fn spin(&self, deadline: Option<Instant>) {
        if self.state.begin_wait(false) {
            while !self.state.is_notified() && deadline.is_none_or(|it| Instant::now() < it) {
                std::hint::spin_loop();
            }
        }
        self.state.end_wait();
    }
}
