//! The functions of symbolic values, by name. The Python half has given the operands of each one type.

use hsdk_core::dynamic::DynVal;
use hsdk_core::{Complex, Element, ElementType, Float, Integer, Real, Val};

use crate::elements::dispatch;

#[derive(Clone, Copy)]
pub(super) enum Value {
    Bool(Val<bool>),
    Number(DynVal),
}

impl<T: Element> From<Val<T>> for Value {
    fn from(value: Val<T>) -> Self {
        Self::Number(value.into())
    }
}

impl Value {
    pub(super) fn number(self) -> Option<DynVal> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    fn typed<T: Element>(self) -> Option<Val<T>> {
        self.number()?.typed()
    }
}

pub(super) fn cast(value: Value, to: ElementType) -> Option<Value> {
    let cast = match value {
        Value::Bool(truth) => dispatch!(real, to, U => truth.cast::<U>().into()),
        Value::Number(it) => dispatch!(real, it.element(), T => dispatch!(real, to, U => it.typed::<T>()?.cast::<U>().into())).flatten(),
    };
    cast.ok()
}

pub(super) fn apply(function: &str, operands: &[Value]) -> Option<Value> {
    use Value::Bool;
    let element = match (function, operands) {
        ("not", &[Bool(a)]) => return Some(Bool(!a)),
        ("and", &[Bool(a), Bool(b)]) => return Some(Bool(a & b)),
        ("or", &[Bool(a), Bool(b)]) => return Some(Bool(a | b)),
        ("xor", &[Bool(a), Bool(b)]) => return Some(Bool(a ^ b)),
        ("select", &[Bool(condition), a, b]) => {
            return dispatch!(any, a.number()?.element(), T => condition.select::<T>(a.typed()?, b.typed()?).into()).ok();
        }
        _ => operands.first()?.number()?.element(),
    };
    let of_any = dispatch!(any, element, T => arithmetic::<T>(function, operands)).ok()?;
    of_any.or_else(|| match element {
        ElementType::ComplexF32 => part::<f32>(function, operands),
        ElementType::ComplexF64 => part::<f64>(function, operands),
        ElementType::F32 if function == "complex" => complex::<f32>(operands),
        ElementType::F64 if function == "complex" => complex::<f64>(operands),
        _ => dispatch!(real, element, T => ordered::<T>(function, operands)).ok()?.or_else(|| {
            if element.is_integer() {
                dispatch!(integer, element, T => bitwise::<T>(function, operands)).ok()?
            } else {
                dispatch!(float, element, T => analytic::<T>(function, operands)).ok()?
            }
        }),
    })
}

fn arithmetic<T: Element>(function: &str, operands: &[Value]) -> Option<Value> {
    let (a, b) = (operands[0].typed::<T>()?, || operands.get(1)?.typed::<T>());
    let result = match function {
        "neg" => -a,
        "add" => a + b()?,
        "sub" => a - b()?,
        "mul" => a * b()?,
        "div" => a / b()?,
        _ => return None,
    };
    Some(result.into())
}

fn ordered<T: Real>(function: &str, operands: &[Value]) -> Option<Value> {
    let (a, b) = (operands[0].typed::<T>()?, || operands.get(1)?.typed::<T>());
    Some(match function {
        "abs" => a.abs().into(),
        "rem" => (a % b()?).into(),
        "min" => a.min(b()?).into(),
        "max" => a.max(b()?).into(),
        "clamp" => a.clamp(b()?, operands.get(2)?.typed::<T>()?).into(),
        "eq" => Value::Bool(Val::eq(&a, b()?)),
        "ne" => Value::Bool(Val::ne(&a, b()?)),
        "lt" => Value::Bool(Val::lt(&a, b()?)),
        "le" => Value::Bool(Val::le(&a, b()?)),
        _ => return None,
    })
}

fn bitwise<T: Integer>(function: &str, operands: &[Value]) -> Option<Value> {
    let (a, b) = (operands[0].typed::<T>()?, || operands.get(1)?.typed::<T>());
    let result = match function {
        "not" => !a,
        "and" => a & b()?,
        "or" => a | b()?,
        "xor" => a ^ b()?,
        "shl" => a << operands.get(1)?.typed::<u32>()?,
        "shr" => a >> operands.get(1)?.typed::<u32>()?,
        _ => return None,
    };
    Some(result.into())
}

fn analytic<T: Float>(function: &str, operands: &[Value]) -> Option<Value> {
    let (a, b) = (operands[0].typed::<T>()?, || operands.get(1)?.typed::<T>());
    let result = match function {
        "sqrt" => a.sqrt(),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "trunc" => a.trunc(),
        "rint" => a.round_ties_even(),
        "exp" => a.exp(),
        "exp2" => a.exp2(),
        "log" => a.ln(),
        "log2" => a.log2(),
        "log10" => a.log10(),
        "sin" => a.sin(),
        "cos" => a.cos(),
        "tan" => a.tan(),
        "arcsin" => a.asin(),
        "arccos" => a.acos(),
        "arctan" => a.atan(),
        "tanh" => a.tanh(),
        "pow" => a.powf(b()?),
        "arctan2" => a.atan2(b()?),
        "hypot" => a.hypot(b()?),
        _ => return None,
    };
    Some(result.into())
}

fn complex<T: Real>(parts: &[Value]) -> Option<Value>
where
    Complex<T>: Element,
{
    Some(Val::complex(parts[0].typed::<T>()?, parts.get(1)?.typed::<T>()?).into())
}

fn part<T: Real>(function: &str, operands: &[Value]) -> Option<Value>
where
    Complex<T>: Element,
{
    let number = operands[0].typed::<Complex<T>>()?;
    match function {
        "real" => Some(number.re().into()),
        "imag" => Some(number.im().into()),
        _ => None,
    }
}
