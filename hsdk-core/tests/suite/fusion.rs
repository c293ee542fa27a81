//! Neighbouring work becomes one kernel where that is faster, and the report says where it did not.

use hsdk_core::NodeCounts;
use hsdk_core::prelude::*;

use crate::kit::*;

fn kinds(nodes: NodeCounts) -> (usize, usize, usize) {
    (nodes.kernels, nodes.copies, nodes.fills)
}

/// Runs frames of this length between an `Upload` and a `Download`.
fn transferred(len: u32, first: Step<u32>, second: Step<u32>) -> (Vec<Vec<u32>>, NodeCounts) {
    let results = Log::new();
    let report = run(graph! {
        let source = feed_in::<Pinned, _>([0, 5].map(|start| (start..start + len).collect()));
        let upload = Upload::new();
        let first = first;
        let second = second;
        let download = Download::new();
        let sink = collect(&results);
        source -> upload -> first -> second -> download -> sink;
        region work: cuda_graph { upload, first, second, download }
    });
    (results.take(), report.regions[0].nodes)
}

fn expected(len: u32, function: impl Fn(u32) -> u32) -> [Vec<u32>; 2] {
    [0, 5].map(|start| (start..start + len).map(&function).collect())
}

#[test]
fn small_transfers_join_the_kernel_and_large_ones_stay_copies() {
    for (len, copies) in [(1, 0), (16_384, 0), (16_385, 2)] {
        let (results, nodes) = transferred(len, affine(2, 1), affine(3, 4));
        assert_eq!(results, expected(len, |x| (x * 2 + 1) * 3 + 4));
        assert_eq!(kinds(nodes), (1, copies, 0));
    }
}

#[test]
fn a_tensor_that_later_work_reads_is_still_written() {
    let other = Buffer::<u32>::zeros(2);
    let nothing = Kernel::<(*mut u32,)>::cuda_c(
        "nothing",
        r#"extern "C" __global__ void nothing(unsigned*) {}"#,
    )
    .host_twin(|_, _| {});
    let interrupted = step(move |gpu, input, output| {
        gpu.map(input, output, |x| x + 1)?;
        // SAFETY: the kernel touches nothing.
        unsafe { gpu.launch(&nothing, LaunchConfig::new([1; 3], [1; 3]), (&other,))? };
        gpu.map((input, output), output, |(x, y)| x * y)
    });
    let (results, nodes) = transferred(7, affine(2, 0), interrupted);
    assert_eq!(results, expected(7, |x| 2 * x * (2 * x + 1)));
    assert_eq!(kinds(nodes), (3, 0, 0));
}

#[test]
fn a_buffer_that_is_written_and_then_read_in_one_kernel_is_kept_up_to_date() {
    let total = Buffer::<u32>::zeros(3);
    let seen = total.clone();
    let add =
        step(move |gpu, x, output| gpu.map((x, &total), (output, &total), |(x, t)| (t, x + t)));
    let read = step(move |gpu, x, output| gpu.map((x, &seen), output, |(x, t)| x * 100 + t));
    let (results, nodes) = transferred(3, add, read);
    assert_eq!(results, [[0, 1, 2], [5, 107, 209]]);
    assert_eq!(kinds(nodes), (1, 0, 0));
}

#[test]
fn maps_of_different_lengths_stay_apart() {
    let count = Buffer::<u32>::zeros(2);
    let counting = step(move |gpu, input, output| {
        gpu.map(&count, &count, |count| count + 1)?;
        gpu.map(input, output, |x| x + 1)
    });
    let (results, nodes) = transferred(3, affine(2, 0), counting);
    assert_eq!(results, expected(3, |x| 2 * x + 1));
    assert_eq!(kinds(nodes), (2, 0, 0));
}

