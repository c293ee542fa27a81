//! What samples need of CUDA once they have left the graph.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, mpsc};

use hsdk_core::Result;
use hsdk_cuda::{Context, Device, Event, HostWait, Stream};
use pyo3::prelude::*;

use crate::error::gpu_failed;
use crate::waiting::lock;

type Held = Box<dyn Send>;

/// Ours on one device. It is made at its first use, and stays.
pub(crate) struct Cuda {
    pub(crate) context: Context,
    pub(crate) stream: Stream,
    /// Destroying one would make resident regions leave the GPU.
    events: Arc<Mutex<Vec<Event>>>,
    releaser: mpsc::Sender<(Event, Held)>,
}

impl Cuda {
    pub(crate) fn of(ordinal: usize) -> Result<Arc<Self>> {
        static DEVICES: Mutex<BTreeMap<usize, Arc<Cuda>>> = Mutex::new(BTreeMap::new());
        let mut devices = lock(&DEVICES);
        if let Some(known) = devices.get(&ordinal) {
            return Ok(Arc::clone(known));
        }
        let context = Context::primary(Device::new(ordinal)?)?;
        let (events, (releaser, awaited)) =
            (Arc::<Mutex<Vec<_>>>::default(), mpsc::channel::<(Event, Held)>());
        let spare = Arc::clone(&events);
        std::thread::Builder::new().name("hsdk release".into()).spawn(move || {
            for (event, _held) in awaited {
                // After a fault no work runs any more.
                _ = event.synchronize();
                lock(&spare).push(event);
            }
        })?;
        let cuda = Arc::new(Self { stream: Stream::new(&context)?, context, events, releaser });
        devices.insert(ordinal, Arc::clone(&cuda));
        Ok(cuda)
    }

    /// Drops `held` once the work that the stream has now is done, and does not wait for that.
    ///
    /// # Safety
    /// `stream` must be a live stream of this device, or 1 for its legacy default stream.
    pub(crate) unsafe fn release_after(&self, stream: usize, held: impl Send + 'static) {
        let spare = lock(&self.events).pop();
        let Ok(event) = spare.map_or_else(|| Event::new(&self.context, HostWait::Sleep), Ok) else {
            // Nothing could tell when the reads have ended.
            return std::mem::forget(held);
        };
        // SAFETY: the caller vouches for the stream.
        match unsafe {
            event.record_if_busy(std::ptr::with_exposed_provenance_mut::<c_void>(stream))
        } {
            Ok(true) => _ = self.releaser.send((event, Box::new(held))),
            Ok(false) => lock(&self.events).push(event),
            Err(_) => std::mem::forget(held),
        }
    }
}

/// Waits for the legacy default stream of a device.
#[pyfunction]
pub(crate) fn await_default_stream(py: Python<'_>, ordinal: usize) -> PyResult<()> {
    let wait = || -> Result<()> {
        let _current = Cuda::of(ordinal)?.context.enter()?;
        Ok(Stream::synchronize_default()?)
    };
    py.detach(wait).map_err(gpu_failed)
}
