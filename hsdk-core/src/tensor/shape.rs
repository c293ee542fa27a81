//! Shapes as types, and extents as values.

use std::fmt;
use std::ops::{Deref, Index};
use std::slice::SliceIndex;

const MAX_RANK: usize = 6;

/// The length of one axis: [`Fixed`] or [`Dyn`]. Sealed.
pub trait Extent: Axis + Send + Sync + 'static {}

/// Seals [`Extent`].
pub trait Axis {
    const FIXED: Option<usize>;
}

/// An extent that is part of the type.
#[derive(Debug)]
pub enum Fixed<const N: usize> {}

/// An extent that `compile` settles. It is a maximum, but a captured edge admits only what its region has recorded.
#[derive(Debug)]
pub enum Dyn {}

impl<const N: usize> Axis for Fixed<N> {
    const FIXED: Option<usize> = Some(N);
}
impl Axis for Dyn {
    const FIXED: Option<usize> = None;
}
impl<const N: usize> Extent for Fixed<N> {}
impl Extent for Dyn {}

/// A tuple of up to six [`Extent`]s, outermost first, or [`DynRank`]. The scalar is `()`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "a shape is a tuple of up to six `Fixed<N>` and `Dyn`, such as `Shape1<8>` or `(Dyn, Fixed<3>)`"
)]
pub trait Shape: Axes + Send + Sync + 'static {
    /// `[usize; RANK]`.
    type Extents: Copy
        + Default
        + Eq
        + Send
        + Sync
        + fmt::Debug
        + AsRef<[usize]>
        + AsMut<[usize]>
        + Index<usize, Output = usize>;

    /// These numbers as its extents, if they are as many as it has axes.
    fn extents(each: &[usize]) -> Option<Self::Extents> {
        let mut extents = Self::Extents::default();
        (extents.as_ref().len() == each.len()).then(|| {
            extents.as_mut().copy_from_slice(each);
            extents
        })
    }
}

/// Seals [`Shape`].
pub trait Axes {
    const AXES: &'static [Option<usize>];
    const HAS_RANK: bool = true;
}

/// The shape whose rank, too, is settled by `compile`.
#[derive(Debug)]
pub enum DynRank {}

impl Axes for DynRank {
    const AXES: &'static [Option<usize>] = &[];
    const HAS_RANK: bool = false;
}
#[diagnostic::do_not_recommend]
impl Shape for DynRank {
    type Extents = Extents;

    fn extents(each: &[usize]) -> Option<Extents> {
        (each.len() <= MAX_RANK).then(|| each.iter().copied().collect())
    }
}

macro_rules! shapes {
    ($($rank:literal: $fixed:ident, $dynamic:ident, ($($axis:ident)*);)*) => {$(
        impl<$($axis: Extent),*> Axes for ($($axis,)*) {
            const AXES: &'static [Option<usize>] = &[$($axis::FIXED),*];
        }
        #[diagnostic::do_not_recommend]
        impl<$($axis: Extent),*> Shape for ($($axis,)*) {
            type Extents = [usize; $rank];
        }
        #[doc = concat!("The shape of rank ", $rank, " whose extents are all [`Fixed`].")]
        pub type $fixed<$(const $axis: usize),*> = ($(Fixed<$axis>,)*);
        #[doc = concat!("The shape of rank ", $rank, " whose extents are all [`Dyn`].")]
        pub type $dynamic = ($(shapes!(@dyn $axis),)*);
    )*};
    (@dyn $axis:ident) => { Dyn };
}

impl Axes for () {
    const AXES: &'static [Option<usize>] = &[];
}
#[diagnostic::do_not_recommend]
impl Shape for () {
    type Extents = [usize; 0];
}

shapes! {
    1: Shape1, Dyn1, (A);
    2: Shape2, Dyn2, (A B);
    3: Shape3, Dyn3, (A B C);
    4: Shape4, Dyn4, (A B C D);
    5: Shape5, Dyn5, (A B C D E);
    6: Shape6, Dyn6, (A B C D E F);
}

/// One number per axis, for a tensor of any rank. [`DynRank::extents`](Shape::extents) makes one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Extents {
    rank: usize,
    values: [usize; MAX_RANK],
}

impl Extents {
    pub(crate) fn of<S: Shape>(extents: S::Extents) -> Self {
        extents.as_ref().iter().copied().collect()
    }

    pub(crate) fn typed<S: Shape>(self) -> S::Extents {
        let rank = if S::HAS_RANK { S::AXES.len() } else { self.rank };
        S::extents(&self.values[..rank]).expect("they have that rank")
    }

    /// Whether the ranks agree, and no extent is larger than its limit.
    pub(crate) fn fit_within(self, limits: Self) -> bool {
        self.rank == limits.rank && self.iter().zip(&*limits).all(|(extent, limit)| extent <= limit)
    }

    /// The larger of the two on each axis.
    pub(crate) fn covering(self, other: Self) -> Self {
        self.iter().zip(&*other).map(|(&one, &other)| one.max(other)).collect()
    }

    pub(crate) fn row_major_strides(self) -> Self {
        let inner = |axis: usize| self[axis + 1..].iter().fold(1, |all, &n| n.saturating_mul(all));
        (0..self.rank).map(inner).collect()
    }
}

impl FromIterator<usize> for Extents {
    fn from_iter<I: IntoIterator<Item = usize>>(extents: I) -> Self {
        let mut collected = Self::default();
        for extent in extents {
            collected.values[collected.rank] = extent;
            collected.rank += 1;
        }
        collected
    }
}

impl Deref for Extents {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.values[..self.rank]
    }
}

impl AsRef<[usize]> for Extents {
    fn as_ref(&self) -> &[usize] {
        self
    }
}

impl AsMut<[usize]> for Extents {
    fn as_mut(&mut self) -> &mut [usize] {
        &mut self.values[..self.rank]
    }
}

impl<I: SliceIndex<[usize]>> Index<I> for Extents {
    type Output = I::Output;

    fn index(&self, index: I) -> &I::Output {
        &(**self)[index]
    }
}

impl fmt::Debug for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
