//! The expression of a `map`, in the form that the back ends consume.
//!
//! Only `f32`, `f64` and integers are computed on. Halves and complex numbers are loaded, stored,
//! selected, converted and taken apart, and booleans are `u8`s of 0 or 1.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use crate::element::ElementType;

/// The index of an earlier instruction.
pub(crate) type Id = usize;

/// Straight-line code for one element. It holds no values, so it identifies a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub(crate) instructions: Vec<Instruction>,
    /// What each output receives, after all inputs have been read.
    pub(crate) results: Vec<Id>,
    /// The size of the largest element that is loaded or stored.
    pub(crate) widest: usize,
    /// Each launch looks its kernel up by this.
    digest: u64,
}

impl Hash for Program {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

impl Program {
    pub(crate) fn new(instructions: Vec<Instruction>, results: Vec<Id>) -> Self {
        let mut program = Self { instructions, results, ..Self::default() };
        program.seal();
        program
    }

    /// Brings the derived fields up to date.
    pub(crate) fn seal(&mut self) {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        self.digest = hasher.hash_one((&self.instructions, &self.results));
        let loaded = self.instructions.iter().filter(|it| matches!(it.op, Op::Input(_)));
        let types = loaded.map(|it| it.ty).chain(self.results.iter().map(|&id| self.type_of(id)));
        self.widest = types.map(ElementType::size).max().unwrap_or(1);
    }

    /// How many instructions it has.
    pub fn size(&self) -> usize {
        self.instructions.len()
    }

    pub(crate) fn type_of(&self, id: Id) -> ElementType {
        self.instructions[id].ty
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub(crate) ty: ElementType,
    pub(crate) op: Op,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The element of the input with this index.
    Input(usize),
    /// The only element of the input with this index.
    Uniform(usize),
    /// The host value with this index.
    Scalar(usize),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// The amount is a `u32`, taken modulo the width.
    Shift(Direction, Id, Id),
    Compare(Comparison, Id, Id),
    Select {
        condition: Id,
        then: Id,
        otherwise: Id,
    },
    MulAdd(Id, Id, Id),
    /// As Rust's `as`. A half converts only to and from `f32`.
    Cast(Id),
    Complex {
        re: Id,
        im: Id,
    },
    Re(Id),
    Im(Id),
}

impl Op {
    /// The same, on other instructions.
    pub(crate) fn renamed(self, mut new: impl FnMut(Id) -> Id) -> Self {
        match self {
            Self::Input(_) | Self::Uniform(_) | Self::Scalar(_) => self,
            Self::Unary(op, a) => Self::Unary(op, new(a)),
            Self::Binary(op, a, b) => Self::Binary(op, new(a), new(b)),
            Self::Shift(direction, a, by) => Self::Shift(direction, new(a), new(by)),
            Self::Compare(comparison, a, b) => Self::Compare(comparison, new(a), new(b)),
            Self::Select { condition, then, otherwise } => Self::Select {
                condition: new(condition),
                then: new(then),
                otherwise: new(otherwise),
            },
            Self::MulAdd(a, b, c) => Self::MulAdd(new(a), new(b), new(c)),
            Self::Cast(a) => Self::Cast(new(a)),
            Self::Complex { re, im } => Self::Complex { re: new(re), im: new(im) },
            Self::Re(z) => Self::Re(new(z)),
            Self::Im(z) => Self::Im(new(z)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Neg,
    Abs,
    /// Integers only.
    Not,
    // The rest are for floats only.
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    Round,
    RoundTiesEven,
    Exp,
    Exp2,
    Ln,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    // Integers only.
    And,
    Or,
    Xor,
    // Floats only.
    Pow,
    Atan2,
    Hypot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Left,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
}
