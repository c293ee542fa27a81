//! Captures a stream's work as a graph.

use std::ptr;

use crate::capture_gate::CaptureTurn;
use crate::library::call;
use crate::sys::{self, Handle};
use crate::{Context, Error, Graph, Result, Stream};

/// A capture under way: work put on [`stream`](Self::stream) is recorded and not run.
///
/// Dropping it ends the capture and discards the graph.
#[derive(Debug)]
pub struct Capture {
    stream: Stream,
    /// Until it has ended. It also keeps the capture on its thread.
    turn: Option<CaptureTurn>,
}

/// The end of some work that a [`Capture`] has recorded.
#[derive(Debug)]
pub struct Position<'a> {
    capture: &'a Capture,
    nodes: Vec<Handle>,
}

impl Capture {
    /// Begins to capture on a new, private stream, once no other thread captures or has a [`NoCapture`](crate::NoCapture).
    pub fn begin(context: &Context) -> Result<Self> {
        let (stream, _current, turn) =
            (Stream::new(context)?, context.enter()?, CaptureTurn::take());
        // SAFETY: the stream is alive, and `Self` cannot leave the thread that must end the capture.
        unsafe {
            call!(hipStreamBeginCapture(stream.handle, sys::hipStreamCaptureModeThreadLocal))?;
        };
        Ok(Self { stream, turn: Some(turn) })
    }

    /// The stream that is being captured.
    ///
    /// # Safety
    /// Only this thread may use it, and the streams that join its capture.
    pub unsafe fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Whether the capture can still succeed. A forbidden call, such as a wait, invalidates it.
    pub fn is_intact(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive, and `status` is writable.
        unsafe { call!(hipStreamIsCapturing(self.stream.handle, &raw mut status))? };
        Ok(status == sys::hipStreamCaptureStatusActive)
    }

    /// Where it stands now, for [`continue_behind`](Self::continue_behind).
    pub fn position(&self) -> Result<Position<'_>> {
        let (mut status, mut id, mut graph, mut nodes, mut count) =
            (0, 0, ptr::null_mut(), ptr::null(), 0);
        // SAFETY: the stream is alive, and the out pointers are writable.
        unsafe {
            call!(hipStreamGetCaptureInfo_v2(
                self.stream.handle,
                &raw mut status,
                &raw mut id,
                &raw mut graph,
                &raw mut nodes,
                &raw mut count
            ))?;
        }
        if status != sys::hipStreamCaptureStatusActive {
            return Err(Error::BadGraph("its capture has been invalidated"));
        }
        // SAFETY: the runtime has just given so many nodes.
        let nodes = (0..count).map(|it| unsafe { *nodes.add(it) }).collect();
        Ok(Position { capture: self, nodes })
    }

    /// Has the next work wait for just these positions of this capture, and so run beside all other work.
    pub fn continue_behind<'a>(
        &self,
        positions: impl IntoIterator<Item = &'a Position<'a>>,
    ) -> Result<()> {
        let mut nodes = Vec::new();
        for position in positions {
            if !ptr::eq(position.capture, self) {
                return Err(Error::BadGraph("the position belongs to another capture"));
            }
            nodes.extend(&position.nodes);
        }
        nodes.sort_unstable();
        nodes.dedup();
        let first = if nodes.is_empty() { ptr::null_mut() } else { nodes.as_mut_ptr() };
        // SAFETY: the stream is alive, and the nodes are distinct ones of the graph that it fills.
        unsafe {
            call!(hipStreamUpdateCaptureDependencies(
                self.stream.handle,
                first,
                nodes.len(),
                sys::hipStreamSetCaptureDependencies
            ))
        }
    }

    /// Ends the capture and returns what it recorded.
    pub fn finish(mut self) -> Result<Graph> {
        self.end()
    }

    fn end(&mut self) -> Result<Graph> {
        let (_turn, mut handle) = (self.turn.take(), ptr::null_mut());
        // SAFETY: this thread began the capture, and `handle` is writable.
        unsafe { call!(hipStreamEndCapture(self.stream.handle, &raw mut handle))? };
        Ok(Graph { context: self.stream.context.clone(), handle })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if self.turn.is_some() {
            let _ = self.end();
        }
    }
}
