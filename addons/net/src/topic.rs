//! What the two ends of a stream are told about it.

use hsdk_core::dynamic::{MemoryKind, TensorInfo};
use hsdk_core::{Error, WhenFull};

use crate::network::{Network, refuse};

/// The name by which a publisher and its subscribers find each other. A string is one on this machine.
#[derive(Clone, Debug)]
#[must_use]
pub struct Topic {
    pub(crate) name: String,
    pub(crate) network: Network,
    /// Set for an edge of a graph.
    pub(crate) edge: Option<Edge>,
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub(crate) title: String,
    pub(crate) own_group: String,
    pub(crate) other_group: String,
}

impl Topic {
    /// A name has up to 80 ASCII letters, digits and signs from `_-./`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), network: Network::new(), edge: None }
    }

    /// Has it reach the hosts of this network too.
    pub fn on(self, network: &Network) -> Self {
        Self { network: network.clone(), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_plain =
            self.name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-./".contains(&it));
        if is_plain && (1..=80).contains(&self.name.len()) {
            return Ok(());
        }
        Err(refuse(format_args!(
            "the name {:?} must be 1 to 80 ASCII letters, digits and signs from `_-./`",
            self.name
        )))
    }

    /// That of its socket on this machine. No topic has a colon.
    pub(crate) fn socket(&self) -> String {
        format!("topic:{}", self.name)
    }

    pub(crate) fn title(&self) -> String {
        self.edge.as_ref().map_or_else(|| format!("topic `{}`", self.name), |it| it.title.clone())
    }

    pub(crate) fn own_group(&self) -> Option<&str> {
        self.edge.as_ref().map(|it| &*it.own_group)
    }

    /// For one who waits for the other end, which for a topic has this role.
    pub(crate) fn absent(&self, role: &str) -> String {
        let who = self.edge.as_ref().map_or_else(
            || format!("{role} of {}", self.title()),
            |it| format!("process group `{}`", it.other_group),
        );
        format!("{who} to connect{}", self.network.hint())
    }
}

impl<S: Into<String>> From<S> for Topic {
    fn from(name: S) -> Self {
        Self::new(name)
    }
}

/// A topic, and how a subscriber takes it. By default it loses nothing, and fails if the publisher goes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Subscription {
    pub(crate) topic: Topic,
    pub(crate) when_full: WhenFull,
    pub(crate) queue_depth: Option<u32>,
    pub(crate) awaits_return: bool,
}

impl Topic {
    /// Says what becomes of samples for which the subscriber has no room.
    pub fn when_full(self, policy: WhenFull) -> Subscription {
        Subscription::from(self).when_full(policy)
    }

    /// See [`Subscription::queue_depth`].
    pub fn queue_depth(self, depth: u32) -> Subscription {
        Subscription::from(self).queue_depth(depth)
    }

    /// See [`Subscription::wait_for_return`].
    pub fn wait_for_return(self) -> Subscription {
        Subscription::from(self).wait_for_return()
    }
}

impl Subscription {
    /// Says what becomes of samples for which it has no room.
    pub fn when_full(self, when_full: WhenFull) -> Self {
        Self { when_full, ..self }
    }

    /// How many samples may wait for it. By default that is one if it drops, and otherwise 4 large tensors, or 64 other samples.
    pub fn queue_depth(self, depth: u32) -> Self {
        Self { queue_depth: Some(depth), ..self }
    }

    /// Has it wait for another publisher if its own dies, fails or is stopped. The report counts those gaps.
    pub fn wait_for_return(self) -> Self {
        Self { awaits_return: true, ..self }
    }
}

impl<T: Into<Topic>> From<T> for Subscription {
    fn from(topic: T) -> Self {
        Self {
            topic: topic.into(),
            when_full: WhenFull::Wait,
            queue_depth: None,
            awaits_return: false,
        }
    }
}

/// Whether such a tensor goes through shared memory on one machine. A smaller one is quicker to send.
pub(crate) fn is_large(tensor: TensorInfo) -> bool {
    tensor.memory == MemoryKind::Device || tensor.bytes() > 4096
}

/// So many large tensors may be under way by default.
pub(crate) const WINDOW: u32 = 4;

/// What a report says carries the samples.
pub(crate) fn transport(is_local: bool, shared_domain: Option<&str>) -> String {
    match shared_domain {
        Some("host") => "shared memory",
        Some(_) => "CUDA IPC",
        None if is_local => "Unix socket",
        None => "Zenoh",
    }
    .into()
}
