//! Where the elements of a view lie in the memory that it is a view of.

use std::ops::Range;

/// One more than a tensor can have, since a reduction may add one.
const MAX_RANK: usize = 7;

/// The element at an index lies at `offset` plus each coordinate times its stride. Every view that is
/// made from another names only elements of that one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Geometry {
    rank: usize,
    extents: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
    offset: usize,
}

/// Why there is no such view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum ViewError {
    #[error("`slice` takes {start}..{end} of axis {axis}, whose length is {extent}")]
    Slice { axis: usize, start: usize, end: usize, extent: usize },
    #[error("axis {axis} is named, but there are only {rank}, counted from zero")]
    NoSuchAxis { axis: usize, rank: usize },
    #[error("axis {0} is named twice")]
    AxisTwice(usize),
    #[error("`step_by` needs steps of at least one")]
    ZeroStep,
    #[error(
        "`broadcast` cannot make an axis of length {from} into one of {to}; only one of length 1 repeats"
    )]
    Broadcast { from: usize, to: usize },
    #[error("`broadcast` cannot remove axes")]
    FewerAxes,
    #[error("`reshape` cannot make {from} elements into {to}")]
    Reshape { from: usize, to: usize },
    #[error(
        "only elements that lie in a row can take another shape; `copy` them to a scratch tensor first"
    )]
    Scattered,
    #[error("a view cannot have more than {} elements", Geometry::MAX_LEN)]
    TooLarge,
}

impl Geometry {
    const MAX_LEN: usize = 1 << 48;

    /// Row-major from the first element, without gaps.
    #[inline]
    pub fn dense(extents: &[usize]) -> Self {
        let (mut this, mut stride) = (Self { rank: extents.len(), ..Self::default() }, 1_usize);
        for (axis, &extent) in extents.iter().enumerate().rev() {
            (this.extents[axis], this.strides[axis]) = (extent, stride.cast_signed());
            stride = stride.wrapping_mul(extent);
        }
        this
    }

    /// From the first element, with these strides.
    pub fn strided(extents: &[usize], strides: &[usize]) -> Self {
        Self::of(
            0,
            extents.iter().zip(strides).map(|(&extent, stride)| (extent, stride.cast_signed())),
        )
    }

    fn of(offset: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut this = Self { offset, ..Self::default() };
        for (extent, stride) in axes {
            (this.extents[this.rank], this.strides[this.rank]) = (extent, stride);
            this.rank += 1;
        }
        this
    }

    /// The length of each axis.
    #[inline]
    pub fn extents(&self) -> &[usize] {
        &self.extents[..self.rank]
    }

