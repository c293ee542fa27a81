//! Settles each output's tensor, and how it stands to the regions.

use index_vec::{IndexVec, index_vec};

use super::shapes::{self, RegionShape, Shapes};
use crate::base::{Code, Error, Failure};
use crate::edge::{OutputDeclaration, OutputStorage};
use crate::graph::{Edge, Graph, PortId, Region, RegionId, Wiring};
use crate::operator::{InputExtents, OperatorId, settle_extents};
use crate::tensor::{Extents, MemoryKind, TensorSpec, TensorType};

#[derive(Clone, Copy, Debug)]
pub(crate) struct OutputPlan {
    /// `None` for plain values.
    pub(crate) tensor: Option<TensorSpec>,
    pub(crate) placement: Placement,
    /// They are counted once every output has been settled.
    pub(crate) slots: usize,
    /// Whether other processes can map them.
    pub(crate) has_shared_slots: bool,
    /// Whether it can also emit the memory of another process.
    pub(crate) emits_in_place: bool,
}

impl OutputPlan {
    fn new(tensor: Option<TensorSpec>, placement: Placement) -> Self {
        Self { tensor, placement, slots: 0, has_shared_slots: false, emits_in_place: false }
    }
}

/// How an output stands to the regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// It has nothing to do with any.
    Pooled,
    /// It passes received samples on, and has no slots.
    PassThrough,
    /// It emits memory that others own, and has no slots.
    Foreign,
    /// It is an ingress, an egress or both.
    Boundary,
    /// It is a member's, and only the region's own work touches it.
    Internal,
}

impl Placement {
    /// Nobody reads a member's unconnected output, so it is on the device whatever its type says.
    pub(crate) fn memory(self, spec: &TensorSpec) -> MemoryKind {
        if self == Self::Internal { MemoryKind::Device } else { spec.ty.memory }
    }
}

type Plans = IndexVec<OperatorId, Option<Vec<OutputPlan>>>;

/// The plans by port, and the regions' shapes. Downstream of a fault nothing is settled, or reported.
pub(super) fn plan(
    graph: &Graph,
    wiring: &Wiring,
    errors: &mut Vec<Error>,
) -> (IndexVec<OperatorId, Vec<OutputPlan>>, Shapes) {
    let mut plans: Plans = index_vec![None; graph.operators.len()];
    let mut shapes: Shapes = index_vec![Vec::new(); graph.regions.len()];
    for &operator in &wiring.order {
        let mut own = wiring.region_of[operator].map(|id| (&graph.regions[id], &mut shapes[id]));
        if let Some((region, shapes)) = own.as_mut().filter(|it| it.0.members[0] == operator) {
            **shapes = ingress_shapes(graph, wiring, region, &plans, errors).unwrap_or_default();
        }
        let inputs = wiring.edges_into(operator).iter().map(|&edge| {
            let Some(from) = edge.map(|it| graph.edges[it].from) else { return Some(None) };
            Some(plans[from.operator].as_ref()?[from.port].tensor.map(|spec| (from, spec)))
        });
        let Some(inputs) = inputs.collect::<Option<Vec<_>>>() else { continue };

        let ports = 0..graph.operators[operator].declaration.outputs.len();
        let outputs = ports.map(|port| {
            let output = Output { graph, wiring, id: PortId { operator, port } };
            let planned = match &mut own {
                Some((_, shapes)) => output.plan_each(&inputs, shapes).transpose()?,
                None => output.plan(&inputs.iter().map(|it| it.map(|it| it.1)).collect::<Vec<_>>()),
            };
            planned.map_err(|error| errors.push(output.blame(error))).ok()
        });
        let outputs: Vec<_> = outputs.collect(); // Every port is tried, so that all faults are told.
        plans[operator] = outputs.into_iter().collect();
    }
    (plans.into_iter().map(Option::unwrap_or_default).collect(), shapes)
}

fn ingress_shapes(
    graph: &Graph,
    wiring: &Wiring,
    region: &Region,
    plans: &Plans,
    errors: &mut Vec<Error>,
) -> Option<Vec<RegionShape>> {
    let mut outputs: Vec<_> = wiring.ingresses(region).map(|it| graph.edges[it].from).collect();
    outputs.sort_unstable_by_key(|it| (it.operator, it.port));
    outputs.dedup();
    let settled =
        outputs.into_iter().map(|it| Some((it, plans[it.operator].as_ref()?[it.port].tensor?)));
    let shapes = shapes::of_ingresses(graph, region, &settled.collect::<Option<Vec<_>>>()?);
    shapes.map_err(|error| errors.push(error.within(region.title()))).ok()
}

struct Output<'a> {
    graph: &'a Graph,
    wiring: &'a Wiring,
    id: PortId,
}

