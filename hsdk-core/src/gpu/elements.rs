//! What generated kernels can read and write: anything that GPU work can, and views of it.

use hsdk_kernel::trace::Border;
use hsdk_kernel::{Element, Geometry, Val, ViewError};

use super::index::{Index, Ranges};
use super::located::{Locate, Located};
use super::operands::{Readable, Writable};
use super::reads;
use crate::tensor::{GpuVisible, Memory};

/// Elements with a shape: a [`Readable`], or a [`View`] of one. Sealed.
///
/// A [`Buffer`](crate::Buffer) has one axis; [`reshape`](Self::reshape) gives it others. A view copies nothing. If it
/// cannot be made, as when a range is too long, the call that is given it fails.
#[diagnostic::on_unimplemented(
    message = "GPU work cannot read `{Self}`: it is no tensor, buffer or view"
)]
pub trait Elements: Locate + Sized {
    /// The type of each.
    type Item: Element;
    /// Where they live.
    type Place: Memory;
    /// `[usize; RANK]`.
    type Rank: Copy + AsRef<[usize]>;

    /// The element at an index, inside the closure of a `generate` or a `map`.
    ///
    /// The call fails unless the index is sure to lie within the shape, as far as the ranges of its terms show.
    /// For any other index, name a [`border`](Self::border).
    #[track_caller]
    fn at(&self, index: impl Index<Self::Rank>) -> Val<Self::Item>
    where
        Self::Place: GpuVisible,
    {
        reads::at(self.locate(), index.coordinates().as_ref(), None)
    }

    /// The same elements, with a rule for those beyond the ends of each axis, so that any index can be read.
    fn border(&self, border: Border<Self::Item>) -> Bordered<'_, Self, Self::Rank> {
        View::of(self).border(border)
    }

    /// A range of each axis, as in `slice([2.., 2..])` or `slice((.., 8..16))`.
    fn slice(&self, ranges: impl Ranges<Self::Rank>) -> View<'_, Self, Self::Rank> {
        View::of(self).slice(ranges)
    }

    /// On each axis the first element, and every one that is a whole number of steps from it.
    fn step_by(&self, steps: Self::Rank) -> View<'_, Self, Self::Rank> {
        View::of(self).step_by(steps)
    }

    /// Its axes in this order: `permute([1, 0])` is the transpose.
    fn permute(&self, axes: Self::Rank) -> View<'_, Self, Self::Rank> {
        View::of(self).permute(axes)
    }

    /// With one axis from its end to its start.
    fn reverse(&self, axis: usize) -> View<'_, Self, Self::Rank> {
        View::of(self).reverse(axis)
    }

    /// Repeated along new first axes and along those of length one, so that it has these extents.
    fn broadcast<const N: usize>(&self, extents: [usize; N]) -> View<'_, Self, [usize; N]> {
        View::of(self).broadcast(extents)
    }

    /// The same elements in the same order, with these extents. They must lie in a row in memory, unless only axes
    /// of length one come or go.
    fn reshape<const N: usize>(&self, extents: [usize; N]) -> View<'_, Self, [usize; N]> {
        View::of(self).reshape(extents)
    }
}

/// [`Elements`] that GPU work can write: a [`Writable`], or a [`View`] of one. Sealed.
#[diagnostic::on_unimplemented(
    message = "GPU work cannot write `{Self}`",
    note = "inputs are read-only; write an output or a `Buffer`"
)]
pub trait WritableElements: Elements {}

#[diagnostic::do_not_recommend]
impl<R: Readable> Elements for R {
    type Item = R::Element;
    type Place = R::Memory;
    type Rank = R::Extents;
}

#[diagnostic::do_not_recommend]
impl<W: Writable> WritableElements for W {}

/// Some elements of an `R`, arranged with the rank of `E`, which is `[usize; RANK]`. See [`Elements`].
#[must_use]
pub struct View<'a, R, E> {
    of: &'a R,
    geometry: Result<Geometry, ViewError>,
    _rank: std::marker::PhantomData<E>,
}

