//! Reductions, histograms, prefix sums and compaction.

use hsdk_core::prelude::*;

use crate::kit::*;

fn noise(len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| rng.f32() * 100.0 - 30.0).collect()
}

/// Asserts that the host back end gives the same bits.
fn on_each_back_end(
    input: &[f32],
    len: usize,
    work: impl Fn(&mut Gpu<'_>, &Buffer<f32>, &Buffer<f32>) -> Result<()> + Copy + Send + Sync + 'static,
) -> Vec<f32> {
    let [own, other] = [(); 2].map(|()| Buffer::from_slice(input));
    let results = computed(len, move |gpu, output| work(gpu, &own, output)).unwrap();
    let on_host = once_with(Options::new().backend(Backend::Host), move |cx| {
        let output = Buffer::zeros(len);
        work(&mut cx.gpu(), &other, &output)?;
        cx.download(output)
    });
    assert_eq!(results, on_host.unwrap());
    results
}

#[track_caller]
fn assert_close(actual: f32, terms: impl Iterator<Item = f32>) {
    let (sum, size) =
        terms.fold((0.0, 0.0), |(sum, size), it| (sum + f64::from(it), size + f64::from(it.abs())));
    assert!((f64::from(actual) - sum).abs() <= 1e-6 * size, "{actual}, not {sum}");
}

#[test]
fn floats_add_up_to_the_same_bits_everywhere() {
    let large = if is_sanitized() { [263, 257] } else { [1031, 1033] };
    for [height, width] in [[1, 1], [3, 7], [5, 2053], [2053, 3], [131, 67], large] {
        let values = noise(height * width);
        let doubled = |place: usize| 2.0 * values[place];
        let sums = on_each_back_end(&values, 1 + height + width, move |gpu, input, output| {
            let plane = gpu.scratch([height, width])?;
            gpu.map(input, &plane, |value| value * 2.0)?;
            gpu.reduce(Sum, &plane, [0, 1], output.slice(..1))?;
            gpu.reduce(Sum, &plane, [1], output.slice(1..=height))?;
            gpu.reduce(Sum, &plane, [0], output.slice(height + 1..))
        });
        assert_close(sums[0], (0..values.len()).map(doubled));
        (0..height)
            .for_each(|y| assert_close(sums[1 + y], (0..width).map(|x| doubled(y * width + x))));
        (0..width).for_each(|x| {
            assert_close(sums[1 + height + x], (0..height).map(|y| doubled(y * width + x)));
        });
    }
}

#[test]
fn so_do_prefix_sums() {
    for len in [1, 16, 17, 4099] {
        let values = noise(len);
        let sums =
            on_each_back_end(&values, len, |gpu, input, output| gpu.prefix_sum(input, output));
        (0..len).for_each(|place| assert_close(sums[place], values[..=place].iter().copied()));
    }
}

#[test]
fn extremes_pass_over_nans_and_take_the_first_of_equals() {
    let values = || Buffer::from_slice(&[f32::NAN, 5.0, -2.0, 5.0, f32::NAN, -2.0]);
    let places = computed::<u8>(3, move |gpu, output| {
        gpu.reduce(ArgMax, &values(), [0], output.slice(..1))?;
        gpu.reduce(ArgMin, &values(), [0], output.slice(1..2))?;
        gpu.reduce(ArgMin, values().step_by([4]), [0], output.slice(2..))
    });
    assert_eq!(places.unwrap(), [1, 2, 0]);
    let extremes = computed(2, move |gpu, output| {
        gpu.reduce(Max, &values(), [0], output.slice(..1))?;
        gpu.reduce(Min, &values(), [0], output.slice(1..))
    });
    assert_eq!(extremes.unwrap(), [5.0, -2.0]);
}

#[test]
fn halves_add_up_in_single_precision_and_complex_numbers_by_part() {
    let halves = computed::<f16>(1, |gpu, output| {
        gpu.reduce(Sum, Buffer::from_slice(&[f16::ONE]).broadcast([5000]), [0], output)
    });
    assert_eq!(halves.unwrap(), [f16::from_f32(5000.0)]);
    let samples = Buffer::from_slice(&[Complex::new(30_000_i16, -1); 3]);
    let total =
        computed::<Complex<f32>>(1, move |gpu, output| gpu.reduce(Sum, &samples, [0], output));
    assert_eq!(total.unwrap(), [Complex::new(90_000.0_f32, -3.0)]);
}

#[test]
fn a_reduction_that_cannot_be_right_is_refused() {
    type Work = fn(&mut Gpu<'_>, &Buffer<u8>) -> Result<()>;
    let cases: [(Work, &str); 6] = [
        (
            |gpu, it| gpu.reduce(Max, &Buffer::<u8>::zeros(0), [0], it),
            "no elements to take the `Max` of",
        ),
        (
            |gpu, it| gpu.reduce(Sum, &Buffer::<f32>::zeros(2), [0], it),
            "cannot add up f32s in a u8",
        ),
        (
            |gpu, it| gpu.reduce(ArgMax, &Buffer::<u8>::zeros(257), [0], it),
            "among 257 elements as a u8",
        ),
        (
            |gpu, it| gpu.reduce(Max, Buffer::<u8>::zeros(6).reshape([2, 3]), [1], it),
            "gives the shape [2]",
        ),
        (|gpu, it| gpu.reduce(Max, &Buffer::<u8>::zeros(6), [1], it), "axis 1 is named"),
        (|gpu, it| gpu.reduce(Max, it, [0], it), "also reads"),
    ];
    for (work, message) in cases {
        assert_fails(computed(1, work), 310, &[message]);
    }
}

#[test]
fn a_histogram_starts_at_zero_and_leaves_out_what_has_no_bin() {
    let values = Buffer::from_slice(&[0_i64, 2, 2, -1, 3, i64::MAX, i64::MIN, 2]);
    let counts = computed(3, move |gpu, output| {
        gpu.fill(output, 9)?;
        gpu.histogram(&values, output, |value| value)
    });
    assert_eq!(counts.unwrap(), [1, 0, 3]);
}

#[test]
fn compaction_keeps_the_order_and_counts_what_did_not_fit() {
    for (room, expected) in [(2, &[8, 6, 3][..]), (5, &[8, 6, 7, 0, 0, 3])] {
        let kept = computed(room + 1, move |gpu, output| {
            let count = gpu.scratch([])?;
            gpu.compact(
                &Buffer::from_slice(&[1_u32, 8, 6, 2, 7]),
                output.slice(..room),
                &count,
                |value| value.gt(5),
            )?;
            gpu.copy(&count, output.slice(room..))
        });
        assert_eq!(kept.unwrap(), expected);
    }
}
