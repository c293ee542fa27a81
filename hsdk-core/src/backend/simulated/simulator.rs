//! What all simulated devices share: the timetable, and the counts.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::timetable::{Point, Timetable};
use crate::base::{Capability, Code, Error, lock};

/// Any number of simulated devices. Clones share them.
#[derive(Clone)]
pub struct Simulator(pub(super) Arc<Mutex<World>>);

pub(super) struct World {
    pub(super) timetable: Timetable,
    census: Census,
    /// The call that is to fail, and how many of its kind come before it.
    doomed_call: Option<(Call, u64)>,
    /// Tells its devices from those of other simulators.
    serial: u64,
}

/// What the library can ask of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Call {
    Describe,
    Open,
    NewContext,
    CloseContext,
    Allocate,
    NewStream,
    NewEvent,
    NewExecutor,
    Load,
    Capture,
    Submit,
    Launch,
    /// The launch of a resident graph, which on a GPU is no driver call.
    Ring,
    RecordEvent,
    StreamWait,
    HostWait,
    Query,
}

/// What a [`Simulator`] has seen so far.
#[derive(Clone, Debug, Default)]
pub struct Census {
    calls: BTreeMap<Call, u64>,
    /// Allocations, contexts, streams, events, executors and graphs that have not been released.
    pub live: usize,
    /// Operations that have been enqueued and have not run.
    pub pending: usize,
    /// The most that were ever pending.
    pub most_pending: usize,
    /// Operations that ran after their memory had been freed, or their kernel unloaded.
    pub uses_after_free: usize,
}

impl Census {
    /// How often this call was made.
    pub fn calls(&self, call: Call) -> u64 {
        self.calls.get(&call).copied().unwrap_or(0)
    }

    /// The kinds of call that were made.
    pub fn kinds(&self) -> Vec<Call> {
        self.calls.keys().copied().collect()
    }
}

impl Simulator {
    /// The seed decides how late the streams run, and in which order.
    pub fn new(seed: u64) -> Self {
        Self::with(Timetable::seeded(seed))
    }

    /// One that runs nothing until the host waits for it.
    pub fn lazy() -> Self {
        Self::with(Timetable::lazy())
    }

    fn with(timetable: Timetable) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let serial = SERIALS.fetch_add(1, Ordering::Relaxed);
        let world = World { timetable, census: Census::default(), doomed_call: None, serial };
        Self(Arc::new(Mutex::new(world)))
    }

    /// Makes a call fail. If that is a wait or a query, it stands for a fault in a kernel: nothing
    /// runs any more, and every later call fails too.
    ///
    /// Each kind is numbered from zero by itself, since how many events are recorded and waited for
    /// depends on how the threads interleave.
    pub fn fail_call(&self, call: Call, number: u64) {
        lock(&self.0).doomed_call = Some((call, number));
    }

    /// Runs all that is pending, although nobody waits for it.
    pub fn catch_up(&self) {
        let timetable = &mut lock(&self.0).timetable;
        while timetable.pending > 0 {
            timetable.step_any();
        }
    }

    /// Its counts at this moment.
    pub fn census(&self) -> Census {
        let world = lock(&self.0);
        let Timetable { pending, most_pending, uses_after_free, .. } = world.timetable;
        Census { pending, most_pending, uses_after_free, ..world.census.clone() }
    }

    /// Each device has the figures of an H100.
    pub(crate) fn capability(&self, ordinal: usize) -> Result<Capability, Error> {
        let uuid = format!("simulated-{}-{ordinal}", self.call(Call::Describe)?.serial);
        Ok(Capability { uuid: Some(uuid), ..Capability::new(132, 8, 8, 15) })
    }

    /// Counts a call, and lets some time pass on the device.
    pub(super) fn call(&self, call: Call) -> Result<MutexGuard<'_, World>, Error> {
        let mut world = lock(&self.0);
        let is_doomed = world.doomed_call == Some((call, world.census.calls(call)));
        *world.census.calls.entry(call).or_default() += 1;
        if is_doomed {
            let message = format!("the simulated call {call:?} was made to fail");
            if !matches!(call, Call::HostWait | Call::Query) {
                return Err(Error::new(Code::GpuFailed, message));
            }
            world.timetable.fault(message);
        }
        world.timetable.pass_time()?;
        Ok(world)
    }

    /// The host's wait, during which others may call if a semaphore holds it up.
    pub(super) fn wait_for(&self, point: impl FnOnce(&Timetable) -> Point) -> Result<(), Error> {
        let mut world = self.call(Call::HostWait)?;
        let point = point(&world.timetable);
        while !world.timetable.run_until(point)? {
            drop(world);
            std::thread::sleep(Duration::from_millis(1));
            world = lock(&self.0);
        }
        Ok(())
    }

    pub(super) fn create(&self, call: Call) -> Result<Resource, Error> {
        self.call(call)?.census.live += 1;
        Ok(Resource(self.clone()))
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.census().fmt(f)
    }
}

/// Counts as live until it is dropped.
pub(super) struct Resource(Simulator);

impl Drop for Resource {
    fn drop(&mut self) {
        lock(&self.0.0).census.live -= 1;
    }
}
