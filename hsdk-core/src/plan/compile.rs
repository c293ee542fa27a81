//! `compile` itself: runs the checks in order, and collects their results.

use index_vec::{IndexVec, index_vec};

use super::blueprint::Blueprint;
use super::green::SplitDevice;
use super::operators::{OperatorPlan, Policy};
use super::options::Options;
use super::partitions::PartitionPlan;
use super::processes::{Outputs, ProcessEdge, Processes};
use super::shapes::Shapes;
use super::streams::{Settled, StreamPlans};
use super::{
    admission, devices, green, operators, outputs, partitions, regions, shapes, sharing, slots,
    tasks,
};
use crate::base::{Backend, Code, Error, limits};
use crate::graph::{Graph, PartitionId, ProcessGroup, Wiring};
use crate::operator::dynamic::BoxedOperator;
use crate::operator::{Hosted, OperatorId, PlaceId};

/// A graph that has passed every check that needs no device. Nothing is allocated on one yet.
///
/// It prints as tables of its operators, edges, slots, partitions, regions and memory.
#[must_use = "a plan does nothing until it is started"]
pub struct Plan {
    pub(crate) blueprint: Blueprint,
    pub(crate) hosted: IndexVec<OperatorId, Hosted>,
}

impl Plan {
    /// The back end that will run the graph.
    pub fn backend(&self) -> Backend {
        self.blueprint.options.backend
    }

    /// Those of the whole graph, also in the plan of one.
    pub fn process_groups(&self) -> &[ProcessGroup] {
        &self.blueprint.processes.groups
    }

    /// The edges between them.
    pub fn process_edges(&self) -> &[ProcessEdge] {
        &self.blueprint.processes.edges
    }
}

/// What the checks have found out.
struct Checked {
    wiring: Wiring,
    partitions: IndexVec<PartitionId, PartitionPlan>,
    partition_of: IndexVec<OperatorId, PartitionId>,
    split_devices: Vec<SplitDevice>,
    policies: IndexVec<OperatorId, Policy>,
    outputs: Outputs,
    shapes: Shapes,
}

impl Graph {
    /// Forms the partitions, settles every `Dyn` extent, and checks the rules that depend on values.
    ///
    /// The error holds all independent faults. This creates no context: it touches a device only to
    /// read its [`Capability`](crate::Capability), if a Green Context is asked for.
    pub fn compile(mut self, options: Options) -> Result<Plan, Error> {
        let (checked, processes) = self.check(&options)?;
        self.plan(checked, processes, options)
    }

    /// Checks the whole graph, and compiles the part of one process group. The other operators are dropped.
    ///
    /// For each edge that leaves or enters the group, `endpoint` makes an operator with one port, which stands for the other end.
    /// `hsdk-net` does that for you.
    pub fn compile_process(
        mut self,
        name: &str,
        mut options: Options,
        endpoint: impl FnMut(&ProcessEdge) -> Result<BoxedOperator, Error>,
    ) -> Result<Plan, Error> {
        // The other groups' devices may be another machine's.
        let (whole, mut processes) =
            self.check(&Options { green_requests: Vec::new(), ..options.clone() })?;
        self.partitions = whole.partitions.into_iter().map(|it| it.name).collect();
        processes.cut_out(
            name,
            (&mut self, &mut options),
            (&whole.partition_of, &whole.outputs),
            endpoint,
        )?;
        let (part, _) = self.check(&options)?;
        self.plan(part, processes, options)
    }

    fn check(&mut self, options: &Options) -> Result<(Checked, Processes), Error> {
        self.check_size()?;
        let wiring = Wiring::of(self);
        let mut errors = self.check_structure(&wiring);
        let is_sound = errors.is_empty();
        errors.extend(self.check_port_limits());
        let (mut partitions, partition_of) = partitions::form(self, options, &mut errors);
        let split_devices = green::place(&mut partitions, options, &mut errors);
        if !is_sound {
            // The checks below follow the edges and the regions.
            Error::refuse_if_any(std::mem::take(&mut errors))?;
        }

        let homes = self.process_homes(&wiring).unwrap_or_else(|error| {
            errors.push(error);
            None
        });
        let policies = operators::policies(self, &wiring, options.profile, &mut errors);
        admission::check(self, &wiring, &policies, &mut errors);
        regions::check(self, &wiring, &policies, options.backend, &mut errors);
        let (outputs, shapes) = outputs::plan(self, &wiring, &mut errors);
        shapes::check_feeders(self, &wiring, &shapes, &mut errors);
        devices::check(
            self,
            &wiring,
            &outputs,
            |id| partitions[partition_of[id]].binding.device,
            &mut errors,
        );
        Error::refuse_if_any(errors)?;
        let processes =
            homes.map(|it| Processes::of(self, &it, &outputs)).transpose()?.unwrap_or_default();
        Ok((
            Checked { wiring, partitions, partition_of, split_devices, policies, outputs, shapes },
            processes,
        ))
    }

