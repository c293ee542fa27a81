//! NVIDIA's architectures, for which NVRTC compiles.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use hsdk_cuda::{self as cuda, Architecture, Nvrtc};
use hsdk_kernel::ir::Program;
use hsdk_kernel::schedule::Schedule;

use super::error::coded;
use super::managed;
use super::ptx_parameters::parameter_sizes;
use crate::backend::driver::codegen::{self, KernelMode};
use crate::backend::driver::target::{Compiled, HEADERS, Target, includes_files};
use crate::base::{Error, lock};
use crate::command::{Call, Image, KernelCode, Operation};

/// Without contraction a kernel rounds like the host back end, and like its fused form.
const OPTIONS: &[&str] = &["--fmad=false", "--std=c++17"];

const TYPES: &str = include_str!("types.cuh");

const PRELUDE: &str = concat!(
    include_str!("progress.cuh"),
    include_str!("kernel_modes.cuh"),
    include_str!("dialect.cuh")
);

/// The source of the kernels that stand around a region's work.
pub(super) const CONTROL: &str = concat!(include_str!("progress.cuh"), include_str!("control.cu"));

/// That of a program's plain kernel.
pub(crate) fn kernel_source(program: &Program) -> String {
    codegen::source(&Schedule::of(program), KernelMode::Plain, PRELUDE)
}

/// `None` unless it is a name like `sm_90`.
pub(crate) fn named(name: &str) -> Option<Box<dyn Target>> {
    Some(Box::new(Architecture::from_number(name.strip_prefix("sm_")?.parse().ok()?)))
}

impl Target for Architecture {
    fn prelude(&self) -> &'static str {
        PRELUDE
    }

    fn modes(&self) -> &'static [KernelMode] {
        &[KernelMode::Plain, KernelMode::Reporting, KernelMode::Resident]
    }

    fn parameter_bytes(&self) -> usize {
        Self::parameter_bytes(*self)
    }

    fn settings(&self) -> String {
        format!("{OPTIONS:?}\n{TYPES}")
    }

    fn compatible(&self) -> Vec<String> {
        let lower = (0..=self.minor).rev().map(|minor| Self { minor, ..*self });
        lower.filter(|&it| self.runs(it)).map(|it| it.to_string()).collect()
    }

    fn fixed_source(&self) -> (&'static str, &'static str) {
        ("hsdk_report_done", CONTROL)
    }

    fn source_of<'a>(&self, code: &'a KernelCode) -> Result<Option<Cow<'a, str>>, Error> {
        match &code.image {
            Image::CudaC(source) => return Ok(Some(Cow::Borrowed(source))),
            Image::Ptx(ptx) => parameter_sizes(ptx, &code.name)
                .iter()
                .try_for_each(|it| code.check_parameters(it))?,
            Image::Cubin(_) => {}
        }
        Ok(None)
    }

    fn replacement(&self, operation: &Operation<'_>) -> Option<Call> {
        managed::as_call(operation)
    }

    fn check_driver(&self) -> Result<(), Error> {
        nvrtc(*self).and_then(|it| it.check_driver()).map_err(coded)
    }

    fn compile(&self, name: &str, source: &str) -> Result<Compiled, Error> {
        // A toolkit's own headers define the same names.
        let has_own =
            source.lines().any(|line| line.trim_start().starts_with('#') && includes_files(line));
        let options = [OPTIONS, if has_own { &[] } else { &["--pre-include=cstdint"] }].concat();
        let (headers, file) = (HEADERS.map(|it| (it, TYPES)), format!("{name}.cu"));
        let cuda::Compiled { cubin, ptx, .. } = nvrtc(*self)
            .and_then(|it| it.compile_with(&headers, &file, source, *self, &options))
            .map_err(coded)?;
        // A kernel's code is in a section that is named after its symbol.
        let section = format!(".text.{name}\0");
        let has_kernel = cubin.windows(section.len()).any(|bytes| bytes == section.as_bytes());
        Ok(Compiled { image: cubin, has_kernel, parameter_sizes: parameter_sizes(&ptx, name) })
    }
}

/// No release has every architecture, so each gets its own search.
fn nvrtc(architecture: Architecture) -> cuda::Result<Nvrtc> {
    static FOUND: Mutex<BTreeMap<Architecture, cuda::Result<Nvrtc>>> = Mutex::new(BTreeMap::new());
    let load = || match std::env::var_os("HSDK_NVRTC").filter(|path| !path.is_empty()) {
        // SAFETY: like `LD_LIBRARY_PATH`, this variable is how the user says which code to trust.
        Some(path) => unsafe { Nvrtc::open(Path::new(&path)) },
        None => Nvrtc::find_for(architecture),
    };
    lock(&FOUND).entry(architecture).or_insert_with(load).clone()
}