impl Output<'_> {
    fn own_region(&self) -> Option<RegionId> {
        self.wiring.region_of[self.id.operator]
    }

    fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.wiring.edges_out_of(self.id).iter().map(|&edge| &self.graph.edges[edge])
    }

    /// The region that this output is the ingress of.
    fn region_fed(&self) -> Option<RegionId> {
        let mut regions = self.edges().filter_map(|edge| self.wiring.region_of[edge.to.operator]);
        regions.find(|&it| Some(it) != self.own_region())
    }

    fn blame(&self, error: Error) -> Error {
        let error = error.within(format_args!("output `{}`", self.graph.output_path(self.id)));
        match self.region_fed().or(self.own_region()) {
            Some(region) => error.within(self.graph.regions[region].title()),
            None => error,
        }
    }

    fn placement(&self) -> Placement {
        let stays = |edge: &Edge| self.wiring.region_of[edge.to.operator] == self.own_region();
        match (self.own_region(), self.edges().all(stays)) {
            (_, false) => Placement::Boundary,
            (Some(_), true) => Placement::Internal,
            (None, true) if self.declared().storage == OutputStorage::PassThrough => {
                Placement::PassThrough
            }
            (None, true) if self.declared().storage == OutputStorage::Foreign => Placement::Foreign,
            (None, true) => Placement::Pooled,
        }
    }

    fn declared(&self) -> &OutputDeclaration {
        &self.graph.operators[self.id.operator].declaration.outputs[self.id.port]
    }

    /// The largest of what the inputs of the same type can bring.
    fn passed_through(&self, specs: &[Option<TensorSpec>]) -> Result<Option<TensorSpec>, Error> {
        let operator = &self.graph.operators[self.id.operator];
        let inputs = operator.declaration.inputs.iter().zip(specs);
        let mut specs =
            inputs.filter(|(it, _)| it.payload.id == self.declared().payload.id).peekable();
        let fault = if operator.hosted.as_capture().is_some() {
            "`record` writes its outputs, so none can be `pass_through`"
        } else if specs.peek().is_none() {
            "`pass_through` needs an input of the same type"
        } else {
            let mut specs = specs.filter_map(|(_, spec)| *spec);
            let Some(first) = specs.next() else { return Ok(None) };
            let extents = specs.fold(first.extents, |all, spec| all.covering(spec.extents));
            let ty = self.declared().payload.tensor.unwrap_or(first.ty);
            return sized(ty, extents, first.strides).map(Some);
        };
        Err(Error::new(Code::Malformed, fault))
    }

    /// A member's output, whose slots must do for each shape. It adds its extents to those. `None` if there are none.
    fn plan_each(
        &self,
        inputs: &[Option<(PortId, TensorSpec)>],
        shapes: &mut [RegionShape],
    ) -> Result<Option<OutputPlan>, Error> {
        let mut all: Option<OutputPlan> = None;
        for shape in shapes {
            let specs = inputs.iter().map(|input| {
                input.map(|(from, spec)| sized(spec.ty, shape[&from], spec.strides)).transpose()
            });
            let own = self.plan(&specs.collect::<Result<Vec<_>, _>>()?)?;
            let spec = own.tensor.expect("a member's output is a tensor, or has been refused");
            let earlier = all.and_then(|it| it.tensor).unwrap_or(spec);
            if earlier.strides != spec.strides {
                return Err(Error::new(
                    Code::RegionOptions,
                    "its `strides` differ between the `shapes`",
                ));
            }
            shape.insert(self.id, spec.extents);
            let covering = sized(spec.ty, spec.extents.covering(earlier.extents), spec.strides)?;
            all = Some(OutputPlan { tensor: Some(covering), ..own });
        }
        Ok(all)
    }

    fn plan(&self, specs: &[Option<TensorSpec>]) -> Result<OutputPlan, Error> {
        let operator = &self.graph.operators[self.id.operator];
        let (payload, placement) = (self.declared().payload, self.placement());
        if placement == Placement::PassThrough {
            return Ok(OutputPlan::new(self.passed_through(specs)?, placement));
        }
        let inputs: Vec<_> = specs.iter().map(|spec| spec.map(|spec| spec.extents)).collect();
        let Some(ty) = payload.tensor else {
            if operator.hosted.as_capture().is_none() && placement == Placement::Pooled {
                return Ok(OutputPlan::new(None, placement));
            }
            let fault = "is not declared as a `Tensor`, so GPU work cannot touch it";
            return Err(Error::new(Code::NotATensor, format!("`{}` {fault}", payload.name)));
        };

        let extents = settle_extents(operator.hosted.settings(), self.id.port, &ty, &inputs)?;
        let spec = sized(ty, extents, self.strides(&ty, &inputs)?)?;
        let captured = matches!(placement, Placement::Boundary | Placement::Internal)
            && self.edges().next().is_some();
        if captured && extents.contains(&0) {
            let message = format!("a captured edge cannot have a zero extent, as {extents:?} has");
            return Err(Error::new(Code::BadTensorSize, message));
        }
        if extents.is_empty() && self.region_fed().is_some() {
            let message = "an ingress cannot be a scalar; give it the shape `Shape1<1>`";
            return Err(Error::new(Code::ScalarIngress, message));
        }
        Ok(OutputPlan::new(Some(spec), placement))
    }

    fn strides(&self, ty: &TensorType, inputs: InputExtents<'_>) -> Result<Option<Extents>, Error> {
        let settings = self.graph.operators[self.id.operator].hosted.settings();
        let strides = Failure::catch(|| settings.declared_strides(self.id.port, inputs))
            .map_err(|failure| failure.blame(Code::ShapeRefused, "`strides` refused"))?;
        let fault = match (ty.strided, strides) {
            (true, None) => "a `Strided` tensor needs `strides = [..]`",
            (false, Some(_)) => "`strides` needs the layout `Strided`",
            _ => return Ok(strides),
        };
        Err(Error::new(Code::Malformed, fault))
    }
}

fn sized(ty: TensorType, extents: Extents, strides: Option<Extents>) -> Result<TensorSpec, Error> {
    TensorSpec::new(ty, extents, strides).ok_or_else(|| {
        let message = format!("the byte size of {}{extents:?} overflows", ty.element);
        Error::new(Code::BadTensorSize, message)
    })
}
