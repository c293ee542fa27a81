//! The stages of several calls with one numbering of their tensors and scalars, from which a new call is made.

use std::sync::Arc;

use crate::build::Builder;
use crate::element::{ElementType, Scalar};
use crate::ir::{Call, Instruction, Op, Operands, Program, Size, Stage, Tensor, Tiling, Traversal};

/// What the passes must know of an operand. Two that differ must not overlap.
pub trait Memory: Clone + Eq {
    /// The number of elements.
    fn elements(&self) -> usize;

    /// Whether it will start at a multiple of 16 bytes.
    fn is_aligned(&self) -> bool;

    /// Whether a GPU reaches it only over the bus.
    fn is_remote(&self) -> bool;
}

pub(super) struct Draft<O> {
    /// Whether extents and integers are compiled in. Equal floats then share an argument.
    is_frozen: bool,
    /// `None` for a tile.
    operands: Vec<Option<O>>,
    pub(super) tensors: Vec<Tensor>,
    pub(super) scalars: Vec<Scalar>,
    /// The outputs of which some elements may keep their values.
    updated: Vec<usize>,
}

/// New numbers for what a stage names.
pub(super) trait Renumbering {
    fn tensor(&mut self, tensor: usize, is_written: bool) -> usize;

    /// A `Scalar` or a `Constant`.
    fn scalar(&mut self, scalar: usize) -> Op {
        Op::Scalar(scalar)
    }

    fn size(&mut self, size: &mut Size) {
        if let Size::Argument(scalar) = *size {
            *size = match self.scalar(scalar) {
                Op::Scalar(scalar) => Size::Argument(scalar),
                Op::Constant(size) => Size::Fixed(size.try_into().expect("a size is not negative")),
                _ => unreachable!("it is one of the two"),
            };
        }
    }

    fn apply(&mut self, stage: &mut Stage) {
        stage.domain.iter_mut().for_each(|size| self.size(size));
        if let Traversal::Swept(sweep) = &mut stage.traversal {
            self.size(&mut sweep.parts);
        }
        stage.tiles.iter_mut().for_each(|tile| self.apply(tile));
        for Instruction { op, .. } in &mut stage.code {
            match op {
                Op::Scalar(scalar) => *op = self.scalar(*scalar),
                Op::Load { tensor, .. } => *tensor = self.tensor(*tensor, false),
                Op::Write { tensor, .. } => *tensor = self.tensor(*tensor, true),
                _ => {}
            }
        }
    }
}

