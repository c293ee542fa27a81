//! What an operator's expressions give after each `start`.

use std::time::Duration;

use super::naming::blame_operator;
use super::observer;
use super::ports::Ports;
use super::trigger::TriggerState;
use super::worker::Site;
use crate::error::{Error, Failure};
use crate::graph::OperatorId;
use crate::operator::declaration::{Select, Trigger};

pub(super) struct Schedule {
    pub(super) trigger: TriggerState,
    pub(super) complete_after: Option<u64>,
    pub(super) max_start_delay: Option<Duration>,
    pub(super) routine: Option<Routine>,
}

/// The two commonest ways to be due, which the scheduler tells with a few loads. They have no start
/// delay, budget, retry or observer to attend to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Routine {
    /// It has one input, and runs once for each of its samples.
    PerSample,
    /// It has none, and runs whenever its condition holds.
    Spinning,
}

impl Schedule {
    pub(super) fn evaluate(
        site: &Site,
        head: OperatorId,
        ports: &mut Ports,
    ) -> Result<Self, Error> {
        let (plan, operator) = (&site.plan, &site.operators[head]);
        let region = plan.wiring.region_of[head].map(|index| &plan.regions[index]);
        let schedule = Failure::catch(|| {
            let settings = operator.settings();
            let trigger = match settings.declared_trigger()? {
                // Of a member's inputs only the ingress has an inbox.
                Trigger::Each(_) if region.is_some() => Trigger::AnyInput,
                trigger => trigger,
            };
            let max_start_delay = settings.declared_max_start_delay();
            let is_plain = max_start_delay.is_none()
                && !observer::is_wanted(&plan.options)
                && plan.operators[head].policy.budget.is_none()
                && region.is_none_or(|region| region.options.slots == 1)
                && ports.outputs.iter().all(|output| !output.retries);
            let routine = match (&trigger, &ports.inputs[..]) {
                (Trigger::Spin, []) if is_plain => Some(Routine::Spinning),
                (Trigger::AnyInput | Trigger::Each(_) | Trigger::All, [only])
                    if is_plain && only.select == Select::Oldest =>
                {
                    Some(Routine::PerSample)
                }
                _ => None,
            };

            let trigger = TriggerState::new(trigger, operator.as_capture().is_some())?;
            trigger.gate().into_iter().for_each(|gate| gate.subscribe(site.signal()));
            for (port, input) in ports.inputs.iter_mut().enumerate() {
                input.max_age = settings.declared_max_age(port);
                input.optional &= region.is_none();
            }
            let complete_after = settings.declared_complete_after()?;
            Ok(Self { trigger, complete_after, max_start_delay, routine })
        });
        schedule.map_err(|failure| blame_operator(plan, head, failure, ""))
    }
}
