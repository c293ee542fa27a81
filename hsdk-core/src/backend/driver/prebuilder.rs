//! Compiles the kernels that any back end meets, as a GPU would need them: to save them for a machine
//! without a compiler, or only to find errors in them on one without a GPU.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use hsdk_kernel::ir::Program;
use hsdk_kernel::schedule::Schedule;

use super::codegen::{self, KernelMode};
use super::compiler;
use super::generated::check_parameters;
use super::kernel_store::KernelStore;
use super::target::{Target, includes_files};
use crate::backend::traits::{Ending, Executable, Executor};
use crate::base::{Code, Error, Result};
use crate::command::{Call, Fault, KernelCode, Operation, Recording};

/// An executor that compiles each kernel once, and leaves the work to another.
pub(crate) struct Prebuilder {
    inner: Box<dyn Executor>,
    targets: Vec<Box<dyn Target>>,
    /// Without one the images are thrown away.
    folder: Option<PathBuf>,
    programs: HashSet<Arc<Program>>,
    kernels: HashSet<[u8; 32]>,
}

impl Prebuilder {
    pub(crate) fn around(
        inner: Box<dyn Executor>,
        targets: Vec<Box<dyn Target>>,
        folder: Option<PathBuf>,
    ) -> Result<Box<dyn Executor>, Error> {
        let (programs, kernels) = Default::default();
        let this = Self { inner, targets, folder, programs, kernels };
        for target in this.targets.iter().filter(|_| this.folder.is_some()) {
            let (name, source) = target.fixed_source();
            this.build(&**target, name, source)?;
        }
        Ok(Box::new(this))
    }

    /// Gives the bytes of each parameter, if they can be told.
    fn build(
        &self,
        target: &dyn Target,
        name: &str,
        source: &str,
    ) -> Result<Option<Vec<usize>>, Error> {
        // What has passed a check before is not compiled again.
        let cache =
            KernelStore::users_cache().filter(|_| self.folder.is_none() && !includes_files(source));
        let key = format!("checked {name} {target} {}", compiler::key(target, source));
        if let Some(sizes) =
            cache.as_ref().and_then(|it| serde_json::from_slice(&it.get(&key).ok()?).ok())
        {
            return Ok(sizes);
        }
        let compiled = compiler::compile(target, name, source)?;
        if !compiled.has_kernel {
            let message = format!(
                "the module has no kernel named `{name}`; in CUDA C, declare it `extern \"C\"`"
            );
            return Err(Error::new(Code::BadKernel, message));
        }
        self.folder
            .iter()
            .try_for_each(|it| compiler::save(it, target, source, &compiled.image))?;
        // A cache that cannot be written only costs compilations.
        let _ = cache.map(|it| {
            it.put(&key, serde_json::json!(compiled.parameter_sizes).to_string().as_bytes())
        });
        Ok(compiled.parameter_sizes)
    }

    fn build_call(&mut self, call: &Call) -> Result<(), Error> {
        if self.programs.contains(&call.program) {
            return Ok(());
        }
        let schedule = Schedule::of(&call.program);
        for target in &self.targets {
            check_parameters(call, &**target)?;
            // Which mode a kernel gets is decided only in a capture on the GPU.
            for &mode in if self.folder.is_some() { target.modes() } else { &[KernelMode::Plain] } {
                let source = codegen::source(&schedule, mode, target.prelude());
                self.build(&**target, codegen::NAME, &source)
                    .map_err(|it| it.within("a generated kernel"))?;
            }
        }
        self.programs.insert(Arc::clone(&call.program));
        Ok(())
    }

    fn build_kernel(&mut self, code: &KernelCode) -> Result<(), Error> {
        if self.kernels.contains(&code.digest) {
            return Ok(());
        }
        let checked = self.targets.iter().try_for_each(|target| {
            let Some(source) = target.source_of(code)? else { return Ok(()) };
            self.build(&**target, &code.name, &source)?
                .map_or(Ok(()), |it| code.check_parameters(&it))
        });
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
            let replacement = self.targets.iter().find_map(|it| it.replacement(operation));
            replacement.iter().try_for_each(|call| self.build_call(call))?;
            Ok(self.build_for(operation)?)
        })?;
        self.inner.capture(recording, ending)
    }
}
