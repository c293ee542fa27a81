//! Streaming GPU pipelines whose CUDA Graph regions are checked at compile time.
//!
//! Operators are structs with typed ports ([`#[operator]`](macro@operator)), and [`graph!`] wires
//! them. A `cuda_graph` region is recorded once, and then replayed with one launch per activation. A
//! region that could not be replayed safely does not compile.
//!
//! Data moves one way: [`Graph`] → [`compile`](Graph::compile) → [`Plan`] → [`start`](Plan::start)
//! → [`Session`] → [`wait`](Session::wait) → [`Report`].
//!
//! ```
//! use hsdk_core::prelude::*;
//!
//! type Row = Tensor<f32, Shape1<3>>;
//!
//! #[operator(capture_eligible, trigger = on_spin, complete_after = 2)]
//! #[output(output: Row)]
//! struct Accumulate {
//!     total: Buffer<f32>,
//! }
//!
//! impl Capture for Accumulate {
//!     fn record(&self, io: AccumulatePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
//!         gpu.map(&self.total, (&self.total, io.output), |total| (total * 2.0, total))
//!     }
//! }
//!
//! #[operator]
//! #[input(input: Row)]
//! struct Print;
//!
//! impl Compute for Print {
//!     fn compute(&mut self, mut io: PrintPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
//!         println!("{:?}", cx.download(io.input.receive()?)?);
//!         Ok(())
//!     }
//! }
//!
//! let graph = graph! {
//!     let source = Accumulate { total: Buffer::from_slice(&[1.0, 2.0, 3.0]) };
//!     let sink = Print;
//!     source -> sink;
//!     region doubling: cuda_graph { source }
//! };
//! let report = graph.compile(Options::new().backend(Backend::detect()))?.run()?;
//! assert_eq!(report.regions[0].launches, 2);
//! # Ok::<(), Error>(())
//! ```

// Lets generated code name this crate from inside it.
extern crate self as hsdk_core;

// The layers, from the bottom up. None imports a later one.
mod base;

mod sync;

mod report;

mod order;

mod tensor;

mod command;

mod backend;

mod submit;

mod gpu;

mod edge;

mod operator;

mod builtin;

mod graph;

mod plan;

mod observe;

mod region;

mod schedule;

mod session;

pub mod interop;

pub mod testing;

pub use base::{
    Backend, Capability, Code, Dispatch, Error, Failure, Features, Profile, Result, Streams, Wait,
};
pub use builtin::{
    Download, Duplicate, Inlet, Lender, LendingInlet, LentSlot, Outlet, Pitched, Receiver, Reshape,
    SendError, Sender, TensorInlet, Upload,
};
pub use command::{LaunchConfig, RawStream};
pub use edge::{Backpressure, Metadata, Notifier, NotifierFull};
pub use gpu::{
    Arguments, Bordered, DeviceFlag, DeviceState, Doorbell, Elements, Flat, Gpu, Index, Kernel,
    MapInputs, MapOutputs, Ranges, Readable, Scratch, Signature, View, Writable, WritableElements,
};
pub use graph::{BoxedStage, Compose, Graph, ProcessGroup, RegionShape, Stage, WhenFull};
pub use half::{bf16, f16};
pub use hsdk_kernel::trace::{
    ArgMax, ArgMin, Border, ComplexPart, Initial, Max, Min, Random, Reduction, State, Sum, Table,
    fold, random, table,
};
pub use hsdk_kernel::{Element, ElementType, Float, Integer, Parameter, Real, Val};
pub use hsdk_macros::{graph, operator};
pub use num_complex::Complex;
pub use operator::{
    Activation, Capture, Compute, Emit, Foreign, Input, Lifecycle, Live, Loan, Operator, Output,
    ReadView, Sample, WriteView,
};
pub use plan::{Binding, Options, PartitionInfo, Plan, ProcessEdge};
pub use report::{
    BoundaryReport, BudgetReport, KernelReport, LinkReport, NodeCounts, OperatorReport, Outcome,
    Percentiles, RegionReport, Report,
};
pub use session::{Control, Session};
pub use tensor::{
    Buffer, Contiguous, Device, DeviceParam, Dyn, Dyn1, Dyn2, Dyn3, Dyn4, Dyn5, Dyn6, Extent,
    Fixed, GpuVisible, HostVisible, Layout, Managed, Memory, Pageable, Pinned, Shape, Shape1,
    Shape2, Shape3, Shape4, Shape5, Shape6, Strided, Tensor,
};

