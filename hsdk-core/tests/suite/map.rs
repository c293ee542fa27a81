//! `map` computes what Rust computes, for every element type and at the edges of each.

#![allow(clippy::pedantic, reason = "`as` and exact comparison are the specification here")]

use std::cell::Cell;

use hsdk_core::prelude::*;

use crate::kit::*;

/// Applies a closure with `N` results to every pair of `values`.
macro_rules! on_pairs {
    ($values:expr, |$a:ident, $b:ident| [$($symbolic:expr),+ $(,)?]) => {{
        let values = $values;
        let pairs: Vec<_> = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).collect();
        let (left, right): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let columns = once(move |cx| {
            let inputs = (Buffer::from_slice(&left), Buffer::from_slice(&right));
            Ok([$({
                let output = Buffer::zeros(left.len());
                #[allow(unused_variables)]
                cx.gpu().map((&inputs.0, &inputs.1), &output, |($a, $b)| $symbolic)?;
                cx.download(&output)?
            }),+])
        });
        (pairs, columns.unwrap())
    }};
}

/// Checks each symbolic expression against the plain one beside it. Comparing the printed values
/// tells the two zeros apart, and takes all NaNs as equal.
macro_rules! assert_agree {
    ($values:expr, |$a:ident, $b:ident| $($symbolic:expr => $plain:expr),+ $(,)?) => {{
        let (pairs, columns) = on_pairs!($values, |$a, $b| [$($symbolic),+]);
        let mut columns = columns.into_iter();
        $(
            #[allow(unused_variables)]
            for (&($a, $b), actual) in pairs.iter().zip(columns.next().unwrap()) {
                let (actual, expected) = (format!("{actual:?}"), format!("{:?}", $plain));
                assert_eq!(actual, expected, "{} for {:?}", stringify!($symbolic), ($a, $b));
            }
        )+
    }};
}

macro_rules! integer_tests {
    ($($name:ident: $T:ty,)*) => {$(
        #[test]
        fn $name() {
            let values = [0, 1, 2, 7, 33, 100, <$T>::MAX, <$T>::MAX - 1, <$T>::MIN, !0, !6];
            assert_agree!(values, |a, b|
                a + b - 3 => a.wrapping_add(b).wrapping_sub(3),
                5 * a * -b => a.wrapping_mul(5).wrapping_mul(b.wrapping_neg()),
                a / b => if b == 0 { 0 } else { a.wrapping_div(b) },
                a % b => if b == 0 { 0 } else { a.wrapping_rem(b) },
                (a & b) ^ (!a | 5) => (a & b) ^ (!a | 5),
                a << b.cast::<u32>() => a.wrapping_shl(b as u32),
                a >> b.cast::<u32>() => a.wrapping_shr(b as u32),
                a.abs() => (a as i128).unsigned_abs() as $T,
                a.min(b) ^ a.max(9) ^ b.clamp(2, 50) => a.min(b) ^ a.max(9) ^ b.clamp(2, 50),
                (a.lt(b) | a.eq(7) & !b.ge(a)).select(a, 1) => if a < b || a == 7 && b < a { a } else { 1 },
                (a.le(b) ^ a.gt(1) ^ a.ne(b)).cast::<$T>() => ((a <= b) ^ (a > 1) ^ (a != b)) as $T,
            );
        }
    )*};
}

integer_tests! {
    u8_wraps: u8, u16_wraps: u16, u32_wraps: u32, u64_wraps: u64,
    i8_wraps: i8, i16_wraps: i16, i32_wraps: i32, i64_wraps: i64,
}

