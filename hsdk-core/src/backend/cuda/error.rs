//! Turns the driver's errors into ours.

use hsdk_cuda as cuda;

use crate::base::{Code, Error};

/// Gives a driver error its code. Not a `From`, which would put `hsdk_cuda` in the public API.
#[expect(clippy::needless_pass_by_value, reason = "it is used with `map_err`")]
pub(super) fn coded(error: cuda::Error) -> Error {
    use cuda::Error::{BadModule, Compile, Driver, NoFunction, NoNvrtc, WrongNvrtc};
    match &error {
        Driver(call) if call.is_out_of_memory() => {
            Error::new(Code::LimitExceeded, error.to_string())
        }
        Driver(_) => Error::new(Code::GpuFailed, error.to_string()),
        Compile(_) | BadModule(_) | NoFunction(_) => Error::new(Code::BadKernel, error.to_string()),
        NoNvrtc(_) | WrongNvrtc(_) => {
            let hint = "HSDK_NVRTC may name the library's file";
            Error::new(Code::Unsupported, format!("{error} ({hint})"))
        }
        _ => Error::new(Code::Unsupported, error.to_string()),
    }
}
