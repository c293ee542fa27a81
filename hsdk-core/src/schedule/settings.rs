//! What an operator's expressions give after each `start`.

use std::time::Duration;

use super::partition_state::PartitionState;
use super::trigger::TriggerState;
use crate::base::{Error, Failure};
use crate::edge::Ports;
use crate::operator::Trigger;
use crate::plan::{TaskPlan, blame_operator};

pub(super) struct Evaluated {
    pub(super) trigger: TriggerState,
    pub(super) complete_after: Option<u64>,
    pub(super) max_start_delay: Option<Duration>,
}

impl Evaluated {
    pub(super) fn new(
        state: &PartitionState,
        task: &TaskPlan,
        ports: &mut Ports,
    ) -> Result<Self, Error> {
        let evaluated = Failure::catch(|| {
            let settings = state.operators[state.plan.operators[task.head].place].settings();
            let trigger = match settings.declared_trigger()? {
                // Of a member's inputs only the ingress has an inbox.
                Trigger::Each(_) if task.region.is_some() => Trigger::AnyInput,
                trigger => trigger,
            };
            let max_start_delay = settings.declared_max_start_delay();
            let trigger = TriggerState::new(trigger, task.records, ports.inputs.len())?;
            trigger.source().inspect(|source| source.subscribe(&state.requests.wakers[task.head]));
            if let Some(driving) = trigger.driving.clone().filter(|_| !task.records) {
                ports.take_frames_from(driving);
            }
            for (port, input) in ports.inputs.iter_mut().enumerate() {
                input.set_max_age(settings.declared_max_age(port));
            }
            Ok(Self {
                trigger,
                complete_after: settings.declared_complete_after()?,
                max_start_delay,
            })
        });
        evaluated.map_err(|failure| blame_operator(&state.plan, task.head, failure, ""))
    }
}
