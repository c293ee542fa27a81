//! Functions from programs to programs. None changes a bit of a result that it keeps.

mod divisions;
mod merge;
mod outputs;

pub use divisions::mark_zero_divisors;
pub use merge::Merger;
pub use outputs::retain_outputs;