#[test]
fn a_chain_too_long_for_one_kernel_becomes_several() {
    let long = || {
        step(|gpu, x, y| {
            gpu.map(x, y, |x| x)?;
            (0..50).try_for_each(|_| gpu.map((x, y), y, |(x, y)| y.min(0) + x + 1))
        })
    };
    let (results, nodes) = transferred(9, long(), long());
    assert_eq!(results, expected(9, |x| x + 2));
    assert!((2..10).contains(&nodes.kernels), "{nodes:?}");
}

type Plane<'a> = hsdk_core::Scratch<'a, f32, 2>;

const HD: [usize; 2] = [1080, 1920];

/// Costly work, which nothing should do twice.
fn waves<'a>(gpu: &mut Gpu<'a>, extents: [usize; 2]) -> Result<Plane<'a>> {
    let plane = gpu.scratch(extents)?;
    gpu.generate(&plane, |[y, x]| (y * x).cast::<f32>().sin()).map(|()| plane)
}

fn cross(plane: &Plane<'_>, [y, x]: [Val<i32>; 2], reach: i32) -> Val<f32> {
    let at = |dy: i32, dx: i32| plane.border(Border::Clamp).at([y + dy, x + dx]);
    at(-reach, 0) + at(0, -reach) + at(0, 0) + at(0, reach) + at(reach, 0)
}

#[test]
fn a_stencil_gets_a_tile_of_costly_work() {
    let (_, region) = fused(HD[0] * HD[1], |gpu, output| {
        let plane = waves(gpu, HD)?;
        gpu.generate(output.reshape(HD), |point| cross(&plane, point, 1))
    });
    let [kernel] = &region.kernels[..] else { panic!("{region:?}") };
    assert_eq!((kernel.tiles, kinds(region.nodes), region.boundaries.len()), (1, (1, 0, 0), 0));
    assert!(kernel.source().contains("__global__") && kernel.source().contains("sinf("));
    assert!(kernel.stages().contains("tile"), "{}", kernel.stages());
}

#[test]
fn a_resize_computes_only_the_pixels_that_it_reads() {
    let (_, region) = fused(108 * 192, |gpu, output| {
        let plane = waves(gpu, HD)?;
        gpu.generate(output.reshape([108, 192]), |[y, x]| plane.at([10 * y, 10 * x]))
    });
    assert_eq!((region.kernels[0].tiles, kinds(region.nodes)), (0, (1, 0, 0)));
}

#[test]
fn a_tensor_is_kept_if_computing_it_again_would_be_slower() {
    let (_, region) = fused(HD[0] * HD[1], |gpu, output| {
        let plane = waves(gpu, HD)?;
        gpu.generate(output.reshape(HD), |point| cross(&plane, point, 200))
    });
    assert_eq!(kinds(region.nodes), (2, 0, 0));
    assert!(region.boundaries[0].reason.contains("one kernel is estimated to take"), "{region:?}");
}

#[test]
fn a_reduction_takes_in_the_work_before_it_and_small_work_after_it() {
    let (mean, region) = fused(1, |gpu, output| {
        let (plane, total) = (gpu.scratch([300, 400])?, gpu.scratch::<i32, 0>([])?);
        gpu.generate(&plane, |[y, _]| y)?;
        gpu.reduce(Sum, &plane, [0, 1], &total)?;
        gpu.map(&total, output, |total| total.cast::<f32>() / 120_000.0)
    });
    assert_eq!((mean, kinds(region.nodes)), (vec![149.5], (1, 0, 0)));
}

#[test]
fn large_work_waits_for_a_reduction_in_a_kernel_of_its_own() {
    let (_, region) = fused(120_000, |gpu, output| {
        let (plane, peak) = (waves(gpu, [300, 400])?, gpu.scratch([])?);
        gpu.reduce(Max, &plane, [0, 1], &peak)?;
        gpu.map(&plane, output, |value| value / peak.at(()))
    });
    assert_eq!(kinds(region.nodes), (2, 0, 0));
    assert!(region.boundaries[0].reason.contains("the first reduces"), "{region:?}");
}

