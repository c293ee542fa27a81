//! A thread that waits for GPU work, so that a partition need not.

use std::sync::mpsc;
use std::thread::JoinHandle;

use super::stream::{StreamId, Ticket};
use super::usage::Timelines;
use crate::base::{Error, spawn};

/// Hands each item to a function, in turn, once the work that it stands behind is done or has failed.
pub(crate) struct Watcher<T> {
    /// `None` once it is being dropped.
    thread: Option<(mpsc::SyncSender<Watched<T>>, JoinHandle<()>)>,
}

struct Watched<T>(StreamId, Ticket, T);

impl<T: Send + 'static> Watcher<T> {
    pub(crate) fn start(
        timelines: Timelines,
        mut done: impl FnMut(T, Result<(), Error>) + Send + 'static,
    ) -> Result<Self, Error> {
        let (sender, items) = mpsc::sync_channel(1024);
        let thread = spawn("hsdk watcher".into(), move || {
            for Watched(stream, ticket, item) in items {
                done(item, timelines[stream].wait(ticket));
            }
        })?;
        Ok(Self { thread: Some((sender, thread)) })
    }

    /// The submission must have been marked.
    pub(crate) fn watch(&self, stream: StreamId, ticket: Ticket, item: T) {
        if let Some((sender, _)) = &self.thread {
            let _ = sender.send(Watched(stream, ticket, item));
        }
    }
}

impl<T> Drop for Watcher<T> {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
