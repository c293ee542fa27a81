//! The options in `cuda_graph(..)`.

use crate::gpu::DeviceFlag;

/// What `graph!` fills in.
#[derive(Clone, Debug)]
pub struct RegionOptions {
    pub fuse: bool,
    pub slots: usize,
    pub repeat: usize,
    pub until: Option<DeviceFlag>,
    /// `graph!` gives it with `until`, and only then.
    pub limit: Option<usize>,
    pub only_if: Option<DeviceFlag>,
    pub resident: bool,
}

impl Default for RegionOptions {
    fn default() -> Self {
        Self {
            fuse: true,
            slots: 1,
            repeat: 1,
            until: None,
            limit: None,
            only_if: None,
            resident: false,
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

    /// Lets a count be of any integer type. One that does not fit becomes one that `compile` refuses.
    pub fn count<N: TryInto<usize> + PartialOrd + Default>(count: N) -> usize {
        if count < N::default() { 0 } else { count.try_into().unwrap_or(usize::MAX) }
    }
}