#[test]
fn tiles_and_reductions_work_frame_after_frame_in_each_kind_of_region() {
    macro_rules! check {
        ($len:expr, $($option:tt)*) => {
            let (results, len) = (Log::new(), $len);
            let graph = graph! {
                let source = feed_in::<Pinned, _>((1..=9).map(|frame| vec![frame; len]));
                let upload = Upload::new();
                let total = step::<u32>(|gpu, input, output| {
                    let (halves, pairs, sum) = (gpu.scratch(input.extents())?, gpu.scratch(input.extents())?, gpu.scratch([])?);
                    gpu.generate(&halves, |[i]| input.border(Border::Constant(0)).at([i - 1]) * 50)?;
                    gpu.generate(&pairs, |[i]| halves.at([i]) + halves.border(Border::Clamp).at([i + 1]))?;
                    gpu.reduce(Sum, &pairs, [0], &sum)?;
                    gpu.map(&pairs, output, |pair| pair + sum.at(()))
                });
                let download = Download::new();
                let sink = collect(&results);
                source -> upload -> total -> download -> sink;
                region work: cuda_graph($($option)*) { upload, total, download }
            };
            try_run(graph, options().partition("main", Binding::new().wait(Wait::Spin))).unwrap();
            let sum = 100 * u32::try_from(len).unwrap() - 50;
            let frame = |frame| (0..len).map(|at| frame * (sum + if at == 0 { 50 } else { 100 })).collect();
            assert!(results.take() == (1..=9).map(frame).collect::<Vec<Vec<_>>>(), "{len}: {}", stringify!($($option)*));
        };
    }
    for len in [100, 50_000] {
        check!(len,);
        check!(len, slots = 3);
        check!(len, repeat = 3);
        if backend().features().resident_regions {
            check!(len, resident);
        }
    }
}

#[test]
fn work_joins_its_source_ahead_of_an_update_of_state() {
    let phase = Buffer::from_slice(&[3]);
    let (results, region) = fused(5000, move |gpu, output| {
        let (mixed, filtered) = (gpu.scratch([5000])?, gpu.scratch([5000])?);
        gpu.generate(&mixed, |[i]| i * phase.at([0]))?;
        gpu.map(&phase, &phase, |phase| phase + 1)?;
        gpu.generate(&filtered, |[i]| {
            mixed.at([i]) - mixed.border(Border::Constant(-3)).at([i - 1])
        })?;
        gpu.map(&filtered, output, |step| step * phase.at([0]))
    });
    assert_eq!((results, kinds(region.nodes)), (vec![12; 5000], (2, 0, 0)));
    let reason = &region.boundaries[0].reason;
    assert!(
        region.kernels[0].stages().contains("sub") && reason.contains("needed later"),
        "{region:?}"
    );
}

#[test]
fn an_integer_that_changes_with_the_iteration_stays_an_argument() {
    let (sums, results) = (Buffer::<u32>::zeros(3), Log::new());
    let report = run(graph! {
        let source = feed(frames(1));
        let member = step::<u32>(move |gpu, x, y| {
            let (iteration, terms) = (u32::try_from(gpu.iteration())?, gpu.scratch([3])?);
            gpu.generate(&terms, |[i]| x.border(Border::Wrap).at([i + iteration.cast_signed()]) * iteration)?;
            gpu.map((&terms, &sums), (y, &sums), |(term, sum)| (sum + term, sum + term))
        });
        let sink = collect(&results);
        source -> member -> sink;
        region work: cuda_graph(repeat = 30) { member }
    });
    let expected = Vec::from_iter((0..3).map(|i| (0..30).map(|it| (i + it) % 3 * it).sum::<u32>()));
    assert_eq!((results.take(), report.regions[0].kernels.len()), (vec![expected], 1));
}

