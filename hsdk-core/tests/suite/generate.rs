//! Outputs as functions of their index: borders, loops, tables, random numbers, and what is refused.

use hsdk_core::prelude::*;

use crate::kit::*;

#[test]
fn each_border_rule_gives_what_its_picture_shows() {
    let rules = [
        (Border::Clamp, b"aaaaaaaabcddddd"),
        (Border::Constant(b'x'), b"xxxxxxxabcdxxxx"),
        (Border::Mirror, b"babcdcbabcdcbab"),
        (Border::Wrap, b"bcdabcdabcdabcd"),
    ];
    for (border, expected) in rules {
        let letters = Buffer::from_slice(b"abcd");
        let read = computed(15, move |gpu, output| {
            gpu.generate(output, |[i]| letters.border(border).at([i - 7]))
        });
        assert_eq!(read.unwrap(), expected, "{border:?}");
    }
}

#[test]
fn the_wildest_indices_stay_inside() {
    let indices = [i32::MIN, i32::MIN + 1, -1, 3, i32::MAX - 1, i32::MAX];
    let rules = [
        (Border::Clamp, [1, 1, 1, 3, 3, 3]),
        (Border::Constant(0), [0; 6]),
        (Border::Mirror, [1, 2, 2, 2, 3, 2]),
        (Border::Wrap, [2, 3, 3, 1, 1, 2]),
    ];
    for (border, expected) in rules {
        let (indices, values) = (Buffer::from_slice(&indices), Buffer::from_slice(&[1, 2, 3]));
        let read = computed(6, move |gpu, output| {
            gpu.map(&indices, output, |index| values.border(border).at([index]))
        });
        assert_eq!(read.unwrap(), expected, "{border:?}");
    }
}

#[test]
fn an_index_that_may_go_astray_needs_a_border() {
    let shifted = |by: i32| {
        let values = Buffer::from_slice(&[1, 2, 3, 4]);
        computed(3, move |gpu, output| gpu.generate(output, |[i]| values.at([i + by])))
    };
    assert_eq!(shifted(1).unwrap(), [2, 3, 4]);
    assert_fails(
        shifted(2),
        310,
        &[
            "`generate` may read axis 0, of length 4, anywhere from 2 to 4",
            ".border(",
            "generate.rs:",
        ],
    );
}

#[test]
fn a_lookup_needs_no_border_if_its_type_or_a_clamp_keeps_it_inside() {
    let (bytes, squares) =
        (Buffer::from_slice(&[0_u8, 9, 255]), (0..256).map(|it| it * it).collect::<Vec<i32>>());
    let squares = Buffer::from_slice(&squares);
    let read = computed(3, move |gpu, output| {
        gpu.map(&bytes, output, |byte| {
            squares.at([byte.cast::<i32>()])
                + table([5, 6]).at((byte.cast::<i32>() - 3).clamp(0, 1))
        })
    });
    assert_eq!(read.unwrap(), [5, 87, 65_031]);
    let beyond = computed(3, |gpu, output| gpu.generate(output, |[i]| table([5, 6]).at(i)));
    assert_fails(beyond, 310, &["a table of 2 values anywhere from 0 to 2"]);
}

#[test]
fn an_empty_tensor_gives_only_a_constant() {
    let read = |border| {
        computed(2, move |gpu, output| {
            gpu.generate(output, |[i]| Buffer::<u8>::zeros(0).border(border).at([i]))
        })
    };
    assert_eq!(read(Border::Constant(4)).unwrap(), [4, 4]);
    assert_fails(read(Border::Clamp), 310, &["has no elements"]);
}

#[test]
fn a_tensor_that_is_written_is_read_only_in_place() {
    let own = computed(3, |gpu, output| gpu.generate(output, |[i]| output.at([i]) + i));
    assert_eq!(own.unwrap(), [0, 1, 2]);
    let column = computed(6, |gpu, output| {
        let view = output.reshape([2, 3]).slice((.., 1..2));
        gpu.generate(view, |index| view.at(index) + 7)
    });
    assert_eq!(column.unwrap(), [0, 7, 0, 0, 7, 0]);
    let next = computed::<u8>(3, |gpu, output| {
        gpu.generate(output, |[i]| output.border(Border::Wrap).at([i + 1]))
    });
    assert_fails(next, 310, &["also reads at another element", "scratch"]);
    assert_fails(
        computed::<u8>(3, |gpu, output| gpu.copy(output.reverse(0), output)),
        310,
        &["another element"],
    );
}

#[test]
fn folds_nest_and_carry_several_values() {
    let matrix = Buffer::from_slice(&[1, 2, 3, 4, 5, 6]);
    let sums = computed(2, move |gpu, output| {
        gpu.generate(output, |[row]| {
            let (sum, [older, _]) = fold(0..3, (0, [0, 1]), |(sum, [older, newer]), column| {
                let value = matrix.reshape([2, 3]).at([row, column]);
                (
                    sum + fold(1..=2, 0, |inner, factor| inner + factor * value),
                    [newer, older + newer],
                )
            });
            sum * 10 + older + fold(5..5, 0, |_, _| Val::from(1000))
        })
    });
    assert_eq!(sums.unwrap(), [182, 452]);
}

