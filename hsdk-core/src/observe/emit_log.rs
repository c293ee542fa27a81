//! A copy on the host of all that each output emits, for the test kit.

use std::sync::{Arc, Mutex};

use index_vec::IndexVec;

use crate::base::{Code, Error, Result, lock};
use crate::edge::{Content, Outbox, Payload};
use crate::operator::OperatorId;
use crate::plan::{Blueprint, Placement, title};
use crate::tensor::{Extents, View};

pub(crate) struct EmitLog {
    /// Producers first.
    logs: Vec<Mutex<PortLog>>,
    /// By a task's first operator, the log of each of its outputs.
    places: IndexVec<OperatorId, Vec<usize>>,
}

/// What one output has emitted.
#[derive(Clone)]
pub(crate) struct PortLog {
    /// As in `blur.output`.
    pub(crate) path: String,
    pub(crate) payload: Payload,
    /// Whether its operator is in a `cuda_graph` region.
    pub(crate) of_a_member: bool,
    /// `None` inside a region, where nothing is emitted.
    pub(crate) emitted: Option<Vec<Emitted>>,
}

#[derive(Clone)]
pub(crate) enum Emitted {
    /// Its elements are row-major, without gaps.
    Tensor {
        extents: Extents,
        bytes: Arc<[u8]>,
    },
    Value(Content),
}

impl EmitLog {
    pub(crate) fn new(plan: &Blueprint) -> Self {
        let mut places: IndexVec<OperatorId, _> =
            index_vec::index_vec![Vec::new(); plan.operators.len()];
        let logs = plan.outputs().enumerate().map(|(place, id)| {
            let region = plan.wiring.region_of[id.operator];
            let is_emitted = plan.output(id).placement != Placement::Internal;
            let task = plan.task_of(id.operator).head;
            places[task].extend(is_emitted.then_some(place));
            Mutex::new(PortLog {
                of_a_member: region.is_some(),
                path: plan.output_path(id),
                payload: plan.operators[id.operator].declaration.outputs[id.port].payload,
                emitted: is_emitted.then(Vec::new),
            })
        });
        Self { logs: logs.collect(), places }
    }

    /// Waits for what a task has just emitted, and copies it.
    pub(crate) fn log(
        &self,
        plan: &Blueprint,
        task: OperatorId,
        outputs: &mut [Outbox],
    ) -> Result<(), Error> {
        for (&place, output) in self.places[task].iter().zip(outputs) {
            let copies = output.take_emitted().map(Emitted::copy_of).collect::<Result<Vec<_>>>();
            let copies = copies.map_err(|failure| {
                let place = format_args!("reading the output of {}", title(plan, task));
                failure.blame(Code::GpuFailed, place)
            })?;
            lock(&self.logs[place]).emitted.get_or_insert_default().extend(copies);
        }
        Ok(())
    }

    pub(crate) fn logs(&self) -> Vec<PortLog> {
        self.logs.iter().map(|log| lock(log).clone()).collect()
    }
}

impl Emitted {
    fn copy_of(content: Content) -> Result<Self> {
        let Some(view) = content.view() else { return Ok(Self::Value(content)) };
        // SAFETY: the content's lease keeps the slot from being written again.
        let bytes = unsafe { view.operand.slot_to_vec() }?;
        Ok(Self::Tensor { extents: view.extents, bytes: without_gaps(view, bytes).into() })
    }
}

fn without_gaps(view: &View, bytes: Vec<u8>) -> Vec<u8> {
    let Some(strides) = view.operand.storage.strides else { return bytes };
    let size = view.operand.storage.element.size();
    let offsets = view.extents.iter().zip(&*strides).fold(vec![0], |outer, (&extent, &stride)| {
        outer
            .iter()
            .flat_map(|first| (0..extent).map(move |index| first + index * stride))
            .collect()
    });
    offsets.iter().flat_map(|offset| &bytes[offset * size..][..size]).copied().collect()
}
