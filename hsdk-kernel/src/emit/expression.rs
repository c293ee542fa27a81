//! Writes one instruction as a C expression.

use crate::element::ElementType;
use crate::ir::{Binary, Comparison, Direction, Id, Instruction, Op, Program, Unary};

pub(super) fn c_type(ty: ElementType) -> &'static str {
    match ty {
        ElementType::U8 => "unsigned char",
        ElementType::U16 | ElementType::F16 | ElementType::Bf16 => "unsigned short",
        ElementType::U32 => "unsigned",
        ElementType::U64 => "unsigned long long",
        ElementType::I8 => "signed char",
        ElementType::I16 => "short",
        ElementType::I32 => "int",
        ElementType::I64 => "long long",
        ElementType::F32 => "float",
        ElementType::F64 => "double",
        ElementType::ComplexF32 => "float2",
        ElementType::ComplexF64 => "double2",
    }
}

/// An integer as an unsigned type that C does not promote, in which arithmetic wraps.
fn wrapping(ty: ElementType, id: Id) -> String {
    let unsigned = if ty.size() == 8 { ElementType::U64 } else { ElementType::U32 };
    format!("({})v{id}", c_type(unsigned))
}

/// Calls the math function of this name for the precision of `ty`.
fn math(ty: ElementType, name: &str, arguments: &[Id]) -> String {
    let suffix = if ty == ElementType::F32 { "f" } else { "" };
    let arguments: Vec<_> = arguments.iter().map(|id| format!("v{id}")).collect();
    format!("{name}{suffix}({})", arguments.join(", "))
}

/// The value, which the declaration then converts to the instruction's type.
pub(super) fn expression(program: &Program, Instruction { ty, op }: Instruction) -> String {
    match op {
        Op::Input(index) => format!("a{index}.at[lane]"),
        Op::Uniform(index) => format!("*in{index}"),
        Op::Scalar(index) => format!("scalar{index}"),
        Op::Unary(op, a) => unary(ty, op, a),
        Op::Binary(op, a, b) => binary(ty, op, a, b),
        Op::Shift(direction, a, by) => {
            let amount = format!("(v{by} & {})", 8 * ty.size() - 1);
            match direction {
                Direction::Left => format!("{} << {amount}", wrapping(ty, a)),
                Direction::Right => format!("v{a} >> {amount}"),
            }
        }
        Op::Compare(Comparison::Eq, a, b) => format!("v{a} == v{b}"),
        Op::Compare(Comparison::Ne, a, b) => format!("v{a} != v{b}"),
        Op::Compare(Comparison::Lt, a, b) => format!("v{a} < v{b}"),
        Op::Compare(Comparison::Le, a, b) => format!("v{a} <= v{b}"),
        Op::Select { condition, then, otherwise } => {
            format!("v{condition} ? v{then} : v{otherwise}")
        }
        Op::MulAdd(a, b, c) => math(ty, "fma", &[a, b, c]),
        Op::Cast(a) => match program.type_of(a) {
            from if from.is_half() || ty.is_half() => format!("{from}_to_{ty}(v{a})"),
            from if ty.is_integer() && !from.is_integer() => {
                format!("saturate_to<{}>(v{a})", c_type(ty))
            }
            _ => format!("({})v{a}", c_type(ty)),
        },
        Op::Complex { re, im } => format!("{{v{re}, v{im}}}"),
        Op::Re(z) => format!("v{z}.x"),
        Op::Im(z) => format!("v{z}.y"),
    }
}

fn unary(ty: ElementType, op: Unary, a: Id) -> String {
    let function = match op {
        Unary::Not => return format!("~v{a}"),
        Unary::Neg if ty.is_integer() => return format!("0 - {}", wrapping(ty, a)),
        Unary::Neg => return format!("-v{a}"),
        Unary::Abs if ty.is_signed_integer() => {
            return format!("v{a} < 0 ? 0 - {0} : {0}", wrapping(ty, a));
        }
        Unary::Abs if ty.is_integer() => return format!("v{a}"),
        Unary::Abs => "fabs",
        Unary::Sqrt => "sqrt",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::Trunc => "trunc",
        Unary::Round => "round",
        Unary::RoundTiesEven => "rint",
        Unary::Exp => "exp",
        Unary::Exp2 => "exp2",
        Unary::Ln => "log",
        Unary::Log2 => "log2",
        Unary::Log10 => "log10",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::Tan => "tan",
        Unary::Asin => "asin",
        Unary::Acos => "acos",
        Unary::Atan => "atan",
        Unary::Tanh => "tanh",
    };
    math(ty, function, &[a])
}

fn binary(ty: ElementType, op: Binary, a: Id, b: Id) -> String {
    let symbol = match op {
        // Dividing the most negative value by -1 overflows, which C leaves undefined.
        Binary::Div if ty.is_signed_integer() => {
            let negated = format!("({})(0 - {})", c_type(ty), wrapping(ty, a));
            return format!("v{b} == 0 ? 0 : v{b} == -1 ? {negated} : v{a} / v{b}");
        }
        Binary::Rem if ty.is_signed_integer() => {
            return format!("v{b} == 0 || v{b} == -1 ? 0 : v{a} % v{b}");
        }
        Binary::Div if ty.is_integer() => return format!("v{b} == 0 ? 0 : v{a} / v{b}"),
        Binary::Rem if ty.is_integer() => return format!("v{b} == 0 ? 0 : v{a} % v{b}"),
        Binary::Rem => return math(ty, "fmod", &[a, b]),
        Binary::Pow => return math(ty, "pow", &[a, b]),
        Binary::Atan2 => return math(ty, "atan2", &[a, b]),
        Binary::Hypot => return math(ty, "hypot", &[a, b]),
        Binary::Add => '+',
        Binary::Sub => '-',
        Binary::Mul => '*',
        Binary::Div => '/',
        Binary::And => '&',
        Binary::Or => '|',
        Binary::Xor => '^',
    };
    if ty.is_integer() {
        format!("{} {symbol} {}", wrapping(ty, a), wrapping(ty, b))
    } else {
        format!("v{a} {symbol} v{b}")
    }
}
