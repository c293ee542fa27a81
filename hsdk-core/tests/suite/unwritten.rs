//! A published frame holds what was made for it.

use std::sync::atomic::{AtomicU32, Ordering};

use hsdk_core::prelude::*;

use crate::kit::*;

type Script = fn(&Sample<Row>, &mut Loan<Row>, &mut Activation<'_>) -> Result<()>;

macro_rules! scripted {
    ($name:ident $(, $option:ident)?) => {
        #[operator]
        #[input(input: Row)]
        #[output(result: Row $(, $option)?)]
        struct $name(Script);

        impl Compute for $name {
            fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
                let (sample, mut loan) = (io.input.receive()?, io.result.loan()?);
                self.0(&sample, &mut loan, cx)?;
                io.result.emit(loan)
            }
        }
    };
}

scripted!(Strict);
scripted!(Keeping, keep_contents);

fn outside(stage: impl Stage<Row, Row>, results: &Log<Vec<u32>>) -> Result<(), Error> {
    let graph = graph! {
        let source = feed(frames(6));
        let stage = stage;
        let sink = collect(results);
        source -> stage -> sink;
    };
    try_run(graph, options()).map(drop)
}

#[test]
fn a_loan_must_be_written_for_each_frame_before_it_is_read_or_emitted() {
    let results = Log::new();
    // By the fifth frame the slot has been written, but for an earlier one.
    let tires = Strict(|x, y, cx| if cx.index() < 4 { cx.gpu().copy(x, y) } else { Ok(()) });
    assert_fails(
        outside(tires, &results),
        314,
        &["`stage`", "output `result` is emitted", "`keep_contents`"],
    );
    assert_eq!(results.take(), frames(4));

    let reads: [Script; 3] = [
        |x, y, cx| cx.gpu().map((x, &*y), &*y, |(x, y)| x + y),
        |_, y, cx| cx.gpu().copy(y, Buffer::zeros(3)),
        |_, y, cx| cx.download(y).map(drop),
    ];
    for read in reads {
        assert_fails(outside(Strict(read), &results), 314, &["`stage`", "output `result` is read"]);
    }
    let onto_itself = Strict(|_, y, cx| cx.gpu().copy(&*y, &*y));
    assert_fails(outside(onto_itself, &results), 314, &["is emitted"]);
    assert!(results.take().is_empty());
}

#[test]
fn a_record_that_returns_early_publishes_nothing() {
    let (calls, results) = (AtomicU32::new(0), Log::new());
    // The first call finds its kernels.
    let tires =
        step(
            move |gpu, x, y| {
                if calls.fetch_add(1, Ordering::Relaxed) < 3 { gpu.copy(x, y) } else { Ok(()) }
            },
        );
    assert_fails(outside(tires, &results), 314, &["`stage`", "output `output` is emitted"]);
    assert_eq!(results.take(), frames(2));
}

#[test]
fn a_member_must_write_its_output_before_anything_lasting_is_made_of_it() {
    let state = Buffer::<u32>::zeros(3);
    let [one, other] = [(); 2].map(|()| state.clone());
    for (member, used) in [
        (step(move |gpu, x, _| gpu.copy(x, &one)), "emitted"),
        (step(|gpu, x, y| gpu.map((x, y), y, |(x, y)| x + y)), "read"),
        (step(move |gpu, x, y| gpu.copy(y, &other).and_then(|()| gpu.copy(x, y))), "read"),
    ] {
        let output = format!("output `output` is {used}");
        assert_fails(
            through_region(frames(1), member, options()),
            314,
            &["region `work`", "member `member`", &output],
        );
    }
}

#[test]
fn keep_contents_gives_the_slot_as_it_is() {
    #[operator(capture_eligible)]
    #[input(input: Row)]
    #[output(sum: Row, keep_contents)]
    #[output(unused: Row)]
    struct Sum;

    impl Capture for Sum {
        fn record(&self, io: SumPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map((io.input, io.sum), io.sum, |(x, sum)| x + sum)
        }
    }

    let results = Log::new();
    outside(Keeping(|_, _, _| Ok(())), &results).unwrap();
    assert_eq!(results.take(), [[0; 3]; 6]);

    for profile in [Profile::Standard, Profile::Research] {
        let graph = graph! {
            let source = feed([vec![1], vec![2], vec![3]]);
            let sum = Sum;
            let sink = collect(&results);
            source -> sum;
            sum.sum -> sink;
            region work: cuda_graph { sum }
        };
        try_run(graph, options().profile(profile)).unwrap();
        assert_eq!(results.take(), [[1], [3], [6]]);
    }

    // Outside a region too, an unconnected output need not be written.
    let report = run(graph! { let source = feed(frames(2)); let sum = Sum; source -> sum; });
    assert_eq!(counts(&report, "sum").activations, 2);
}

#[test]
fn a_scratch_tensor_is_new_in_each_iteration() {
    let graph = graph! {
        let source = feed(frames(1));
        let member = step::<u32>(|gpu, x, y| {
            let sums = gpu.scratch([3])?;
            if gpu.iteration() == 0 {
                gpu.fill(&sums, 0)?;
            }
            gpu.map((x, &sums), (y, &sums), |(x, sum)| (x + sum, x + sum))
        });
        source -> member;
        region work: cuda_graph(repeat = 2) { member }
    };
    assert_fails(try_run(graph, options()), 314, &["member `member`", "scratch tensor"]);
}
