//! A stretch of time in a trace.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::order::StreamId;

/// Where a span lies in a trace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Row {
    /// That of the thread whose own stream this is.
    Thread(StreamId),
    Stream(StreamId),
}

pub(crate) struct Span {
    pub(crate) row: Row,
    /// The caller's number for whose work it is.
    pub(crate) task: usize,
    pub(crate) began: Instant,
    pub(crate) duration: Duration,
}

/// The way to a trace. It is bounded, so a slow disk holds the run back and loses nothing.
#[derive(Clone)]
pub(crate) struct Spans(mpsc::SyncSender<Span>);

impl Spans {
    pub(crate) fn channel() -> (Self, mpsc::Receiver<Span>) {
        let (sender, receiver) = mpsc::sync_channel(1 << 14);
        (Self(sender), receiver)
    }

    pub(crate) fn add(&self, span: Span) {
        // A writer that has failed says so when the run ends.
        let _ = self.0.send(span);
    }
}
