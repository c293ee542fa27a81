//! Builds a graph at run time.

mod builder;
mod handles;
mod infer;
mod resolve;
mod statements;

pub use builder::GraphBuilder;
pub use handles::{HasOneInput, HasOneOutput, InputOf, Node, OutputOf, OwnPorts};
pub use statements::{CudaGraphRegion, EdgeOptions, OtherRegion};