/// What [`Graph::builder`] works with.
pub mod builder {
    pub use crate::graph::dynamic::*;
}

/// Operators, tensors and kernels whose types are known only at run time, as they are to a binding for another language.
///
/// [`GraphBuilder::infer`](builder::GraphBuilder::infer) adds such an operator.
pub mod dynamic {
    pub use hsdk_kernel::trace::DynVal;

    pub use crate::gpu::{DynArguments, DynElements, DynSignature, TypedElements};
    pub use crate::operator::dynamic::{
        BoxedOperator, Carries, DynCapture, DynCompute, DynForeign, DynInput, DynOutput, DynPorts,
        DynTrigger, DynViews, Interface, TensorPlace, ValueType,
    };
    pub use crate::tensor::{DynRank, DynTensor, Extents, MemoryKind, TensorInfo};
}

/// What an add-on needs to take samples to other processes, as `hsdk-net` does.
///
/// An endpoint is an operator whose trigger is an [`EventSource`](endpoint::EventSource), and whose [`Compute::endpoint`] gives that.
pub mod endpoint {
    pub use crate::base::warn;
    pub use crate::edge::{EventSource, PeerRequest, SourceState};
    pub use crate::operator::{Dense, HostCopy};
    pub use crate::sync::Waker;
    pub use crate::tensor::SharedMemory;
}

/// Every name that declaring operators, wiring them and running the graph needs.
pub mod prelude {
    pub use crate::{
        Activation, ArgMax, ArgMin, Backend, Binding, Border, Buffer, Capture, Complex, Compose,
        Compute, Contiguous, Device, DeviceFlag, DeviceParam, Dispatch, Doorbell, Download,
        Duplicate, Dyn, Dyn1, Dyn2, Dyn3, Dyn4, Dyn5, Dyn6, Element, Elements, Error, Extent,
        Failure, Fixed, Flat, Float, Gpu, Graph, Inlet, Integer, Kernel, LaunchConfig, Layout,
        Lifecycle, Live, Loan, Managed, Max, Memory, Metadata, Min, Notifier, Options, Outlet,
        Pageable, Pinned, Profile, ReadView, Real, Reshape, Result, Sample, Shape, Shape1, Shape2,
        Shape3, Shape4, Shape5, Shape6, Stage, Streams, Strided, Sum, Tensor, TensorInlet, Upload,
        Val, Wait, WriteView, bf16, f16, fold, random, table,
    };
    pub use hsdk_macros::{graph, operator};
}

/// The simulated device of the library's own tests. It is no part of the API.
#[cfg(feature = "_simulator")]
#[doc(hidden)]
pub mod __simulator {
    pub use crate::backend::simulated::{Call, Census, Simulator};
    pub use crate::base::locks_taken;
}

/// What generated code needs. It is no part of the API, and changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use crate::edge::port::*;
    pub use crate::edge::{Inbox, Outbox};
    pub use crate::graph::builder::*;
    pub use crate::graph::facts::*;
    pub use crate::graph::kind::*;
    pub use crate::graph::link::*;
    pub use crate::graph::ports::*;
    pub use crate::operator::Views;
    pub use crate::operator::declaration::*;
    pub use crate::operator::hosted::{BindQueues, BindViews, Hosted};
    pub use crate::tensor::Extents;
}
