//! The simulated device's streams, events and graphs, which only write to its timetable.

use std::any::Any;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::{ptr, slice};

use fastrand::Rng;

use super::memory;
use super::reorder::reordered;
use super::simulator::{Call, Resource, Simulator};
use super::timetable::{Action, Point, Work};
use crate::backend::host::HostExecutor;
use crate::backend::traits::{DeviceStream, Ending, Executable, Executor};
use crate::base::{Address, Error, Result, Wait, lock};
use crate::command::{
    Command, Fault, KernelCode, Operation, Origin, RawKind, Recording, SemaphoreUse, Step, passes,
};
use crate::order::{Event, Stream};
use crate::report::NodeCounts;
use crate::tensor::{MemoryKind, Operand, Role};

pub(super) struct SimulatedStream {
    simulator: Simulator,
    index: usize,
    _counted: Resource,
}

impl SimulatedStream {
    pub(super) fn new(simulator: &Simulator) -> Result<Self, Error> {
        let counted = simulator.create(Call::NewStream)?;
        let index = lock(&simulator.0).timetable.add_stream();
        Ok(Self { simulator: simulator.clone(), index, _counted: counted })
    }

    fn enqueue(&self, call: Call, batch: &[Prepared]) -> Result<(), Error> {
        let timetable = &mut self.simulator.call(call)?.timetable;
        for prepared in batch {
            let action = match prepared {
                Prepared::Work { work, .. } => Action::Run(Arc::clone(work)),
                Prepared::Semaphore(it) => Action::Semaphore(it.clone(), it.semaphore.next_value()),
            };
            timetable.push(self.index, action);
            if let Prepared::Work { is_watched: true, .. } = prepared {
                timetable.run_until(timetable.end_of(self.index))?;
            }
        }
        Ok(())
    }
}

impl Stream for SimulatedStream {
    fn synchronize(&self) -> Result<(), Error> {
        self.simulator.wait_for(|timetable| timetable.end_of(self.index))
    }

    fn check(&self) -> Result<(), Error> {
        // Whoever polls has waited a while already.
        let timetable = &mut self.simulator.call(Call::Query)?.timetable;
        timetable.step(self.index);
        timetable.step_any();
        Ok(())
    }

    /// It is not counted and lets no time pass, or the wall clock would decide what a seed does.
    fn glance(&self) -> Result<(), Error> {
        lock(&self.simulator.0).timetable.health()
    }

    unsafe fn copy_and_wait(&self, from: Address, to: Address, bytes: usize) -> Result<(), Error> {
        self.synchronize()?;
        let (from, to) = (ptr::with_exposed_provenance(from), ptr::with_exposed_provenance_mut(to));
        // SAFETY: all memory is host memory here, and the caller vouches for the ranges.
        unsafe { ptr::copy_nonoverlapping::<u8>(from, to, bytes) };
        Ok(())
    }

    fn new_event(self: Arc<Self>, _: Wait) -> Result<Arc<dyn Event>, Error> {
        let counted = self.simulator.create(Call::NewEvent)?;
        Ok(Arc::new(SimulatedEvent { stream: self, point: Mutex::default(), _counted: counted }))
    }

    fn wait_for(&self, event: &dyn Event) -> Result<(), Error> {
        let event: &SimulatedEvent =
            (event as &dyn Any).downcast_ref().expect("a session has one back end");
        let timetable = &mut self.simulator.call(Call::StreamWait)?.timetable;
        timetable.push(self.index, Action::Await(*lock(&event.point)));
        Ok(())
    }
}

impl DeviceStream for SimulatedStream {
    fn executor(self: Arc<Self>, _: Option<&Path>) -> Result<Box<dyn Executor>, Error> {
        let (counted, host) = (self.simulator.create(Call::NewExecutor)?, HostExecutor::default());
        let kernels = Arc::default();
        Ok(Box::new(SimulatedExecutor { stream: self, host, kernels, _counted: counted }))
    }
}

struct SimulatedEvent {
    stream: Arc<SimulatedStream>,
    point: Mutex<Point>,
    _counted: Resource,
}

