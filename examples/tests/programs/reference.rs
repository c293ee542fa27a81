//! The specification's arithmetic as plain `f64` convolutions. It shares no code with the program.

/// A grey picture on a scale of 0 to 255.
pub(crate) struct Plane {
    width: usize,
    values: Vec<f64>,
}

impl Plane {
    /// From grey, grey and alpha, RGB or RGBA pixels whose brightest value is `white`.
    pub(crate) fn new(width: usize, channels: usize, white: u16, pixels: &[u16]) -> Self {
        Self::in_range(width, channels, [0, white], white, pixels)
    }

    /// The same, where black and white are these values, and alpha goes up to `opaque`.
    pub(crate) fn in_range(
        width: usize,
        channels: usize,
        range: [u16; 2],
        opaque: u16,
        pixels: &[u16],
    ) -> Self {
        let [black, white] = range.map(f64::from);
        let colours = if channels < 3 { 1 } else { 3 };
        let cover =
            |pixel: &[u16]| pixel.get(colours).map_or(1.0, |&it| f64::from(it) / f64::from(opaque));
        let grey = |pixel: &[u16], value: &dyn Fn(f64) -> f64| {
            let weights: &[f64] = if colours == 1 { &[1.0] } else { &[0.299, 0.587, 0.114] };
            weights.iter().zip(pixel).map(|(weight, &it)| weight * value(it.into())).sum::<f64>()
        };
        let hidden_by = |background: &f64| {
            let is_alike =
                |pixel: &&[u16]| (grey(pixel, &|it| it) - background).abs() < (white - black) / 8.0;
            pixels.chunks(channels).filter(is_alike).map(cover).sum::<f64>()
        };
        let backgrounds = [white, black, black.midpoint(white).floor()].into_iter();
        let background = backgrounds.min_by(|a, b| hidden_by(a).total_cmp(&hidden_by(b))).unwrap();

        let values = pixels.chunks(channels).map(|pixel| {
            let blended =
                grey(pixel, &|it| (background + (it - background) * cover(pixel)).round());
            ((blended - black) / (white - black)).clamp(0.0, 1.0) * 255.0
        });
        Self { width, values: values.collect() }
    }

    fn convolve(&self, weights: [[i8; 3]; 3], divisor: f64) -> Self {
        let (width, height) = (self.width, self.values.len() / self.width);
        let mut values = vec![0.0; self.values.len()];
        for (index, sum) in values.iter_mut().enumerate() {
            for (dy, row) in weights.into_iter().enumerate() {
                for (dx, weight) in row.into_iter().enumerate() {
                    let x = (index % width + dx).clamp(1, width) - 1;
                    let y = (index / width + dy).clamp(1, height) - 1;
                    *sum += f64::from(weight) * self.values[y * width + x] / divisor;
                }
            }
        }
        Self { width, values }
    }

    /// Each byte must be the exact result rounded, give or take what `f32` loses. That is tighter
    /// than "within 1", which would not tell rounding from truncation.
    #[track_caller]
    pub(crate) fn assert_edges(&self, found: &[u8]) {
        let blurred = self.convolve([[1, 2, 1], [2, 4, 2], [1, 2, 1]], 16.0);
        let dx = blurred.convolve([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], 1.0);
        let dy = blurred.convolve([[-1, -2, -1], [0, 0, 0], [1, 2, 1]], 1.0);

        assert_eq!(found.len(), self.values.len());
        for (index, &found) in found.iter().enumerate() {
            let exact = dx.values[index].hypot(dy.values[index]).min(255.0);
            let (x, y) = (index % self.width, index / self.width);
            assert!((f64::from(found) - exact).abs() <= 0.501, "({x}, {y}): {found} ≠ {exact}");
        }
    }
}
