//! A wired graph, as `graph!` or a builder makes it.

mod boxed_stage;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod builder;
mod captured;
mod compose;
pub(crate) mod dynamic;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod facts;
mod ids;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod kind;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod link;
mod model;
mod nesting;
#[expect(missing_docs, reason = "only generated code can reach these items")]
mod node;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod ports;
mod processes;
#[expect(missing_docs, reason = "only generated code can reach these items")]
mod region_options;
mod region_topology;
mod splice;
mod stage;
mod structure;
mod wiring;

pub use boxed_stage::BoxedStage;
pub use compose::Compose;
pub(crate) use ids::{ConstraintId, EdgeId, PartitionId, RegionId};
pub(crate) use model::{Constraint, Edge, NamedOperator, PortId, Region};
pub use model::{Graph, ProcessGroup, WhenFull};
pub(crate) use processes::Homes;
pub(crate) use region_options::RegionOptions;
pub use region_options::RegionShape;
pub use stage::Stage;
pub(crate) use wiring::Wiring;
