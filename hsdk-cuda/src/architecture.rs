//! Compute capabilities, and what follows from one.

use std::fmt;

/// A compute capability. It prints as the compilers spell it: `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Architecture {
    /// The 9 of `sm_90`.
    pub major: u32,
    /// The 0 of `sm_90`.
    pub minor: u32,
}

impl Architecture {
    /// From the 90 of `sm_90`.
    pub fn from_number(number: u32) -> Self {
        Self { major: number / 10, minor: number % 10 }
    }

    /// Whether a device of this architecture runs a cubin that was built for that one.
    ///
    /// It also runs those of lower minor versions, unless either is a Tegra.
    pub fn runs(self, cubin: Self) -> bool {
        let is_later = self.major == cubin.major && self.minor > cubin.minor;
        self == cubin || is_later && !self.is_tegra() && !cubin.is_tegra()
    }

    /// The most bytes of parameters that a kernel can have.
    pub fn parameter_bytes(self) -> usize {
        if self.major >= 7 { 32_764 } else { 4096 }
    }

    /// Jetson and DRIVE: the X1, the X2, Xavier, Orin, and Thor under both of its numbers.
    fn is_tegra(self) -> bool {
        matches!((self.major, self.minor), (5, 3) | (6 | 7, 2) | (8, 7) | (10, 1) | (11, _))
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.major, self.minor)
    }
}
