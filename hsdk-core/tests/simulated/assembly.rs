//! Builds and runs a scenario.

use std::marker::PhantomData;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use hsdk_core::builder::GraphBuilder;
use hsdk_core::prelude::*;
use hsdk_core::{Plan, Report};

use crate::operators::{Alarm, Contents, Join, Relay, RetryingSource, Sink, Source, Witness};
use crate::scenario::{Interruption, Node, Role, Scenario};
use crate::step::{Steering, step};

/// Evaluates an expression with a name for the memory that a flag stands for.
macro_rules! with_memory {
    ($name:ident = $pinned:expr, $($rest:tt)*) => {
        if $pinned {
            type $name = Pinned;
            with_memory!($($rest)*)
        } else {
            type $name = Device;
            with_memory!($($rest)*)
        }
    };
    ($body:expr) => { _ = $body };
}

impl Role {
    fn operators(self) -> usize {
        if let Self::Region { members, .. } = self { members } else { 1 }
    }
}

impl Scenario {
    /// The outcome, and by node what it saw. A node's first operator is called `n0`, `n1`, and so on.
    pub(crate) fn run(&self, options: Options) -> (Result<Report, Error>, Vec<Witness>) {
        let witnesses: Vec<_> = self.nodes.iter().map(|_| Witness::default()).collect();
        let mut options = options
            .streams(self.streams)
            .dispatch(self.dispatch)
            .run_ahead(self.run_ahead)
            .profile(self.profile);
        if let Some(index) = self.spinning_partition.filter(|&it| self.members(it).next().is_some())
        {
            options = options.partition(format!("p{index}"), Binding::new().wait(Wait::Spin));
        }
        for index in self.green_partitions.iter().filter(|&&it| self.members(it).next().is_some()) {
            options = options.green_context(format!("p{index}"), 0, 8);
        }
        let graph = self.graph(&witnesses);
        let (sender, outcome) = mpsc::channel();
        thread::spawn(move || _ = sender.send(graph.compile(options).and_then(Plan::run)));
        (outcome.recv_timeout(Duration::from_mins(1)).expect("the run hangs"), witnesses)
    }

    fn parts(&self, node: usize) -> Vec<String> {
        (0..self.nodes[node].role.operators())
            .map(|it| format!("n{node}{}", "'".repeat(it)))
            .collect()
    }

    fn members(&self, partition: usize) -> impl Iterator<Item = String> {
        let nodes = (0..self.nodes.len()).filter(move |&it| self.nodes[it].partition == partition);
        nodes.flat_map(|node| self.parts(node))
    }

    fn contents(&self, node: usize) -> Contents {
        let steps = self.lineage(node).map(|node| match self.nodes[node].role {
            role @ (Role::Step | Role::Region { .. }) => role.operators(),
            _ => 0,
        });
        Contents { source: self.lineage(node).last().unwrap(), steps: steps.sum() }
    }

    fn graph(&self, witnesses: &[Witness]) -> Graph {
        let mut builder = Graph::builder();
        let alarm = Arc::new(Alarm { interruptions: self.interruptions.clone(), ..<_>::default() });
        for (index, node) in self.nodes.iter().enumerate() {
            let steering = Steering::of(node.role);
            self.add_operators(&mut builder, index, &witnesses[index], &alarm, &steering);
            let parts = self.parts(index);
            let inputs = if node.role == Role::Join { [".main", ".side"] } else { [""; 2] };
            for (edge, port) in node.inputs.iter().zip(inputs) {
                let (from, to) =
                    (self.parts(edge.from).pop().unwrap(), format!("{}{port}", parts[0]));
                builder.connect_named(from, to).queue_depth(edge.depth).when_full(edge.when_full);
            }
            parts.windows(2).for_each(|it| _ = builder.connect_named(&it[0], &it[1]));
            if let Role::Region { fuse, slots, repeat, resident, .. } = node.role {
                let region = builder.cuda_graph(format!("r{index}"), &parts);
                region.fuse(fuse).slots(slots).repeat(repeat);
                steering.until.inspect(|(flag, _)| _ = region.until(flag, 9));
                steering.only_if.inspect(|flag| _ = region.only_if(flag));
                if resident {
                    region.resident();
                }
            }
            if let Some(dependency) = node.depends_on {
                builder.depends_on(&parts[0], &self.parts(dependency)[0]);
            }
        }
        for partition in 0..=self.nodes.iter().map(|node| node.partition).max().unwrap() {
            if self.members(partition).next().is_some() {
                builder.partition(format!("p{partition}"), self.members(partition));
            }
        }
        for (_, what) in &self.interruptions {
            if let &Interruption::Restart(node) = what {
                builder.restartable(&self.parts(node)[0]);
            }
        }
        builder.build()
    }

    fn add_operators(
        &self,
        to: &mut GraphBuilder,
        index: usize,
        witness: &Witness,
        alarm: &Arc<Alarm>,
        steering: &Steering,
    ) {
        let Node { role, ref inputs, pinned, .. } = self.nodes[index];
        let (name, contents) = (&format!("n{index}"), self.contents(index));
        let is_pinned = |port: usize| self.nodes[inputs[port].from].pinned;
        match role {
            Role::Source { frames, on_host, retries: false } => {
                with_memory!(
                    M = pinned,
                    to.add(name, Source::<M>::new(contents, frames, on_host).seen_by(witness))
                );
            }
            Role::Source { frames, on_host, retries: true } => with_memory!(
                M = pinned,
                to.add(name, RetryingSource::<M>::new(contents, frames, on_host).seen_by(witness))
            ),
            Role::Step | Role::Region { .. } => {
                let has_state = matches!(role, Role::Region { has_state: true, .. });
                for member in 0..role.operators() {
                    let is_last = member == role.operators() - 1;
                    let steering = if is_last { steering.clone() } else { Steering::default() };
                    with_memory!(
                        From = member == 0 && is_pinned(0),
                        To = is_last && pinned,
                        to.add(
                            &self.parts(index)[member],
                            step::<From, To>(has_state).steered(steering, witness)
                        )
                    );
                }
            }
            Role::Relay => {
                with_memory!(
                    M = pinned,
                    to.add(name, Relay::<M>(Arc::clone(witness), PhantomData))
                );
            }
            Role::Join => with_memory!(
                M = pinned,
                Side = is_pinned(1),
                to.add(
                    name,
                    Join::<M, Side>::new(self.contents(inputs[1].from), Arc::clone(witness))
                )
            ),
            Role::Sink(manner) => with_memory!(
                M = is_pinned(0),
                to.add(
                    name,
                    Sink::<M>::new(contents, manner, Arc::clone(witness), Arc::clone(alarm))
                )
            ),
        }
    }
}
