//! What can go wrong between this crate and ROCm.

use crate::sys;

/// The result of a call into the runtime or hipRTC.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the runtime or of hipRTC, or the absence of either.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A library could not be loaded, or lacks a function.
    #[error(
        "HIP could not be loaded ({0}); install ROCm 6.3 or later, or name its folder in ROCM_PATH"
    )]
    NoLibrary(String),
    /// There is no device with this ordinal.
    #[error(
        "there is no HIP device {ordinal}: the runtime sees {count}; check `rocminfo` and HIP_VISIBLE_DEVICES"
    )]
    NoDevice {
        /// The device that was asked for.
        ordinal: usize,
        /// How many there are.
        count: usize,
    },
    /// hipRTC cannot compile for this processor.
    #[error("this hipRTC does not know the target `{target}`; it has {}", .known.join(", "))]
    UnknownTarget {
        /// The one that was asked for.
        target: String,
        /// Those that it knows.
        known: Vec<String>,
    },
    /// hipRTC rejected the source. Holds its log.
    #[error("hipRTC rejected the source:\n{0}")]
    Compile(String),
    /// The code object is not one that the device can load.
    #[error("the module cannot be loaded: {0}")]
    BadModule(String),
    /// The module has no kernel of this name.
    #[error("the module has no kernel named `{0}`; declare it `extern \"C\"`")]
    NoFunction(String),
    /// A capture was used against its rules.
    #[error("the graph cannot be used like this: {0}")]
    BadGraph(&'static str),
    /// A call of the runtime failed.
    #[error("{call} failed with HIP error {code}: {description}")]
    Runtime {
        /// The function.
        call: &'static str,
        /// Its `hipError_t`.
        code: u32,
        /// The runtime's words for that.
        description: String,
    },
}

impl Error {
    pub(crate) fn has_code(&self, wanted: u32) -> bool {
        matches!(self, Self::Runtime { code, .. } if *code == wanted)
    }

    /// Whether the runtime had no memory for the request.
    pub fn is_out_of_memory(&self) -> bool {
        self.has_code(sys::hipErrorOutOfMemory)
    }
}
