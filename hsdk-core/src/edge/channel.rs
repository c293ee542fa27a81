//! A bounded channel between a partition, which never blocks on it, and any other thread.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::event_source::SourceState;
use super::session_link::{STALL_TIMEOUT, SessionLink};
use super::threads::{Holders, LONG_WAIT};
use crate::base::{Error, lock, warn};
use crate::sync::{Subscribers, Waker};

pub(crate) struct Channel<I> {
    state: Mutex<State<I>>,
    changed: Condvar,
}

pub(crate) struct State<I> {
    items: VecDeque<(Instant, I)>,
    capacity: usize,
    /// Nothing more is accepted. What has been can still be taken.
    pub(crate) closed: bool,
    /// Nobody waits any more.
    pub(crate) halted: bool,
    pub(crate) refusals: u64,
    subscribers: Subscribers,
    /// That of an endpoint, once it has started, with the operator's index.
    session: Option<(Arc<SessionLink>, usize)>,
    pub(crate) holders: Option<Holders>,
}

impl<I> State<I> {
    pub(crate) fn is_full(&self) -> bool {
        self.items.len() >= self.capacity
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(crate) fn push(&mut self, item: I) {
        self.items.push_back((Instant::now(), item));
    }

    pub(crate) fn pop(&mut self) -> Option<I> {
        self.items.pop_front().map(|(_, item)| item)
    }

    /// Returns how many items there were.
    pub(crate) fn clear(&mut self) -> u64 {
        self.items.drain(..).count() as u64
    }

    pub(crate) fn items_mut(&mut self) -> impl Iterator<Item = &mut I> {
        self.items.iter_mut().map(|(_, item)| item)
    }

    /// By its session's clock, once it has one.
    pub(crate) fn now(&self) -> Instant {
        self.session.as_ref().map_or_else(Instant::now, |(it, _)| it.clock.now())
    }

    /// Why its session has failed, if it has.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.session.as_ref()?.0.first_failure()
    }
}

impl<I> Channel<I> {
    /// It holds at least one item.
    pub(crate) fn new(capacity: usize) -> Self {
        let (items, subscribers, session, holders) = Default::default();
        let state = State {
            items,
            capacity: capacity.max(1),
            closed: false,
            halted: false,
            refusals: 0,
            subscribers,
            session,
            holders,
        };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// One whose other end is a handle that this thread makes now.
    pub(crate) fn for_endpoint(capacity: usize) -> Self {
        let this = Self::new(capacity);
        this.lock().holders = Some(Holders::new());
        this
    }

    pub(crate) fn attach(&self, session: &Arc<SessionLink>, operator: usize) {
        let mut state = self.lock();
        state.session = Some((Arc::clone(session), operator));
        self.changed.notify_all();
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State<I>> {
        lock(&self.state)
    }

    /// For the handle: blocks until the state is `ready`, closed or halted, and then changes it.
    pub(crate) fn change_when<R>(
        &self,
        ready: impl Fn(&State<I>) -> bool,
        change: impl FnOnce(&mut State<I>) -> R,
    ) -> R {
        self.apply(self.wait(ready, &mut || true).0, change)
    }

    /// Blocks as [`Self::change_when`] does, but only while `is_patient`, which it asks at each [`LONG_WAIT`]. Returns false if it gave up.
    pub(crate) fn wait_for(
        &self,
        ready: impl Fn(&State<I>) -> bool,
        mut is_patient: impl FnMut() -> bool,
    ) -> bool {
        self.wait(ready, &mut is_patient).1
    }

    fn wait(
        &self,
        ready: impl Fn(&State<I>) -> bool,
        is_patient: &mut dyn FnMut() -> bool,
    ) -> (MutexGuard<'_, State<I>>, bool) {
        let mut state = self.lock();
        let has_started = state.session.is_some();
        state.holders.take_if(|holders| !holders.note_use(has_started));
        let waits = |state: &mut State<I>| !(state.closed || state.halted || ready(state));
        state = self.wait_while(state, waits);
        if waits(&mut state) { self.wait_long(state, waits, is_patient) } else { (state, true) }
    }

    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State<I>>,
        waits: impl Fn(&mut State<I>) -> bool,
    ) -> MutexGuard<'a, State<I>> {
        self.changed
            .wait_timeout_while(state, LONG_WAIT, waits)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }

    /// Lets the session know that this thread is blocked.
    #[cold]
    fn wait_long<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<I>>,
        waits: impl Fn(&mut State<I>) -> bool + Copy,
        is_patient: &mut dyn FnMut() -> bool,
    ) -> (MutexGuard<'a, State<I>>, bool) {
        let mut warning_due = Some(Instant::now() + STALL_TIMEOUT);
        let (session, mut note) = (OnceCell::new(), None);
        while waits(&mut state) {
            let link = state.session.clone();
            drop(state);
            if let Some(link) = link {
                let (session, operator) = session.get_or_init(|| link);
                note.get_or_insert_with(|| session.note_wait(Some(*operator), Instant::now()));
            } else if warning_due.take_if(|due| *due <= Instant::now()).is_some() {
                warn(format_args!(
                    "a thread has waited for {STALL_TIMEOUT:?} at an inlet or outlet whose graph has not been started"
                ));
            }
            if !is_patient() {
                return (self.lock(), false);
            }
            state = self.wait_while(self.lock(), waits);
        }
        (state, true)
    }

    /// Tells both sides if the state differs afterwards. A wake-up for each fruitless poll would keep a partition busy.
    fn apply<R>(
        &self,
        mut state: MutexGuard<'_, State<I>>,
        change: impl FnOnce(&mut State<I>) -> R,
    ) -> R {
        let before = (state.items.len(), state.closed);
        let result = change(&mut state);
        if before != (state.items.len(), state.closed) {
            state.subscribers.wake_all();
            self.changed.notify_all();
        }
        result
    }

    /// Has its operators look at it again.
    pub(crate) fn wake(&self) {
        self.lock().subscribers.wake_all();
    }

    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut State<I>) -> R) -> R {
        self.apply(self.lock(), change)
    }

    pub(crate) fn close(&self) {
        self.change(|state| state.closed = true);
    }

    pub(crate) fn halt(&self) {
        self.lock().halted = true;
        self.changed.notify_all();
    }

    pub(crate) fn subscribe(&self, task: &Waker) {
        self.lock().subscribers.add(task);
    }

    /// For the operator that takes the items.
    pub(crate) fn taker_state(&self) -> SourceState {
        let state = self.lock();
        match state.items.front() {
            Some(&(since, _)) => SourceState::Open(Some(since)),
            None if state.closed => SourceState::Ended,
            None => SourceState::Shut,
        }
    }
}