    fn plan(self, checked: Checked, processes: Processes, options: Options) -> Result<Plan, Error> {
        let Checked {
            wiring,
            partitions,
            partition_of,
            split_devices,
            policies,
            mut outputs,
            shapes,
        } = checked;
        slots::count(&self, &wiring, &mut outputs)?;
        sharing::settle(&self, &wiring, &policies, options.backend.features(), &mut outputs);

        let settled = Settled {
            graph: &self,
            wiring: &wiring,
            options: &options,
            partitions: &partitions,
            partition_of: &partition_of,
            policies: &policies,
            outputs: &outputs,
        };
        let streams = StreamPlans::new(&settled);
        let (tasks, task_of) = tasks::plan(&settled, &streams);

        let Self { operators: named, edges, regions, constraints, .. } = self;
        let (mut operators, mut hosted) = (IndexVec::<OperatorId, _>::new(), IndexVec::new());
        for ((id, operator), outputs) in named.into_iter_enumerated().zip(outputs) {
            operators.push(OperatorPlan {
                name: operator.name,
                declaration: operator.declaration,
                capture_eligible: operator.hosted.as_capture().is_some(),
                may_share_handles: operator.hosted.may_share_handles(),
                restartable: operator.restartable,
                background: operator.background,
                depends_on: operator.depends_on,
                partition: partition_of[id],
                place: PlaceId::new(0),
                rank: 0,
                task: task_of[id],
                policy: policies[id],
                outputs,
            });
            hosted.push(operator.hosted);
        }
        let mut places = index_vec![IndexVec::new(); partitions.len()];
        for (position, (&ranked, &started)) in
            wiring.order.iter().zip(&wiring.start_order).enumerate()
        {
            operators[ranked].rank = position;
            operators[started].place = places[partition_of[started]].push(started);
        }
        let first_device = partitions.iter().find_map(|partition| partition.binding.device);
        let blueprint = Blueprint {
            operators,
            edges,
            regions,
            shapes,
            constraints,
            partitions,
            places,
            tasks,
            streams,
            split_devices,
            first_device,
            processes,
            wiring,
            options,
        };
        Ok(Plan { blueprint, hosted })
    }

    fn check_port_limits(&self) -> Vec<Error> {
        let check = |place: String, option, value, least| {
            let error = match value {
                _ if (least..=limits::QUEUE_DEPTH).contains(&value) => return None,
                0 if option == "queue_depth" => {
                    Error::new(Code::ZeroQueueDepth, "a queue of depth 0 can hold nothing")
                }
                0 => Error::new(Code::Malformed, format!("`{option}` must be at least 1")),
                _ => Error::new(
                    Code::LimitExceeded,
                    format!("`{option}` is {value}, more than {}", limits::QUEUE_DEPTH),
                ),
            };
            Some(error.within(place))
        };
        let mut errors = Vec::new();
        for edge in &self.edges {
            let place = || format!("input `{}`", self.input_path(edge.to));
            let history = self.operators[edge.to.operator].declaration.inputs[edge.to.port].history;
            errors.extend(check(place(), "queue_depth", edge.queue_depth, 1));
            errors.extend(check(place(), "history", history, 0));
        }
        for operator in &self.operators {
            errors.extend(operator.declaration.outputs.iter().enumerate().filter_map(
                |(port, output)| {
                    let place = format!(
                        "output `{}`",
                        operator.declaration.output_path(&operator.name, port)
                    );
                    check(place, "max_emits", output.max_emits, 1)
                },
            ));
        }
        errors
    }
}
