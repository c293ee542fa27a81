//! Works out an output's extents from its operator's inputs.

use super::declaration::{InputExtents, Settings};
use crate::base::{Code, Error, Failure};
use crate::tensor::{Extents, TensorType};

/// The value of the output's `shape`. Without one, each `Dyn` axis takes the first input's extent.
pub(crate) fn settle_extents(
    operator: &dyn Settings,
    output: usize,
    ty: &TensorType,
    inputs: InputExtents<'_>,
) -> Result<Extents, Error> {
    let declared = Failure::catch(|| operator.declared_shape(output, inputs));
    match declared.map_err(|failure| failure.blame(Code::ShapeRefused, "`shape` refused"))? {
        Some(extents) if ty.admits(extents) => Ok(extents),
        Some(extents) => Err(Error::new(
            Code::ShapeRefused,
            format!("`shape` gives {extents:?}, which is not a {ty}"),
        )),
        None if !ty.has_rank
            && let Some(&Some(first)) = inputs.first() =>
        {
            Ok(first)
        }
        None => {
            let first = inputs.first().copied().flatten().filter(|it| it.len() == ty.axes.len());
            let axes = ty.axes.iter().enumerate();
            axes.map(|(axis, fixed)| fixed.or_else(|| Some(first?[axis])))
                .collect::<Option<_>>()
                .filter(|_| ty.has_rank)
                .ok_or_else(|| {
                    let fault = "has no first input of its rank to take extents from";
                    Error::new(Code::Malformed, format!("{ty} {fault}; add `shape = [..]`"))
                })
        }
    }
}
