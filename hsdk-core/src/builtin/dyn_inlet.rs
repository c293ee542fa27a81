//! The inlet for tensors whose type is known only at run time.

use super::inlet::Sender;
use super::intake::Intake;
use crate::base::Result;
use crate::edge::{Notifies, OutputStorage};
use crate::operator::Activation;
use crate::operator::dynamic::{
    BoxedOperator, Carries, Checked, DynCompute, DynForeign, DynOutput, DynPorts, Interface,
};
use crate::tensor::{DynTensor, TensorInfo};

struct DynInlet {
    intake: Intake<DynForeign>,
    copies: bool,
}

impl BoxedOperator {
    /// A [`TensorInlet`](crate::TensorInlet) for such tensors or smaller ones, and a sender that may be `capacity` frames ahead of it.
    ///
    /// If it `copies`, each frame goes into a slot, from any kind of memory. Otherwise its output is `foreign`.
    #[expect(clippy::missing_panics_doc, reason = "the interface is sound")]
    pub fn inlet(tensor: TensorInfo, capacity: usize, copies: bool) -> (Self, Sender<DynForeign>) {
        let (intake, sender) = Sender::pair(capacity, move |&DynForeign { info, .. }| {
            info.element == tensor.element
                && info.extents.fit_within(tensor.extents)
                && (copies || info.memory == tensor.memory)
        });
        let output =
            DynOutput { name: "output".into(), carries: Carries::Tensors(tensor), max_emits: 1 };
        let interface = Interface { outputs: vec![output], ..Interface::default() };
        let endpoint = intake.source();
        let mut inlet =
            Self::endpoint(interface, DynInlet { intake, copies }, endpoint).expect("it is sound");
        inlet.declaration.outputs[0].storage =
            if copies { OutputStorage::Pool } else { OutputStorage::Foreign };
        (inlet, sender)
    }
}

impl DynCompute for DynInlet {
    fn compute(&mut self, mut io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let mut output = io.output::<DynTensor>(0)?;
        let Some((frame, metadata)) = self.intake.take(&output) else { return Ok(()) };
        if !self.copies {
            return output.emit_with(Checked(frame), metadata);
        }
        let loan = output.loan_copy(&frame, cx)?;
        output.emit_with(loan, metadata)
    }
}
