//! Collects the statements of a graph.

use std::marker::PhantomData;

use super::handles::{InputOf, Node, OutputOf, OwnPorts};
use super::infer::{Inferred, infer};
use super::resolve::Resolver;
use super::statements::{CudaGraphRegion, EdgeOptions, Group, OtherRegion};
use crate::base::{Result, opaque_debug};
use crate::graph::model::Graph;
use crate::graph::node::{Embeds, Wirable};
use crate::operator::dynamic::{BoxedOperator, Carries};

/// Makes a [`Graph`] by calls, where [`graph!`](crate::graph!) would need to know it beforehand.
///
/// The calls may come in any order, and none fails. [`compile`](Graph::compile) reports each mistake, with the code
/// that `graph!` gives it.
///
/// ```
/// use hsdk_core::prelude::*;
///
/// let (copies, depth) = (3, 8);
/// let (inlet, frames) = TensorInlet::<f32, Dyn1, Device>::new([2], 1);
/// let (outlet, results) = Outlet::new();
///
/// let mut graph = Graph::builder();
/// let mut last = graph.add("source", inlet).output();
/// for index in 0..copies {
///     let copy = graph.add(format!("copy{index}"), Duplicate::new());
///     graph.connect(last, copy.input()).queue_depth(depth);
///     last = copy.output();
/// }
/// let sink = graph.add("sink", outlet);
/// graph.connect(last, sink.input());
///
/// let _session = graph.build().compile(Options::new().backend(Backend::detect()))?.start()?;
/// frames.send(vec![1.0, 2.0])?;
/// assert_eq!(results.receive().ok_or("no result")?.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), Failure>(())
/// ```
#[must_use = "a builder does nothing until its graph is built"]
pub struct GraphBuilder {
    resolver: Resolver,
    inferred: Vec<Inferred>,
    edges: Vec<EdgeOptions>,
    cuda_graphs: Vec<CudaGraphRegion>,
    regions: Vec<OtherRegion>,
    partitions: Vec<Group>,
    restartable: Vec<String>,
    background: Vec<String>,
    dependencies: Vec<[String; 2]>,
}

impl Graph {
    /// Begins a graph whose operators or edges are known only at run time.
    pub fn builder() -> GraphBuilder {
        let (edges, cuda_graphs, regions, partitions) = Default::default();
        let (restartable, background, dependencies) = Default::default();
        GraphBuilder {
            resolver: Resolver::new(),
            inferred: Vec::new(),
            edges,
            cuda_graphs,
            regions,
            partitions,
            restartable,
            background,
            dependencies,
        }
    }

    /// The same for what the [`Compose`](crate::Compose) of `O` returns. By name, its own ports are `self.PORT`.
    pub fn builder_inside<O: Embeds>() -> (GraphBuilder, OwnPorts<O>) {
        let mut builder = Self::builder();
        builder.resolver.enter::<O>();
        (builder, OwnPorts(PhantomData))
    }
}

impl GraphBuilder {
    /// Adds an operator or an embedded graph. No name may be empty, or hold a `.`, a `/`, a `:` or a NUL.
    pub fn add<O: Wirable>(&mut self, name: impl Into<String>, operator: O) -> Node<O> {
        let name = name.into();
        self.resolver.add(&name, operator);
        Node(name, PhantomData)
    }

    /// Adds an operator that is made only once it is known what its inputs carry. Its producers must be added in this way too.
    ///
    /// `inputs` has the name of each, with whether it is optional. [`build`](Self::build) calls `make` with what each carries.
    /// A tensor's rank and extents are then known, so it may also feed an input that has `Fixed` for them.
    pub fn infer(
        &mut self,
        name: impl Into<String>,
        inputs: impl IntoIterator<Item = (impl Into<String>, bool)>,
        make: impl FnOnce(&[Option<Carries>]) -> Result<BoxedOperator> + Send + 'static,
    ) {
        let inputs = inputs.into_iter().map(|(name, optional)| (name.into(), optional)).collect();
        self.inferred.push(Inferred { name: name.into(), inputs, make: Box::new(make) });
    }

    /// Adds an edge whose types the compiler checks, and from which it infers those of generic operators.
    pub fn connect<P>(&mut self, from: OutputOf<P>, to: InputOf<P>) -> &mut EdgeOptions {
        let edge = self.connect_named(from.path, to.0);
        edge.widened = from.widened;
        edge
    }

    /// Adds an edge whose types `compile` checks. Each end is `operator.port`, or `operator` for its only one.
    pub fn connect_named(
        &mut self,
        from: impl AsRef<str>,
        to: impl AsRef<str>,
    ) -> &mut EdgeOptions {
        let (from, to) = (from.as_ref().into(), to.as_ref().into());
        self.edges.push_mut(EdgeOptions { from, to, ..EdgeOptions::default() })
    }

    /// Adds a `cuda_graph` region of the operators with these names.
    pub fn cuda_graph(
        &mut self,
        name: impl Into<String>,
        members: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> &mut CudaGraphRegion {
        let group = Group::new(name.into(), members);
        self.cuda_graphs.push_mut(CudaGraphRegion { group, ..CudaGraphRegion::default() })
    }

    /// Adds any other region.
    pub fn region(
        &mut self,
        name: impl Into<String>,
        members: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> &mut OtherRegion {
        let group = Group::new(name.into(), members);
        self.regions.push_mut(OtherRegion { group, ..OtherRegion::default() })
    }

    /// Gives these operators a thread of their own.
    pub fn partition(
        &mut self,
        name: impl Into<String>,
        members: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        self.partitions.push(Group::new(name.into(), members));
    }

    /// Makes a process group of the partitions with these names.
    pub fn process(
        &mut self,
        name: impl Into<String>,
        partitions: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        self.resolver.process(&Group::new(name.into(), partitions));
    }

    /// Lets `compile` place the operators that no partition holds.
    pub fn auto_partition_remaining(&mut self) {
        self.resolver.builder.auto_partition_remaining();
    }

    /// Lets the operator be restarted.
    pub fn restartable(&mut self, operator: impl AsRef<str>) {
        self.restartable.push(operator.as_ref().into());
    }

    /// Says that the operator does not keep the run alive.
    pub fn background(&mut self, operator: impl AsRef<str>) {
        self.background.push(operator.as_ref().into());
    }

    /// Starts `dependent` after `dependency`, and restarts it with that.
    pub fn depends_on(&mut self, dependent: impl AsRef<str>, dependency: impl AsRef<str>) {
        self.dependencies.push([dependent.as_ref().into(), dependency.as_ref().into()]);
    }

    /// The graph, with its mistakes kept for `compile`.
    pub fn build(self) -> Graph {
        let mut resolver = self.resolver;
        let edges = infer(&mut resolver, self.inferred, self.edges);
        edges.iter().for_each(|edge| _ = resolver.connect(edge));
        self.cuda_graphs.into_iter().for_each(|region| resolver.cuda_graph(region));
        self.regions.iter().for_each(|region| resolver.region(region));
        self.partitions.iter().for_each(|partition| resolver.partition(partition));
        for name in &self.restartable {
            resolver.part(name).inspect(|&part| resolver.builder.restartable(part));
        }
        for name in &self.background {
            resolver.part(name).inspect(|&part| resolver.builder.background(part));
        }
        for names in &self.dependencies {
            if let [Some(dependent), Some(on)] = names.each_ref().map(|it| resolver.part(it)) {
                resolver.builder.depends_on(dependent, on);
            }
        }
        resolver.finish()
    }
}

opaque_debug!([] GraphBuilder);
