//! A bounded channel between a partition, which never blocks on it, and any other thread.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use super::GateState;
use crate::sync::{Signal, lock};

pub(super) struct Channel<I> {
    state: Mutex<State<I>>,
    changed: Condvar,
}

pub(super) struct State<I> {
    items: VecDeque<(Instant, I)>,
    capacity: usize,
    /// Nothing more is accepted. What has been can still be taken.
    pub(super) closed: bool,
    /// Nobody waits any more.
    pub(super) halted: bool,
    subscribers: Vec<Weak<Signal>>,
}

impl<I> State<I> {
    pub(super) fn is_full(&self) -> bool {
        self.items.len() >= self.capacity
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn push(&mut self, item: I) {
        self.items.push_back((Instant::now(), item));
    }

    pub(super) fn pop(&mut self) -> Option<I> {
        self.items.pop_front().map(|(_, item)| item)
    }
}

impl<I> Channel<I> {
    /// It holds at least one item.
    pub(super) fn new(capacity: usize) -> Self {
        let (items, subscribers) = Default::default();
        let state =
            State { items, capacity: capacity.max(1), closed: false, halted: false, subscribers };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State<I>> {
        lock(&self.state)
    }

    /// Blocks until the state is `ready`, closed or halted, changes it, and tells both sides if it
    /// differs. A wake-up for each fruitless poll would keep a standstill from being found.
    pub(super) fn change_when<R>(
        &self,
        ready: impl Fn(&State<I>) -> bool,
        change: impl FnOnce(&mut State<I>) -> R,
    ) -> R {
        let waited = self
            .changed
            .wait_while(self.lock(), |state| !(state.closed || state.halted || ready(state)));
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        let before = (state.items.len(), state.closed);
        let result = change(&mut state);
        if before != (state.items.len(), state.closed) {
            state.subscribers.retain(|signal| signal.upgrade().inspect(|it| it.wake()).is_some());
            self.changed.notify_all();
        }
        result
    }

    pub(super) fn change<R>(&self, change: impl FnOnce(&mut State<I>) -> R) -> R {
        self.change_when(|_| true, change)
    }

    pub(super) fn close(&self) {
        self.change(|state| state.closed = true);
    }

    pub(super) fn halt(&self) {
        self.lock().halted = true;
        self.changed.notify_all();
    }

    pub(super) fn subscribe(&self, signal: &Arc<Signal>) {
        let (subscribers, signal) = (&mut self.lock().subscribers, Arc::downgrade(signal));
        if !subscribers.iter().any(|known| known.ptr_eq(&signal)) {
            subscribers.push(signal);
        }
    }

    /// For the operator that takes the items.
    pub(super) fn taker_state(&self) -> GateState {
        let state = self.lock();
        match state.items.front() {
            Some(&(since, _)) => GateState::Open(Some(since)),
            None if state.closed => GateState::Ended,
            None => GateState::Shut,
        }
    }
}
