//! From a picture of any size to its likeliest classes.

use std::sync::Arc;

use hsdk_core::prelude::*;
use hsdk_ops::{Convert, Crop, Interpolation, Normalise, Resize, Rgb, Softmax, TopK};

use crate::resnet::{ResNet18, SIDE, Weights};

/// How many classes it lists.
pub const LISTED: usize = 5;
/// The network sees 95% of the shorter side, as the model's `config.json` has it.
const SHORTER_SIDE: usize = 235;
/// Of a picture that is narrower than this, only the middle is resized.
const MAX_ASPECT: usize = 4;

/// Gives rows of `[class, probability]`, the likeliest first. Its preprocessing is that of timm.
#[operator(embedded)]
#[input(input: Rgb)]
#[output(output: Tensor<f32, (Dyn, Fixed<2>)>)]
pub struct Classifier {
    /// The rows and columns of its input.
    pub size: [usize; 2],
    /// Those of the network.
    pub weights: Arc<Weights>,
}

impl Compose for Classifier {
    fn compose(self) -> Graph {
        let shorter = self.size[0].min(self.size[1]).max(1);
        let kept = self.size.map(|side| side.min(MAX_ASPECT * shorter));
        let resized = kept.map(|side| side * SHORTER_SIDE / shorter);
        // torchvision rounds half a pixel of margin to the even side.
        let corner = resized
            .map(|side| side.saturating_sub(SIDE))
            .map(|margin| margin / 2 + usize::from(margin % 4 == 3));
        graph! {
            let middle = Crop::centre(kept);
            let resize = Resize::new(resized, Interpolation::Cubic);
            let crop = Crop::new(corner, [SIDE, SIDE]);
            let normalise = Normalise::imagenet();
            let halves = Convert::<f16, _, _>::new();
            let network = ResNet18::new(self.weights);
            let softmax = Softmax::new();
            let best = TopK::new(LISTED);
            self.input -> middle -> resize -> crop -> normalise -> halves -> network -> softmax -> best -> self.output;
        }
    }
}