    /// Each extent with its stride.
    pub(crate) fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.extents.into_iter().zip(self.strides).take(self.rank)
    }

    pub(crate) fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.extents().iter().fold(1, |len, &extent| len.wrapping_mul(extent))
    }

    /// Whether any extent is zero.
    pub fn is_empty(&self) -> bool {
        self.extents().contains(&0)
    }

    /// Whether its elements are the first ones of the memory, in their order.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.offset == 0 && self.is_row()
    }

    #[inline]
    fn is_row(&self) -> bool {
        let next = |expected: usize, (extent, stride): (usize, isize)| {
            (extent == 1 || stride == expected.cast_signed()).then(|| expected.wrapping_mul(extent))
        };
        self.axes().rev().try_fold(1, next).is_some() || self.is_empty()
    }

    /// Whether each index names the same element in both.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let agree = |((extent, own), (_, other))| extent == 1 || own == other;
        (self.offset, self.extents()) == (other.offset, other.extents())
            && self.axes().zip(other.axes()).all(agree)
    }

    /// Whether no two indices can name one element.
    pub fn is_distinct(&self) -> bool {
        let mut axes: [_; MAX_RANK] =
            std::array::from_fn(|it| (self.strides[it].unsigned_abs(), self.extents[it]));
        axes.sort_unstable();
        let mut axes = axes.into_iter().filter(|&(_, extent)| extent > 1);
        let next = |span, (stride, extent)| (stride >= span).then(|| span + stride * (extent - 1));
        self.is_empty() || axes.try_fold(1, next).is_some()
    }

    fn check_axis(&self, axis: usize) -> Result<(), ViewError> {
        if axis < self.rank { Ok(()) } else { Err(ViewError::NoSuchAxis { axis, rank: self.rank }) }
    }

    fn check_len(extents: &[usize]) -> Result<usize, ViewError> {
        let room = extents.iter().try_fold(1_usize, |len, &extent| len.checked_mul(extent.max(1)));
        room.filter(|&it| it <= Self::MAX_LEN)
            .map(|_| extents.iter().product())
            .ok_or(ViewError::TooLarge)
    }

    fn advance(&mut self, axis: usize, steps: usize) {
        self.offset =
            self.offset.wrapping_add_signed(self.strides[axis].wrapping_mul(steps.cast_signed()));
    }

    /// A part of one axis.
    pub fn slice(
        mut self,
        axis: usize,
        Range { start, end }: Range<usize>,
    ) -> Result<Self, ViewError> {
        let extent = self.extents[axis];
        if start > end || end > extent {
            return Err(ViewError::Slice { axis, start, end, extent });
        }
        self.advance(axis, start);
        self.extents[axis] = end - start;
        Ok(self)
    }

    /// The first element of an axis, and each that is a whole number of steps from it.
    pub fn step_by(mut self, axis: usize, step: usize) -> Result<Self, ViewError> {
        if step == 0 {
            return Err(ViewError::ZeroStep);
        }
        let step = step.min(self.extents[axis].max(1));
        self.strides[axis] = self.strides[axis].wrapping_mul(step.cast_signed());
        self.extents[axis] = self.extents[axis].div_ceil(step);
        Ok(self)
    }

    /// With one axis from its end to its start.
    pub fn reverse(mut self, axis: usize) -> Result<Self, ViewError> {
        self.check_axis(axis)?;
        self.advance(axis, self.extents[axis].saturating_sub(1));
        self.strides[axis] = self.strides[axis].wrapping_neg();
        Ok(self)
    }

    /// With these axes last, in this order, after those that are not named.
    pub fn with_last(self, axes: &[usize]) -> Result<Self, ViewError> {
        for (place, &axis) in axes.iter().enumerate() {
            self.check_axis(axis)?;
            if axes[..place].contains(&axis) {
                return Err(ViewError::AxisTwice(axis));
            }
        }
        let order = (0..self.rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied());
        Ok(Self::of(self.offset, order.map(|axis| (self.extents[axis], self.strides[axis]))))
    }

    /// Repeated along new first axes, and along those of length one.
    pub fn broadcast(self, extents: &[usize]) -> Result<Self, ViewError> {
        Self::check_len(extents)?;
        let new = extents.len().checked_sub(self.rank).ok_or(ViewError::FewerAxes)?;
        let mut this = Self::of(self.offset, extents.iter().map(|&extent| (extent, 0)));
        for (axis, (from, stride)) in (new..).zip(self.axes()) {
            match extents[axis] {
                to if to == from => this.strides[axis] = stride,
                _ if from == 1 => {}
                to => return Err(ViewError::Broadcast { from, to }),
            }
        }
        Ok(this)
    }

    /// The same elements in the same order. Unless they lie in a row, only axes of length one can come and go.
    pub fn reshape(self, extents: &[usize]) -> Result<Self, ViewError> {
        let (from, to) = (self.len(), Self::check_len(extents)?);
        if from != to {
            return Err(ViewError::Reshape { from, to });
        }
        if self.is_row() {
            return Ok(Self { offset: self.offset, ..Self::dense(extents) });
        }
        let mut old = self.axes().filter(|axis| axis.0 != 1);
        let axes = extents.iter().map_while(|&extent| match extent {
            1 => Some((1, 1)),
            _ => old.next().filter(|axis| axis.0 == extent),
        });
        Some(Self::of(self.offset, axes))
            .filter(|it| it.rank == extents.len())
            .ok_or(ViewError::Scattered)
    }

    /// With as few axes as possible in the place of those from `first` on, but at least one. It must not be empty.
    #[must_use]
    pub fn joined_from(self, first: usize) -> Self {
        let mut this = Self::of(self.offset, self.axes().take(first));
        for (extent, stride) in self.axes().skip(first) {
            let last = this.rank.wrapping_sub(1);
            if this.rank > first
                && (this.extents[last] == 1 || this.strides[last] == stride * extent.cast_signed())
            {
                (this.extents[last], this.strides[last]) = (this.extents[last] * extent, stride);
            } else {
                this = this.with_axis(extent, stride);
            }
        }
        if this.rank == first { this.with_axis(1, 1) } else { this }
    }

    pub(crate) fn with_axis(self, extent: usize, stride: isize) -> Self {
        Self::of(self.offset, self.axes().chain([(extent, stride)]))
    }
}
