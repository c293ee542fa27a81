//! Runs the process groups of one graph, with a topic for each edge between them.

mod child;
mod launcher;
mod reports;

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hsdk_core::dynamic::{BoxedOperator, Carries};
use hsdk_core::{Code, Control, Error, Graph, Options, Plan, ProcessEdge, WhenFull};
pub use reports::{GroupReport, Reports};

use crate::network::Network;
use crate::publish::{self, PublishValues};
use crate::subscribe::{self, SubscribeValues};
use crate::topic::{Edge, Subscription, Topic, WINDOW};
use crate::wire::Value;

static HAS_LAUNCHED: AtomicBool = AtomicBool::new(false);

/// Makes either end of an edge of one type of value.
type Ends = (fn(Topic) -> BoxedOperator, fn(Subscription) -> BoxedOperator);

/// How a graph's process groups run, and find each other.
///
/// Each process builds the whole graph, and drops the other groups' operators. So open files and devices in `start`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Processes {
    name: String,
    values: HashMap<TypeId, Ends>,
    networks: HashMap<String, Network>,
    elsewhere: Vec<String>,
}

impl Processes {
    /// Groups that are started apart find each other by this name, which is that of a [`Topic`] with up to 60 letters.
    pub fn new(name: impl Into<String>) -> Self {
        let (values, networks, elsewhere) = Default::default();
        let this = Self { name: name.into(), values, networks, elsewhere };
        macro_rules! carrying {
            ($($ty:ty),*) => { this$(.carrying::<$ty>())* };
        }
        carrying!((), bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, f32, f64, String)
    }

    /// Lets edges of this type go between groups. Tensors, numbers and strings always can.
    pub fn carrying<P: Value>(mut self) -> Self {
        let ends: Ends = (
            |it| BoxedOperator::new(PublishValues::<P>::new(it)),
            |it| BoxedOperator::new(SubscribeValues::<P>::new(it)),
        );
        self.values.insert(TypeId::of::<P>(), ends);
        self
    }

    /// Has a group's edges reach other hosts by this network.
    pub fn network(mut self, group: impl Into<String>, network: Network) -> Self {
        self.networks.insert(group.into(), network);
        self
    }

    /// Says that [`launch`](Self::launch) must leave out this group, which is started in another way, as on another host.
    pub fn elsewhere(mut self, group: impl Into<String>) -> Self {
        self.elsewhere.push(group.into());
        self
    }

    /// The plan of one group, to run in this process.
    pub fn compile(&self, group: &str, graph: Graph, options: Options) -> Result<Plan, Error> {
        let plan = graph.compile_process(group, options, |edge| self.endpoint(group, edge))?;
        self.check(&plan).map(|()| plan)
    }

    /// The group for which [`launch`](Self::launch) has started this process, if it has.
    pub fn launched_group(&self) -> Option<String> {
        child::Launch::of_this_process(&self.name).map(|it| it.group)
    }

    /// Starts this program once more for each group, with the same arguments, and waits for them all. There it must come to this call
    /// again, which then runs the group and ends the process.
    ///
    /// If one group fails or dies, the others are stopped, and the error is that of the cause. SIGINT and SIGTERM complete the run. A
    /// program can launch only once.
    pub fn launch(&self, graph: Graph, options: Options) -> Result<Reports, Error> {
        self.launch_with(graph, options, drop)
    }

    /// The same. In each group's process it gives `started` that session's control.
    pub fn launch_with(
        &self,
        graph: Graph,
        options: Options,
        started: impl FnOnce(Control),
    ) -> Result<Reports, Error> {
        if let Some(launch) = child::Launch::of_this_process(&self.name) {
            // Several runs of one program must not meet, unless one of its groups has to be found.
            let name = if self.elsewhere.is_empty() {
                format!("{}-{}", self.name, launch.id)
            } else {
                self.name.clone()
            };
            launch
                .run(Self { name, ..self.clone() }.compile(&launch.group, graph, options), started);
        }
        if self.name.len() > 60 {
            return Err(crate::network::refuse(format_args!(
                "the name {:?} has more than 60 letters",
                self.name
            )));
        }
        let plan = graph.compile(options)?;
        self.check(&plan)?;
        let groups = plan
            .process_groups()
            .iter()
            .map(|it| it.name.clone())
            .filter(|it| !self.elsewhere.contains(it));
        let groups: Vec<_> = groups.collect();
        if groups.is_empty() {
            return Err(Error::new(
                Code::Malformed,
                "the graph has no process group to launch; declare one with `process NAME { .. }`",
            ));
        }
        // Its processes would take the first call for theirs.
        if HAS_LAUNCHED.swap(true, Relaxed) {
            return Err(Error::new(
                Code::Unsupported,
                "a program can `launch` only once, since each process runs it from its start",
            ));
        }
        drop(plan);
        launcher::run(&self.name, groups)
    }

    fn check(&self, plan: &Plan) -> Result<(), Error> {
        Topic::new(format!("{}/00000000", self.name)).check()?;
        let mut named = self.networks.keys().chain(&self.elsewhere);
        if let Some(unknown) =
            named.find(|&name| plan.process_groups().iter().all(|it| it.name != *name))
        {
            return Err(Error::new(
                Code::BadName,
                format!("there is no process group `{unknown}` in the graph"),
            ));
        }
        plan.process_edges()
            .iter()
            .try_for_each(|edge| self.endpoint(&edge.from_process, edge).map(drop))
    }

    fn endpoint(&self, group: &str, edge: &ProcessEdge) -> Result<BoxedOperator, Error> {
        let (title, sends) =
            (format!("`{} -> {}`", edge.from, edge.to), edge.from_process == group);
        let other_group = if sends { &edge.to_process } else { &edge.from_process }.clone();
        // By its ends, and not by its place, so that two versions of a graph cannot take one edge for another.
        let topic = Topic {
            name: format!("{}/{:08x}", self.name, crc32fast::hash(title.as_bytes())),
            network: self.networks.get(group).cloned().unwrap_or_default(),
            edge: Some(Edge { title: title.clone(), own_group: group.into(), other_group }),
        };
        let depth = u32::try_from(edge.queue_depth).unwrap_or(u32::MAX);
        let depth = if edge.when_full == WhenFull::Wait { depth.max(WINDOW) } else { depth };
        let subscription = topic.clone().when_full(edge.when_full).queue_depth(depth);
        match edge.carries {
            Carries::Tensors(tensor) if sends => publish::of_tensors(topic, tensor),
            Carries::Tensors(tensor) => subscribe::of_tensors(subscription, tensor),
            Carries::Values(value) => {
                let (publish, subscribe) = self.values.get(&value.id()).ok_or_else(|| {
                    let cure = "derive `Serialize` and `Deserialize` for it, and name it in `Processes::carrying`";
                    Error::new(Code::Unsupported, format!("{title} takes a `{}` to another process; {cure}", value.name()))
                })?;
                Ok(if sends { publish(topic) } else { subscribe(subscription) })
            }
        }
    }
}
