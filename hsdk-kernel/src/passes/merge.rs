//! Merges maps of one length into one.
//!
//! Element `i` only ever meets element `i`, so a value that was stored can be handed on in its place.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use crate::element::{ElementType, Scalar};
use crate::ir::{Id, Instruction, Map, Op, Program};

/// Collects work in the order in which it would run. Operands that differ must not overlap.
#[derive(Debug)]
pub struct Merger<O> {
    len: usize,
    instructions: Vec<Instruction>,
    inputs: Vec<O>,
    outputs: Vec<O>,
    scalars: Vec<Scalar>,
    /// What each operand holds by now.
    values: HashMap<O, Id>,
}

impl<O: Clone + Eq + Hash> Merger<O> {
    /// For work on this many elements.
    pub fn new(len: usize) -> Self {
        let (instructions, inputs, outputs, scalars, values) = Default::default();
        Self { len, instructions, inputs, outputs, scalars, values }
    }

    /// Adds a copy of elements of this type.
    pub fn add_copy(&mut self, ty: ElementType, source: &O, target: &O) {
        let value = self.load(source, ty, Op::Input);
        self.store(target, value);
    }

    /// Adds a map.
    pub fn add_map(&mut self, map: &Map<O>) {
        let mut renamed = Vec::new();
        for &Instruction { ty, op } in &map.program.instructions {
            renamed.push(match op {
                Op::Input(index) => self.load(&map.inputs[index], ty, Op::Input),
                Op::Uniform(index) => self.load(&map.inputs[index], ty, Op::Uniform),
                Op::Scalar(index) => {
                    self.scalars.push(map.scalars[index]);
                    self.push(Instruction { ty, op: Op::Scalar(self.scalars.len() - 1) })
                }
                op => self.push(Instruction { ty, op: op.renamed(|id| renamed[id]) }),
            });
        }
        for (output, &result) in map.outputs.iter().zip(&map.program.results) {
            self.store(output, renamed[result]);
        }
    }

    /// The one map that does it all.
    pub fn finish(self) -> Map<O> {
        let results = self.outputs.iter().map(|output| self.values[output]).collect();
        Map {
            program: Arc::new(Program::new(self.instructions, results)),
            len: self.len,
            inputs: self.inputs.into(),
            outputs: self.outputs.into(),
            scalars: self.scalars.into(),
        }
    }

    fn push(&mut self, instruction: Instruction) -> Id {
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    fn load(&mut self, operand: &O, ty: ElementType, load: fn(usize) -> Op) -> Id {
        if let Some(&value) = self.values.get(operand) {
            return value;
        }
        let value = self.push(Instruction { ty, op: load(self.inputs.len()) });
        self.inputs.push(operand.clone());
        self.values.insert(operand.clone(), value);
        value
    }

    fn store(&mut self, operand: &O, value: Id) {
        if !self.outputs.contains(operand) {
            self.outputs.push(operand.clone());
        }
        self.values.insert(operand.clone(), value);
    }
}
