//! Arithmetic on positions and coordinates, whichever of `i32` and `i64` each is.

use smallvec::SmallVec;

use super::builder::Builder;
use crate::element::ElementType::{I32, I64};
use crate::ir::{BOOLEAN, Binary, Comparison, Expand, Id, Op, Range, Size};

pub(crate) type Ids = SmallVec<[Id; 6]>;

/// No tensor has this many elements, so a few positions can be added without overflow.
const MAX_SIZE: i128 = 1 << 56;

macro_rules! operations {
    ($($name:ident: $op:ident,)*) => {$(
        pub(crate) fn $name(&mut self, a: Id, b: Id) -> Id {
            let [a, b] = [a, b].map(|it| self.cast(it, I64));
            self.push(I64, Op::Binary(Binary::$op, a, b))
        }
    )*};
}

impl Builder {
    operations! { add: Add, sub: Sub, mul: Mul, div: Div, rem: Rem, min: Min, max: Max, }

    pub(crate) fn number(&mut self, number: usize) -> Id {
        self.constant(I64, number as i128)
    }

    /// `factor * value + offset`.
    pub(crate) fn scaled(&mut self, factor: i128, value: Id, offset: i128) -> Id {
        let [factor, offset] = [factor, offset].map(|it| self.constant(I64, it));
        let product = self.mul(factor, value);
        self.add(product, offset)
    }

    /// `major * count + minor`.
    pub(crate) fn join(&mut self, major: Id, count: Id, minor: Id) -> Id {
        let product = self.mul(major, count);
        self.add(product, minor)
    }

    pub(crate) fn less(&mut self, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|it| self.cast(it, I64));
        self.compare(Comparison::Lt, a, b)
    }

    pub(crate) fn at_least(&mut self, a: Id, b: Id) -> Id {
        let is_same = self.form(a) == self.form(b);
        let [a, b] = [a, b].map(|it| self.cast(it, I64));
        if is_same { self.all([]) } else { self.compare(Comparison::Le, b, a) }
    }

    pub(crate) fn all(&mut self, conditions: impl IntoIterator<Item = Id>) -> Id {
        let always = self.constant(BOOLEAN, 1);
        conditions.into_iter().fold(always, |all, it| self.binary(Binary::And, all, it))
    }

    pub(crate) fn not(&mut self, condition: Id) -> Id {
        let always = self.all([]);
        self.binary(Binary::Xor, condition, always)
    }

    /// The same value, of which the caller knows the range.
    pub(crate) fn within(&mut self, value: Id, range: Range) -> Id {
        let [low, high] = [range.low, range.high].map(|it| i64::try_from(it).unwrap_or(i64::MAX));
        let ty = if range.fits(I32) { I32 } else { I64 };
        let value = self.cast(value, ty);
        self.push(ty, Op::Within { value, low, high })
    }

    pub(crate) fn sizes(&mut self, sizes: &[Size]) -> Ids {
        let size = |size: &Size| match *size {
            Size::Fixed(size) => self.number(size),
            Size::Argument(scalar) => {
                let size = self.push(I64, Op::Scalar(scalar));
                self.within(size, Range::below(MAX_SIZE))
            }
        };
        sizes.iter().map(size).collect()
    }

    pub(crate) fn numbers(&mut self, numbers: &[usize]) -> Ids {
        numbers.iter().map(|&it| self.number(it)).collect()
    }

    pub(crate) fn product(&mut self, factors: &[Id]) -> Id {
        let one = self.number(1);
        factors.iter().fold(one, |product, &factor| self.mul(product, factor))
    }

    /// The coordinates of the point that a stage is computing.
    pub(crate) fn axes(&mut self, domain: &[Size]) -> Ids {
        let axis = |(axis, size): (usize, &Size)| {
            let range =
                Range::below(if let Size::Fixed(it) = *size { it as i128 } else { MAX_SIZE });
            if range.high == 0 {
                return self.number(0);
            }
            let id = self.append(if range.fits(I32) { I32 } else { I64 }, Op::Axis(axis));
            self.ranges[id] = range;
            id
        };
        domain.iter().enumerate().map(axis).collect()
    }

    /// The row-major position of a point.
    pub(crate) fn position(&mut self, coordinates: &[Id], extents: &[Id]) -> Id {
        let first = self.number(0);
        coordinates
            .iter()
            .zip(extents)
            .fold(first, |major, (&minor, &extent)| self.join(major, extent, minor))
    }

    /// The point at a row-major position, which must be that of one.
    pub(crate) fn coordinates(&mut self, mut position: Id, extents: &[Id]) -> Ids {
        let mut coordinates = Ids::new();
        for (axis, &extent) in extents.iter().enumerate().rev() {
            coordinates.insert(0, if axis == 0 { position } else { self.rem(position, extent) });
            position = self.div(position, extent);
        }
        coordinates
    }
}
