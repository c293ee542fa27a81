//! A copy on the host of all that each output emits, for the test kit.

use std::sync::{Arc, Mutex};

use super::naming::title;
use crate::error::{Code, Error, Result};
use crate::graph::OperatorId;
use crate::operator::declaration::Payload;
use crate::operator::{Content, Outbox};
use crate::plan::{Blueprint, Placement};
use crate::sync::lock;
use crate::tensor::{Extents, View};

pub(super) struct Transcript {
    /// Producers first.
    pages: Vec<Mutex<Page>>,
    /// By task, the page of each of its outputs.
    places: Vec<Vec<usize>>,
}

/// What one output has emitted.
#[derive(Clone)]
pub(crate) struct Page {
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

impl Transcript {
    pub(super) fn new(plan: &Blueprint) -> Self {
        let mut places = vec![Vec::new(); plan.operators.len()];
        let pages = plan.outputs().enumerate().map(|(place, id)| {
            let region = plan.wiring.region_of[id.operator];
            let is_emitted = plan.output(id).placement != Placement::Internal;
            let task = region.map_or(id.operator, |it| plan.regions[it].chain[0]);
            places[task].extend(is_emitted.then_some(place));
            Mutex::new(Page {
                of_a_member: region.is_some(),
                path: plan.output_path(id),
                payload: plan.operators[id.operator].declaration.outputs[id.port].payload,
                emitted: is_emitted.then(Vec::new),
            })
        });
        Self { pages: pages.collect(), places }
    }

    /// Waits for what a task has just emitted, and copies it.
    pub(super) fn take_down(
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
            lock(&self.pages[place]).emitted.get_or_insert_default().extend(copies);
        }
        Ok(())
    }

    pub(super) fn pages(&self) -> Vec<Page> {
        self.pages.iter().map(|page| lock(page).clone()).collect()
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
