//! The rules that the compiler reports, and their codes.

use std::fmt;

/// The number is its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    EdgeMismatch = 101,
    BadName = 102,
    NoSolePort = 103,
    UnconnectedInput = 104,
    TwoProducers = 105,
    Cycle = 106,
    NoSourceTrigger = 107,
    Misplaced = 108,
    ZeroQueueDepth = 109,
    Malformed = 110,
    MisplacedCompleteAfter = 111,
    LimitExceeded = 112,
    NotAdmitted = 113,
    NotCaptureEligible = 201,
    EmptyRegion = 202,
    TwoRegions = 203,
    Embedded = 204,
    MixedConstraints = 205,
    RegionOptions = 206,
    Branch = 210,
    Join = 211,
    ParallelEdges = 212,
    Disconnected = 213,
    SeveralBoundaries = 214,
    MisplacedBoundary = 215,
    SharedIngress = 216,
    Reentry = 217,
    NotATensor = 220,
    BadTensorSize = 221,
    ScalarIngress = 222,
    StridedEdge = 223,
    InternalMemory = 224,
    BoundaryMemory = 225,
    QueueDepth = 230,
    MaxEmits = 231,
    History = 232,
    PassThrough = 233,
    DroppingEdge = 234,
    MemberTrigger = 240,
    Selector = 241,
    StartDelay = 242,
    RestartableMember = 250,
    SplitRegion = 260,
    SplitBoundary = 262,
}

impl Rule {
    /// The text, with the rule's code in front.
    pub(crate) fn message(self, text: impl fmt::Display) -> String {
        format!("[HSDK{:04}] {text}", self as u16)
    }
}

/// How many operators a graph may have.
pub(crate) const MAX_OPERATORS: usize = 1024;

/// For messages; `hsdk-core` compares the numbers.
pub(crate) const MAX_QUEUE_DEPTH: &str = "65,536";
pub(crate) const MAX_SLOTS: &str = "16";
pub(crate) const MAX_REPEAT: &str = "100,000";
