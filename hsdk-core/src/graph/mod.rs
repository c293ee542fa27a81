//! A wired graph, as `graph!` builds it.

#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod builder;
mod captured;
mod compose;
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
#[expect(missing_docs, reason = "only generated code can reach these items")]
mod region_options;
mod splice;
mod stage;
mod structure;
mod wiring;

pub use compose::Compose;
pub(crate) use ids::{ConstraintId, EdgeId, PartitionId, RegionId};
pub use model::Graph;
pub(crate) use model::{Constraint, Edge, NamedOperator, PortId, Region, WhenFull};
pub(crate) use region_options::RegionOptions;
pub use stage::Stage;
pub(crate) use wiring::Wiring;
