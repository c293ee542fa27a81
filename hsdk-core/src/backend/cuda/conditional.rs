//! Puts captured graphs inside CUDA's IF and WHILE nodes, with the kernels that decide.

use hsdk_cuda::{self as cuda, Capture, Conditional, Function, Graph};
use hsdk_kernel::Scalar;

use super::error::coded;
use super::target::CONTROL;
use crate::backend::driver::capture;
use crate::backend::driver::enqueue::with_pointers;
use crate::backend::driver::kernels::Kernels;
use crate::base::Error;
use crate::order::ProgressWords;

type Part = capture::Part<Graph>;

/// The kernels of `control.cu`. They are loaded before any capture begins.
pub(super) struct Control {
    pub(super) report_done: Function,
    await_ring: Function,
    decide: Function,
}

impl Control {
    pub(super) fn load(kernels: &mut Kernels<cuda::Context>) -> Result<Self, Error> {
        Ok(Self {
            report_done: kernels.lasting("hsdk_report_done", CONTROL)?,
            await_ring: kernels.lasting("hsdk_await", CONTROL)?,
            decide: kernels.lasting("hsdk_decide", CONTROL)?,
        })
    }

    /// A loop that waits for a ring before each pass, and reports after it.
    pub(super) fn once_per_ring(
        &self,
        context: &cuda::Context,
        pass: &Graph,
        progress: &ProgressWords,
    ) -> Result<Graph, Error> {
        let build = || {
            let capture = Capture::begin(context)?;
            let (is_rung, words) = (capture.condition(false)?, &progress.addresses());
            launch(&capture, &self.await_ring, words, &[is_rung.as_raw(), 0])?;
            capture.conditional(Conditional::While, is_rung, |body| {
                body.append(pass)?;
                launch(body, &self.await_ring, words, &[is_rung.as_raw(), 1])
            })??;
            capture.finish()
        };
        build().map_err(coded)
    }

    /// One graph of these parts, which ends with a report if there are progress words.
    pub(super) fn assemble(
        &self,
        context: &cuda::Context,
        parts: &[Part],
        progress: Option<&ProgressWords>,
    ) -> Result<Graph, Error> {
        let build = || {
            let whole = Capture::begin(context)?;
            self.append(&whole, &whole, parts)?;
            progress.map_or(Ok(()), |progress| {
                launch(&whole, &self.report_done, &progress.addresses(), &[])
            })?;
            whole.finish()
        };
        build().map_err(coded)
    }

    /// Conditions belong to the `whole` graph, which resets them at each launch.
    fn append(&self, whole: &Capture, capture: &Capture, parts: &[Part]) -> cuda::Result<()> {
        parts.iter().try_for_each(|part| match part {
            Part::Straight(graph) => capture.append(graph),
            Part::If(word, parts) => {
                let holds = whole.condition(false)?;
                launch(capture, &self.decide, &[*word], &[holds.as_raw()])?;
                capture
                    .conditional(Conditional::If, holds, |body| self.append(whole, body, parts))?
            }
            Part::While(word, parts) => {
                let holds = whole.condition(true)?;
                capture.conditional(Conditional::While, holds, |body| {
                    self.append(whole, body, parts)?;
                    launch(body, &self.decide, &[*word], &[holds.as_raw()])
                })?
            }
        })
    }
}

fn launch(
    capture: &Capture,
    kernel: &Function,
    pointers: &[usize],
    rest: &[u64],
) -> cuda::Result<()> {
    let words = pointers.iter().map(|&address| address as u64).chain(rest.iter().copied());
    let one_thread = cuda::Geometry { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
    // SAFETY: the callers pass each kernel's parameters. The timeline keeps its progress words alive,
    // and the recording those of its branches. The stream stays on this thread.
    with_pointers(words.map(Scalar::new), |arguments| unsafe {
        capture.stream().launch(kernel, one_thread, arguments)
    })
}