/// The place of an item in a list, to which it is added if it is new.
fn place<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|it| *it == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl<O: Memory> Draft<O> {
    pub(super) fn new(is_frozen: bool) -> Self {
        let (operands, tensors, scalars, updated) = Default::default();
        Self { is_frozen, operands, tensors, scalars, updated }
    }

    pub(super) fn operand(&self, tensor: usize) -> Option<&O> {
        self.operands[tensor].as_ref()
    }

    pub(super) fn add_operand(&mut self, operand: &O, element: ElementType) -> usize {
        let tensor = place(&mut self.operands, Some(operand.clone()));
        let (len, is_aligned, is_remote) =
            (Some(operand.elements()), operand.is_aligned(), operand.is_remote());
        let known = if self.is_frozen {
            Tensor { element, len, is_aligned, is_remote }
        } else {
            Tensor::unknown(element)
        };
        self.tensors.resize(self.operands.len(), known);
        tensor
    }

    pub(super) fn add_tile(&mut self, tensor: Tensor) -> usize {
        self.operands.push(None);
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    /// Returns the call's stages, in this numbering.
    pub(super) fn add(&mut self, call: &Call<O>) -> Vec<Stage> {
        struct Adding(Vec<usize>, Vec<Op>);

        impl Renumbering for Adding {
            fn tensor(&mut self, tensor: usize, _: bool) -> usize {
                self.0[tensor]
            }

            fn scalar(&mut self, scalar: usize) -> Op {
                self.1[scalar]
            }
        }

        let mut operands = call.operands();
        let tensors = call.program.tensors.iter().map(|&tensor| match operands.next() {
            Some(operand) => self.add_operand(operand, tensor.element),
            None => self.add_tile(tensor),
        });
        let tensors: Vec<_> = tensors.collect();
        let (inputs, outputs) = tensors.split_at(call.inputs.len());
        self.updated.extend(outputs.iter().filter(|it| inputs.contains(it)));
        let scalars = call.scalars.iter().map(|&scalar| match scalar.integer() {
            #[expect(clippy::cast_possible_truncation, reason = "a `u64` is held as its bits")]
            Some(value) if self.is_frozen && !scalar.is_varying => Op::Constant(value as i64),
            None if self.is_frozen => Op::Scalar(place(&mut self.scalars, scalar)),
            _ => {
                self.scalars.push(scalar);
                Op::Scalar(self.scalars.len() - 1)
            }
        });

        let (mut adding, mut stages) =
            (Adding(tensors, scalars.collect()), call.program.stages.clone());
        for stage in &mut stages {
            let was_frozen = stage.domain.iter().all(|it| matches!(it, Size::Fixed(_)));
            adding.apply(stage);
            if self.is_frozen && !was_frozen {
                specialise(stage);
            }
        }
        stages
    }

    /// The call of these stages, with only what they name.
    pub(super) fn call(&self, mut stages: Vec<Stage>, counter: Option<usize>) -> Call<O> {
        /// The inputs, the outputs and the tiles, and the scalars.
        struct Keeping<'a, O>(&'a Draft<O>, [Vec<usize>; 3], Vec<usize>);

        impl<O> Renumbering for Keeping<'_, O> {
            fn tensor(&mut self, tensor: usize, is_written: bool) -> usize {
                let list =
                    if self.0.operands[tensor].is_some() { usize::from(is_written) } else { 2 };
                if is_written && self.0.updated.contains(&tensor) {
                    place(&mut self.1[0], tensor);
                }
                place(&mut self.1[list], tensor)
                    + self.1[..list].iter().map(Vec::len).sum::<usize>()
            }

            fn scalar(&mut self, scalar: usize) -> Op {
                Op::Scalar(place(&mut self.2, scalar))
            }
        }

        // The numbers hold once the lists are complete.
        let mut keeping = Keeping(self, Default::default(), Vec::new());
        stages.iter().for_each(|stage| keeping.apply(&mut stage.clone()));
        let counter = counter.map(|counter| keeping.tensor(counter, true));
        stages.iter_mut().for_each(|stage| keeping.apply(stage));

        let Keeping(_, lists @ [inputs, outputs, _], scalars) = &keeping;
        let scalars: smallvec::SmallVec<_> = scalars.iter().map(|&it| self.scalars[it]).collect();
        let tensors = lists.iter().flatten().map(|&it| self.tensors[it]).collect();
        let types = scalars.iter().map(Scalar::ty).collect();
        let program = Program::new(tensors, [inputs.len(), outputs.len()], types, stages, counter);
        let operands = |list: &[usize]| {
            list.iter().filter_map(|&it| self.operands[it].clone()).collect::<Operands<O>>()
        };
        Call {
            program: Arc::new(program),
            inputs: operands(inputs),
            outputs: operands(outputs),
            scalars,
        }
    }
}

/// Simplifies a stage whose integers have just become constants.
fn specialise(stage: &mut Stage) {
    let mut code = Builder::default();
    let point = code.axes(&stage.domain);
    code.include_unrolled(&stage.code, &point).into_iter().for_each(|write| code.write(write));
    stage.code = code.finish();
    if !matches!(stage.traversal, Traversal::Swept(_)) {
        stage.traversal = Traversal::Tiled(Tiling::PLAIN);
    }
}
