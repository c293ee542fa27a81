//! Lets any thread activate an operator.

use std::fmt;
use std::sync::Arc;

use super::channel::{Channel, State};
use super::event_source::{EventSource, Notifies, SourceState};
use crate::base::opaque_debug;
use crate::sync::{Handle, Listener, Waker};

/// The source of an `on_notified` trigger, which fires once per post. Clones share the posts.
///
/// Once the only handles left are fields of the operators that listen, these answer the last posts and finish.
/// Posts that a run leaves unanswered are counted as discarded.
#[derive(Clone)]
pub struct Notifier {
    posts: Arc<Channel<()>>,
    handle: Handle,
}

/// One operator's end.
struct Posts(Arc<Channel<()>>, Listener);

/// A post was refused, because as many as the [`Notifier`] holds are still unanswered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NotifierFull;

impl Notifier {
    /// A notifier that holds this many unanswered posts, and at least one.
    pub fn new(capacity: usize) -> Self {
        Self { posts: Arc::new(Channel::new(capacity)), handle: Handle::new() }
    }

    /// Asks for one activation. It never waits, and may come before the session starts.
    pub fn post(&self) -> Result<(), NotifierFull> {
        self.posts.change(|posts| (!posts.is_full()).then(|| posts.push(())).ok_or(NotifierFull))
    }
}

impl Notifies for Notifier {
    fn source(&self) -> Arc<dyn EventSource> {
        Arc::new(Posts(Arc::clone(&self.posts), self.handle.listen()))
    }

    fn own_source(&self) -> Arc<dyn EventSource> {
        if self.handle.resign() {
            self.posts.wake();
        }
        self.source()
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        if self.handle.resign() {
            self.posts.wake();
        }
    }
}

impl EventSource for Posts {
    fn state(&self) -> SourceState {
        match (self.1.is_alone(), self.0.taker_state()) {
            (true, SourceState::Shut) => SourceState::Ended,
            (_, state) => state,
        }
    }

    fn subscribe(&self, task: &Waker) {
        self.0.subscribe(task);
    }

    fn pass(&self) -> bool {
        self.0.change(State::pop).is_some()
    }

    fn discard(&self) -> u64 {
        if self.1.leave() { self.0.change(State::clear) } else { 0 }
    }
}

opaque_debug!([] Notifier);

impl fmt::Display for NotifierFull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the notifier is full")
    }
}

impl std::error::Error for NotifierFull {}