macro_rules! float_tests {
    ($($exact:ident, $transcendental:ident: $T:ty,)*) => {$(
        #[test]
        fn $exact() {
            let tiny = <$T>::MIN_POSITIVE / 4.0;
            let values: [$T; 14] = [
                0.0, -0.0, 0.1, 0.5, -1.5, 2.5, 1.0 / 3.0, 1e7 + 1.0, -7.25, tiny,
                <$T>::MAX, <$T>::INFINITY, <$T>::NEG_INFINITY, <$T>::NAN,
            ];
            assert_agree!(values, |a, b|
                a * b + 0.3 => a * b + 0.3,
                a.mul_add(b, 0.3) => a.mul_add(b, 0.3),
                1.0 - a / -b => 1.0 - a / -b,
                a % b => a % b,
                a.abs().sqrt() => a.abs().sqrt(),
                a.floor() => a.floor(),
                a.ceil() => a.ceil(),
                a.trunc() => a.trunc(),
                a.round() => a.round(),
                a.round_ties_even() => a.round_ties_even(),
                a.min(b) => if a == b { a } else { a.min(b) },
                a.max(b) => if a == b { a } else { a.max(b) },
                a.clamp(0.0, 2.0) => a.clamp(0.0, 2.0),
                (a.ge(b) | b.is_nan()).select(a, b) => if a >= b || b.is_nan() { a } else { b },
            );
        }

        #[test]
        fn $transcendental() {
            let values = Vec::from_iter((1..60).map(|step| (step as $T * 0.37 - 9.0).powi(3) / 90.0));
            let plain: [fn($T, $T) -> $T; 15] = [
                |a, _| a.exp(), |a, _| a.exp2(), |a, _| a.ln(), |a, _| a.log2(), |a, _| a.log10(),
                |a, _| a.sin(), |a, _| a.cos(), |a, _| a.tan(), |a, _| a.asin(), |a, _| a.acos(),
                |a, _| a.atan(), |a, _| a.tanh(), <$T>::powf, <$T>::atan2, <$T>::hypot,
            ];
            let (pairs, columns) = on_pairs!(values, |a, b| [
                a.exp(), a.exp2(), a.ln(), a.log2(), a.log10(), a.sin(), a.cos(), a.tan(), a.asin(),
                a.acos(), a.atan(), a.tanh(), a.powf(b), a.atan2(b), a.hypot(b),
            ]);
            for (index, (column, plain)) in columns.iter().zip(plain).enumerate() {
                for (&(a, b), actual) in pairs.iter().zip(column) {
                    let expected = plain(a, b);
                    let close = actual.to_bits().abs_diff(expected.to_bits()) <= 8;
                    let both_nan = actual.is_nan() && expected.is_nan();
                    assert!(close || both_nan, "function {index} of {a}, {b}: {actual}, not {expected}");
                }
            }
        }
    )*};
}

float_tests! {
    f32_is_exact, f32_functions_are_within_8_ulp: f32,
    f64_is_exact, f64_functions_are_within_8_ulp: f64,
}

macro_rules! half_and_complex_tests {
    ($($half_name:ident: $Half:ty, $complex_name:ident: $Part:ty,)*) => {$(
        #[test]
        fn $half_name() {
            let values = [0.0, -0.0, 0.1, -1.5, 3.3, 257.0, 6e4, 1e-7, f32::INFINITY, f32::NAN];
            assert_agree!(values.map(<$Half>::from_f32), |a, b|
                a * b + <$Half>::ONE => a * b + <$Half>::ONE,
                -a / b => -a / b,
                a.sqrt() => <$Half>::from_f32(a.to_f32().sqrt()),
                a.lt(b).select(a, b) => if a < b { a } else { b },
            );
        }

        #[test]
        fn $complex_name() {
            let parts: [($Part, $Part); 4] = [(0.0, 0.0), (1.5, -0.1), (-3.0, 7.7), (0.3, 1e5)];
            let i = Complex::<$Part>::I;
            assert_agree!(parts.map(|(re, im)| Complex::new(re, im)), |a, b|
                a * b - i => a * b - i,
                -a / b + a.conj() => -a / b + a.conj(),
                Val::complex(a.im(), b.norm_sqr()) => Complex::new(a.im, b.norm_sqr()),
                a.re().lt(b.re()).select(a, b) => if a.re < b.re { a } else { b },
            );
        }
    )*};
}

half_and_complex_tests! {
    f16_rounds_after_each_operation: f16, complex_f32_is_exact: f32,
    bf16_rounds_after_each_operation: bf16, complex_f64_is_exact: f64,
}

