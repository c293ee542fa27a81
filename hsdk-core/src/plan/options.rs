//! The choices that are made when a graph is compiled.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "_simulator")]
use crate::backend::simulated::Simulator;
use crate::backend::{Device, KernelSupply};
use crate::base::{Backend, Capability, Clock, Code, Dispatch, Error, Profile, Streams, Wait};
use crate::edge::STALL_TIMEOUT;

/// How to run a graph.
///
/// ```
/// use hsdk_core::prelude::*;
///
/// let options = Options::new()
///     .backend(Backend::detect())
///     .partition("control", Binding::new().cpus([3]).wait(Wait::Spin))
///     .partition("logging", Binding::new().no_gpu());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) backend: Backend,
    pub(crate) dispatch: Dispatch,
    pub(crate) profile: Profile,
    pub(crate) streams: Streams,
    pub(crate) run_ahead: NonZeroUsize,
    pub(crate) stall_timeout: Duration,
    pub(crate) is_users_thread: fn(i32) -> bool,
    pub(crate) restart_limit: u32,
    pub(crate) restart_back_off: Duration,
    pub(crate) timing: bool,
    pub(crate) one_process: bool,
    pub(crate) trace: Option<PathBuf>,
    pub(crate) kernels: KernelSupply,
    pub(crate) clock: Clock,
    /// Whether the session keeps a copy of all that is emitted.
    pub(crate) logs_emits: bool,
    /// With it, fusion chooses at random and not by its estimates.
    pub(crate) fusion_seed: Option<u64>,
    pub(crate) bindings: Vec<(String, Binding)>,
    pub(crate) green_requests: Vec<GreenRequest>,
    pub(super) capabilities: BTreeMap<usize, Capability>,
    #[cfg(feature = "_simulator")]
    pub(super) simulator: Option<Simulator>,
}

impl Options {
    /// The CUDA back end, with each region captured as a CUDA Graph.
    pub fn new() -> Self {
        Self {
            backend: Backend::default(),
            dispatch: Dispatch::default(),
            profile: Profile::default(),
            streams: Streams::default(),
            run_ahead: const { NonZeroUsize::new(64).unwrap() },
            stall_timeout: STALL_TIMEOUT,
            is_users_thread: |_| true,
            restart_limit: 3,
            restart_back_off: Duration::from_millis(100),
            timing: false,
            one_process: false,
            trace: None,
            kernels: KernelSupply::default(),
            clock: Clock::default(),
            logs_emits: false,
            fusion_seed: None,
            bindings: Vec::new(),
            green_requests: Vec::new(),
            capabilities: BTreeMap::new(),
            #[cfg(feature = "_simulator")]
            simulator: None,
        }
    }

    /// Chooses what carries out the GPU work.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Chooses how regions are replayed.
    pub fn dispatch(self, dispatch: Dispatch) -> Self {
        Self { dispatch, ..self }
    }

    /// Chooses the profile of every operator that is in no region with one of its own.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Chooses whether partitions share a stream.
    pub fn streams(self, streams: Streams) -> Self {
        Self { streams, ..self }
    }

    /// How many of a partition's activations may have GPU work unfinished. The default is 64.
    pub fn run_ahead(self, run_ahead: NonZeroUsize) -> Self {
        Self { run_ahead, ..self }
    }

    /// How long a wait may last before it is reported: as `HSDK0309` if it is hopeless, and otherwise once on standard
    /// error. Also how long a stop waits for an operator to return, which is at least a second. The default is ten
    /// seconds, and [`Duration::MAX`] waits forever and says nothing.
    pub fn stall_timeout(self, stall_timeout: Duration) -> Self {
        Self { stall_timeout, ..self }
    }

    /// Says by their Linux ids which threads could have been given a handle or a sample. By default all could, so an idle pool of
    /// another library's keeps a hopeless wait from being found.
    pub fn users_threads(self, is_users_thread: fn(i32) -> bool) -> Self {
        Self { is_users_thread, ..self }
    }

    /// How often in a row a `restartable` operator that fails is restarted and tried again, before its next
    /// failure ends the run. The default is 3.
    pub fn restart_limit(self, restart_limit: u32) -> Self {
        Self { restart_limit, ..self }
    }

    /// The pause before the first of those restarts. It doubles with each, up to 32 times as much. The default is
    /// 100 ms.
    pub fn restart_back_off(self, restart_back_off: Duration) -> Self {
        Self { restart_back_off, ..self }
    }

    /// Chooses whether the report has the times of activations, and the latency to each sink. That
    /// costs each activation two readings of the clock and a lock, so it is off by default.
    pub fn timing(self, timing: bool) -> Self {
        Self { timing, ..self }
    }

    /// Chooses whether a graph with process groups may start whole, in this process, as for a test. By default that is an error.
    pub fn one_process(self, one_process: bool) -> Self {
        Self { one_process, ..self }
    }

    /// Writes a timeline of the activations and their GPU work to this file, in Chrome's trace format,
    /// which Perfetto opens. `start` creates or replaces it.
    pub fn trace(self, file: impl Into<PathBuf>) -> Self {
        Self { trace: Some(file.into()), ..self }
    }

