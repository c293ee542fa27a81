//! Compiles the kernels that any back end meets, as a GPU would need them: to save them for a machine
//! without NVRTC, or only to find errors in them on one without a GPU.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use hsdk_cuda::{Architecture, Compiled};
use hsdk_kernel::ir::Program;
use hsdk_kernel::schedule::Schedule;

use super::codegen::{self, KernelMode};
use super::error::coded;
use super::generated::check_parameters;
use super::ptx_parameters::parameter_sizes;
use super::{compiler, managed};
use crate::backend::traits::{Ending, Executable, Executor, KernelSupply};
use crate::base::{Code, Error, Result};
use crate::command::{Call, Fault, Image, KernelCode, Operation, Recording};

const CHECK_VARIABLE: &str = "HSDK_CHECK_KERNELS";

/// An executor that compiles each kernel once, and leaves the work to another.
pub(crate) struct Prebuilder {
    inner: Box<dyn Executor>,
    architectures: Vec<Architecture>,
    /// Without one the cubins are thrown away.
    folder: Option<PathBuf>,
    programs: HashSet<Arc<Program>>,
    kernels: HashSet<[u8; 32]>,
}

impl Prebuilder {
    /// Returns `inner` itself, unless kernels are to be saved or checked.
    pub(crate) fn around(
        inner: Box<dyn Executor>,
        supply: &KernelSupply,
    ) -> Result<Box<dyn Executor>, Error> {
        let checked = std::env::var_os(CHECK_VARIABLE).filter(|value| !value.is_empty());
        let (folder, architectures) = match (supply, checked) {
            (KernelSupply::Saved { folder, architectures }, _) => {
                (Some(folder.clone()), parse(architectures, "`save_kernels`")?)
            }
            (KernelSupply::Compiled, Some(name)) => {
                (None, parse(&[name.display().to_string()], CHECK_VARIABLE)?)
            }
            _ => return Ok(inner),
        };
        let (programs, kernels) = Default::default();
        let this = Self { inner, architectures, folder, programs, kernels };
        if this.folder.is_some() {
            this.build("hsdk_report_done", codegen::CONTROL)?;
        }
        Ok(Box::new(this))
    }

    /// Returns the PTX for the last architecture.
    fn build(&self, name: &str, source: &str) -> Result<String, Error> {
        // A kernel's code is in a section that is named after its symbol.
        let section = format!(".text.{name}\0");
        self.architectures.iter().try_fold(String::new(), |_, &architecture| {
            let Compiled { cubin, ptx, .. } = compiler::compile(name, source, architecture)?;
            if !cubin.windows(section.len()).any(|bytes| bytes == section.as_bytes()) {
                return Err(coded(hsdk_cuda::Error::NoFunction(name.into())));
            }
            self.folder
                .iter()
                .try_for_each(|it| compiler::save(it, architecture, source, &cubin))?;
            Ok(ptx)
        })
    }

    fn build_call(&mut self, call: &Call) -> Result<(), Error> {
        let program = &call.program;
        if !self.programs.contains(program) {
            self.architectures.iter().try_for_each(|&it| check_parameters(call, it))?;
            // Which mode a kernel gets is decided only in a capture on the GPU.
            let modes =
                if self.folder.is_some() { &KernelMode::ALL[..] } else { &[KernelMode::Plain] };
            let schedule = Schedule::of(program);
            let build =
                |&mode| self.build(codegen::NAME, &codegen::source(&schedule, mode)).map(drop);
            modes.iter().try_for_each(build).map_err(|error| error.within("a generated kernel"))?;
            self.programs.insert(Arc::clone(program));
        }
        Ok(())
    }

    fn build_kernel(&mut self, code: &KernelCode) -> Result<(), Error> {
        if self.kernels.contains(&code.digest) {
            return Ok(());
        }
        let check = |ptx: &str| {
            parameter_sizes(ptx, &code.name).map_or(Ok(()), |it| code.check_parameters(&it))
        };
        let checked = match &code.image {
            Image::CudaC(source) => self.build(&code.name, source).and_then(|ptx| check(&ptx)),
            Image::Ptx(ptx) => check(ptx),
            Image::Cubin(_) => Ok(()),
        };
        checked.map_err(|error| error.within(format_args!("kernel `{}`", code.name)))?;
        self.kernels.insert(code.digest);
        Ok(())
    }

    fn build_for(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        match operation {
            Operation::Traced(call) => self.build_call(call),
            Operation::Launch { kernel, .. } => self.build_kernel(kernel),
            _ => Ok(()),
        }
    }
}

fn parse(names: &[String], asker: &str) -> Result<Vec<Architecture>, Error> {
    let refuse = |what: &str| {
        let message = format!("{asker} needs an architecture like `sm_90`, but has {what}");
        Error::new(Code::Unsupported, message)
    };
    let parse = |name: &String| {
        let number = name.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
        number.map(Architecture::from_number).ok_or_else(|| refuse(&format!("`{name}`")))
    };
    if names.is_empty() { Err(refuse("none")) } else { names.iter().map(parse).collect() }
}

impl Executor for Prebuilder {
    fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        self.build_kernel(kernel)?;
        self.inner.prepare_kernel(kernel)
    }

    fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        self.build_for(operation)?;
        self.inner.prepare(operation)
    }

    unsafe fn submit(&mut self, operation: &Operation<'_>) -> Result<()> {
        // SAFETY: the conditions are the same, and `prepare` has asked the inner executor.
        unsafe { self.inner.submit(operation) }
    }

    fn capture(
        &mut self,
        recording: &Rc<Recording>,
        ending: Ending,
    ) -> Result<Box<dyn Executable>, Fault> {
        recording.try_each(|operation| {
            // Whether it stands in a conditional node is also decided only in a capture on the GPU.
            managed::as_call(operation).iter().try_for_each(|call| self.build_call(call))?;
            Ok(self.build_for(operation)?)
        })?;
        self.inner.capture(recording, ending)
    }
}