#[test]
fn casts_follow_as() {
    macro_rules! assert_casts {
        ($From:ty, $values:expr) => {
            assert_casts!($From, $values, u8 a, u16 b, u32 c, u64 d, i8 e, i16 f, i32 g, i64 h, f32 i, f64 j)
        };
        ($From:ty, $values:expr, $($To:ident $output:ident),*) => {{
            let values: Vec<$From> = $values.iter().map(|&value| value as $From).collect();
            let checked = once(move |cx| {
                $(let $output = Buffer::<$To>::zeros(values.len());)*
                let halves = (Buffer::<f16>::zeros(values.len()), Buffer::<bf16>::zeros(values.len()));
                let outputs = ($(&$output,)* &halves.0, &halves.1);
                let input = Buffer::from_slice(&values);
                cx.gpu().map(input, outputs, |x| ($(x.cast::<$To>(),)* x.cast(), x.cast()))?;

                let singles = || values.iter().map(|&value| value as f32);
                let mut actual = format!("{:?}", (cx.download(halves.0)?, cx.download(halves.1)?));
                let mut expected = format!("{:?}", (
                    Vec::from_iter(singles().map(f16::from_f32)),
                    Vec::from_iter(singles().map(bf16::from_f32)),
                ));
                $(
                    actual += &format!("\n{:?}", cx.download($output)?);
                    expected += &format!("\n{:?}", Vec::from_iter(values.iter().map(|&x| x as $To)));
                )*
                Ok((actual, expected))
            });
            let (actual, expected) = checked.unwrap();
            assert_eq!(actual, expected, "from {}", stringify!($From));
        }};
    }

    let integers: [i64; 9] = [0, 1, -1, 128, 2049, -40_000, (1 << 31) + 129, i64::MAX, i64::MIN];
    let floats = [
        -0.0,
        0.9,
        -0.9,
        -1.0,
        127.5,
        255.9,
        -129.0,
        65_520.0,
        2_147_483_648.0,
        -2_147_483_649.0,
        4_294_967_295.5,
        9.3e18,
        1.9e19,
        -1e300,
        1e-40,
        f64::INFINITY,
        f64::NAN,
    ];
    assert_casts!(u8, integers);
    assert_casts!(u16, integers);
    assert_casts!(u32, integers);
    assert_casts!(u64, integers);
    assert_casts!(i8, integers);
    assert_casts!(i16, integers);
    assert_casts!(i32, integers);
    assert_casts!(i64, integers);
    assert_casts!(f32, floats);
    assert_casts!(f64, floats);
}

#[test]
fn outputs_may_be_inputs_at_any_length() {
    for len in [1, 255, 512, 513, 70_001] {
        let swapped = once(move |cx| {
            let (a, b) = (Buffer::from_iter(0..len), Buffer::<u32>::zeros(len as usize));
            cx.gpu().map((&a, &b), (&a, &b), |(a, b)| (b + 9, a))?;
            Ok((cx.download(a)?, cx.download(b)?))
        });
        assert!(swapped.unwrap() == (vec![9; len as usize], Vec::from_iter(0..len)), "{len}");
    }
}

#[test]
fn a_value_from_another_map_is_an_error() {
    let result = once(|cx| {
        let (buffer, leaked) = (Buffer::<u32>::zeros(1), Cell::new(None));
        cx.gpu().map(&buffer, &buffer, |x| {
            leaked.set(Some(x + 1 + 2 + 3));
            x
        })?;
        cx.gpu().map(&buffer, &buffer, |x| x + leaked.get().unwrap())
    });
    assert_fails(result, 310, &["`Val` that was made outside"]);

    let result = once(|cx| {
        let early = Val::from(1_u32) + 2;
        cx.gpu().map((), Buffer::zeros(1), |()| early)
    });
    assert_fails(result, 310, &["`Val` that was made outside"]);
}

#[test]
fn a_map_cannot_load_an_input_that_it_was_not_given() {
    let smuggled = <Buffer<u32> as hsdk_core::MapInputs>::load;
    let mut row = std::iter::repeat(hsdk_kernel::Geometry::dense(&[1]));
    let result = once(move |cx| cx.gpu().map((), Buffer::zeros(1), |()| smuggled(&mut row)));
    assert_fails(result, 310, &["`Val` that was made outside"]);
}

#[test]
fn a_map_has_at_most_32_000_bytes_of_host_values() {
    let summed = |terms: u32| {
        once(move |cx| {
            let buffer = Buffer::<f64>::zeros(1);
            cx.gpu().map(&buffer, &buffer, |x| (0..terms).fold(x, |x, _| x + 0.5))?;
            cx.download(buffer)
        })
    };
    assert_eq!(summed(4000).unwrap(), [2000.0]);
    assert_fails(summed(4001), 112, &["32000 bytes"]);
}

#[test]
fn a_map_has_at_most_4096_operations() {
    let flipped = |times| {
        once(move |cx| {
            let buffer = Buffer::from_slice(&[5_u32]);
            cx.gpu().map(&buffer, &buffer, |x| (0..times).fold(x, |x, _| !x))?;
            cx.download(buffer)
        })
    };
    assert_eq!(flipped(4096).unwrap(), [5]);
    assert_fails(flipped(4097), 112, &["4096 operations"]);
}
