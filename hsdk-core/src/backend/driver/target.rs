//! A kind of processor that kernels are compiled for, which needs no device.

use std::borrow::Cow;
use std::fmt::Display;

use super::codegen::KernelMode;
use crate::base::Error;
use crate::command::{Call, KernelCode, Operation};

/// The headers that a user's kernel can include without a toolkit.
pub(crate) const HEADERS: [&str; 3] = ["cstdint", "stdint.h", "cuda_fp16.h"];

/// Whether it may include a file, and not only one of our headers.
pub(crate) fn includes_files(source: &str) -> bool {
    let mut names =
        source.split("include").skip(1).map(|it| it.trim_start_matches([' ', '<', '"']));
    names.any(|rest| !HEADERS.iter().any(|header| rest.starts_with(header)))
}

pub(crate) struct Compiled {
    pub(crate) image: Vec<u8>,
    /// Whether it has a kernel of the name that was asked for.
    pub(crate) has_kernel: bool,
    /// The bytes of each of that one's parameters, if they can be told.
    pub(crate) parameter_sizes: Option<Vec<usize>>,
}

/// It prints as its compiler spells it, such as `sm_90` or `gfx942`.
pub(crate) trait Target: Display {
    /// What comes before a generated kernel.
    fn prelude(&self) -> &'static str;

    /// Those that a generated kernel may get.
    fn modes(&self) -> &'static [KernelMode];

    /// The most bytes of a kernel's parameters.
    fn parameter_bytes(&self) -> usize;

    /// The compiler's options and our headers, which decide its output as the source does.
    fn settings(&self) -> String;

    /// The targets whose kernels it can run, the nearest first.
    fn compatible(&self) -> Vec<String> {
        vec![self.to_string()]
    }

    /// The name of a kernel and the source, of ours that any graph may need.
    fn fixed_source(&self) -> (&'static str, &'static str);

    /// What has to be compiled for a user's kernel, if anything.
    fn source_of<'a>(&self, code: &'a KernelCode) -> Result<Option<Cow<'a, str>>, Error>;

    /// A kernel that a capture may put in the place of the operation.
    fn replacement(&self, _operation: &Operation<'_>) -> Option<Call> {
        None
    }

    /// Fails if this machine's driver could not load the compiler's output.
    fn check_driver(&self) -> Result<(), Error> {
        Ok(())
    }

    fn compile(&self, name: &str, source: &str) -> Result<Compiled, Error>;
}
