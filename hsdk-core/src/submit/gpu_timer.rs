//! Measures when the GPU ran each submission to one stream, by a timestamp on either side of it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::span::{Row, Span, Spans};
use crate::base::Error;
use crate::order::{Stream, Timestamp};

type Pair = [Box<dyn Timestamp>; 2];

pub(super) struct GpuTimer {
    row: Row,
    spans: Spans,
    unused: Vec<Pair>,
    unread: VecDeque<(usize, Pair)>,
    /// The latest timestamp that was read, and when that was by the host's clock. The driver gives
    /// differences as `f32`, so they have to stay short.
    anchor: (Box<dyn Timestamp>, Instant),
}

impl GpuTimer {
    /// Well above the usual run-ahead, so that reading the oldest seldom waits.
    const PAIRS: usize = 256;

    pub(super) fn new(stream: &Arc<dyn Stream>, row: Row, spans: Spans) -> Result<Self, Error> {
        let timestamp = || Arc::clone(stream).new_timestamp();
        let unused = (0..Self::PAIRS).map(|_| Ok([timestamp()?, timestamp()?]));
        let (unused, mut anchor) = (unused.collect::<Result<_, Error>>()?, timestamp()?);
        anchor.record()?;
        stream.synchronize()?;
        let (anchor, unread) = ((anchor, Instant::now()), VecDeque::with_capacity(Self::PAIRS));
        Ok(Self { row, spans, unused, unread, anchor })
    }

    pub(super) fn around<E: From<Error>>(
        &mut self,
        task: usize,
        enqueue: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        if self.unused.is_empty() {
            self.read_oldest()?;
        }
        let Some([mut before, mut after]) = self.unused.pop() else { return enqueue() };
        before.record()?;
        enqueue()?;
        after.record()?;
        self.unread.push_back((task, [before, after]));
        Ok(())
    }

    pub(super) fn read_all(&mut self) -> Result<(), Error> {
        (0..self.unread.len()).try_for_each(|_| self.read_oldest())
    }

    fn read_oldest(&mut self) -> Result<(), Error> {
        let Some((task, [before, after])) = self.unread.pop_front() else { return Ok(()) };
        let duration = after.since(&*before)?;
        let began = self.anchor.1 + before.since(&*self.anchor.0)?;
        let (spare, _) = std::mem::replace(&mut self.anchor, (after, began + duration));
        self.unused.push([before, spare]);
        self.spans.add(Span { row: self.row, task, began, duration });
        Ok(())
    }
}
