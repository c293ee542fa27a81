//! The options in `cuda_graph(..)`.

use crate::gpu::DeviceFlag;

/// What `graph!` fills in.
#[derive(Clone, Debug)]
pub struct RegionOptions {
    pub branching: bool,
    pub fuse: bool,
    pub slots: usize,
    pub repeat: usize,
    pub until: Option<DeviceFlag>,
    /// `graph!` gives it with `until`, and only then.
    pub limit: Option<usize>,
    pub only_if: Option<DeviceFlag>,
    pub resident: bool,
    /// Each has the extents of one ingress, or of several.
    pub shapes: Option<Vec<Vec<Vec<usize>>>>,
}

impl Default for RegionOptions {
    fn default() -> Self {
        Self {
            branching: false,
            fuse: true,
            slots: 1,
            repeat: 1,
            until: None,
            limit: None,
            only_if: None,
            resident: false,
            shapes: None,
        }
    }
}

impl RegionOptions {
    /// Whether the GPU decides how a launch ends.
    pub(crate) fn decides(&self) -> bool {
        self.until.is_some() || self.only_if.is_some()
    }

    /// It only borrows, so that the program can keep its flag.
    pub fn flag(flag: &DeviceFlag) -> Option<DeviceFlag> {
        Some(flag.clone())
    }

    pub fn shapes(
        shapes: impl IntoIterator<Item = impl RegionShape>,
    ) -> Option<Vec<Vec<Vec<usize>>>> {
        Some(shapes.into_iter().map(|shape| shape.extents()).collect())
    }

    /// Lets a count be of any integer type. One that does not fit becomes one that `compile` refuses.
    pub fn count<N: TryInto<usize> + PartialOrd + Default>(count: N) -> usize {
        if count < N::default() { 0 } else { count.try_into().unwrap_or(usize::MAX) }
    }
}

/// One of a region's `shapes`: the extents of an ingress, such as `[720, 1280]`, or a tuple with those of each.
#[diagnostic::on_unimplemented(
    message = "[HSDK0206] `{Self}` cannot be one of a region's `shapes`",
    label = "not extents",
    note = "write a list of `usize` arrays, such as `shapes = [[720, 1280], [1080, 1920]]`"
)]
pub trait RegionShape {
    /// Those of each ingress that it names.
    fn extents(&self) -> Vec<Vec<usize>>;
}

#[diagnostic::do_not_recommend]
impl<const RANK: usize> RegionShape for [usize; RANK] {
    fn extents(&self) -> Vec<Vec<usize>> {
        vec![self.to_vec()]
    }
}

#[diagnostic::do_not_recommend]
impl RegionShape for Vec<usize> {
    fn extents(&self) -> Vec<Vec<usize>> {
        vec![self.clone()]
    }
}

/// For any number of ingresses.
#[diagnostic::do_not_recommend]
impl RegionShape for Vec<Vec<usize>> {
    fn extents(&self) -> Vec<Vec<usize>> {
        self.clone()
    }
}

#[diagnostic::do_not_recommend]
impl<S: RegionShape> RegionShape for &S {
    fn extents(&self) -> Vec<Vec<usize>> {
        S::extents(self)
    }
}

macro_rules! tuples {
    ($(($($rank:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $rank: usize),*> RegionShape for ($([usize; $rank],)*) {
            fn extents(&self) -> Vec<Vec<usize>> {
                vec![$(self.$index.to_vec()),*]
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
