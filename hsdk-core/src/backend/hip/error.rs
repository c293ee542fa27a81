//! Turns the runtime's errors into ours.

use hsdk_hip::Error::{BadModule, Compile, NoFunction, Runtime};

use crate::base::{Code, Error};

#[expect(clippy::needless_pass_by_value, reason = "it is used with `map_err`")]
pub(super) fn coded(error: hsdk_hip::Error) -> Error {
    let code = match error {
        _ if error.is_out_of_memory() => Code::LimitExceeded,
        Runtime { .. } => Code::GpuFailed,
        Compile(_) | BadModule(_) | NoFunction(_) => Code::BadKernel,
        _ => Code::Unsupported,
    };
    Error::new(code, error.to_string())
}
