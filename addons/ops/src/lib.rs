//! Ready-made operators for [hsdk](hsdk_core): pictures, signals, the ends of a network, and recordings.
//!
//! All but `Record` and `Replay` are capture eligible, and run on each back end. Their element types and shapes are
//! inferred from their edges. Each says which convention it follows, and `compile` refuses parameters that make no sense.
//!
//! ```
//! use hsdk_core::prelude::*;
//! use hsdk_core::testing::{self, Feed};
//! use hsdk_ops::{Dilate, Footprint, Threshold};
//!
//! let graph = graph! {
//!     let picture = Feed::<u8, Dyn2>::shaped([1, 5], [[10, 200, 10, 10, 10]]);
//!     let bright = Threshold::binary(127.0, 255);
//!     let grown = Dilate::new(Footprint::Rectangle([3, 3]));
//!     picture -> bright -> grown;
//!     region mask: cuda_graph { bright, grown }
//! };
//! let results = testing::run(graph, Options::new().backend(Backend::detect()))?;
//! assert_eq!(results.tensors::<u8>("grown"), [[255, 255, 255, 0, 0]]);
//! # Ok::<(), Error>(())
//! ```

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_possible_wrap,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "`compile` has checked the extents and the parameters, and kernels compute in `i32` and `f32`"
)]

mod checks;
#[cfg(feature = "recording")]
mod recording;
mod scores;
mod setting;
mod signal;
mod vision;
mod weights;

#[cfg(feature = "recording")]
pub use recording::{Record, Replay, recorded_element};
pub use scores::{Softmax, TopK};
pub use setting::Setting;
pub use signal::*;
pub use vision::*;

/// Gives `new` and `Default` to an operator that has nothing but its types.
macro_rules! without_parameters {
    ($name:ident<$($parameter:ident: $bound:path),*>) => {
        impl<$($parameter: $bound),*> $name<$($parameter),*> {
            /// The types are inferred from its edges.
            pub fn new() -> Self {
                Self(std::marker::PhantomData)
            }
        }

        impl<$($parameter: $bound),*> Default for $name<$($parameter),*> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}
use without_parameters;
