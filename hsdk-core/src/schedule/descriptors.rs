//! Finds the readable ones among any number of descriptors, with one system call.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{Timespec, epoll};
use rustix::io::Errno;

use super::timers::coarse_now;
use crate::base::Clock;
use crate::plan::TaskId;

/// A busy partition looks no more often than this, since a look costs as much as many hops.
const BUSY_PERIOD: Duration = Duration::from_micros(50);

/// Even reading the clock is much for a short round, so while rounds are short it is skipped this often.
const UNREAD_ROUNDS: u8 = 7;

pub(super) struct Descriptors {
    epoll: OwnedFd,
    /// None of them was readable then.
    last_look: Instant,
    /// When the clock was last read, with the coarse clock's time then.
    last_read: (Instant, Option<Timespec>),
    /// For so many more rounds it is not read again, unless the coarse clock moves.
    unread_rounds: u8,
}

impl Descriptors {
    pub(super) fn new(now: Instant) -> io::Result<Self> {
        Ok(Self {
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            last_look: now,
            last_read: (now, None),
            unread_rounds: 0,
        })
    }

    /// It is readable while one of them is.
    pub(super) fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }

    /// The task is woken once, when the descriptor is next readable.
    pub(super) fn watch(&self, task: TaskId, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let data = epoll::EventData::new_u64(task.index() as u64);
        let flags = epoll::EventFlags::IN | epoll::EventFlags::ONESHOT;
        Ok(match epoll::modify(&self.epoll, descriptor, data, flags) {
            Err(Errno::NOENT) => epoll::add(&self.epoll, descriptor, data, flags),
            modified => modified,
        }?)
    }

    /// Hands over each task whose descriptor has become readable, with when it last was not.
    #[inline]
    pub(super) fn look(
        &mut self,
        clock: &Clock,
        is_busy: bool,
        wake: impl FnMut(TaskId, Instant),
    ) -> io::Result<()> {
        let coarse = (is_busy && !cfg!(miri)).then(coarse_now);
        if self.unread_rounds > 0 && coarse.is_some() && coarse == self.last_read.1 {
            self.unread_rounds -= 1;
            return Ok(());
        }
        let now = clock.now();
        let is_fast = now - self.last_read.0 < BUSY_PERIOD / 4;
        (self.last_read, self.unread_rounds) =
            ((now, coarse), if is_fast { UNREAD_ROUNDS } else { 0 });
        if is_busy && now < self.last_look + BUSY_PERIOD { Ok(()) } else { self.poll(now, wake) }
    }

    fn poll(&mut self, now: Instant, mut wake: impl FnMut(TaskId, Instant)) -> io::Result<()> {
        const AT_ONCE: usize = 64;

        let mut buffer = [MaybeUninit::uninit(); AT_ONCE];
        loop {
            let (events, _) = epoll::wait(&self.epoll, &mut buffer, Some(&Timespec::default()))?;
            let tasks =
                events.iter().filter_map(|event| usize::try_from({ event.data }.u64()).ok());
            tasks.for_each(|task| wake(task.into(), self.last_look));
            if events.len() < AT_ONCE {
                self.last_look = now;
                return Ok(());
            }
        }
    }
}