impl<'a, R: Elements> View<'a, R, R::Rank> {
    fn of(of: &'a R) -> Self {
        Self { of, geometry: of.locate().map(|it| it.geometry), _rank: std::marker::PhantomData }
    }
}

impl<R, const N: usize> View<'_, R, [usize; N]> {
    /// The length of each axis. It fails if the view could not be made.
    pub fn extents(self) -> crate::base::Result<[usize; N]> {
        let geometry = self.geometry?;
        Ok(std::array::from_fn(|axis| geometry.extents()[axis]))
    }
}

/// These are the methods of [`Elements`]. Their results borrow only what this view does.
#[expect(missing_docs, reason = "`Elements` has them")]
impl<'a, R: Elements, E: Copy + AsRef<[usize]>> View<'a, R, E> {
    fn with<F>(
        self,
        change: impl FnOnce(Geometry) -> Result<Geometry, ViewError>,
    ) -> View<'a, R, F> {
        View {
            of: self.of,
            geometry: self.geometry.and_then(change),
            _rank: std::marker::PhantomData,
        }
    }

    pub fn border(self, border: Border<R::Item>) -> Bordered<'a, R, E> {
        Bordered { view: self, border }
    }

    pub fn slice(self, ranges: impl Ranges<E>) -> Self {
        self.with(|geometry| ranges.apply(geometry))
    }

    pub fn step_by(self, steps: E) -> Self {
        self.with(|geometry| {
            steps
                .as_ref()
                .iter()
                .enumerate()
                .try_fold(geometry, |it, (axis, &step)| it.step_by(axis, step))
        })
    }

    pub fn permute(self, axes: E) -> Self {
        self.with(|geometry| geometry.with_last(axes.as_ref()))
    }

    pub fn reverse(self, axis: usize) -> Self {
        self.with(|geometry| geometry.reverse(axis))
    }

    pub fn broadcast<const N: usize>(self, extents: [usize; N]) -> View<'a, R, [usize; N]> {
        const { assert!(N <= 6, "a view has at most six axes") };
        self.with(|geometry| geometry.broadcast(&extents))
    }

    pub fn reshape<const N: usize>(self, extents: [usize; N]) -> View<'a, R, [usize; N]> {
        const { assert!(N <= 6, "a view has at most six axes") };
        self.with(|geometry| geometry.reshape(&extents))
    }
}

macro_rules! view_elements {
    ($($view:ty),*) => {$(
        impl<R: Elements, E> Locate for $view {
            fn locate(&self) -> Result<Located<'_>, ViewError> {
                let (whole, geometry) = (self.of.locate()?, self.geometry?);
                let is_whole = whole.is_whole && geometry.len() == whole.geometry.len() && geometry.is_distinct();
                Ok(Located { operand: whole.operand, geometry, has_shape: true, is_whole })
            }
        }

        #[diagnostic::do_not_recommend]
        impl<R: Elements, E: Copy + AsRef<[usize]>> Elements for $view {
            type Item = R::Item;
            type Place = R::Place;
            type Rank = E;
        }

        #[diagnostic::do_not_recommend]
        impl<R: WritableElements, E: Copy + AsRef<[usize]>> WritableElements for $view {}
    )*};
}
view_elements!(View<'_, R, E>, &View<'_, R, E>);

/// [`Elements`] that can be read at any index. See [`Elements::border`].
pub struct Bordered<'a, R: Elements, E> {
    view: View<'a, R, E>,
    border: Border<R::Item>,
}

impl<R: Elements<Place: GpuVisible>, E> Bordered<'_, R, E> {
    /// The element at any index, inside the closure of a `generate` or a `map`.
    #[track_caller]
    pub fn at(&self, index: impl Index<E>) -> Val<R::Item> {
        reads::at(self.view.locate(), index.coordinates().as_ref(), Some(self.border))
    }
}

impl<R, E> Clone for View<'_, R, E> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<R, E> Copy for View<'_, R, E> {}

impl<R: Elements, E> Clone for Bordered<'_, R, E> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<R: Elements, E> Copy for Bordered<'_, R, E> {}

crate::base::opaque_debug!([R, E] View<'_, R, E>);
crate::base::opaque_debug!([R: Elements, E] Bordered<'_, R, E>);
