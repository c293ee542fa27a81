//! A user's kernel, with its signature erased.

use std::borrow::Cow;
use std::sync::Arc;

use super::argument::Argument;
use super::launch_config::LaunchConfig;
use crate::base::{Code, Error};

type Twin = dyn Fn(LaunchConfig, &[Argument]) + Send + Sync;

#[derive(Clone)]
pub(crate) struct KernelCode {
    pub(crate) name: String,
    pub(crate) image: Image,
    pub(crate) parameter_sizes: &'static [usize],
    /// Stands for the three fields above, so that equal kernels are loaded once.
    pub(crate) digest: [u8; 32],
    pub(crate) twin: Option<Arc<Twin>>,
}

#[derive(Clone)]
pub(crate) enum Image {
    CudaC(Cow<'static, str>),
    Ptx(Cow<'static, str>),
    Cubin(Cow<'static, [u8]>),
}

impl KernelCode {
    pub(crate) fn has_twin(&self) -> bool {
        self.twin.is_some()
    }

    /// Compares the sizes that the compiled kernel's parameters have with those of its signature.
    pub(crate) fn check_parameters(&self, actual: &[usize]) -> Result<(), Error> {
        let declared = self.parameter_sizes;
        if actual == declared {
            return Ok(());
        }
        let message = format!(
            "its parameters have {actual:?} bytes, but those of its Rust signature have {declared:?}"
        );
        Err(Error::new(Code::BadKernel, message))
    }

    /// # Safety
    /// The operands must be host memory. While this runs, nothing else may write those that are
    /// read, or touch those that are written; nor may another argument name a written one.
    pub(crate) unsafe fn run_twin(&self, config: LaunchConfig, arguments: &[Argument]) {
        self.twin.as_ref().expect("the host back end refused kernels without one")(
            config, arguments,
        );
    }
}
