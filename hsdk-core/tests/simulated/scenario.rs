//! A random graph as plain data, which a seed decides and a failure prints.

use std::num::NonZeroUsize;

use fastrand::Rng;
use hsdk_core::WhenFull;
use hsdk_core::prelude::*;

#[derive(Debug)]
pub(crate) struct Scenario {
    /// Producers first.
    pub(crate) nodes: Vec<Node>,
    pub(crate) spinning_partition: Option<usize>,
    pub(crate) green_partitions: Vec<usize>,
    pub(crate) profile: Profile,
    pub(crate) streams: Streams,
    pub(crate) dispatch: Dispatch,
    pub(crate) run_ahead: NonZeroUsize,
    /// What is asked of the session, and once how many frames have reached any sink.
    pub(crate) interruptions: Vec<(u32, Interruption)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interruption {
    Stop,
    Completion,
    /// Holds the node's index.
    Restart(usize),
}

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) role: Role,
    pub(crate) partition: usize,
    pub(crate) inputs: Vec<Edge>,
    /// Whether its output is in pinned memory, and not on the device.
    pub(crate) pinned: bool,
    /// An earlier node, whose restarts take this one along.
    pub(crate) depends_on: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Source {
        frames: u32,
        on_host: bool,
        retries: bool,
    },
    /// A capture-eligible operator outside any region.
    Step,
    Region {
        members: usize,
        fuse: bool,
        slots: usize,
        repeat: usize,
        resident: bool,
        /// Whether its frames pass through buffers.
        has_state: bool,
        /// After how many trips it raises the flag of its `until`.
        trips: Option<u32>,
        /// Whether it has an `only_if`, whose flag stays raised.
        is_gated: bool,
        /// Whether it says that it waits for semaphores, and so has streams of its own.
        is_apart: bool,
    },
    /// Passes samples through.
    Relay,
    /// Passes on its first input, spoilt if its second was ever wrong.
    Join,
    Sink(Manner),
}

