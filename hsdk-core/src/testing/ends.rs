//! The operators at the two ends of a test's graph.

use std::collections::HashSet;
use std::marker::PhantomData;

use hsdk_kernel::Element;
use hsdk_macros::operator;

use crate::base::{Failure, Result, opaque_debug};
use crate::graph::{Edge, Graph, NamedOperator, PortId, WhenFull};
use crate::operator::{Activation, Compute, Declared, Operator};
use crate::tensor::{Device, Extents, Memory, MemoryKind, Shape, Tensor};

/// A source that emits each of its frames, and ends. For plain values, collect them into an
/// [`Inlet`](crate::Inlet).
#[operator(trigger = on_spin, complete_after = self.frames.len())]
#[output(output: Tensor<T, S, M>, shape = self.largest()?)]
pub struct Feed<T: Element, S: Shape, M: Memory = Device> {
    frames: Vec<Vec<T>>,
    extents: Option<S::Extents>,
    memory: PhantomData<M>,
}

impl<T: Element, S: Shape, M: Memory> Feed<T, S, M> {
    /// Each frame holds the elements of a row-major tensor. If the shape has a `Dyn` axis, each
    /// frame's length settles that.
    pub fn new(frames: impl IntoIterator<Item = impl Into<Vec<T>>>) -> Self {
        let frames = frames.into_iter().map(Into::into).collect();
        Self { frames, extents: None, memory: PhantomData }
    }

    /// Like [`new`](Self::new), for a shape with several `Dyn` axes.
    pub fn shaped(
        extents: S::Extents,
        frames: impl IntoIterator<Item = impl Into<Vec<T>>>,
    ) -> Self {
        Self { extents: Some(extents), ..Self::new(frames) }
    }

    fn extents_of(&self, index: usize) -> Result<S::Extents> {
        let len = self.frames[index].len();
        let extents = match self.extents {
            Some(extents) => extents,
            None if !S::HAS_RANK || S::AXES.iter().filter(|axis| axis.is_none()).count() > 1 => {
                return Err("its shape has several `Dyn` axes, so it needs `Feed::shaped`".into());
            }
            None => {
                let free = len / S::AXES.iter().flatten().product::<usize>().max(1);
                S::AXES.iter().map(|axis| axis.unwrap_or(free)).collect::<Extents>().typed::<S>()
            }
        };
        if extents.as_ref().iter().try_fold(1, |all: usize, &it| all.checked_mul(it)) == Some(len) {
            return Ok(extents);
        }
        Err(Failure::msg(format_args!(
            "frame {index} has {len} elements, which is not {extents:?}"
        )))
    }

    fn largest(&self) -> Result<S::Extents> {
        let each = (0..self.frames.len()).map(|index| self.extents_of(index));
        let each = each.collect::<Result<Vec<_>>>()?;
        let largest = each.into_iter().max_by(|one, other| one.as_ref().cmp(other.as_ref()));
        let fixed =
            || S::AXES.iter().copied().collect::<Option<Extents>>().map(Extents::typed::<S>);
        let extents = largest.or(self.extents).or_else(|| fixed().filter(|_| S::HAS_RANK));
        extents
            .ok_or_else(|| "it has no frames to tell its shape, so it needs `Feed::shaped`".into())
    }
}

impl<T: Element, S: Shape, M: Memory> Compute for Feed<T, S, M> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let index = usize::try_from(cx.index())?;
        let loan = io.output.loan_shaped(self.extents_of(index)?)?;
        cx.upload(&self.frames[index], &loan)?;
        io.output.emit(loan)
    }
}

/// A sink that looks at nothing.
#[operator]
#[input(input: P)]
pub(super) struct Drain<P: Send + Sync + 'static>(PhantomData<fn(P)>);

impl<P: Send + Sync + 'static> Drain<P> {
    pub(super) fn new() -> Self {
        Self(PhantomData)
    }
}

impl<P: Send + Sync + 'static> Compute for Drain<P> {
    fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        io.input.receive().map(drop)
    }
}

/// Gives an egress to each member whose one result nobody reads, and which so would not emit it.
pub(super) fn drain_regions(graph: &mut Graph) {
    let producers: HashSet<_> = graph.edges.iter().map(|edge| edge.from.operator).collect();
    for (region, id) in
        graph.regions.iter().flat_map(|it| it.members.iter().map(move |&id| (it, id)))
    {
        let NamedOperator { name, declaration, .. } = &graph.operators[id];
        let [output] = &declaration.outputs[..] else { continue };
        let may_leave = output.payload.tensor.is_some_and(|tensor| match tensor.memory {
            MemoryKind::Pinned => !tensor.strided,
            MemoryKind::Device => !tensor.strided && !region.options.resident,
            MemoryKind::Pageable | MemoryKind::Managed => false,
        });
        if !may_leave || producers.contains(&id) {
            continue;
        }

        let mut declaration = Drain::<()>::declaration();
        declaration.inputs[0].payload = output.payload;
        let drain = NamedOperator {
            name: format!("drain:{name}"),
            declaration,
            hosted: Drain::<()>::new().into_hosted(),
            partition: region.members.iter().find_map(|&member| graph.operators[member].partition),
            restartable: false,
            background: false,
            depends_on: Vec::new(),
        };
        let [from, to] =
            [id, graph.operators.next_idx()].map(|operator| PortId { operator, port: 0 });
        graph.operators.push(drain);
        graph.edges.push(Edge {
            from,
            to,
            queue_depth: 1,
            when_full: WhenFull::Wait,
            widened_to: None,
        });
    }
}

opaque_debug!([T: Element, S: Shape, M: Memory] Feed<T, S, M>);
