//! Tapers that keep a block's ends from leaking across its spectrum.

use std::f32::consts::TAU;
use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::block::{BlockShape, Signal, axes, checked_axes, generate, rows};

/// The windows of these names in `scipy.signal`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    /// The usual choice.
    Hann,
    /// Its nearest side lobes are lower than Hann's, and its far ones higher.
    Hamming,
    /// It has three terms.
    Blackman,
    /// It has four terms, and side lobes 92 dB down.
    BlackmanHarris,
    /// A tone has its true level in it, wherever it lies between two bins.
    FlatTop,
}

impl WindowKind {
    /// The weights of the cosines of 0, 1, 2 and more turns over the window.
    fn terms(self) -> &'static [f32] {
        match self {
            Self::Hann => &[0.5, -0.5],
            Self::Hamming => &[0.54, -0.46],
            Self::Blackman => &[0.42, -0.5, 0.08],
            Self::BlackmanHarris => &[0.35875, -0.48829, 0.14128, -0.01168],
            Self::FlatTop => {
                &[0.215_578_95, -0.416_631_58, 0.277_263_16, -0.083_578_95, 0.006_947_368]
            }
        }
    }

    /// Its mean, by which it lowers the amplitude of a tone.
    pub fn gain(self) -> f32 {
        self.terms()[0]
    }

    /// Its height at a share of its length from 0 to 1, for a kernel of your own.
    pub fn at(self, share: Val<f32>) -> Val<f32> {
        // Each further cosine follows from the two before it.
        let first = (share * TAU).cos();
        let cosines = std::iter::successors(Some((Val::from(1.0), first)), |&(before, last)| {
            Some((last, 2.0 * first * last - before))
        });
        let terms = self.terms()[1..].iter().zip(cosines);
        terms.fold(self.gain().into(), |sum, (&weight, (_, cosine))| sum + cosine * weight)
    }
}

/// Multiplies each row by a window of its length. That is periodic, as `scipy.signal.get_window` gives it for spectra.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S>, shape = checked_axes(input).map(|_| input)?)]
#[derive(Debug)]
pub struct Window<T: Signal, S: BlockShape> {
    kind: WindowKind,
    is_symmetric: bool,
    types: PhantomData<(T, S)>,
}

impl<T: Signal, S: BlockShape> Window<T, S> {
    /// A periodic one.
    pub fn new(kind: WindowKind) -> Self {
        Self { kind, is_symmetric: false, types: PhantomData }
    }

    /// One whose last value is its first, as with `fftbins=False`.
    pub fn symmetric(kind: WindowKind) -> Self {
        Self { kind, is_symmetric: true, types: PhantomData }
    }
}

impl<T: Signal, S: BlockShape> Capture for Window<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (input, [_, len]) = (rows(&io.input), axes(io.input.extents()));
        if len == 1 {
            return gpu.copy(io.input, io.output);
        }
        let step = ((len - usize::from(self.is_symmetric)) as f32).recip();
        generate(gpu, io.output, |index @ [_, place]| {
            T::scaled(input.at(index), self.kind.at(place.cast::<f32>() * step))
        })
    }
}