/// How a sink checks a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Manner {
    OnHost,
    Slowly,
    /// Without ever waiting for it.
    OnGpu,
    /// On another thread, which holds the sample for a while.
    Later,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub(crate) from: usize,
    pub(crate) depth: usize,
    pub(crate) when_full: WhenFull,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Scenario {
    pub(crate) fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let partitions = rng.usize(1..=4);
        let mut this = Self {
            nodes: Vec::new(),
            spinning_partition: (rng.u8(..6) == 0).then(|| rng.usize(..partitions)),
            green_partitions: (0..partitions).filter(|_| rng.u8(..7) == 0).collect(),
            profile: Profile::Standard,
            streams: pick(rng, &[Streams::PerPartition, Streams::PerPartition, Streams::PerDevice]),
            dispatch: pick(rng, &[Dispatch::Captured, Dispatch::Captured, Dispatch::Ordinary]),
            run_ahead: NonZeroUsize::new(pick(rng, &[1, 3, 64, 64])).unwrap(),
            interruptions: Vec::new(),
        };
        for _ in 0..rng.usize(1..=2) {
            let (frames, on_host, retries) = (rng.u32(1..60), rng.bool(), rng.u8(..4) == 0);
            this.add(rng, Role::Source { frames, on_host, retries }, partitions, &[]);
        }
        for _ in 0..rng.usize(..7) {
            let (region, sink) = (random_region(rng), random_sink(rng));
            let role = pick(rng, &[region, region, Role::Step, Role::Relay, Role::Join, sink]);
            let feeders = (0..this.nodes.len()).filter(|&from| this.may_feed(from, role));
            let mut feeders: Vec<_> = feeders.collect();
            rng.shuffle(&mut feeders);
            if let Some(feeders) = feeders.get(..if role == Role::Join { 2 } else { 1 }) {
                this.add(rng, role, partitions, feeders);
            }
        }
        for from in 0..this.nodes.len() {
            let sink = random_sink(rng);
            if this.consumers(from).next().is_none() && this.may_feed(from, sink) {
                this.add(rng, sink, partitions, &[from]);
            }
        }
        let is_resident = |node: &Node| matches!(node.role, Role::Region { resident: true, .. });
        let has_resident = this.nodes.iter().any(is_resident);
        if !has_resident && rng.u8(..10) == 0 {
            this.profile = Profile::Research;
        }
        for (index, node) in this.nodes.iter_mut().enumerate().skip(1) {
            node.depends_on = (!node.is_region() && rng.u8(..4) == 0).then(|| rng.usize(..index));
        }
        for _ in 0..pick(rng, &[0, 0, 1, 2]) {
            let restart = Interruption::Restart(rng.usize(..this.nodes.len()));
            let what = pick(rng, &[Interruption::Stop, Interruption::Completion, restart, restart]);
            let is_refused = |node: usize| has_resident || this.nodes[node].is_region();
            if !matches!(what, Interruption::Restart(node) if is_refused(node)) {
                this.interruptions.push((rng.u32(..40), what));
            }
        }
        this
    }

    fn consumers(&self, from: usize) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.inputs.iter().any(|edge| edge.from == from))
    }

    /// The rules on captured edges.
    fn may_feed(&self, from: usize, consumer: Role) -> bool {
        let is_unused = self.consumers(from).next().is_none();
        match (self.nodes[from].role, consumer) {
            (Role::Sink(_), _) | (Role::Relay, Role::Region { .. }) => false,
            (Role::Region { slots: a, .. }, Role::Region { slots: b, .. }) if a != b => false,
            (_, Role::Region { resident: true, .. }) if !self.nodes[from].pinned => false,
            (Role::Region { .. }, _) | (_, Role::Region { .. }) => is_unused,
            _ => !self.consumers(from).any(Node::is_region),
        }
    }

    fn add(&mut self, rng: &mut Rng, role: Role, partitions: usize, feeders: &[usize]) {
        let edge = |&from: &usize| {
            let policies = [WhenFull::Wait, WhenFull::DropOldest, WhenFull::DropNewest];
            if self.nodes[from].is_region() || matches!(role, Role::Region { .. }) {
                Edge { from, depth: 1, when_full: WhenFull::Wait }
            } else {
                let when_full = if rng.bool() { WhenFull::Wait } else { pick(rng, &policies) };
                Edge { from, depth: pick(rng, &[1, 1, 2, 5]), when_full }
            }
        };
        let inputs = feeders.iter().map(edge).collect();
        let pinned = match role {
            Role::Relay | Role::Join => self.nodes[feeders[0]].pinned,
            Role::Region { resident: true, .. } => true,
            _ => rng.bool(),
        };
        self.nodes.push(Node {
            role,
            partition: rng.usize(..partitions),
            inputs,
            pinned,
            depends_on: None,
        });
    }

    /// The node and those before it, along first inputs, back to the source.
    pub(crate) fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| Some(self.nodes[node].inputs.first()?.from))
    }
}

fn random_region(rng: &mut Rng) -> Role {
    let resident = rng.u8(..4) == 0;
    let is_gated = !resident && rng.u8(..5) == 0;
    Role::Region {
        members: rng.usize(1..=3),
        fuse: rng.bool(),
        slots: if resident || is_gated { 1 } else { pick(rng, &[1, 1, 2, 3]) },
        repeat: pick(rng, &[1, 1, 3]),
        resident,
        has_state: rng.bool(),
        trips: (!resident && rng.u8(..4) == 0).then(|| rng.u32(1..=3)),
        is_gated,
        is_apart: rng.u8(..4) == 0,
    }
}

fn random_sink(rng: &mut Rng) -> Role {
    use Manner::{Later, OnGpu, OnHost, Slowly};
    Role::Sink(pick(rng, &[OnHost, Slowly, OnGpu, OnGpu, Later]))
}

impl Node {
    pub(crate) fn is_region(&self) -> bool {
        matches!(self.role, Role::Region { .. })
    }

    pub(crate) fn may_drop(&self) -> bool {
        self.inputs.iter().any(|edge| edge.when_full != WhenFull::Wait)
    }
}
