//! One simulated device, or one of its Green Contexts.

use std::any::Any;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use super::memory;
use super::semaphore::SimulatedSemaphore;
use super::simulator::{Call, Resource, Simulator};
use super::stream::SimulatedStream;
use crate::backend::host_memory;
use crate::backend::traits::{Device, DeviceStream};
use crate::base::{Allocation, Backend, Code, DeviceId, Error};
use crate::command::{SemaphoreHandle, SemaphoreKind};
use crate::order::Completion;
use crate::tensor::MemoryKind;

impl Simulator {
    pub(crate) fn open(&self, ordinal: usize) -> Result<Arc<dyn Device>, Error> {
        drop(self.call(Call::Open)?);
        Ok(Arc::new(SimulatedDevice { simulator: self.clone(), ordinal, green_context: None }))
    }
}

struct SimulatedDevice {
    simulator: Simulator,
    ordinal: usize,
    green_context: Option<Resource>,
}

impl Device for SimulatedDevice {
    fn id(&self) -> DeviceId {
        DeviceId { backend: Backend::Host, ordinal: self.ordinal }
    }

    fn name(&self) -> Result<String, Error> {
        Ok("simulated device".into())
    }

    fn free_bytes(&self, _: MemoryKind) -> Result<Option<usize>, Error> {
        Ok(host_memory::free_bytes())
    }

    fn allocate(&self, _: MemoryKind, bytes: usize) -> Result<Allocation, Error> {
        memory::allocate(self.simulator.create(Call::Allocate)?, self.id(), bytes)
    }

    fn new_stream(&self, _: Completion) -> Result<Arc<dyn DeviceStream>, Error> {
        Ok(Arc::new(SimulatedStream::new(&self.simulator)?))
    }

    fn split(&self, _: u32, grants: &[Range<u32>]) -> Result<Vec<Arc<dyn Device>>, Error> {
        let create = |_| {
            let created = self.simulator.create(Call::NewContext);
            let green_context = Some(created.map_err(|it| it.with_code(Code::GreenContextFailed))?);
            Ok(Arc::new(Self { simulator: self.simulator.clone(), green_context, ..*self }) as _)
        };
        grants.iter().map(create).collect()
    }

    unsafe fn import_semaphore(
        &self,
        descriptor: OwnedFd,
        _: SemaphoreKind,
    ) -> Result<Box<dyn SemaphoreHandle>, Error> {
        Ok(Box::new(SimulatedSemaphore(descriptor.into())))
    }

    fn close(self: Arc<Self>) -> Result<(), Error> {
        let closed = self
            .green_context
            .iter()
            .try_for_each(|_| self.simulator.call(Call::CloseContext).map(drop));
        closed.map_err(|error| error.with_code(Code::GreenContextFailed))
    }

    fn hold_off_captures(&self) -> Box<dyn Any> {
        Box::new(())
    }
}