#[test]
fn a_long_fold_is_a_loop_and_one_past_the_limits_is_refused() {
    let counted = |outer: u32, inner: u32| {
        computed(1, move |gpu, output| {
            gpu.generate(output, |[_]| fold(0..outer, 0, |n, _| fold(0..inner, n, |n, _| n + 1)))
        })
    };
    assert_eq!(counted(100, 700).unwrap(), [70_000]);
    assert_fails(counted(4097, 4096), 112, &["loops more than 16777216 times"]);
    assert_fails(counted(u32::MAX, 1), 310, &["range"]);
    let endless =
        computed(1, |gpu, output| gpu.generate(output, |[i]| (0..1_000_000).fold(i, |x, _| x * x)));
    assert_fails(endless, 112, &["more than 4096 operations"]);
}

#[test]
fn a_value_cannot_leave_its_fold() {
    let escaped = computed(1, |gpu, output| {
        gpu.generate(output, |[mut last]| {
            let sum = fold(0..3, 0, |sum, k| {
                last = k * 2;
                sum + k
            });
            sum + last
        })
    });
    assert_fails(escaped, 310, &["after its end"]);
}

/// The words are the known answers that the generator's authors publish.
#[test]
fn random_numbers_are_those_of_philox() {
    let words = |seed: u64, part: u32| {
        computed(4, move |gpu, output| {
            gpu.generate(output, |[i]| {
                let [a, b, c, d] = random(seed, [Val::from(part); 4]).bits();
                i.lt(2).select::<u32>(i.eq(0).select::<u32>(a, b), i.eq(2).select::<u32>(c, d))
            })
        })
    };
    assert_eq!(words(0, 0).unwrap(), [0x6627_E8D5, 0xE169_C58D, 0xBC57_AC4C, 0x9B00_DBD8]);
    assert_eq!(
        words(u64::MAX, u32::MAX).unwrap(),
        [0x408F_276D, 0x41C8_3B0E, 0xA20B_C7C6, 0x6D54_51FD]
    );
}

#[test]
fn random_numbers_have_their_distributions() {
    let moments = |draw: fn(hsdk_core::Random) -> Val<f32>| {
        let values =
            computed(40_000, move |gpu, output| gpu.generate(output, |[i]| draw(random(7, [i]))))
                .unwrap();
        [1, 2].map(|power| values.iter().map(|it| it.powi(power)).sum::<f32>() / 40_000.0)
    };
    let ([mean, square], [centre, variance]) =
        (moments(hsdk_core::Random::uniform), moments(hsdk_core::Random::normal));
    assert!((mean - 0.5).abs() < 0.01 && (square - 1.0 / 3.0).abs() < 0.01, "{mean} {square}");
    assert!(centre.abs() < 0.02 && (variance - 1.0).abs() < 0.03, "{centre} {variance}");
}

#[test]
fn complex_samples_mix_with_reals() {
    let samples = Buffer::from_slice(&[Complex::new(3_i16, 4), Complex::new(0, -2)]);
    let mixed = computed(2, move |gpu, output| {
        gpu.map(&samples, output, |sample| {
            let z = sample.cast::<f32>();
            (2.0 * z.conj() * z.norm_sqr() + 1.0) / 2.0
        })
    });
    assert_eq!(mixed.unwrap(), [Complex::new(75.5, -100.0), Complex::new(0.5, 8.0)]);
    let polar = computed(1, |gpu, output| {
        gpu.generate(output, |[_]| {
            let z = Val::<Complex<f32>>::from_polar(5.0, 0.75);
            Val::complex(z.norm(), z.arg())
        })
    });
    assert!((polar.unwrap()[0] - Complex::new(5.0_f32, 0.75)).norm_sqr() < 1e-11);
}

#[test]
fn a_scratch_tensor_must_be_written_first() {
    let unwritten = computed::<u8>(4, |gpu, output| {
        let scratch = gpu.scratch([4])?;
        gpu.copy(&scratch, output)
    });
    assert!(unwritten.unwrap_err().to_string().contains("written"));
}

#[test]
#[ignore = "needs a GPU with 10 GB"]
fn a_tensor_may_have_more_than_two_to_the_32_elements() {
    const EXTENTS: [usize; 2] = [65_537, 65_600];
    let results = computed(6, |gpu, output| {
        let (first, second) = (gpu.scratch::<u8, 2>(EXTENTS)?, gpu.scratch::<u8, 2>(EXTENTS)?);
        gpu.generate(&first, |[y, x]| (y.eq(65_536) & x.eq(65_590)).select(200, 1))?;
        gpu.generate(&second, |[y, x]| first.border(Border::Clamp).at([y, x + 1]))?;
        gpu.map(&second, &second, |value| value + 2)?;
        gpu.reduce(Sum, &second, [0, 1], output.slice(..1))?;
        gpu.reduce(ArgMax, &second, [0, 1], output.slice(1..2))?;
        gpu.map(second.slice([65_536..65_537, 65_587..65_591]), output.slice(2..), |value| {
            value.cast::<u64>()
        })
    });
    let len = 65_537 * 65_600;
    assert_eq!(results.unwrap(), [3 * len + 199, len - 11, 3, 3, 202, 3]);
}
