//! ResNet-18 in `f16`, with each pixel's channels together. Batch normalisation has been folded into its convolutions.

mod convolution;
mod cudnn;
mod host;
mod network;
mod weights;

pub(crate) use network::{ResNet18, SIDE};
pub use weights::Weights;
