//! What a report tells of the edges that leave the process.

/// One connection of an endpoint to another process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkReport {
    /// The endpoint's name in the graph.
    pub operator: String,
    /// Who is at the other end.
    pub peer: String,
    /// What carries the samples.
    pub transport: String,
    /// How many have been sent or emitted.
    pub samples: u64,
    /// How many of those went through shared memory, but had to be copied into it or out of it.
    pub copied: u64,
    /// How many the connection's `when_full` policy has dropped. A sender knows only of its own side.
    pub dropped: u64,
    /// How often the peer has gone before the end of its stream, and has been waited for.
    pub gaps: u64,
}
