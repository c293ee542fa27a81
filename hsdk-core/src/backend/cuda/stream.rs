//! CUDA's streams and events, as the rest of the library sees them.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hsdk_cuda::{self as cuda, HostWait};

use super::error::coded;
use super::executor::CudaExecutor;
use crate::backend::traits::{DeviceStream, Executor};
use crate::base::{Address, Error, Wait};
use crate::order::{Event, Stream, Timestamp};

impl DeviceStream for cuda::Stream {
    fn executor(self: Arc<Self>, prebuilt: Option<&Path>) -> Result<Box<dyn Executor>, Error> {
        Ok(Box::new(CudaExecutor::new(self, prebuilt).map_err(coded)?))
    }
}

impl Stream for cuda::Stream {
    fn synchronize(&self) -> Result<(), Error> {
        self.synchronize().map_err(coded)
    }

    fn check(&self) -> Result<(), Error> {
        self.is_idle().map(drop).map_err(coded)
    }

    unsafe fn copy_and_wait(&self, from: Address, to: Address, bytes: usize) -> Result<(), Error> {
        let _current = self.context().enter().map_err(coded)?;
        if bytes > 0 {
            // SAFETY: the caller vouches for the ranges until this returns, which is after the wait.
            unsafe { self.copy(from, to, bytes) }.map_err(coded)?;
        }
        self.synchronize().map_err(coded)
    }

    fn new_event(self: Arc<Self>, wait: Wait) -> Result<Arc<dyn Event>, Error> {
        let wait = if wait == Wait::Sleep { HostWait::Sleep } else { HostWait::Default };
        let event = cuda::Event::new(self.context(), wait).map_err(coded)?;
        Ok(Arc::new(CudaEvent { event, stream: self }))
    }

    fn new_timestamp(self: Arc<Self>) -> Result<Box<dyn Timestamp>, Error> {
        let event = cuda::Event::timed(self.context()).map_err(coded)?;
        Ok(Box::new(CudaEvent { event, stream: self }))
    }

    fn wait_for(&self, event: &dyn Event) -> Result<(), Error> {
        let event: &CudaEvent =
            (event as &dyn Any).downcast_ref().expect("a session has one back end");
        event.event.order_before(self).map_err(coded)
    }
}

struct CudaEvent {
    event: cuda::Event,
    stream: Arc<cuda::Stream>,
}

impl Event for CudaEvent {
    fn record(&self) -> Result<(), Error> {
        self.event.record(&self.stream).map_err(coded)
    }

    fn synchronize(&self) -> Result<(), Error> {
        self.event.synchronize().map_err(coded)
    }
}

impl Timestamp for CudaEvent {
    fn record(&mut self) -> Result<(), Error> {
        Event::record(self)
    }

    fn since(&self, earlier: &dyn Timestamp) -> Result<Duration, Error> {
        let earlier: &Self = (earlier as &dyn Any).downcast_ref().expect("a stream has one kind");
        self.event.synchronize().and_then(|()| self.event.since(&earlier.event)).map_err(coded)
    }
}
