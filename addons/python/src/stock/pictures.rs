//! The operators for pictures.

use hsdk_core::dynamic::{BoxedOperator, DynRank as S, TensorInfo};
use hsdk_core::{Buffer, Code, Dyn, ElementType};
#[allow(clippy::wildcard_imports, reason = "it names nearly all")]
use hsdk_ops::*;
use pyo3::prelude::*;

use super::boxed;
use super::fields::Fields;
use crate::elements::{dispatch, element};
use crate::error::refuse;

pub(super) fn make(
    kind: &str,
    it: &Fields<'_>,
    input: TensorInfo,
) -> PyResult<Option<BoxedOperator>> {
    for make in [colours, geometry, filters, levels] {
        if let Some(operator) = make(kind, it, input.element)? {
            return Ok(Some(operator));
        }
    }
    Ok(None)
}

fn colours(kind: &str, it: &Fields<'_>, ty: ElementType) -> PyResult<Option<BoxedOperator>> {
    use BayerPattern::{Bggr, Gbrg, Grbg, Rggb};
    let matrix =
        || it.choice("matrix", &[("bt601", ColourMatrix::Bt601), ("bt709", ColourMatrix::Bt709)]);
    let range =
        || it.choice("range", &[("limited", ColourRange::Limited), ("full", ColourRange::Full)]);
    let pattern =
        || it.choice("pattern", &[("rggb", Rggb), ("grbg", Grbg), ("gbrg", Gbrg), ("bggr", Bggr)]);
    Ok(Some(match kind {
        "Nv12ToRgb" => BoxedOperator::new(Nv12ToRgb::new(matrix()?, range()?)),
        "I420ToRgb" => BoxedOperator::new(I420ToRgb::new(matrix()?, range()?)),
        "YuyvToRgb" => BoxedOperator::new(YuyvToRgb::new(matrix()?, range()?)),
        "BayerToRgb" => boxed!(pixel, ty, T => BayerToRgb::<T>::new(pattern()?)),
        "RgbToGrey" => boxed!(pixel, ty, T => RgbToGrey::<T>::new(matrix()?)),
        "ToPlanes" => boxed!(any, ty, T => ToPlanes::<T, Dyn, Dyn, Dyn>::new()),
        "FromPlanes" => boxed!(any, ty, T => FromPlanes::<T, Dyn, Dyn, Dyn>::new()),
        "PickChannels" => match it.get::<Vec<usize>>("channels")?[..] {
            [a] => boxed!(pixel, ty, T => PickChannels::<1, T, S>::new([a])),
            [a, b] => boxed!(pixel, ty, T => PickChannels::<2, T, S>::new([a, b])),
            [a, b, c] => boxed!(pixel, ty, T => PickChannels::<3, T, S>::new([a, b, c])),
            [a, b, c, d] => boxed!(pixel, ty, T => PickChannels::<4, T, S>::new([a, b, c, d])),
            _ => {
                return Err(refuse(
                    Code::ShapeRefused,
                    "it picks one to four channels; for more, index in a `Map`",
                ));
            }
        },
        _ => return Ok(None),
    }))
}

fn geometry(kind: &str, it: &Fields<'_>, ty: ElementType) -> PyResult<Option<BoxedOperator>> {
    use Interpolation::{Area, Bilinear, Cubic, Nearest};
    let how = || {
        it.choice(
            "interpolation",
            &[("nearest", Nearest), ("bilinear", Bilinear), ("area", Area), ("cubic", Cubic)],
        )
    };
    let size = || it.get("size");
    Ok(Some(match kind {
        "Crop" => match it.get("corner")? {
            Some(corner) => boxed!(any, ty, T => Crop::<T, S>::new(corner, size()?)),
            None => boxed!(any, ty, T => Crop::<T, S>::centre(size()?)),
        },
        "Pad" => {
            boxed!(any, ty, T => Pad::<T, S>::new(it.get("rows")?, it.get("columns")?, it.border()?))
        }
        "Flip" => {
            let is_sideways =
                it.choice("direction", &[("left_right", true), ("upside_down", false)])?;
            boxed!(any, ty, T => if is_sideways { Flip::<T, S>::left_right() } else { Flip::upside_down() })
        }
        "Rotate" => boxed!(any, ty, T => Rotate::<T, S>::clockwise(it.get("clockwise")?)),
        "Resize" => boxed!(pixel, ty, T => Resize::<T, S>::new(size()?, how()?)),
        "Letterbox" => {
            boxed!(pixel, ty, T => Letterbox::<T, S>::new(size()?, how()?, it.element("fill")?))
        }
        "Warp" => {
            boxed!(pixel, ty, T => Warp::<T, S>::new(it.get("matrix")?, size()?).interpolation(how()?).border(it.border()?))
        }
        "Remap" => {
            let (map, size) = it.with("map", |map| {
                let [rows, columns, 2] = map.getattr("shape")?.extract::<Vec<usize>>()?[..] else {
                    return Err(pyo3::exceptions::PyValueError::new_err(
                        "it must have the shape (rows, columns, 2)",
                    ));
                };
                let bytes = map.call_method1("astype", ("float32",))?.call_method0("tobytes")?;
                Ok((
                    Buffer::<f32>::from_slice(&bytemuck::pod_collect_to_vec(
                        bytes.extract::<&[u8]>()?,
                    )),
                    [rows, columns],
                ))
            })?;
            boxed!(pixel, ty, T => Remap::<T, S>::new(map, size).interpolation(how()?).border(it.border()?))
        }
        _ => return Ok(None),
    }))
}

