//! Loads and stores. An index becomes a position here, once, with its border rule.

use smallvec::SmallVec;

use super::state::{Node, TRACE, Trace, TraceError};
use super::val::Val;
use crate::element::ElementType::{self, I32, I64};
use crate::element::{Element, Scalar};
use crate::geometry::Geometry;
use crate::ir::{Binary, Comparison, Effect, Expand, Id, Op, Rule, Size, Tensor, Traversal};

/// What lies beyond the ends of an axis that holds `abcd`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border<T> {
    /// The nearest element: `aaa|abcd|ddd`.
    Clamp,
    /// This value: `xxx|abcd|xxx`.
    Constant(T),
    /// The reflection about the last element: `dcb|abcd|cba`.
    Mirror,
    /// The other end: `bcd|abcd|abc`.
    Wrap,
}

type Ids = SmallVec<[Id; 7]>;

/// The arguments that hold a geometry's offset and strides.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placement {
    first: usize,
    /// An axis whose stride is compiled in as one.
    unit: Option<usize>,
}

impl Trace {
    pub(super) fn new_input(&mut self, ty: ElementType) -> usize {
        debug_assert_eq!(self.program.outputs, 0, "the inputs come first");
        self.program.inputs += 1;
        self.program.tensors.push(Tensor::unknown(ty));
        self.program.tensors.len() - 1
    }

    pub(super) fn new_output(&mut self, tensor: Tensor) -> usize {
        self.program.outputs += 1;
        self.program.tensors.push(tensor);
        self.program.tensors.len() - 1
    }

    pub(super) fn place(&mut self, geometry: &Geometry) -> Placement {
        let first = self.argument(Scalar::new(geometry.offset().cast_signed() as i64));
        geometry.axes().for_each(|(_, stride)| _ = self.argument(Scalar::new(stride as i64)));
        let last = geometry.axes().enumerate().next_back();
        Placement { first, unit: last.filter(|(_, (_, stride))| *stride == 1).map(|it| it.0) }
    }

    pub(super) fn position(
        &mut self,
        Placement { first, unit }: Placement,
        coordinates: &[Id],
    ) -> Id {
        let mut position = self.use_argument(first);
        for (axis, &coordinate) in coordinates.iter().enumerate() {
            let mut term = self.cast(coordinate, I64);
            if unit != Some(axis) {
                let stride = self.use_argument(first + 1 + axis);
                term = self.binary(Binary::Mul, term, stride);
            }
            position = self.binary(Binary::Add, position, term);
        }
        position
    }

    pub(super) fn coordinates(&mut self, axes: std::ops::Range<usize>) -> Ids {
        axes.map(|axis| self.push(I64, Op::Axis(axis))).collect()
    }

    /// The row-major number of the point among those that differ from it only on the axes from `first` on.
    pub(super) fn point_number(&mut self, first: usize) -> Id {
        let mut number = self
            .push(I64, if first < self.extents.len() { Op::Axis(first) } else { Op::Constant(0) });
        for axis in first + 1..self.extents.len() {
            let extent = match self.stage_mut().domain[axis] {
                Size::Fixed(extent) => self.push(I64, Op::Constant(extent.cast_signed() as i64)),
                Size::Argument(scalar) => self.use_argument(scalar),
            };
            let [major, minor] =
                [self.binary(Binary::Mul, number, extent), self.push(I64, Op::Axis(axis))];
            number = self.binary(Binary::Add, major, minor);
        }
        number
    }

    /// That of the point itself, in a tensor that is dense or has the domain's extents.
    fn own_position(&mut self, geometry: &Geometry) -> Id {
        assert_eq!(
            geometry.len(),
            self.extents.iter().product(),
            "an operand has an element for each point"
        );
        if geometry.is_dense() {
            return self.point_number(0);
        }
        assert_eq!(geometry.extents(), &self.extents[..], "a view has the domain's shape");
        let (placement, point) = (self.place(geometry), self.coordinates(0..self.extents.len()));
        self.position(placement, &point)
    }

    pub(super) fn element(&mut self, ty: ElementType, geometry: &Geometry) -> Id {
        let (tensor, at) = (self.new_input(ty), self.own_position(geometry));
        self.push(ty, Op::Load { tensor, at })
    }

    pub(super) fn store(&mut self, value: Id, geometry: &Geometry) -> Id {
        let (ty, at) = (self.type_of(value), self.own_position(geometry));
        let tensor = self.new_output(Tensor::unknown(ty));
        self.push(ty, Op::Write { effect: Effect::Store, tensor, at, value })
    }
}

/// The element of a new input at the point that is being computed. It must be dense, or have the domain's extents.
pub fn element<T: Element>(geometry: &Geometry) -> Val<T> {
    Val::new(Node::derive([], |trace, []| trace.element(T::TYPE, geometry)))
}

/// A new input that is not read. An output of which only a part is written is such an input too.
pub fn unread(ty: ElementType) {
    Node::derive([], |trace, []| trace.new_input(ty));
}

/// The only element of a new input.
pub fn uniform<T: Element>() -> Val<T> {
    Val::new(Node::derive([], |trace, []| {
        let (tensor, at) = (trace.new_input(T::TYPE), trace.push(I32, Op::Constant(0)));
        trace.push(T::TYPE, Op::Load { tensor, at })
    }))
}

fn indexable(extent: usize) -> Result<i32, TraceError> {
    extent.try_into().map_err(|_| TraceError::AxisTooLong(extent))
}

