//! A driver's streams and events, as the rest of the library sees them.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::capture::WholeCapture;
use super::executor::GpuExecutor;
use super::owners::{Event as _, Stream as _};
use crate::backend::traits::{DeviceStream, Executor};
use crate::base::{Address, Error, Wait};
use crate::order::{Event, Stream, Timestamp};

pub(super) struct GpuStream<D: WholeCapture>(pub(super) Arc<D::Stream>);

impl<D: WholeCapture> GpuStream<D> {
    fn event(&self, wait: Option<Wait>) -> Result<GpuEvent<D>, Error> {
        Ok(GpuEvent { event: self.0.context().new_event(wait)?, stream: Arc::clone(&self.0) })
    }
}

impl<D: WholeCapture> DeviceStream for GpuStream<D> {
    fn executor(self: Arc<Self>, prebuilt: Option<&Path>) -> Result<Box<dyn Executor>, Error> {
        Ok(Box::new(GpuExecutor::<D>::new(Arc::clone(&self.0), prebuilt)?))
    }
}

impl<D: WholeCapture> Stream for GpuStream<D> {
    fn synchronize(&self) -> Result<(), Error> {
        self.0.synchronize()
    }

    fn check(&self) -> Result<(), Error> {
        self.0.is_idle().map(drop)
    }

    unsafe fn copy_and_wait(&self, from: Address, to: Address, bytes: usize) -> Result<(), Error> {
        let _current = self.0.context().enter()?;
        if bytes > 0 {
            // SAFETY: the caller vouches for the ranges until this returns, which is after the wait.
            unsafe { self.0.copy(from, to, bytes)? };
        }
        self.0.synchronize()
    }

    fn new_event(self: Arc<Self>, wait: Wait) -> Result<Arc<dyn Event>, Error> {
        Ok(Arc::new(self.event(Some(wait))?))
    }

    fn new_timestamp(self: Arc<Self>) -> Result<Box<dyn Timestamp>, Error> {
        Ok(Box::new(self.event(None)?))
    }

    fn wait_for(&self, event: &dyn Event) -> Result<(), Error> {
        let event: &GpuEvent<D> =
            (event as &dyn Any).downcast_ref().expect("a session has one back end");
        event.event.order_before(&self.0)
    }
}

struct GpuEvent<D: WholeCapture> {
    event: D::Event,
    stream: Arc<D::Stream>,
}

impl<D: WholeCapture> Event for GpuEvent<D> {
    fn record(&self) -> Result<(), Error> {
        self.event.record(&self.stream)
    }

    fn synchronize(&self) -> Result<(), Error> {
        self.event.synchronize()
    }
}

impl<D: WholeCapture> Timestamp for GpuEvent<D> {
    fn record(&mut self) -> Result<(), Error> {
        Event::record(self)
    }

    fn since(&self, earlier: &dyn Timestamp) -> Result<Duration, Error> {
        let earlier: &Self = (earlier as &dyn Any).downcast_ref().expect("a stream has one kind");
        self.event.synchronize().and_then(|()| self.event.since(&earlier.event))
    }
}
