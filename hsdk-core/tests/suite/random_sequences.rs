//! Random sequences of copies, fills and kernels on a few buffers, whose integers and extents change with the iteration, give
//! what plain loops give. They write the same buffers again and again, so fusion drops stores and changes the order.

use fastrand::Rng;
use hsdk_core::prelude::*;

use crate::kit::*;

/// Each three can be copied to one another.
const LENGTHS: [usize; 9] = [2500, 2500, 2500, 1201, 1201, 1201, 1, 1, 1];

#[derive(Clone, Copy, Debug)]
enum Work {
    Copy,
    Fill,
    Update,
    /// Reads a buffer of any length.
    Stretch,
    /// Squares into a scratch tensor, and runs a loop over a part of that. The part shrinks and the loop grows.
    Window {
        is_mirrored: bool,
    },
    /// Into an element that moves.
    Sum,
}

#[derive(Clone, Copy, Debug)]
struct Call {
    work: Work,
    source: usize,
    target: usize,
}

fn random_call(random: &mut Rng) -> Call {
    let window = Work::Window { is_mirrored: random.bool() };
    let kinds =
        [Work::Copy, Work::Copy, Work::Fill, Work::Update, Work::Stretch, window, Work::Sum];
    let (work, target) = (random.choice(kinds).unwrap(), random.usize(..LENGTHS.len()));
    let source = match work {
        Work::Copy | Work::Update => target / 3 * 3 + (target + random.usize(1..3)) % 3,
        _ => (target + random.usize(1..LENGTHS.len())) % LENGTHS.len(),
    };
    Call { work, source, target }
}

fn int(value: usize) -> i32 {
    value.try_into().unwrap()
}

fn record(gpu: &mut Gpu<'_>, buffers: &[Buffer<i32>], call: Call) -> Result<()> {
    let (source, target, turn) = (&buffers[call.source], &buffers[call.target], gpu.iteration());
    match call.work {
        Work::Copy => gpu.copy(source, target),
        Work::Fill => gpu.fill(target, int(turn)),
        Work::Update => gpu.map((source, target), target, |(new, old)| new + old * 3 + int(turn)),
        Work::Stretch => gpu.generate(target, |[i]| source.border(Border::Wrap).at([i / 2]) + i),
        Work::Window { is_mirrored } => {
            let squares = gpu.scratch([source.len()])?;
            gpu.map(source, &squares, |x| x * x + 1)?;
            let part = squares.slice(..source.len() - turn * (source.len() / 10));
            let part = part.border(if is_mirrored { Border::Mirror } else { Border::Clamp });
            gpu.generate(target, |[i]| {
                let window = fold(0..turn + 2, 0, |all, k| all * 3 + part.at([i]) + k);
                window + part.at([i - 1]) - part.at([i + 1])
            })
        }
        Work::Sum => {
            let place = turn % target.len();
            gpu.reduce(Sum, source, [0], target.slice(place..place + 1))
        }
    }
}

fn reference(buffers: &mut [Vec<i32>], call: Call, turn: usize) {
    let source = buffers[call.source].clone();
    let len = buffers[call.target].len();
    for (i, old) in buffers[call.target].iter_mut().enumerate() {
        *old = match call.work {
            Work::Copy => source[i],
            Work::Fill => int(turn),
            Work::Update => source[i].wrapping_add(old.wrapping_mul(3)).wrapping_add(int(turn)),
            Work::Stretch => source[i / 2 % source.len()].wrapping_add(int(i)),
            Work::Window { is_mirrored } => {
                let last = int(source.len() - turn * (source.len() / 10)) - 1;
                let at = |by: i32| {
                    let index = if is_mirrored {
                        last - (last - (int(i) + by).rem_euclid((2 * last).max(1))).abs()
                    } else {
                        (int(i) + by).clamp(0, last)
                    };
                    source[usize::try_from(index).unwrap()].wrapping_pow(2).wrapping_add(1)
                };
                let next = |all: i32, k| all.wrapping_mul(3).wrapping_add(at(0)).wrapping_add(k);
                (0..int(turn) + 2).fold(0, next).wrapping_add(at(-1)).wrapping_sub(at(1))
            }
            Work::Sum if i == turn % len => source.iter().fold(0, |sum, &it| it.wrapping_add(sum)),
            Work::Sum => *old,
        };
    }
}

fn results(first: &[Vec<i32>], calls: &[Call], repeat: usize, options: Options) -> Vec<Vec<i32>> {
    let buffers: Vec<_> = first.iter().map(|it| Buffer::from_slice(it)).collect();
    let (own, calls) = (buffers.clone(), calls.to_vec());
    let graph = graph! {
        let source = feed(frames(1));
        let member = step::<u32>(move |gpu, _, output| {
            calls.iter().try_for_each(|&call| record(gpu, &own, call))?;
            gpu.fill(output, 0)
        });
        source -> member;
        region work: cuda_graph(repeat = repeat) { member }
    };
    try_run(graph, options).unwrap();
    once(move |cx| buffers.iter().map(|it| cx.download(it)).collect()).unwrap()
}

#[test]
fn they_give_what_plain_loops_give() {
    let first: Vec<Vec<_>> =
        (1..).zip(LENGTHS).map(|(start, len)| (start..).step_by(7).take(len).collect()).collect();
    for seed in seeds(0..24) {
        let mut random = Rng::with_seed(seed);
        let calls: Vec<_> = (0..random.usize(3..9)).map(|_| random_call(&mut random)).collect();
        let (repeat, mut expected) = (if seed % 2 == 0 { 6 } else { 1 }, first.clone());
        for turn in 0..repeat {
            calls.iter().for_each(|&call| reference(&mut expected, call, turn));
        }
        for options in [options(), options().__fuse_at_random(seed)] {
            let actual = results(&first, &calls, repeat, options);
            let wrong = actual.iter().zip(&expected).position(|(one, other)| one != other);
            assert_eq!(wrong, None, "seed {seed}, {calls:?}");
        }
    }
}
