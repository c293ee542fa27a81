//! The edges and regions that a builder has been given, whose options can still be set.

use std::any::TypeId;
use std::time::Duration;

use crate::base::Profile;
use crate::gpu::DeviceFlag;
use crate::graph::model::WhenFull;
use crate::graph::region_options::{RegionOptions, RegionShape};
use crate::tensor::TensorType;

/// An edge that has just been added.
#[derive(Debug, Default)]
pub struct EdgeOptions {
    pub(super) from: String,
    pub(super) to: String,
    pub(super) widened: Option<(TypeId, TensorType)>,
    pub(super) queue_depth: Option<usize>,
    pub(super) when_full: Option<WhenFull>,
}

impl EdgeOptions {
    /// Overrides the input's own depth.
    pub fn queue_depth(&mut self, depth: usize) -> &mut Self {
        self.queue_depth = Some(depth);
        self
    }

    /// Says what an emit does when the queue is full.
    pub fn when_full(&mut self, policy: WhenFull) -> &mut Self {
        self.when_full = Some(policy);
        self
    }
}

/// The name of a region or a partition, and those of its members.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub(super) name: String,
    pub(super) members: Vec<String>,
}

impl Group {
    pub(super) fn new(name: String, members: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { name, members: members.into_iter().map(|it| it.as_ref().into()).collect() }
    }
}

/// A `cuda_graph` region that has just been added. Each method is the option of that name in
/// [`graph!`](crate::graph!).
#[derive(Debug, Default)]
pub struct CudaGraphRegion {
    pub(super) group: Group,
    pub(super) options: RegionOptions,
    pub(super) profile: Option<Profile>,
}

impl CudaGraphRegion {
    /// Admits any connected members, and any number of edges in and out.
    pub fn branching(&mut self) -> &mut Self {
        self.options.branching = true;
        self
    }

    /// With `false`, each recorded operation is a node.
    pub fn fuse(&mut self, fuse: bool) -> &mut Self {
        self.options.fuse = fuse;
        self
    }

    /// Lets so many frames be under way.
    pub fn slots(&mut self, slots: usize) -> &mut Self {
        self.options.slots = slots;
        self
    }

    /// Has one launch run the members so often.
    pub fn repeat(&mut self, repeat: usize) -> &mut Self {
        self.options.repeat = repeat;
        self
    }

    /// Has one launch run the members until the flag is raised, and at most `limit` times.
    pub fn until(&mut self, flag: &DeviceFlag, limit: usize) -> &mut Self {
        (self.options.until, self.options.limit) = (Some(flag.clone()), Some(limit));
        self
    }

    /// Skips each launch at which the flag is not raised.
    pub fn only_if(&mut self, flag: &DeviceFlag) -> &mut Self {
        self.options.only_if = Some(flag.clone());
        self
    }

    /// Keeps the graph on the GPU between launches.
    pub fn resident(&mut self) -> &mut Self {
        self.options.resident = true;
        self
    }

    /// Captures it for each of these extents of its ingress.
    pub fn shapes(&mut self, shapes: impl IntoIterator<Item = impl RegionShape>) -> &mut Self {
        self.options.shapes = RegionOptions::shapes(shapes);
        self
    }

    /// Puts its members under this profile.
    pub fn profile(&mut self, profile: Profile) -> &mut Self {
        self.profile = Some(profile);
        self
    }
}

/// Any other region that has just been added. It needs at least one of these.
#[derive(Debug, Default)]
pub struct OtherRegion {
    pub(super) group: Group,
    pub(super) bounded_memory: bool,
    pub(super) latency_budget: Option<Duration>,
    pub(super) profile: Option<Profile>,
}

impl OtherRegion {
    /// Refuses a member with an output that has no pool.
    pub fn bounded_memory(&mut self) -> &mut Self {
        self.bounded_memory = true;
        self
    }

    /// Times each pass, and counts those that take longer.
    pub fn latency_budget(&mut self, budget: Duration) -> &mut Self {
        self.latency_budget = Some(budget);
        self
    }

    /// Puts its members under this profile.
    pub fn profile(&mut self, profile: Profile) -> &mut Self {
        self.profile = Some(profile);
        self
    }
}
