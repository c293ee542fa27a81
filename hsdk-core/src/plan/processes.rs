//! Finds the edges between process groups, and cuts one group's part out of a graph.

use index_vec::IndexVec;

use super::options::Options;
use super::outputs::OutputPlan;
use crate::base::{Code, Error};
use crate::graph::{
    Edge, EdgeId, Graph, Homes, NamedOperator, PartitionId, PortId, ProcessGroup, WhenFull,
};
use crate::operator::OperatorId;
use crate::operator::dynamic::{BoxedOperator, Carries, ValueType};
use crate::tensor::TensorType;

/// An edge whose ends are in two process groups.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is what a plan shows under that name")]
pub struct ProcessEdge {
    /// Its place among all the graph's edges.
    pub index: usize,
    pub from: String,
    pub to: String,
    pub from_process: String,
    pub to_process: String,
    pub carries: Carries,
    pub queue_depth: usize,
    pub when_full: WhenFull,
}

/// Those of the whole graph.
#[derive(Default)]
pub(crate) struct Processes {
    pub(crate) groups: Vec<ProcessGroup>,
    pub(crate) edges: Vec<ProcessEdge>,
    /// The group whose part the plan is.
    pub(crate) own: Option<String>,
}

pub(super) type Outputs = IndexVec<OperatorId, Vec<OutputPlan>>;

impl Processes {
    pub(super) fn of(graph: &Graph, homes: &Homes, outputs: &Outputs) -> Result<Self, Error> {
        let cut = graph
            .edges
            .iter_enumerated()
            .filter(|(_, it)| homes[it.from.operator] != homes[it.to.operator]);
        let edges = cut.map(|(id, edge @ &Edge { from, to, queue_depth, when_full, .. })| {
            let carries = match outputs[from.operator][from.port].tensor {
                Some(spec) if spec.ty.strided => {
                    let fault =
                        "takes a `Strided` tensor to another process; make it contiguous first";
                    return Err(Error::new(
                        Code::Unsupported,
                        format!("{} {fault}", graph.describe(edge)),
                    ));
                }
                Some(spec) => Carries::Tensors(spec.info()),
                None => Carries::Values(ValueType(
                    graph.operators[from.operator].declaration.outputs[from.port].payload,
                )),
            };
            let [from_process, to_process] =
                [from, to].map(|it| graph.processes[homes[it.operator]].name.clone());
            let (from, to) = (graph.output_path(from), graph.input_path(to));
            Ok(ProcessEdge {
                index: id.index(),
                from,
                to,
                from_process,
                to_process,
                carries,
                queue_depth,
                when_full,
            })
        });
        Ok(Self {
            groups: graph.processes.clone(),
            edges: edges.collect::<Result<_, _>>()?,
            own: None,
        })
    }

    pub(crate) fn group_of(&self, partition: &str) -> Option<&str> {
        Some(&self.groups.iter().find(|it| it.partitions.iter().any(|it| it == partition))?.name)
    }

    /// Leaves only the group `name` in the graph and the options, with an endpoint for each edge that leaves or enters it.
    pub(super) fn cut_out(
        &mut self,
        name: &str,
        (graph, options): (&mut Graph, &mut Options),
        (partition_of, outputs): (&IndexVec<OperatorId, PartitionId>, &Outputs),
        mut endpoint: impl FnMut(&ProcessEdge) -> Result<BoxedOperator, Error>,
    ) -> Result<(), Error> {
        let own = self.groups.iter().find(|it| it.name == name).ok_or_else(|| {
            let known: Vec<_> = self.groups.iter().map(|it| &it.name).collect();
            Error::new(Code::BadName, format!("there is no process group `{name}`, only {known:?}"))
        })?;
        graph
            .operators
            .iter_mut()
            .zip(partition_of)
            .for_each(|(it, &home)| it.partition = Some(home));
        for cut in self.edges.iter().filter(|it| it.from_process == name || it.to_process == name) {
            let (edge, sends) = (graph.edges[EdgeId::new(cut.index)], cut.from_process == name);
            let BoxedOperator { mut declaration, hosted } = endpoint(cut)?;
            let ty = outputs[edge.from.operator][edge.from.port].tensor.map(|it| it.ty);
            let erased = ty.map(|it| TensorType {
                from_view: TensorType::dynamic(it.element, it.memory).from_view,
                ..it
            });
            let payload = match (sends, &mut declaration.inputs[..], &mut declaration.outputs[..]) {
                (true, [input], []) => Some(&mut input.payload),
                (false, [], [output]) => Some(&mut output.payload),
                _ => None,
            };
            let wanted = cut.carries.payload();
            let payload = payload.filter(|it| it.id == wanted.id).ok_or_else(|| {
                Error::new(
                    Code::EdgeMismatch,
                    format!("the endpoint for `{} -> {}` has other ports", cut.from, cut.to),
                )
            })?;
            // It so keeps the producer's `Fixed` axes.
            payload.tensor = erased;

            let (name, near) = if sends {
                (format!("to:{}", cut.to), edge.from)
            } else {
                (format!("from:{}:{}", cut.from, cut.to), edge.to)
            };
            let (partition, depends_on) = (Some(partition_of[near.operator]), Vec::new());
            let named = NamedOperator {
                name,
                declaration,
                hosted,
                partition,
                restartable: false,
                background: false,
                depends_on,
            };
            let port = PortId { operator: graph.operators.push(named), port: 0 };
            graph.edges.push(if sends {
                Edge {
                    to: port,
                    queue_depth: 1,
                    when_full: WhenFull::Wait,
                    widened_to: erased,
                    ..edge
                }
            } else {
                Edge { from: port, widened_to: edge.widened_to.or(ty), ..edge }
            });
        }
        graph.keep_partitions(&own.partitions);
        options.bindings.retain(|it| own.partitions.contains(&it.0));
        options.green_requests.retain(|it| own.partitions.contains(&it.partition));
        if let Some(file) = &mut options.trace {
            let extension =
                file.extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
            file.set_extension(format!("{name}{extension}"));
        }
        self.own = Some(name.into());
        Ok(())
    }
}

impl Graph {
    /// Each operator must be placed.
    fn keep_partitions(&mut self, names: &[String]) {
        let partitions: IndexVec<PartitionId, _> = self
            .partitions
            .iter()
            .map(|it| names.iter().position(|name| name == it).map(PartitionId::new))
            .collect();
        let mut kept = IndexVec::new();
        let mut keep = |it: NamedOperator| {
            Some(kept.push(NamedOperator { partition: Some(partitions[it.partition?]?), ..it }))
        };
        let ids: IndexVec<OperatorId, Option<OperatorId>> =
            self.operators.drain(..).map(&mut keep).collect();
        let renumber = |operators: &mut Vec<OperatorId>| {
            *operators = operators.iter().filter_map(|&it| ids[it]).collect();
            !operators.is_empty()
        };
        kept.iter_mut().for_each(|it| _ = renumber(&mut it.depends_on));
        self.regions.raw.retain_mut(|it| renumber(&mut it.members));
        self.constraints.raw.retain_mut(|it| renumber(&mut it.members));
        let port = |it: PortId| Some(PortId { operator: ids[it.operator]?, ..it });
        self.edges = self
            .edges
            .iter()
            .filter_map(|it| Some(Edge { from: port(it.from)?, to: port(it.to)?, ..*it }))
            .collect();
        (self.operators, self.partitions) = (kept, names.iter().cloned().collect());
        self.processes.clear();
    }
}
