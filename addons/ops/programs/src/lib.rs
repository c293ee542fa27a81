//! The classifier that `classify` runs, and that `ops_bench` times.

mod classifier;
mod resnet;

pub use classifier::{Classifier, LISTED};
pub use resnet::Weights;