/// One coordinate of the point that is being computed.
pub fn axis(axis: usize) -> Val<i32> {
    Val::new(Node::try_derive(&[], |trace, _| {
        indexable(trace.extents[axis])?;
        Ok(trace.push(I32, Op::Axis(axis)))
    }))
}

/// Whether the index is the very one that the closure was given.
pub fn is_own_point(index: &[Val<i32>]) -> bool {
    TRACE.with_borrow(|trace| {
        let is_own = |(axis, it): (usize, &Val<i32>)| {
            it.node.instruction(trace).is_some_and(|it| it.op == Op::Axis(axis))
        };
        index.len() == trace.extents.len() && index.iter().enumerate().all(is_own)
    })
}

/// An input that is read at any index.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    /// Ties it to its trace.
    node: Node,
    geometry: Geometry,
    tensor: usize,
    placement: Placement,
    /// The first of the arguments that hold its extents.
    extents: usize,
}

impl Input {
    /// The next input.
    pub fn new(ty: ElementType, geometry: &Geometry) -> Self {
        let (mut tensor, mut placement, mut extents) = (0, Placement { first: 0, unit: None }, 0);
        let node = Node::try_derive(&[], |trace, _| {
            (tensor, placement, extents) =
                (trace.new_input(ty), trace.place(geometry), trace.scalars.len());
            for &extent in geometry.extents() {
                trace.argument(Scalar::new(indexable(extent).unwrap_or(0)));
            }
            if trace.stage_mut().traversal == Traversal::Elementwise {
                trace.stage_mut().traversal = Traversal::Flat;
            }
            // It is no value, and so outlasts any loop.
            Ok(Id::MAX)
        });
        Self { node, geometry: *geometry, tensor, placement, extents }
    }

    /// Its element at an index. Without a border, that must be sure to lie within it.
    ///
    /// # Panics
    /// If it has another element type or rank.
    pub fn at<T: Element>(&self, index: &[Val<i32>], border: Option<Border<T>>) -> Val<T> {
        assert_eq!(
            index.len(),
            self.geometry.extents().len(),
            "an index has a coordinate for each axis"
        );
        let nodes: SmallVec<[_; 8]> = index.iter().map(|it| it.node).chain([self.node]).collect();
        Val::new(Node::try_derive(&nodes, |trace, ids| {
            trace.count_operation()?;
            self.load(trace, &ids[..index.len()], border)
        }))
    }

    fn load<T: Element>(
        &self,
        trace: &mut Trace,
        index: &[Id],
        border: Option<Border<T>>,
    ) -> Result<Id, TraceError> {
        let (rule, outside) = match border {
            None => (None, None),
            Some(Border::Clamp) => (Some(Rule::Clamp), None),
            Some(Border::Constant(value)) => {
                (Some(Rule::Clamp), Some(trace.scalar(Scalar::new(value))))
            }
            Some(Border::Mirror) => (Some(Rule::Mirror), None),
            Some(Border::Wrap) => (Some(Rule::Wrap), None),
        };
        if self.geometry.is_empty() && !trace.is_unreached() {
            return outside.ok_or(TraceError::NothingToRead);
        }

        let (mut coordinates, mut is_inside) = (Ids::new(), None);
        for (axis, (&index, &extent)) in index.iter().zip(self.geometry.extents()).enumerate() {
            let limit = i64::from(indexable(extent)?);
            let Some(rule) = rule else {
                let [low, high] = trace.bounds(index);
                if (low < 0 || high >= limit) && !trace.is_unreached() {
                    return Err(TraceError::NoBorder { axis, extent, low, high });
                }
                coordinates.push(index);
                continue;
            };
            let extent = trace.use_argument(self.extents + axis);
            coordinates.push(trace.push(I32, Op::Bound { rule, index, extent }));
            if outside.is_some() {
                let zero = trace.push(I32, Op::Constant(0));
                for test in [
                    trace.compare(Comparison::Le, zero, index),
                    trace.compare(Comparison::Lt, index, extent),
                ] {
                    is_inside =
                        Some(is_inside.map_or(test, |all| trace.binary(Binary::And, all, test)));
                }
            }
        }
        let at = trace.position(self.placement, &coordinates);
        let value = trace.push(T::TYPE, Op::Load { tensor: self.tensor, at });
        Ok(is_inside
            .zip(outside)
            .map_or(value, |(is_inside, outside)| trace.select(is_inside, value, outside)))
    }
}

/// What a closure returns: a [`Val`], or a tuple of up to twelve.
pub trait Results {
    /// Gives each value to a new output, which has the next geometry. That must be dense, or have the domain's extents.
    fn store(self, outputs: &mut dyn Iterator<Item = Geometry>);
}

impl<T: Element> Results for Val<T> {
    fn store(self, outputs: &mut dyn Iterator<Item = Geometry>) {
        let geometry = outputs.next().expect("each result has an output");
        Node::derive([self.node], |trace, [value]| trace.store(value, &geometry));
    }
}

macro_rules! result_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Results, $($rest: Results),*> Results for ($first, $($rest),*) {
            #[expect(non_snake_case, reason = "each value is named after its type")]
            fn store(self, outputs: &mut dyn Iterator<Item = Geometry>) {
                let ($first, $($rest),*) = self;
                $first.store(outputs);
                $($rest.store(outputs);)*
            }
        }
        result_tuples!($($rest)*);
    };
}
result_tuples!(A B C D E F G H I J K L);