#[test]
fn a_loop_of_costly_functions_is_not_unrolled() {
    let (_, region) = fused(100, |gpu, output| {
        gpu.generate(output, |[i]| fold(0..64, 0.0_f32, |sum, k| sum + (i * k).cast::<f32>().cos()))
    });
    let source = region.kernels[0].source();
    assert!(source.matches("cosf(").count() <= 16 && source.contains("_Pragma(\"unroll 1\")\n"));
}

#[test]
fn a_store_that_fused_copies_drop_does_not_come_back() {
    const LEN: usize = 50_000;
    let (phase, frame) = (Buffer::from_slice(&[3]), Buffer::from_slice(&vec![-1; LEN]));
    let history = Buffer::<i32>::zeros(LEN);
    let (results, _) = fused(LEN, move |gpu, output| {
        let ramp = gpu.scratch([LEN / 2])?;
        gpu.generate(&ramp, |[i]| i * phase.at([0]))?;
        gpu.copy(&frame, output)?;
        gpu.copy(output, &history)?;
        gpu.map(&phase, &phase, |phase| phase + 1)?;
        gpu.generate(output, |[i]| ramp.at([i / 2]))
    });
    assert!(results.into_iter().eq((0..).map(|i| i / 2 * 3).take(LEN)));

    let (state, frame) = (Buffer::from_slice(&vec![5; LEN]), Buffer::from_slice(&vec![-1; LEN]));
    let (history, small) = (Buffer::<i32>::zeros(LEN), Buffer::zeros(3));
    let (results, _) = fused(LEN, move |gpu, output| {
        let half = gpu.scratch([LEN / 2])?;
        gpu.generate(&half, |[i]| state.at([2 * i]))?;
        gpu.copy(&frame, &state)?;
        gpu.copy(&state, &history)?;
        gpu.fill(&small, 1)?;
        gpu.generate(output, |[i]| half.at([i / 2]))?;
        gpu.fill(&state, 5)
    });
    assert!(results.iter().all(|&it| it == 5));
}

#[test]
fn a_loop_that_grows_with_the_iteration_is_not_taken_to_be_endless() {
    let mut report = run(graph! {
        let source = feed([vec![1.0; 100_000]]);
        let member = step::<f32>(|gpu, x, y| {
            let (sines, trips) = (gpu.scratch([100_000])?, gpu.iteration() + 1);
            gpu.map(x, &sines, |x| x.sin().exp().powf(1.5))?;
            let sines = sines.border(Border::Wrap);
            gpu.generate(y, |[i]| fold(0..trips, 0.0, |sum, k| sum + sines.at([i + 999 * k])))
        });
        source -> member;
        region work: cuda_graph(repeat = 6) { member }
    });
    let reason = report.regions.remove(0).boundaries.remove(0).reason;
    let micros: Vec<f64> = reason.split(' ').filter_map(|it| it.parse().ok()).collect();
    assert!(micros.len() == 2 && micros.iter().all(|&it| it < 100.0), "{reason}");
}

#[test]
fn a_tile_holds_the_border_of_a_view_that_shrinks_with_the_iteration() {
    const LEN: usize = 300_000;
    for (border, beyond) in [(Border::Clamp, 219_999), (Border::Mirror, 139_999)] {
        let results = Log::new();
        run(graph! {
            let source = feed([Vec::from_iter((0..).take(LEN))]);
            let member = step::<i32>(move |gpu, x, y| {
                let roots = gpu.scratch([LEN])?;
                gpu.map(x, &roots, |x| (x.cast::<f64>() * x.cast::<f64>()).sqrt().cast::<i32>())?;
                let part = roots.slice(..LEN - 20_000 * gpu.iteration()).border(border);
                gpu.generate(y, |[i]| fold(0..9, i32::MIN, |most, k| part.at([i + k]).max(most)))
            });
            let sink = collect(&results);
            source -> member -> sink;
            region work: cuda_graph(repeat = 5) { member }
        });
        let results = results.take().remove(0);
        assert_eq!([results[0], results[219_995], results[LEN - 1]], [8, 219_999, beyond]);
    }
}
