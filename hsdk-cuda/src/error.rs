//! What can go wrong between this crate and the driver.

use std::fmt;
use std::path::PathBuf;

use crate::driver::{OLDEST_SUPPORTED, Version};
use crate::green::OLDEST_WITH_GREEN_CONTEXTS;

/// The result of a call into the driver or NVRTC.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the driver or of NVRTC, or the absence of either.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The driver's library could not be loaded.
    #[error("no CUDA driver was found ({0}); install the NVIDIA driver")]
    NoDriver(String),
    /// The loader found the toolkit's link-time stand-in for the driver, in this file.
    #[error(
        "{} is the CUDA toolkit's stub, and not a driver; take its folder off LD_LIBRARY_PATH", .0.display()
    )]
    StubDriver(PathBuf),
    /// The driver lacks functions that this crate calls.
    #[error(
        "the NVIDIA driver supports CUDA {0}, but {OLDEST_SUPPORTED} or later is needed; install a newer driver"
    )]
    DriverTooOld(Version),
    /// The driver cannot say how to split a device into Green Contexts.
    #[error(
        "the NVIDIA driver supports CUDA {0}, but Green Contexts need {OLDEST_WITH_GREEN_CONTEXTS} or later; install a newer driver"
    )]
    NoGreenContexts(Version),
    /// The driver made a stream in another context than it was asked to.
    #[error("the driver made a stream outside its Green Context")]
    StrayStream,
    /// There is no device with this ordinal.
    #[error(
        "there is no CUDA device {ordinal}: the driver sees {count}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
    )]
    NoDevice {
        /// The device that was asked for.
        ordinal: usize,
        /// How many there are.
        count: usize,
    },
    /// NVRTC could not be loaded.
    #[error(
        "NVRTC, the CUDA C compiler, could not be loaded ({0}); install the CUDA toolkit or PyPI's `nvidia-cuda-nvrtc`"
    )]
    NoNvrtc(String),
    /// NVRTC is too old, newer than the driver, or lacks the architecture.
    #[error(
        "NVRTC, the CUDA C compiler, does not suit: {0}; install another release, such as PyPI's `nvidia-cuda-nvrtc-cu12` or `nvidia-cuda-nvrtc`"
    )]
    WrongNvrtc(String),
    /// NVRTC rejected the source. Holds its log.
    #[error("NVRTC rejected the source:\n{0}")]
    Compile(String),
    /// The PTX or cubin is not one that the device can load.
    #[error("the module cannot be loaded: {0}")]
    BadModule(String),
    /// The module has no kernel of this name.
    #[error("the module has no kernel named `{0}`; in CUDA C, declare it `extern \"C\"`")]
    NoFunction(String),
    /// A [`Span`](crate::Span) would be empty, or reach beyond its memory.
    #[error("a span of {bytes} bytes at offset {offset} is empty or does not fit in {size} bytes")]
    BadSpan {
        /// Where it would start.
        offset: usize,
        /// How long it would be.
        bytes: usize,
        /// How many bytes there are.
        size: usize,
    },
    /// A kernel node's arguments do not match the kernel's parameters.
    #[error("the kernel takes arguments of {expected:?} bytes, but was given {given:?}")]
    BadArguments {
        /// The size of each parameter.
        expected: Vec<usize>,
        /// The size of each argument.
        given: Vec<usize>,
    },
    /// A graph was built, updated or dumped against its rules.
    #[error("the graph cannot be used like this: {0}")]
    BadGraph(&'static str),
    /// The process could get no further file descriptor.
    #[error("cannot duplicate a descriptor: {0}")]
    NoDescriptor(String),
    /// A driver call failed.
    #[error(transparent)]
    Driver(#[from] DriverError),
}

/// A failed driver call.
#[derive(Clone, Debug, thiserror::Error)]
pub struct DriverError {
    pub(crate) call: &'static str,
    pub(crate) code: u32,
    pub(crate) description: String,
}

impl DriverError {
    /// The driver's numeric `CUresult`.
    pub fn code(&self) -> u32 {
        self.code
    }

    /// Whether the error has spoilt the context, so that all CUDA work fails until the process is
    /// restarted.
    pub fn is_fatal(&self) -> bool {
        matches!(self.code, 214 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
    }

    /// Whether the driver had no memory for the request.
    pub fn is_out_of_memory(&self) -> bool {
        self.code == 2
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with CUDA error {}: {}", self.call, self.code, self.description)?;
        if self.is_fatal() {
            f.write_str("; CUDA cannot be used again until the process is restarted")?;
        }
        Ok(())
    }
}
