//! The operators for signals, and for a network's scores.

use hsdk_core::dynamic::{BoxedOperator, DynRank as S, TensorInfo};
#[allow(clippy::wildcard_imports, reason = "it names nearly all")]
use hsdk_ops::*;
use pyo3::prelude::*;

use super::boxed;
use super::fields::Fields;

pub(super) fn make(
    kind: &str,
    it: &Fields<'_>,
    input: TensorInfo,
) -> PyResult<Option<BoxedOperator>> {
    use WindowKind::{Blackman, BlackmanHarris, FlatTop, Hamming, Hann};
    let ty = input.element;
    Ok(Some(match kind {
        "Window" => {
            let kinds = [
                ("hann", Hann),
                ("hamming", Hamming),
                ("blackman", Blackman),
                ("blackman_harris", BlackmanHarris),
                ("flat_top", FlatTop),
            ];
            let kind = it.choice("kind", &kinds)?;
            boxed!(signal, ty, T => if it.get("symmetric")? { Window::<T, S>::symmetric(kind) } else { Window::new(kind) })
        }
        "Fir" => {
            boxed!(signal, ty, T => Fir::<T, S>::new(&it.get::<Vec<f32>>("taps")?).step_by(it.get("step")?))
        }
        "LowPass" => {
            boxed!(signal, ty, T => Fir::<T, S>::low_pass(it.get("taps")?, it.get("cutoff")?).step_by(it.get("step")?))
        }
        "Decimate" => boxed!(signal, ty, T => Fir::<T, S>::decimator(it.get("factor")?)),
        "Mixer" => boxed!(signal, ty, T => Mixer::<T, S>::new(it.get("frequency")?)),
        "Fft" => boxed!(signal, ty, T => {
            let fft = if it.get("inverse")? { Fft::<T, S>::inverse() } else { Fft::forward() };
            if it.get("centred")? { fft.centred() } else { fft }
        }),
        "Magnitude" => boxed!(signal, ty, T => Magnitude::<T, S>::new()),
        "Power" => boxed!(signal, ty, T => Power::<T, S>::new()),
        "Decibels" => boxed!(signal, ty, T => {
            let of_power: fn() -> Decibels<T, S> = Decibels::of_power;
            let decibels = it.choice("of", &[("power", of_power), ("amplitude", Decibels::of_amplitude)])?();
            it.get::<Option<f32>>("floor")?.into_iter().fold(decibels, Decibels::floor)
        }),
        "Average" => BoxedOperator::new(
            it.get::<Option<f64>>("weight")?
                .map_or_else(Average::<S>::cumulative, Average::exponential),
        ),
        "MeanOfRows" => BoxedOperator::new(MeanOfRows),
        "Peaks" => {
            let peaks = Peaks::<S>::new(it.get("count")?).neighbours(it.get("neighbours")?);
            let peaks = if it.get("circular")? { peaks.circular() } else { peaks };
            BoxedOperator::new(if it.get("interpolated")? { peaks.interpolated() } else { peaks })
        }
        "Softmax" => boxed!(pixel, ty, T => Softmax::<T, S>::new()),
        "TopK" => boxed!(pixel, ty, T => TopK::<T, S>::new(it.get("count")?)),
        _ => return Ok(None),
    }))
}
