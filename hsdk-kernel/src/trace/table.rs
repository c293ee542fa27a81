//! A few host values that a kernel indexes.

use super::state::{Node, TraceError};
use super::val::Val;
use crate::element::ElementType::I32;
use crate::element::{Element, Scalar};
use crate::ir::{Comparison, Expand, Op};

/// Host values that a kernel can index. See [`table`].
#[derive(Clone, Copy, Debug)]
pub struct Table<T, const N: usize>([T; N]);

/// Makes up to 32 host values indexable, as in `table(MEAN).at(channel)`. Put more in a `Buffer`.
pub fn table<T: Element, const N: usize>(values: [T; N]) -> Table<T, N> {
    const { assert!(0 < N && N <= 32, "a table has 1 to 32 values; put more in a `Buffer`") };
    Table(values)
}

impl<T: Element, const N: usize> Table<T, N> {
    /// The value at an index, which must be sure to lie within the table.
    pub fn at(self, index: impl Into<Val<i32>>) -> Val<T> {
        Val::new(Node::try_derive(&[index.into().node], |trace, index| {
            let [low, high] = trace.bounds(index[0]);
            if (low < 0 || high >= N.cast_signed() as i64) && !trace.is_unreached() {
                return Err(TraceError::BeyondTable { len: N, low, high });
            }
            let mut chosen = trace.scalar(Scalar::new(self.0[0]));
            for (place, &value) in (1..).zip(&self.0[1..]) {
                trace.count_operation()?;
                let (place, value) =
                    (trace.push(I32, Op::Constant(place)), trace.scalar(Scalar::new(value)));
                let is_there = trace.compare(Comparison::Eq, index[0], place);
                chosen = trace.select(is_there, value, chosen);
            }
            Ok(chosen)
        }))
    }
}
