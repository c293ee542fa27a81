//! The threads of this process, and which of them could have a handle.
//!
//! Nothing tells when a value moves to another thread. So a handle counts as held by those that have used it, and
//! by all that were started after any of those. If one of them is the main thread, that is every thread.

use std::fs;
use std::time::{Duration, Instant};

use rustix::thread::Pid;
use smallvec::{SmallVec, smallvec};

/// A shorter wait is not noted, which keeps the usual ones cheap.
pub(crate) const LONG_WAIT: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Thread(Pid);

impl Thread {
    pub(crate) fn current() -> Self {
        thread_local!(static CURRENT: Thread = Thread(rustix::thread::gettid()));
        CURRENT.with(|&it| it)
    }

    /// The oldest first. `None` if the system does not tell.
    pub(crate) fn all() -> Option<Box<[Self]>> {
        let thread = |entry: fs::DirEntry| {
            Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).map(Self)
        };
        Some(fs::read_dir("/proc/self/task").ok()?.filter_map(|it| thread(it.ok()?)).collect())
    }

    pub(crate) fn id(self) -> i32 {
        self.0.as_raw_nonzero().get()
    }

    /// Whether it has not ended, and is neither the library's own nor the driver's.
    pub(crate) fn may_run_users_code(self) -> bool {
        fs::read(format!("/proc/self/task/{}/comm", self.id())).is_ok_and(|name| {
            let name = name.trim_ascii_end();
            let is_drivers = |rest: &[u8]| {
                rest == b"-EvtHandlr"
                    || (!rest.is_empty() && rest.iter().all(u8::is_ascii_hexdigit))
            };
            !(name == b"hsdk"
                || name.starts_with(b"hsdk ")
                || name.strip_prefix(b"cuda").is_some_and(is_drivers))
        })
    }
}

/// What is known of who has an endpoint's handle, and the samples that have come out of it.
#[derive(Clone)]
pub struct Holders {
    /// The first has made it.
    pub(crate) users: SmallVec<[Thread; 2]>,
    /// If so, it has not been moved into an operator of its own graph.
    pub(crate) is_used_since_start: bool,
    polling: Option<Polling>,
}

impl Holders {
    /// For a handle that this thread makes now.
    pub(super) fn new() -> Self {
        Self { users: smallvec![Thread::current()], is_used_since_start: false, polling: None }
    }

    pub(crate) fn note_poll(&mut self, is_in_vain: bool) {
        if !is_in_vain {
            self.polling = None;
            return;
        }
        let now = Instant::now();
        let polling = self.polling.get_or_insert(Polling { since: now, latest: now, waiter: None });
        polling.latest = now;
        if now - polling.since >= LONG_WAIT {
            polling.waiter.get_or_insert_with(|| Waiter::current(None, polling.since));
        }
    }

    /// The thread that has long been polling in vain, and last did so within this time.
    pub(crate) fn poller(&self, within: Duration) -> Option<&Waiter> {
        self.polling.as_ref().filter(|it| it.latest.elapsed() < within)?.waiter.as_ref()
    }

    /// Returns false once it has had too many users to keep track of.
    pub(super) fn note_use(&mut self, has_started: bool) -> bool {
        let thread = Thread::current();
        self.users.extend((!self.users.contains(&thread)).then_some(thread));
        self.is_used_since_start |= has_started;
        self.users.len() <= 64
    }
}

/// A thread that is blocked until the session does something.
#[derive(Clone)]
pub(crate) struct Waiter {
    pub(crate) thread: Thread,
    pub(crate) name: String,
    /// The index of the inlet or outlet. With none, it waits for the end of the run.
    pub(crate) endpoint: Option<usize>,
    pub(crate) since: Instant,
    /// Those that existed by then. It cannot have given anything to a later one.
    pub(crate) threads: Option<Box<[Thread]>>,
}

impl Waiter {
    pub(super) fn current(endpoint: Option<usize>, since: Instant) -> Self {
        let name =
            std::thread::current().name().map_or("a thread".into(), |it| format!("thread `{it}`"));
        Self { thread: Thread::current(), name, endpoint, since, threads: Thread::all() }
    }
}

/// An unbroken run of looks at an outlet that had nothing.
#[derive(Clone)]
struct Polling {
    since: Instant,
    latest: Instant,
    /// Once that has lasted a while.
    waiter: Option<Waiter>,
}