    /// Builds each kernel that the run meets for these architectures, such as `sm_90`, and saves it in
    /// this folder for [`load_kernels`](Self::load_kernels). It needs NVRTC, but no GPU.
    pub fn save_kernels(
        self,
        folder: impl Into<PathBuf>,
        architectures: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let architectures = architectures.into_iter().map(Into::into).collect();
        Self { kernels: KernelSupply::Saved { folder: folder.into(), architectures }, ..self }
    }

    /// Has the CUDA back end take its kernels from a folder that [`save_kernels`](Self::save_kernels)
    /// filled, so that it needs only the driver. One that is not there is an error (`HSDK0311`).
    ///
    /// Of these two options, the later one counts.
    pub fn load_kernels(self, folder: impl Into<PathBuf>) -> Self {
        Self { kernels: KernelSupply::Loaded(folder.into()), ..self }
    }

    /// Says where a partition runs. A graph that declares none has one, called `main`.
    pub fn partition(mut self, name: impl Into<String>, binding: Binding) -> Self {
        self.bindings.push((name.into(), binding));
        self
    }

    /// Gives a declared partition a Green Context with exactly this many of a device's SMs. All other
    /// partitions on that device then share a context with the SMs that are left.
    ///
    /// `sms` must be a multiple of the device's [`quantum`](Capability::quantum).
    pub fn green_context(mut self, partition: impl Into<String>, device: usize, sms: u32) -> Self {
        self.green_requests.push(GreenRequest { partition: partition.into(), device, sms });
        self
    }

    /// Has `compile` check Green Contexts against this record, and not ask the device. `start` still
    /// asks, and refuses a device that differs.
    pub fn capability(mut self, device: usize, capability: Capability) -> Self {
        self.capabilities.insert(device, capability);
        self
    }

    pub(super) fn planned_capability(&self, ordinal: usize) -> Result<Capability, Error> {
        match self.capabilities.get(&ordinal) {
            Some(supplied) if self.backend == Backend::Cuda => Ok(supplied.clone()),
            supplied => self.query(ordinal).map(|found| supplied.cloned().unwrap_or(found)),
        }
    }

    pub(crate) fn query(&self, ordinal: usize) -> Result<Capability, Error> {
        #[cfg(feature = "_simulator")]
        if let (Backend::Host, Some(simulator)) = (self.backend, &self.simulator) {
            return simulator.capability(ordinal);
        }
        match self.backend {
            Backend::Cuda => Capability::query(ordinal),
            Backend::Hip => Err(self.backend.lacks("Green Contexts")),
            Backend::Host => {
                Err(Error::new(Code::Unsupported, "the host back end has no SMs to divide"))
            }
        }
    }

    pub(crate) fn open_device(&self, ordinal: usize) -> Result<Arc<dyn Device>, Error> {
        #[cfg(feature = "_simulator")]
        if let (Backend::Host, Some(simulator)) = (self.backend, &self.simulator) {
            return simulator.open(ordinal);
        }
        self.backend.open(ordinal)
    }
}

#[cfg(feature = "_simulator")]
impl Simulator {
    /// Options under which it stands in for the host back end.
    pub fn options(&self) -> Options {
        Options { backend: Backend::Host, simulator: Some(self.clone()), ..Options::new() }
    }
}

#[cfg(feature = "_simulator")]
impl Options {
    /// Lets the library's own tests meet, on small tensors, each schedule that a large one could get.
    #[doc(hidden)]
    pub fn __fuse_at_random(self, seed: u64) -> Self {
        Self { fusion_seed: Some(seed), ..self }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

/// Where a partition runs, for [`Options::partition`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Binding {
    pub(crate) device: Option<usize>,
    /// Whether `device` was chosen, and is not the default.
    pub(super) names_device: bool,
    pub(crate) cpus: Option<Vec<usize>>,
    pub(crate) wait: Wait,
}

impl Binding {
    /// What an unbound partition has: the first device, any CPU, and sleep when idle.
    pub fn new() -> Self {
        Self { device: Some(0), names_device: false, cpus: None, wait: Wait::default() }
    }

    /// Puts its GPU work on the device with this ordinal.
    pub fn device(self, ordinal: usize) -> Self {
        Self { device: Some(ordinal), names_device: true, ..self }
    }

    /// Gives it no stream. Its operators can still use plain values and host-visible tensors.
    pub fn no_gpu(self) -> Self {
        Self { device: None, names_device: true, ..self }
    }

    /// Keeps its thread on these CPUs.
    pub fn cpus(self, cpus: impl IntoIterator<Item = usize>) -> Self {
        Self { cpus: Some(cpus.into_iter().collect()), ..self }
    }

    /// Chooses how its thread waits.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }
}

impl Default for Binding {
    fn default() -> Self {
        Self::new()
    }
}

/// What [`Options::green_context`] was given.
#[derive(Clone, Debug)]
pub(crate) struct GreenRequest {
    pub(super) partition: String,
    pub(super) device: usize,
    pub(super) sms: u32,
}
