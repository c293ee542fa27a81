//! What the `shape` expressions refuse parameters with. `compile` adds the operator's name.

use std::fmt::{Debug, Display};

use hsdk_core::{Failure, Result};

/// The longest axis on which an `f32` can tell each position.
pub(crate) const MAX_POSITIONS: usize = 1 << 24;

pub(crate) fn require(holds: bool, fault: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Failure::msg(fault)) }
}

pub(crate) fn require_finite<F: Copy + Into<f64> + Debug>(name: &str, values: &[F]) -> Result<()> {
    let Some(bad) = values.iter().find(|&&it| !it.into().is_finite()) else { return Ok(()) };
    Err(Failure::msg(format_args!("{name} must be finite, not {bad:?}")))
}
