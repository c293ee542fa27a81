//! What users write for a place in a tensor, and for a part of one.

use std::ops::{self, Bound, RangeBounds};

use hsdk_kernel::{Geometry, Val, ViewError};

/// A coordinate for each axis of something whose extents are an `E`: an array or a tuple of `Val<i32>`s and `i32`s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no index into something whose extents are a `{E}`",
    label = "this must have one coordinate for each axis",
    note = "each coordinate is a `Val<i32>` or an `i32`; convert others with `.cast::<i32>()` or `as i32`",
    note = "to mix the two kinds, use a tuple, as in `(y, x, 0)`; a `Buffer` has one axis, until you `reshape` it"
)]
pub trait Index<E> {
    #[doc(hidden)]
    fn coordinates(self) -> impl AsRef<[Val<i32>]>;
}

/// A range for each axis of something whose extents are an `E`: an array or a tuple of them, or for one axis just a range.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no part of something whose extents are a `{E}`",
    label = "this must have one range of `usize`s for each axis",
    note = "to mix kinds of ranges, use a tuple, as in `(.., 8..16)`"
)]
pub trait Ranges<E> {
    #[doc(hidden)]
    fn apply(self, geometry: Geometry) -> Result<Geometry, ViewError>;
}

fn slice(
    geometry: Geometry,
    axis: usize,
    range: &impl RangeBounds<usize>,
) -> Result<Geometry, ViewError> {
    let end = |bound: Bound<&usize>, [included, excluded]: [usize; 2], open| match bound {
        Bound::Included(place) => place.saturating_add(included),
        Bound::Excluded(place) => place.saturating_add(excluded),
        Bound::Unbounded => open,
    };
    geometry.slice(
        axis,
        end(range.start_bound(), [0, 1], 0)
            ..end(range.end_bound(), [1, 0], geometry.extents()[axis]),
    )
}

#[diagnostic::do_not_recommend]
impl<C: Into<Val<i32>>, const N: usize> Index<[usize; N]> for [C; N] {
    fn coordinates(self) -> impl AsRef<[Val<i32>]> {
        self.map(C::into)
    }
}

#[diagnostic::do_not_recommend]
impl<R: RangeBounds<usize>, const N: usize> Ranges<[usize; N]> for [R; N] {
    fn apply(self, geometry: Geometry) -> Result<Geometry, ViewError> {
        self.iter().enumerate().try_fold(geometry, |it, (axis, range)| slice(it, axis, range))
    }
}

macro_rules! tuples {
    ($($rank:literal: $($name:ident $axis:tt)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($name: Into<Val<i32>>),*> Index<[usize; $rank]> for ($($name,)*) {
            fn coordinates(self) -> impl AsRef<[Val<i32>]> {
                let coordinates: [Val<i32>; $rank] = [$(self.$axis.into()),*];
                coordinates
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($name: RangeBounds<usize>),*> Ranges<[usize; $rank]> for ($($name,)*) {
            fn apply(self, geometry: Geometry) -> Result<Geometry, ViewError> {
                $(let geometry = slice(geometry, $axis, &self.$axis)?;)*
                Ok(geometry)
            }
        }
    )*};
}

tuples! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}

macro_rules! single_ranges {
    ($($range:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Ranges<[usize; 1]> for ops::$range<usize> {
            fn apply(self, geometry: Geometry) -> Result<Geometry, ViewError> {
                slice(geometry, 0, &self)
            }
        }
    )*};
}
single_ranges!(Range, RangeFrom, RangeTo, RangeInclusive, RangeToInclusive);
