//! Writes one instruction as a C expression.

use crate::element::ElementType;
use crate::ir::{Binary, Comparison, Direction, Id, Instruction, Op, Range, Rule, Unary};
use crate::schedule::Schedule;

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
        ElementType::ComplexI16 => "Pack<short, 2>",
        ElementType::ComplexF32 => "Pack<float, 2>",
        ElementType::ComplexF64 => "Pack<double, 2>",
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
pub(super) fn expression(
    schedule: &Schedule,
    instruction @ Instruction { ty, op }: Instruction,
) -> String {
    let (code, ranges) = (&schedule.code, &schedule.ranges);
    let never_wraps = Range::unwrapped(instruction, code, ranges).is_some_and(|it| it.fits(ty));
    match op {
        Op::Constant(bits) if ty == ElementType::F32 => format!("from_bits<float>({bits}u)"),
        Op::Constant(bits) if ty == ElementType::F64 => {
            format!("from_bits<double>({}ull)", bits.cast_unsigned())
        }
        Op::Constant(value) if i32::try_from(value).is_ok() => value.to_string(),
        Op::Constant(bits) => format!("{}ull", bits.cast_unsigned()),
        Op::Scalar(index) => format!("s{index}"),
        Op::Within { value, .. } => format!("v{value}"),
        Op::Binary(op @ (Binary::Div | Binary::Rem), a, b)
            if ty.is_integer() && ranges[a].low >= 0 && ranges[b].low > 0 =>
        {
            format!(
                "{} {} {}",
                wrapping(ty, a),
                if op == Binary::Div { '/' } else { '%' },
                wrapping(ty, b)
            )
        }
        Op::Binary(Binary::Add, a, b) if never_wraps => format!("v{a} + v{b}"),
        Op::Binary(Binary::Mul, a, b) if never_wraps => format!("v{a} * v{b}"),
        Op::Bound { rule: Rule::Clamp, index, extent } => format!("clamped(v{index}, v{extent})"),
        Op::Bound { rule: Rule::Mirror, index, extent } => format!("mirrored(v{index}, v{extent})"),
        Op::Bound { rule: Rule::Wrap, index, extent } => format!("wrapped(v{index}, v{extent})"),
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
        Op::Cast(a) => match code[a].ty {
            from if from.is_half() || ty.is_half() => format!("{from}_to_{ty}(v{a})"),
            from if ty.is_integer() && !from.is_integer() => {
                format!("saturate_to(({})0, v{a})", c_type(ty))
            }
            _ => format!("({})v{a}", c_type(ty)),
        },
        Op::Complex { re, im } => {
            let part = c_type(ty.part().expect("it is complex"));
            format!("{}{{{{({part})v{re}, ({part})v{im}}}}}", c_type(ty))
        }
        Op::Re(z) => format!("v{z}.at[0]"),
        Op::Im(z) => format!("v{z}.at[1]"),
        _ => unreachable!("{op:?} is a statement, or depends on the dialect"),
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
        Binary::Min => return format!("v{b} < v{a} ? v{b} : v{a}"),
        Binary::Max => return format!("v{a} < v{b} ? v{b} : v{a}"),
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