fn filters(kind: &str, it: &Fields<'_>, ty: ElementType) -> PyResult<Option<BoxedOperator>> {
    let footprint = || {
        let size = it.get("size")?;
        it.choice(
            "footprint",
            &[
                ("rectangle", Footprint::Rectangle(size)),
                ("cross", Footprint::Cross(size)),
                ("ellipse", Footprint::Ellipse(size)),
            ],
        )
    };
    Ok(Some(match kind {
        "Convolve" => {
            boxed!(pixel, ty, T => Convolve::<T, S>::new(&it.get::<Vec<Vec<f32>>>("weights")?).border(it.border()?))
        }
        "ConvolveSeparable" => {
            let (down, across): (Vec<f32>, Vec<f32>) = (it.get("down")?, it.get("across")?);
            boxed!(pixel, ty, T => Convolve::<T, S>::separable(&down, &across).border(it.border()?))
        }
        "Gaussian" => {
            let (sigma, size): (f32, Option<usize>) = (it.get("sigma")?, it.get("size")?);
            boxed!(pixel, ty, T => size.map_or_else(|| Gaussian::<T, S>::new(sigma), |it| Gaussian::with_size(sigma, it)).border(it.border()?))
        }
        "Sobel" => boxed!(pixel, ty, T => {
            let x: fn() -> Sobel<T, S> = Sobel::x;
            it.choice("result", &[("x", x), ("y", Sobel::y), ("magnitude", Sobel::magnitude)])?().border(it.border()?)
        }),
        "Median3" => boxed!(real, ty, T => Median3::<T, S>::new()),
        "Erode" => boxed!(real, ty, T => Erode::<T, S>::new(footprint()?)),
        "Dilate" => boxed!(real, ty, T => Dilate::<T, S>::new(footprint()?)),
        _ => return Ok(None),
    }))
}

fn levels(kind: &str, it: &Fields<'_>, ty: ElementType) -> PyResult<Option<BoxedOperator>> {
    Ok(Some(match kind {
        "Convert" => {
            let (scale, offset): (f32, f32) = (it.get("scale")?, it.get("offset")?);
            let is_plain = (scale, offset) == (1.0, 0.0);
            dispatch!(pixel, it.with("_dtype", element)?, U => {
                boxed!(real, ty, T => if is_plain { Convert::<U, T, S>::new() } else { Convert::scaled(scale, offset) })
            })?
        }
        "Normalise" => {
            let (mean, deviation): (Vec<f32>, Vec<f32>) = (it.get("mean")?, it.get("deviation")?);
            boxed!(pixel, ty, T => Normalise::<T, S>::new(&mean, &deviation))
        }
        "Threshold" => boxed!(pixel, ty, T => threshold::<T>(it)?),
        "Blend" => boxed!(pixel, ty, T => Blend::<T, S>::new(it.setting("opacity")?)),
        "Histogram" => {
            let [low, high] = it.get("range")?;
            boxed!(pixel, ty, T => Histogram::<T, S>::new(it.get("bins")?, low..high))
        }
        "Equalise" => BoxedOperator::new(Equalise),
        "Statistics" => boxed!(pixel, ty, T => Statistics::<T, S>::new()),
        "DrawBoxes" => {
            boxed!(pixel, ty, T => DrawBoxes::<T, S>::new(&it.elements("colour")?, it.get("thickness")?))
        }
        _ => return Ok(None),
    }))
}

fn threshold<T: Pixel>(it: &Fields<'_>) -> PyResult<Threshold<T, S>> {
    let binary: fn(Setting, T) -> Threshold<T, S> = Threshold::binary;
    let kinds = [
        ("binary", binary),
        ("binary_inverted", Threshold::binary_inverted),
        ("truncate", |level, _| Threshold::truncate(level)),
        ("to_zero", |level, _| Threshold::to_zero(level)),
        ("to_zero_inverted", |level, _| Threshold::to_zero_inverted(level)),
    ];
    Ok(it.choice("kind", &kinds)?(it.setting("level")?, it.element("value")?))
}
