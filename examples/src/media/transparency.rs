//! Lays a frame that has alpha over a plain background.
//!
//! Any one background would hide the outline of a shape of its own brightness, as of a black or a white
//! logo. So the frame decides which it gets.

use super::frame::{Channel, Format};

/// Blends each pixel with white, black or the grey between them: the first of those that the fewest
/// visible pixels resemble. `alphas` has a value for each pixel.
pub fn flatten<T: Channel>(format: Format, pixels: &mut [T], alphas: &[T]) {
    let (black, white) = (u64::from(format.black), u64::from(format.white));
    let hidden_by = |&background: &u64| -> u64 {
        let is_alike = |pixel| 8 * luma(pixel).abs_diff(background) < white - black;
        let pixels = pixels.chunks_exact(format.channels).zip(alphas);
        pixels.filter(|(pixel, _)| is_alike(pixel)).map(|(_, &alpha)| wide(alpha)).sum()
    };
    let backgrounds = [white, black, black.midpoint(white)];
    let background = backgrounds.into_iter().min_by_key(hidden_by).unwrap_or(white);

    let opaque = u64::from(T::OPAQUE);
    for (pixel, &alpha) in pixels.chunks_exact_mut(format.channels).zip(alphas) {
        for value in pixel {
            let sum = wide(*value) * wide(alpha) + background * (opaque - wide(alpha));
            *value = T::saturating_from((sum + opaque / 2) / opaque);
        }
    }
}

fn luma<T: Channel>(pixel: &[T]) -> u64 {
    match *pixel {
        [r, g, b] => (299 * wide(r) + 587 * wide(g) + 114 * wide(b)) / 1000,
        _ => wide(pixel[0]),
    }
}

fn wide<T: Channel>(value: T) -> u64 {
    Into::<u16>::into(value).into()
}
