//! Gives up a region's waits for semaphores, when a peer is too late or the run stops.
//!
//! Nothing can take a wait off the GPU, so a thread signals the semaphore itself. The work behind it then runs on
//! whatever the memory holds, and so its results are never published.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::verdict::Verdict;
use crate::base::{Code, Error, lock, warn};
use crate::command::SemaphoreUse;

const PERIOD: Duration = Duration::from_millis(20);
/// How long a peer that is only behind has, once the run stops.
const GRACE: Duration = Duration::from_millis(200);

type Ask<T> = Box<dyn Fn() -> T + Send>;

pub(super) struct SemaphoreWaits {
    state: Arc<Mutex<State>>,
    thread: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

struct State {
    /// How many waits the GPU has got past, modulo 2^32.
    count_passed: Ask<u32>,
    passed: u64,
    /// Those that it has not, in order.
    pending: VecDeque<SemaphoreUse>,
    /// When the first of those became so. `None` once that has been released.
    since: Option<Instant>,
    /// How many had passed when one was given up, and why, unless that was for a stop.
    given_up: Option<(u64, Option<Error>)>,
}

impl SemaphoreWaits {
    pub(super) fn start(count_passed: Ask<u32>, is_stopping: Ask<bool>) -> Result<Self, Error> {
        let state = State {
            count_passed,
            passed: 0,
            pending: VecDeque::new(),
            since: None,
            given_up: None,
        };
        let (state, (is_wanted, dropped)) = (Arc::new(Mutex::new(state)), mpsc::channel());
        let shared = Arc::clone(&state);
        let thread = std::thread::Builder::new().name("hsdk semaphores".into()).spawn(move || {
            while dropped.recv_timeout(PERIOD) == Err(mpsc::RecvTimeoutError::Timeout) {
                let late = lock(&shared).take_late(Instant::now(), is_stopping());
                late.iter().filter_map(|it| it.semaphore.release().err()).for_each(warn);
            }
        });
        let thread = thread.map_err(|it| {
            Error::new(Code::LimitExceeded, format!("cannot start a thread: {it}"))
        })?;
        Ok(Self { state, thread: Some((is_wanted, thread)) })
    }

    /// Before a launch, with its waits. Gives how many will have passed with those.
    pub(super) fn expect(&self, waits: &[SemaphoreUse]) -> u64 {
        lock(&self.state).expect(waits, Instant::now())
    }

    /// For the launch that got this count.
    pub(super) fn verdict(&self, count: u64) -> Result<Verdict, Error> {
        lock(&self.state).verdict(count, Instant::now())
    }
}

impl Drop for SemaphoreWaits {
    fn drop(&mut self) {
        if let Some((is_wanted, thread)) = self.thread.take() {
            drop(is_wanted);
            let _ = thread.join();
        }
    }
}

impl State {
    #[expect(clippy::cast_possible_truncation, reason = "the GPU's count wraps")]
    fn catch_up(&mut self, now: Instant) {
        let new = (self.count_passed)().wrapping_sub(self.passed as u32);
        if new > 0 {
            self.pending.drain(..self.pending.len().min(new as usize));
            (self.passed, self.since) = (self.passed + u64::from(new), Some(now));
        }
    }

    fn expect(&mut self, waits: &[SemaphoreUse], now: Instant) -> u64 {
        self.catch_up(now);
        if self.pending.is_empty() {
            self.since = Some(now);
        }
        self.pending.extend(waits.iter().cloned());
        self.passed + self.pending.len() as u64
    }

    /// The wait that has to be released now.
    fn take_late(&mut self, now: Instant, is_stopping: bool) -> Option<SemaphoreUse> {
        self.catch_up(now);
        let (first, waited) = (self.pending.front()?, now.saturating_duration_since(self.since?));
        let timeout = first.timeout.filter(|&it| waited > it);
        if timeout.is_none() && !((is_stopping || self.given_up.is_some()) && waited > GRACE) {
            return None;
        }
        let name = &first.semaphore.name;
        let failure = timeout.map(|it| {
            Error::new(
                Code::PeerFailed,
                format!("semaphore `{name}` has not been signalled within {it:?}"),
            )
        });
        self.given_up.get_or_insert((self.passed, failure));
        self.since = None;
        Some(first.clone())
    }

    fn verdict(&mut self, count: u64, now: Instant) -> Result<Verdict, Error> {
        self.catch_up(now);
        match &self.given_up {
            Some((passed, failure)) if count > *passed => {
                failure.as_ref().map_or(Ok(Verdict::Skipped), |it| Err(it.copy()))
            }
            _ if count <= self.passed => Ok(Verdict::Done),
            _ => Ok(Verdict::Pending),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use super::*;
    use crate::command::{SemaphoreHandle, SemaphoreState};

    const SECOND: Duration = Duration::from_secs(1);

    impl SemaphoreHandle for () {
        fn signal_at_once(&self, _: u64) -> Result<(), Error> {
            Ok(())
        }
    }

    /// Two launches that each wait for `ready` and then for `free`, of which the GPU has got past three.
    fn stuck(began: Instant) -> (State, Arc<AtomicU32>) {
        let wait = |name: &str| SemaphoreUse {
            semaphore: SemaphoreState::new(name.into(), Box::new(())),
            timeout: Some(5 * SECOND),
        };
        let (counter, waits) = (Arc::new(AtomicU32::new(0)), [wait("ready"), wait("free")]);
        let shared = Arc::clone(&counter);
        let count_passed = Box::new(move || shared.load(SeqCst));
        let mut state = State {
            count_passed,
            passed: 0,
            pending: VecDeque::new(),
            since: None,
            given_up: None,
        };
        assert_eq!([(); 2].map(|()| state.expect(&waits, began)), [2, 4]);
        counter.store(3, SeqCst);
        assert!(state.verdict(4, began).unwrap() == Verdict::Pending);
        (state, counter)
    }

    #[test]
    fn a_timeout_names_the_wait_that_is_stuck_and_spares_earlier_launches() {
        let began = Instant::now();
        let (mut state, counter) = stuck(began);
        assert!(state.take_late(began + 4 * SECOND, false).is_none());
        assert_eq!(state.take_late(began + 6 * SECOND, false).unwrap().semaphore.name, "free");
        assert!(state.take_late(began + 60 * SECOND, false).is_none());
        counter.store(4, SeqCst);
        assert!(state.verdict(2, began).unwrap() == Verdict::Done);
        let error = state.verdict(4, began).err().unwrap().to_string();
        assert_eq!(error, "[HSDK0315] semaphore `free` has not been signalled within 5s");
    }

    #[test]
    fn a_stop_gives_the_peer_a_moment_and_then_drops_the_launch() {
        let began = Instant::now();
        let (mut state, counter) = stuck(began);
        assert!(state.take_late(began + GRACE / 2, true).is_none());
        assert!(state.take_late(began + SECOND, true).is_some());
        counter.store(4, SeqCst);
        assert!(state.verdict(4, began).unwrap() == Verdict::Skipped);
    }
}
