//! The discrete Fourier transform, by cuFFT on a GPU and by RustFFT on the host.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use hsdk_core::Scratch;
use hsdk_core::interop::Cufft;
use hsdk_core::interop::cudarc::cufft::sys::cufftType::CUFFT_C2C;
use hsdk_core::interop::cudarc::cufft::{self, CudaFft};
use hsdk_core::prelude::*;
use rustfft::{FftDirection, FftPlanner};

use super::block::{BlockShape, Signal, axes, checked_axes, generate, rows, with_last};
use crate::checks::require;

type Bin = Complex<f32>;

/// Transforms each row, as `scipy.fft.fft` and `ifft` do: only the inverse divides by the length. Any length will do.
///
/// The length is the one that `compile` has settled, and a block that is shorter is filled up with zeros. A real input gives
/// all its bins too. On a GPU this needs cuFFT, and the back ends agree only to within rounding.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<Bin, S::Resized>, shape = self.extents(input)?)]
pub struct Fft<T: Signal, S: BlockShape> {
    direction: FftDirection,
    is_centred: bool,
    /// The rows and the length that `setup` has planned for.
    plan: Option<([usize; 2], Plan)>,
    types: PhantomData<(T, S)>,
}

enum Plan {
    Cuda(Cufft),
    Host { plan: Arc<dyn rustfft::Fft<f32>>, work_area: Arc<Mutex<Vec<Bin>>> },
}

impl<T: Signal, S: BlockShape> Fft<T, S> {
    /// From samples to their spectrum.
    pub fn forward() -> Self {
        Self { direction: FftDirection::Forward, is_centred: false, plan: None, types: PhantomData }
    }

    /// From a spectrum to its samples.
    pub fn inverse() -> Self {
        Self { direction: FftDirection::Inverse, ..Self::forward() }
    }

    /// The spectrum that it gives or takes has its lowest frequency first, and zero at half its length, as after `fftshift`.
    #[must_use]
    pub fn centred(self) -> Self {
        Self { is_centred: true, ..self }
    }

    fn extents(&self, input: S::Extents) -> Result<<S::Resized as Shape>::Extents> {
        let [_, len] = checked_axes(input)?;
        let planned = self.plan.as_ref().map_or(len, |([_, planned], _)| *planned);
        require(
            len == planned || self.direction == FftDirection::Forward,
            format_args!("its spectra have {planned} bins, but this has {len}"),
        )?;
        Ok(with_last::<S::Resized>(input, &[planned]))
    }

    fn transform(
        &self,
        gpu: &mut Gpu<'_>,
        plan: &Plan,
        [from, to]: [&Scratch<'_, Bin, 2>; 2],
    ) -> Result<()> {
        let direction = match self.direction {
            FftDirection::Forward => cufft::FftDirection::Forward,
            FftDirection::Inverse => cufft::FftDirection::Inverse,
        };
        match plan {
            // SAFETY: both have the extents that the plan was made for.
            Plan::Cuda(plan) => unsafe {
                gpu.cufft::<(*mut Bin, *mut Bin)>(
                    plan,
                    (from, to),
                    move |plan, (mut from, mut to)| {
                        Ok(plan.exec_c2c(&mut from, &mut to, direction)?)
                    },
                )
            },
            Plan::Host { plan, work_area } => {
                let (plan, work_area) = (Arc::clone(plan), Arc::clone(work_area));
                gpu.on_host::<(*mut Bin, *mut Bin)>((from, to), move |(from, to)| {
                    let mut work_area = work_area.lock().unwrap_or_else(PoisonError::into_inner);
                    plan.process_outofplace_with_scratch(from, to, &mut work_area);
                    Ok(())
                })
            }
        }
    }
}

impl<T: Signal, S: BlockShape> Capture for Fft<T, S> {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        let extents @ [count, len] = axes(cx.extents("input")?);
        let plan = if cx.backend() == Backend::Host {
            let plan = FftPlanner::new().plan_fft(len, self.direction);
            let work_area = vec![Bin::ZERO; plan.get_outofplace_scratch_len()];
            Plan::Host { plan, work_area: Arc::new(work_area.into()) }
        } else {
            Plan::Cuda(Cufft::new(cx, |stream| {
                CudaFft::plan_1d(len as i32, CUFFT_C2C, count as i32, stream)
            })?)
        };
        self.plan = Some((extents, plan));
        Ok(())
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (extents, plan) = self.plan.as_ref().ok_or("`setup` has not run")?;
        let (len, is_forward) = (extents[1] as i32, self.direction == FftDirection::Forward);
        let (from, to) = (gpu.scratch::<Bin, 2>(*extents)?, gpu.scratch::<Bin, 2>(*extents)?);
        let turned =
            |place: Val<i32>, by: i32| place.lt(len - by).select(place + by, place + (by - len));

        let input = rows(&io.input).border(Border::Constant(T::ZERO));
        gpu.generate(&from, |[row, place]| {
            let place = if self.is_centred && !is_forward { turned(place, len / 2) } else { place };
            T::to_complex(input.at([row, place]))
        })?;
        self.transform(gpu, plan, [&from, &to])?;
        let to = to.border(Border::Clamp);
        generate(gpu, io.output, |[row, place]| match (is_forward, self.is_centred) {
            (true, true) => to.at([row, turned(place, len - len / 2)]),
            (true, false) => to.at([row, place]),
            (false, _) => to.at([row, place]) / len as f32,
        })
    }
}

impl<T: Signal, S: BlockShape> fmt::Debug for Fft<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fft").field("direction", &self.direction).finish_non_exhaustive()
    }
}
