//! Tells whether this machine has a GPU that is meant to be used.

use std::path::Path;

use hsdk_cuda as cuda;

/// One of these exists where the kernel, or WSL, offers this process an NVIDIA GPU.
const SIGNS_OF_A_GPU: [&str; 3] = ["/dev/nvidiactl", "/dev/nvgpu", "/usr/lib/wsl/lib/libcuda.so.1"];

pub(crate) fn may_have_device() -> bool {
    judge(&cuda::Device::count(), || SIGNS_OF_A_GPU.iter().any(|it| Path::new(it).exists()))
}

fn judge(count: &cuda::Result<usize>, has_gpu: impl FnOnce() -> bool) -> bool {
    match count {
        Ok(count) => *count > 0,
        Err(cuda::Error::NoDriver(_) | cuda::Error::StubDriver(_)) => has_gpu(),
        Err(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stub_or_a_missing_library_does_not_hide_a_gpu() {
        for error in [cuda::Error::StubDriver("stub".into()), cuda::Error::NoDriver(String::new())]
        {
            let count = Err(error);
            assert_eq!([judge(&count, || true), judge(&count, || false)], [true, false]);
        }
    }

    #[test]
    fn a_driver_that_answers_is_believed() {
        assert_eq!([judge(&Ok(0), || true), judge(&Ok(1), || false)], [false, true]);
    }
}
