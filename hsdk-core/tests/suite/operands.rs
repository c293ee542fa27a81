//! Operands that cannot be meant are refused.

use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Feed};

use crate::kit::*;

type Picture = Tensor<i32, Dyn2>;
type Record = fn(&mut Gpu<'_>, ReadView<'_, Picture>, WriteView<'_, Picture>) -> Result<()>;

#[operator(capture_eligible)]
#[input(input: Picture)]
#[output(output: Picture, shape = [input[1], input[0]])]
struct Turned(Record);

impl Capture for Turned {
    fn record(&self, io: TurnedPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.0(gpu, io.input, io.output)
    }
}

fn turned(record: Record) -> Result<Vec<Vec<i32>>, Error> {
    testing::run_operator(Turned(record), Feed::shaped([2, 3], [[1, 2, 3, 4, 5, 6]]), options())
}

#[test]
fn tensors_of_one_length_need_one_shape_unless_one_is_flat() {
    let parts = |name| [name, "[2, 3] and [3, 2]", "`Flat(..)`"];
    assert_fails(turned(|gpu, x, y| gpu.map(x, y, |x| x)), 310, &parts("`map`"));
    assert_fails(turned(|gpu, x, y| gpu.copy(x, y)), 310, &parts("`copy`"));
    assert_fails(
        turned(|gpu, x, y| gpu.map((&Buffer::zeros(6), x), y, |(a, b)| a + b)),
        310,
        &parts("`map`"),
    );

    let records: [Record; 3] = [
        |gpu, x, y| gpu.map(Flat(x), y, |x| x),
        |gpu, x, y| gpu.copy(x, Flat(y)),
        |gpu, x, y| {
            let row = Buffer::zeros(6);
            gpu.copy(x, &row).and_then(|()| gpu.map(&row, y, |x| x))
        },
    ];
    for record in records {
        assert_eq!(turned(record).unwrap(), [[1, 2, 3, 4, 5, 6]]);
    }
}

#[test]
fn two_results_cannot_go_to_one_output() {
    let twice = turned(|gpu, x, y| gpu.map(Flat(x), (y, y), |x| (x, -x)));
    assert_fails(twice, 310, &["one output twice"]);
    let clones = once(|cx| {
        let state = Buffer::<u8>::zeros(2);
        cx.gpu().map((), (&state, state.clone()), |()| (1.into(), 2.into()))
    });
    assert_fails(clones, 310, &["one output twice"]);
}

#[test]
fn an_integer_is_not_divided_by_a_host_zero() {
    let records: [Record; 3] = [
        |gpu, x, y| gpu.map(Flat(x), y, |x| x / 0),
        |gpu, x, y| gpu.map(Flat(x), y, |x| x % 0),
        |gpu, x, y| gpu.map(Flat(x), y, |x| x / Val::from(0_u8).cast::<i32>()),
    ];
    for record in records {
        assert_fails(turned(record), 310, &["a host value that is zero"]);
    }
    let floats = turned(|gpu, x, y| gpu.map(Flat(x), y, |x| (x.cast::<f32>() / 0.0).cast()));
    assert_eq!(floats.unwrap(), [[i32::MAX; 6]]);
}

#[test]
fn research_finds_a_zero_divisor_that_only_the_gpu_sees() {
    let research = || options().profile(Profile::Research);
    let run = |in_region, divide: fn(Val<u32>) -> Val<u32>| {
        let (member, frames) =
            (step(move |gpu, x, y| gpu.map(x, y, divide)), vec![vec![4, 2, 1], vec![3, 0, 6]]);
        if in_region {
            return through_region(frames, member, research()).map(|it| it.0);
        }
        testing::run_operator(member, Feed::new(frames), research())
    };
    for (in_region, code) in [(false, 310), (true, 302)] {
        assert_fails(run(in_region, |x| 12 / x + 1), code, &["by zero at element 1"]);
        let guarded = run(in_region, |x| x.eq(0).select(99, 12 / x));
        assert_eq!(guarded.unwrap(), [[3, 6, 12], [4, 99, 2]]);
    }
}

#[test]
fn an_extra_axis_of_length_one_makes_no_other_shape() {
    #[operator(capture_eligible)]
    #[input(input: Tensor<i32, Dyn3>)]
    #[output(output: Picture, shape = [2, 3])]
    struct Grey;

    impl Capture for Grey {
        fn record(&self, io: GreyPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map(io.input, io.output, |x| x)
        }
    }

    let grey = |extents| {
        testing::run_operator(Grey, Feed::shaped(extents, [[1, 2, 3, 4, 5, 6]]), options())
    };
    assert_eq!(grey([2, 3, 1]).unwrap(), [[1, 2, 3, 4, 5, 6]]);
    assert_fails(grey([3, 2, 1]), 310, &["[3, 2, 1] and [2, 3]"]);
}
