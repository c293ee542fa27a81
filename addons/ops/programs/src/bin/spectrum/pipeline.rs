//! The graph: each block of samples is one launch, which gives the peaks of the mean spectrum so far.

use hsdk_core::prelude::*;
use hsdk_core::{Receiver, Report, Sender, Session};
use hsdk_examples::RunFlags;
use hsdk_ops::{Average, Decibels, Fft, MeanOfRows, Peaks, Power};

use crate::segments::{Segments, Taper};

pub(crate) struct Pipeline {
    segments: Segments,
    filled: [DeviceParam<i32>; 2],
    blocks: Sender<Vec<Complex<f32>>>,
    peaks: Receiver<Tensor<f32, (Dyn, Fixed<2>), Pinned>>,
    powers: Receiver<Tensor<f32, Dyn2, Pinned>>,
    session: Session,
}

pub(crate) struct Results {
    /// Each one's bin and decibels.
    pub(crate) peaks: Vec<[f32; 2]>,
    /// A row for each segment of the latest block.
    pub(crate) powers: Vec<f32>,
}

impl Pipeline {
    pub(crate) fn start(
        segments: Segments,
        listed: usize,
        flags: &RunFlags,
    ) -> anyhow::Result<Self> {
        let (inlet, blocks) = TensorInlet::<Complex<f32>, Dyn1>::new([segments.block_len()], 1);
        let ((peaks_outlet, peaks), (powers_outlet, powers)) = (Outlet::new(), Outlet::new());
        let filled = [0; 2].map(DeviceParam::new);
        let graph = graph! {
            let source = inlet;
            let upload = Upload::new();
            let taper = Taper { segments, filled: filled.clone() };
            let fft = Fft::forward().centred();
            let power = Power::new();
            let mean = MeanOfRows;
            let average = Average::cumulative();
            let decibels = Decibels::of_power();
            let search = Peaks::new(listed).neighbours(2).circular().interpolated();
            let download_peaks = Download::new();
            let download_powers = Download::new();
            let peaks = peaks_outlet;
            let powers = powers_outlet;

            source -> upload -> taper -> fft -> power -> download_powers -> powers;
            power -> mean -> average -> decibels -> search -> download_peaks -> peaks;

            region analyse: cuda_graph(branching) {
                upload, taper, fft, power, download_powers, mean, average, decibels, search, download_peaks
            }
        };
        Ok(Self {
            segments,
            filled,
            blocks,
            peaks,
            powers,
            session: flags.start(graph.compile(flags.options())?)?,
        })
    }

    /// Those before `first` are only padding.
    pub(crate) fn add(&self, samples: &[Complex<f32>], first: usize) -> anyhow::Result<Results> {
        self.filled[0].set(first.try_into()?);
        self.filled[1].set(samples.len().try_into()?);
        let mut block = samples.to_vec();
        block.resize(self.segments.block_len(), Complex::ZERO);
        // If it is refused, receiving tells why.
        _ = self.blocks.send(block);
        let peaks = hsdk_examples::receive(&self.peaks)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .filter(|[_, db]| !db.is_nan())
            .collect();
        Ok(Results { peaks, powers: hsdk_examples::receive(&self.powers)? })
    }

    pub(crate) fn finish(self) -> anyhow::Result<Report> {
        drop(self.blocks);
        RunFlags::wait(self.session)
    }
}
