//! The instructions.
//!
//! Only `f32`, `f64` and integers are computed on. Halves and complex numbers are loaded, stored,
//! selected, converted and taken apart, and booleans are `u8`s of 0 or 1.

use smallvec::SmallVec;

use crate::element::ElementType;

/// The index of an earlier instruction, which stands for its value.
pub(crate) type Id = usize;

/// How a boolean is held.
pub(crate) const BOOLEAN: ElementType = ElementType::U8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub(crate) ty: ElementType,
    pub(crate) op: Op,
}

/// `Loop`, `Each` and `If` open a scope, which the matching `End` closes. A value cannot be used outside its scope.
/// Positions, counts and extents are `i32`s or `i64`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// An integer, or the bits of a float.
    Constant(i64),
    /// The host value with this index.
    Scalar(usize),
    /// The coordinate on this axis of a stage's domain.
    Axis(usize),
    /// The element at a position, which lies within the tensor.
    Load {
        tensor: usize,
        at: Id,
    },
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
    /// Brings any `i32` into `0..extent`, which is not empty.
    Bound {
        rule: Rule,
        index: Id,
        extent: Id,
    },
    /// Runs its scope so many times, and is the number of the trip.
    Loop(Id),
    /// It follows its `Loop`, and starts with this value. It is the one value that outlasts the scope.
    Carry(Id),
    /// It precedes the `End` of a loop, and gives a `Carry` its value for the next trip.
    Next {
        carry: Id,
        value: Id,
    },
    End,
    Write {
        effect: Effect,
        tensor: usize,
        at: Id,
        value: Id,
    },

    // The rest occur only in a schedule, whose code all threads of a block run together.
    /// The number of the block.
    Block,
    /// How many threads the block has.
    Threads,
    /// How many threads take a whole pack of elements. The launch says so, which spares a small kernel the arithmetic.
    Packs,
    /// A value that is known to lie in `low..=high`.
    Within {
        value: Id,
        low: i64,
        high: i64,
    },
    /// Shares so many points among the threads, in any order, and is the number of the point. It does not nest.
    Each(Id),
    /// The condition is expected to hold so often.
    If {
        condition: Id,
        percent: u8,
    },
    /// Lets each thread see what the others have written so far.
    Barrier,
    /// Whether all other blocks have come here, and their writes can be seen. It counts them in a `u32`,
    /// which is zero before and after the kernel.
    IsLast {
        counter: usize,
        blocks: Id,
    },
}

/// What a write does to its element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    /// It replaces it. No other point of the domain writes there.
    Store,
    /// It adds to a `u32`, atomically.
    Count,
    /// The values of all points that differ only on the reduced axes are combined, and then stored.
    Reduce,
}

/// Where an index beyond an axis leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    Clamp,
    Mirror,
    Wrap,
}

impl Rule {
    pub(crate) fn apply(self, index: i32, extent: i32) -> i32 {
        match self {
            _ if (0..extent).contains(&index) => index,
            _ if extent <= 1 => 0,
            Self::Clamp => index.clamp(0, extent - 1),
            Self::Wrap => index.rem_euclid(extent),
            Self::Mirror => {
                let period = 2 * (extent.cast_unsigned() - 1);
                let phase = index.unsigned_abs() % period;
                phase.min(period - phase).cast_signed()
            }
        }
    }
}

impl Op {
    /// The same, on other instructions.
    #[inline]
    pub(crate) fn renamed(mut self, mut new: impl FnMut(Id) -> Id) -> Self {
        match &mut self {
            Self::Constant(_)
            | Self::Scalar(_)
            | Self::Axis(_)
            | Self::End
            | Self::Block
            | Self::Threads
            | Self::Packs
            | Self::Barrier => {}
            Self::Load { at: a, .. }
            | Self::Unary(_, a)
            | Self::Cast(a)
            | Self::Re(a)
            | Self::Im(a)
            | Self::Loop(a)
            | Self::Carry(a)
            | Self::Within { value: a, .. }
            | Self::Each(a)
            | Self::If { condition: a, .. }
            | Self::IsLast { blocks: a, .. } => *a = new(*a),
            Self::Binary(_, a, b)
            | Self::Shift(_, a, b)
            | Self::Compare(_, a, b)
            | Self::Complex { re: a, im: b }
            | Self::Bound { index: a, extent: b, .. }
            | Self::Next { carry: a, value: b }
            | Self::Write { at: a, value: b, .. } => (*a, *b) = (new(*a), new(*b)),
            Self::Select { condition: a, then: b, otherwise: c } | Self::MulAdd(a, b, c) => {
                (*a, *b, *c) = (new(*a), new(*b), new(*c));
            }
        }
        self
    }

    pub(crate) fn operands(self) -> SmallVec<[Id; 3]> {
        let mut operands = SmallVec::new();
        self.renamed(|id| {
            operands.push(id);
            id
        });
        operands
    }

    /// About how many simple instructions take as long to compile. It keeps copies of code within bounds.
    pub(crate) fn bulk(self) -> usize {
        use Unary::{Acos, Asin, Atan, Cos, Exp, Exp2, Ln, Log2, Log10, Sin, Tan, Tanh};
        match self {
            Self::Unary(Sin | Cos | Tan, _) | Self::Binary(Binary::Pow, ..) => 400,
            Self::Unary(Exp | Exp2 | Ln | Log2 | Log10 | Asin | Acos | Atan | Tanh, _)
            | Self::Binary(Binary::Atan2 | Binary::Hypot, ..) => 40,
            Self::Unary(Unary::Sqrt, _) | Self::Binary(Binary::Div | Binary::Rem, ..) => 10,
            _ => 1,
        }
    }

    pub(crate) fn opens_scope(self) -> bool {
        matches!(self, Self::Loop(_) | Self::Each(_) | Self::If { .. })
    }

    /// Whether it has one value throughout a launch, and needs no other.
    pub(crate) fn is_leaf(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Scalar(_))
    }

    /// Whether it matters even if nothing uses its value.
    pub(crate) fn has_effect(self) -> bool {
        matches!(self, Self::Write { .. } | Self::Barrier | Self::IsLast { .. })
    }
}

/// By instruction, the `End` of the scope that it opens. For all others it is their own index.
pub(crate) fn ends(code: &[Instruction]) -> Vec<Id> {
    let (mut ends, mut open): (Vec<_>, Vec<Id>) = ((0..code.len()).collect(), Vec::new());
    for (id, instruction) in code.iter().enumerate() {
        if instruction.op.opens_scope() {
            open.push(id);
        } else if instruction.op == Op::End {
            ends[open.pop().expect("scopes are balanced")] = id;
        }
    }
    ends
}

/// By instruction, the one that opens the innermost scope around it. An `End` is inside its scope.
pub(crate) fn scopes(code: &[Instruction]) -> Vec<Option<Id>> {
    let mut open = Vec::new();
    let scope = |(id, instruction): (Id, &Instruction)| {
        let around = open.last().copied();
        if instruction.op.opens_scope() {
            open.push(id);
        } else if instruction.op == Op::End {
            open.pop();
        }
        around
    };
    code.iter().enumerate().map(scope).collect()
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
    Min,
    Max,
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
