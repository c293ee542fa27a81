//! The codes that errors carry.

use std::fmt;

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident = $number:literal,)*) => {
        /// Which rule an [`Error`](crate::Error) reports. It prints as `HSDK0230`.
        ///
        /// A code never changes its meaning. Rules that only the compiler reports have no variant here.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(u16)]
        pub enum Code {
            $($(#[$doc])* $name = $number,)*
        }

        impl Code {
            /// The code of this [`number`](Self::number), if there is one.
            pub fn from_number(number: u16) -> Option<Self> {
                match number {
                    $($number => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    /// The ends of an edge differ.
    EdgeMismatch = 101,
    /// An unknown, repeated or malformed name.
    BadName = 102,
    /// An edge names no port, where the operator has several or none.
    NoSolePort = 103,
    /// A required input is not connected.
    UnconnectedInput = 104,
    /// An input has two producers.
    TwoProducers = 105,
    /// A cycle.
    Cycle = 106,
    /// An operator in two partitions, or in none while others are placed.
    Misplaced = 108,
    /// A queue depth of zero.
    ZeroQueueDepth = 109,
    /// A declaration that cannot work, such as an output with no way to settle its shape.
    Malformed = 110,
    /// A stated limit is exceeded, or there is not enough memory.
    LimitExceeded = 112,
    /// A `bounded_memory` region or the `real_time` profile does not admit this.
    NotAdmitted = 113,
    /// A `shape` or `strides` expression refused its inputs, or contradicts the port's type.
    ShapeRefused = 114,
    /// A member of a region is not capture eligible.
    NotCaptureEligible = 201,
    /// A region has no members.
    EmptyRegion = 202,
    /// An operator is in two `cuda_graph` regions.
    TwoRegions = 203,
    /// An embedded graph and a `cuda_graph` region that is not `branching` contain one another.
    Embedded = 204,
    /// A region's options do not fit each other, its boundaries or the device.
    RegionOptions = 206,
    /// A branch between the members of a chain.
    Branch = 210,
    /// A join between them.
    Join = 211,
    /// Two edges between the same two of them.
    ParallelEdges = 212,
    /// A region's members fall into disconnected groups.
    Disconnected = 213,
    /// A chain has more than one ingress edge, or more than one egress edge.
    SeveralBoundaries = 214,
    /// An edge enters or leaves a chain in its middle.
    MisplacedBoundary = 215,
    /// The output that feeds a chain has a second consumer.
    SharedIngress = 216,
    /// A path leaves a region and comes back.
    Reentry = 217,
    /// A capture-eligible operator has to write something that is not a tensor.
    NotATensor = 220,
    /// A zero extent on a captured edge, or a byte size that overflows.
    BadTensorSize = 221,
    /// A scalar ingress.
    ScalarIngress = 222,
    /// A strided captured edge.
    StridedEdge = 223,
    /// An edge between members that is not in device memory.
    InternalMemory = 224,
    /// An ingress or egress in pageable or managed memory.
    BoundaryMemory = 225,
    /// A queue depth other than one on a captured edge.
    QueueDepth = 230,
    /// `max_emits` other than one on a captured edge.
    MaxEmits = 231,
    /// `history` on a captured edge.
    History = 232,
    /// `pass_through` or `foreign` storage on a captured edge.
    PassThrough = 233,
    /// A dropping `when_full` policy on a captured edge.
    DroppingEdge = 234,
    /// A member of a region has a trigger that does not fire once for each sample.
    MemberTrigger = 240,
    /// A selector on a captured edge.
    Selector = 241,
    /// `max_start_delay` on a member of a region.
    StartDelay = 242,
    /// A member of a region is restartable, or depends on an operator that is.
    RestartableMember = 250,
    /// The members of a region are in different partitions.
    SplitRegion = 260,
    /// A region's boundary is on another device.
    BoundaryDevice = 261,
    /// A region and an operator that feeds it, or that it feeds, are in different process groups.
    SplitBoundary = 262,
    /// A member of a region recorded no work.
    EmptyRecording = 301,
    /// A member of a region failed, panicked or invalidated the capture.
    MemberFailed = 302,
    /// The captured graph holds a node that cannot be replayed safely.
    UnreplayableNode = 303,
    /// A loan of another shape than the edge admits.
    WrongLoanShape = 304,
    /// Instantiation, a launch or the GPU work failed.
    GpuFailed = 305,
    /// Recording a region again gave different work, so a host value that capture froze has changed.
    RecordingChanged = 306,
    /// A buffer that is written is used from two partitions, or may have been read for another frame than its own.
    BufferShared = 307,
    /// The back end cannot do this.
    Unsupported = 308,
    /// The graph can make no more progress.
    Stalled = 309,
    /// An operator outside a region failed or panicked.
    OperatorFailed = 310,
    /// A kernel does not compile or load, or its parameters differ from its declared signature.
    BadKernel = 311,
    /// A timed wait ran out.
    TimedOut = 312,
    /// The trace file cannot be written.
    TraceFailed = 313,
    /// An output is read or published, although nothing has written it for this frame.
    UnwrittenOutput = 314,
    /// Another process has died, has failed, or has sent what it must not. Or a semaphore has not been signalled in time.
    PeerFailed = 315,
    /// A connection to other processes cannot be set up as it was described.
    BadConnection = 316,
    /// A binding names no partition, or binds one twice.
    BadBinding = 401,
    /// A binding names a device or a CPU that does not exist, or contradicts another binding.
    NoSuchDevice = 402,
    /// An SM count is not a positive multiple of the device's quantum.
    BadSmCount = 403,
    /// More SMs are asked for than the device offers, or none are left for its other work.
    NotEnoughSms = 404,
    /// The driver or the device has no Green Contexts.
    NoGreenContexts = 405,
    /// Another session of this process has Green Contexts on the device.
    DeviceClaimed = 406,
    /// The device differs from the one that the plan was compiled for.
    DeviceChanged = 407,
    /// Creating, verifying or destroying a Green Context or its stream failed.
    GreenContextFailed = 408,
    /// A device tensor crosses devices without an explicit transfer, or two devices ring one doorbell.
    CrossDevice = 409,
}

impl Code {
    /// The code's number: 230 for `HSDK0230`.
    pub fn number(self) -> u16 {
        self as u16
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HSDK{:04}", self.number())
    }
}
