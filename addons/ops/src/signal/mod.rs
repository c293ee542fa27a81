//! Operators on blocks of samples.

mod average;
pub(crate) mod block;
#[cfg(feature = "fft")]
mod fft;
mod fir;
mod magnitude;
mod mixer;
mod peaks;
mod window;

pub use average::{Average, MeanOfRows};
pub use block::{BlockShape, Signal};
#[cfg(feature = "fft")]
pub use fft::Fft;
pub use fir::Fir;
pub use magnitude::{Decibels, Magnitude, Power};
pub use mixer::Mixer;
pub use peaks::Peaks;
pub use window::{Window, WindowKind};
