//! The choices of where and how a graph runs.

use std::fmt;

/// What carries out a graph's GPU work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// A CUDA device. Starting fails if there is no driver or no device.
    #[default]
    Cuda,
    /// The CPU, with the same record-once, replay-many behaviour. For development and tests.
    Host,
    /// An AMD GPU, with the feature `hip`. It has fewer [`features`](Self::features), and has never run on AMD hardware.
    Hip,
}

/// How a `cuda_graph` region's recording is replayed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dispatch {
    /// As one graph, with one launch per activation.
    #[default]
    Captured,
    /// As plain launches, with the same results. For comparison, and to find a faulty member.
    Ordinary,
}

/// How a partition's thread waits when it has nothing to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// Asleep, until the event itself wakes it.
    #[default]
    Sleep,
    /// Polling, which takes a whole CPU and answers sooner.
    Spin,
}

/// How many streams a session has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Streams {
    /// One for each partition, so that their GPU work overlaps. Events order the edges between them.
    #[default]
    PerPartition,
    /// One for each device, or for each of its Green Contexts. Partitions that share it need no events.
    PerDevice,
}

/// What a graph, or one of its regions, admits and checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// Everything is admitted, and only what is cheap is checked.
    #[default]
    Standard,
    /// Only pooled outputs and no restarts. Compiling, or allocating device memory, after start-up is
    /// an error.
    RealTime,
    /// Slow checks: poisons slots, waits after each operator so that a fault names it, and records
    /// regions again at each activation to find a value that capture froze.
    Research,
}

/// Prints each variant as `graph!` and the plan spell it.
macro_rules! display_names {
    ($($type:ident { $($variant:ident: $name:literal),* })*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $name),*
                })
            }
        }
    )*};
}

display_names! {
    Backend { Cuda: "CUDA", Hip: "HIP", Host: "host" }
    Dispatch { Captured: "captured", Ordinary: "ordinary" }
    Wait { Sleep: "sleep", Spin: "spin" }
    Streams { PerPartition: "per_partition", PerDevice: "per_device" }
    Profile { Standard: "standard", RealTime: "real_time", Research: "research" }
}