impl Event for SimulatedEvent {
    fn record(&self) -> Result<(), Error> {
        let world = self.stream.simulator.call(Call::RecordEvent)?;
        *lock(&self.point) = world.timetable.end_of(self.stream.index);
        Ok(())
    }

    fn synchronize(&self) -> Result<(), Error> {
        self.stream.simulator.wait_for(|_| *lock(&self.point))
    }
}

struct SimulatedExecutor {
    stream: Arc<SimulatedStream>,
    /// Says what can run.
    host: HostExecutor,
    kernels: Arc<()>,
    _counted: Resource,
}

enum Prepared {
    Work {
        work: Arc<Work>,
        /// It rings a doorbell. Whoever listens makes no call that would let time pass, so it runs now.
        is_watched: bool,
    },
    Semaphore(SemaphoreUse),
}

impl SimulatedExecutor {
    fn detach(&self, step: &Step) -> Prepared {
        if let Step::Run(Command { operation: Operation::Semaphore(it), .. }) = step {
            return Prepared::Semaphore(it.clone());
        }
        let mut needs = vec![Arc::downgrade(&self.kernels)];
        let mut is_watched = false;
        let recording = passes::rebind(slice::from_ref(step), &mut |operand| {
            let storage = &operand.storage;
            is_watched |= matches!(
                (&storage.role, storage.memory),
                (Role::Doorbell(_), _) | (Role::Untracked, MemoryKind::Pinned)
            );
            memory::by_address(operand, &mut needs)
        });
        Prepared::Work { work: Arc::new(Work { recording, needs }), is_watched }
    }
}

impl Executor for SimulatedExecutor {
    fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        drop(self.stream.simulator.call(Call::Load)?);
        self.host.prepare_kernel(kernel)
    }

    fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        drop(self.stream.simulator.call(Call::Load)?);
        match operation {
            Operation::Raw { kind: RawKind::WithTwin, .. } => Err(Error::new(
                crate::base::Code::Unsupported,
                "the simulator cannot keep a `raw` closure for later",
            )),
            Operation::Semaphore(it) => it.semaphore.check_unspent(),
            _ => self.host.prepare(operation),
        }
    }

    unsafe fn submit(&mut self, operation: &Operation<'_>) -> Result<()> {
        let operation =
            operation.rebound(Operand::clone).into_owned().expect("`prepare` refuses `raw`");
        let alone = Command { operation, origin: Origin::new(0, 0) };
        Ok(self.stream.enqueue(Call::Submit, &[self.detach(&Step::Run(alone))])?)
    }

    fn capture(
        &mut self,
        recording: &Rc<Recording>,
        ending: Ending,
    ) -> Result<Box<dyn Executable>, Fault> {
        let counted = self.stream.simulator.create(Call::Capture)?;
        let seed = lock(&self.stream.simulator.0).timetable.seed_for(recording);
        let steps = reordered(recording, &mut Rng::with_seed(seed)).steps;
        let work: Vec<_> = steps.iter().map(|step| self.detach(step)).collect();
        let for_host =
            steps.into_iter().zip(&work).filter(|(_, it)| matches!(it, Prepared::Work { .. }));
        let for_host = Rc::new(for_host.map(|(step, _)| step).collect());
        Ok(Box::new(SimulatedGraph {
            stream: Arc::clone(&self.stream),
            nodes: self.host.capture(&for_host, Ending::Silent)?.nodes(),
            work,
            ending,
            _counted: counted,
        }))
    }
}

struct SimulatedGraph {
    stream: Arc<SimulatedStream>,
    nodes: NodeCounts,
    work: Vec<Prepared>,
    ending: Ending,
    _counted: Resource,
}

impl Executable for SimulatedGraph {
    fn nodes(&self) -> NodeCounts {
        self.nodes
    }

    unsafe fn launch(&self) -> Result<(), Fault> {
        let call = if matches!(self.ending, Ending::Reside(_)) { Call::Ring } else { Call::Launch };
        self.stream.enqueue(call, &self.work)?;
        if let Ending::Report(progress) | Ending::Reside(progress) = &self.ending {
            let timetable = &mut lock(&self.stream.simulator.0).timetable;
            timetable.push(self.stream.index, Action::Report(Arc::downgrade(progress)));
        }
        Ok(())
    }
}
