//! Operators on pictures.

mod bayer;
mod boxes;
mod channels;
mod convolution;
mod framing;
mod histogram;
mod levels;
mod picture;
mod rank_filters;
mod resampling;
mod resize;
mod statistics;
mod warp;
mod yuv;

pub use bayer::{BayerPattern, BayerToRgb};
pub use boxes::DrawBoxes;
pub use channels::{FromPlanes, PickChannels, RgbToGrey, ToPlanes};
pub use convolution::{Convolve, Gaussian, Sobel};
pub use framing::{Crop, Flip, Pad, Rotate};
pub use histogram::{Equalise, Histogram};
pub use levels::{Blend, Convert, Normalise, Threshold};
pub use picture::{PictureShape, Pixel, Rgb};
pub use rank_filters::{Dilate, Erode, Footprint, Median3};
pub use resampling::Interpolation;
pub use resize::{Letterbox, Placement, Resize};
pub use statistics::Statistics;
pub use warp::{Remap, Warp};
pub use yuv::{ColourMatrix, ColourRange, I420ToRgb, Nv12ToRgb, YuyvToRgb};
