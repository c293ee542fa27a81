//! The operators that copy tensors to other memory, to a file, or from one.

use std::path::PathBuf;

use hsdk_core::dynamic::{BoxedOperator, DynRank as S, MemoryKind, TensorInfo};
use hsdk_core::{
    Code, Contiguous, Device, Download, Duplicate, Failure, Memory, Pageable, Pinned, Reshape,
    Upload,
};
use hsdk_ops::{Record, Replay, recorded_element};
use pyo3::prelude::*;

use super::boxed;
use super::fields::Fields;
use crate::elements::extents;
use crate::error::refuse;

pub(super) fn make(
    kind: &str,
    it: &Fields<'_>,
    input: TensorInfo,
) -> PyResult<Option<BoxedOperator>> {
    let ty = input.element;
    Ok(Some(match (kind, input.memory) {
        ("Upload", MemoryKind::Pageable) => {
            boxed!(any, ty, T => Upload::<T, S, Pageable>::default())
        }
        ("Upload", _) => boxed!(any, ty, T => Upload::<T, S>::new()),
        ("Download", _) => boxed!(any, ty, T => Download::<T, S>::new()),
        (_, MemoryKind::Pageable) => return within::<Pageable>(kind, it, input),
        (_, MemoryKind::Pinned) => return within::<Pinned>(kind, it, input),
        _ => return within::<Device>(kind, it, input),
    }))
}

fn within<M: Memory>(
    kind: &str,
    it: &Fields<'_>,
    input: TensorInfo,
) -> PyResult<Option<BoxedOperator>> {
    let ty = input.element;
    Ok(Some(match kind {
        "Duplicate" => boxed!(any, ty, T => Duplicate::<T, S, M>::new()),
        "Reshape" => boxed!(any, ty, T => Reshape::<S, T, S, M>::new(it.with("shape", extents)?)),
        "Record" => {
            boxed!(any, ty, T => Record::<T, S, M, Contiguous>::new(it.get::<PathBuf>("path")?))
        }
        _ => return Ok(None),
    }))
}

pub(super) fn replay(it: &Fields<'_>) -> PyResult<BoxedOperator> {
    let (path, unreadable): (PathBuf, _) =
        (it.get("path")?, |it: Failure| refuse(Code::ShapeRefused, it.to_string()));
    Ok(boxed!(any, recorded_element(&path).map_err(unreadable)?, T => {
        let replay = Replay::<T, S>::open(&path).map_err(unreadable)?;
        if it.get("full_speed")? { replay.full_speed() } else { replay }
    }))
}
