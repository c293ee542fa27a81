//! What an operator's expressions give after each `start`.

use std::time::Duration;

use super::partition_state::PartitionState;
use super::trigger::TriggerState;
use crate::base::{Error, Failure, Result};
use crate::edge::Ports;
use crate::operator::{Firing, OperatorId, Trigger};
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
            let settings_of =
                |id: OperatorId| state.operators[state.plan.operators[id].place].settings();
            let (settings, firing) =
                (settings_of(task.head), state.plan.operators[task.head].declaration.firing);
            let follows_ingresses =
                task.region.is_some() && !task.inputs.is_empty() && firing != Firing::Paced;
            let trigger = match settings.declared_trigger()? {
                _ if follows_ingresses => Trigger::All,
                // A member's own inputs have no inbox.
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
            // A region ends with the first of its sources.
            let members = state.plan.members_with(&task.head).iter();
            let counts = members.map(|&it| settings_of(it).declared_complete_after());
            Ok(Self {
                trigger,
                complete_after: counts.collect::<Result<Vec<_>>>()?.into_iter().flatten().min(),
                max_start_delay,
            })
        });
        evaluated.map_err(|failure| blame_operator(&state.plan, task.head, failure, ""))
    }
}
