//! `until` and `only_if`: decisions that the GPU takes within one launch.

use hsdk_core::prelude::*;

use crate::kit::*;

fn every_way() -> [Options; 4] {
    [
        options(),
        options().partition("main", Binding::new().wait(Wait::Spin)),
        options().dispatch(Dispatch::Ordinary),
        options().profile(Profile::Research),
    ]
}

/// Adds its input to a sum in each iteration, which starts afresh with each launch, and raises the flag
/// once that has reached 100.
fn sum_to_100(flag: &DeviceFlag) -> Step<u32> {
    let (flag, sum) = (flag.clone(), Buffer::<u32>::zeros(1));
    step(move |gpu, input, output| {
        let is_first = gpu.iteration() == 0;
        gpu.map((input, &sum, flag.trips()), (output, &sum, &flag), |(x, sum, trips)| {
            let sum = (trips.eq(0) & is_first).select(0, sum) + x;
            (sum, sum, sum.ge(100).cast())
        })
    })
}

macro_rules! summing {
    ($flag:ident, $results:ident, $($options:tt)*) => {
        graph! {
            let source = feed_in::<Pinned, _>([1000, 30, 1, 50].map(|x| vec![x]));
            let upload = Upload::new();
            let member = sum_to_100(&$flag);
            let download = Download::new();
            let sink = collect(&$results);
            source -> upload -> member -> download -> sink;
            region work: cuda_graph($($options)*) { upload, member, download }
        }
    };
}

#[test]
fn until_runs_at_least_once_and_ends_with_the_flag_or_the_limit() {
    for options in every_way() {
        let (flag, results) = (DeviceFlag::new(), Log::new());
        let report = try_run(summing!(flag, results, until = flag, limit = 10), options).unwrap();
        assert_eq!(
            (results.take().concat(), report.regions[0].launches),
            (vec![1000, 120, 10, 100], 4)
        );
        assert_eq!(once(move |cx| cx.download(flag.trips())).unwrap(), [2]);
    }
}

#[test]
fn a_trip_is_the_whole_repeated_chain_also_in_several_slots() {
    for (slots, fuse) in [(1, true), (1, false), (3, true)] {
        let (flag, results) = (DeviceFlag::new(), Log::new());
        run(summing!(
            flag,
            results,
            repeat = 3,
            until = flag,
            limit = 5_u8,
            slots = slots,
            fuse = fuse
        ));
        assert_eq!(results.take().concat(), [3000, 180, 15, 150]);
    }
}

/// Raises the flag for each odd value, and passes the value on.
fn pick_odd(flag: &DeviceFlag) -> Step<u32> {
    let flag = flag.clone();
    step(move |gpu, input, output| gpu.map(input, (output, &flag), |x| (x, x & 1)))
}

#[test]
fn a_frame_that_only_if_skips_is_counted_and_not_delivered() {
    for options in every_way() {
        let (odd, results) = (DeviceFlag::new(), Log::new());
        let graph = graph! {
            let source = feed([2, 3, 4, 6, 7, 8].map(|x| vec![x]));
            let picker = pick_odd(&odd);
            let member = affine(10, 0);
            let download = Download::new();
            let sink = collect(&results);
            source -> picker -> member -> download -> sink;
            region work: cuda_graph(only_if = odd) { member, download }
        };
        let report = try_run(graph, options).unwrap();
        assert_eq!(results.take().concat(), [30, 70]);
        assert_eq!((report.regions[0].launches, report.regions[0].skipped), (6, 4));
    }
}

#[test]
fn a_loop_may_stand_behind_a_gate() {
    for options in every_way() {
        let (odd, done, results) = (DeviceFlag::new(), DeviceFlag::new(), Log::new());
        let graph = graph! {
            let source = feed([45, 20, 7].map(|x| vec![x]));
            let picker = pick_odd(&odd);
            let member = sum_to_100(&done);
            let sink = collect(&results);
            source -> picker -> member -> sink;
            region work: cuda_graph(only_if = odd, until = done, limit = 99) { member }
        };
        try_run(graph, options).unwrap();
        assert_eq!(results.take().concat(), [135, 105]);
    }
}

#[test]
fn what_only_values_show_is_refused_by_compile() {
    let (flag, results) = (DeviceFlag::new(), Log::new());
    let plan = |limit: i64, slots: u8| {
        summing!(flag, results, until = flag, limit = limit, only_if = flag, slots = slots)
            .compile(options())
    };
    assert!(plan(7, 1).unwrap().to_string().contains("cuda_graph(until, limit = 7, only_if)"));
    assert_fails(plan(0, 1), 206, &["region `work`", "`limit` must be at least 1"]);
    assert_fails(plan(1 << 32, 1), 112, &["`limit` is 4294967296"]);
    assert_fails(plan(1, 2), 206, &["`only_if`", "remove `slots`"]);
}

/// Copies its input afresh, adds one, and copies that out. It neither is an `Upload` nor has one.
#[operator(capture_eligible)]
#[input(input: Row<u32, Pinned>)]
#[output(output: Row<u32, Pinned>, keep_contents)]
#[output(scratch: Row)]
struct CopyAndAdd {
    /// Whether it also adds the output of the trip before.
    accumulates: bool,
}

impl Capture for CopyAndAdd {
    fn record(&self, io: CopyAndAddPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(io.input, io.scratch)?;
        gpu.map(io.scratch, io.scratch, |x| x + 1)?;
        if self.accumulates {
            gpu.map((io.scratch, io.output), io.scratch, |(x, earlier)| x + earlier)?;
        }
        gpu.copy(io.scratch, io.output)
    }
}

#[test]
fn a_members_own_copies_from_and_to_pinned_memory_are_made_in_each_trip() {
    let [captured, _, ordinary, _] = every_way();
    for (options, fuse) in [(captured.clone(), true), (captured, false), (ordinary, false)] {
        for (accumulates, expected) in [(false, [11, 21]), (true, [55, 105])] {
            let (never, results) = (DeviceFlag::new(), Log::new());
            let graph = graph! {
                let source = feed_in::<Pinned, _>([vec![10, 20]]);
                let member = CopyAndAdd { accumulates };
                let sink = collect(&results);
                source -> member;
                member.output -> sink;
                region work: cuda_graph(until = never, limit = 5, fuse = fuse) { member }
            };
            try_run(graph, options.clone()).unwrap();
            assert_eq!(results.take(), [expected]);
        }
    }
}

#[test]
fn a_result_at_the_limit_is_flagged_and_counted() {
    for (options, slots) in every_way().into_iter().flat_map(|it| [(it.clone(), 1), (it, 3)]) {
        let (flag, results) = (DeviceFlag::new(), Log::new());
        // The second reaches 100 in the last trip that it may make.
        let graph = graph! {
            let source = feed([1000, 25, 1, 24, 50].map(|x| vec![x]));
            let member = sum_to_100(&flag);
            let sink = noting(&results, |it: Sample<Row>| (it.to_vec().unwrap()[0], it.metadata().flags));
            source -> member -> sink;
            region work: cuda_graph(until = flag, limit = 4, slots = slots) { member }
        };
        let report = try_run(graph, options).unwrap();
        let cut = Metadata::AT_LIMIT;
        assert_eq!(results.take(), [(1000, 0), (100, 0), (4, cut), (96, cut), (100, 0)]);
        assert!(
            report.regions[0].at_limit == 2 && report.to_string().contains("ended at the limit")
        );
    }
}

#[test]
fn skips_are_counted_without_an_egress_and_leave_gaps_in_the_ids_of_a_source() {
    #[operator(capture_eligible, trigger = on_spin, complete_after = 4)]
    #[output(output: Row, shape = [1])]
    struct Source;

    impl Capture for Source {
        fn record(&self, io: SourcePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.fill(io.output, 1)
        }
    }

    let (odd, ids) = (DeviceFlag::new(), Log::new());
    let report = run(graph! {
        let source = feed([2, 3, 4].map(|x| vec![x]));
        let picker = pick_odd(&odd);
        let member = affine(1, 0);
        source -> picker -> member;
        region work: cuda_graph(only_if = odd) { member }
    });
    assert_eq!((report.regions[0].launches, report.regions[0].skipped), (3, 2));

    let flag = DeviceFlag::new();
    let own = flag.clone();
    let graph = graph! {
        let toggle = repeat(4, move |cx| { let is_odd = u32::from(cx.index() % 2 == 1); cx.gpu().fill(&own, is_odd) });
        let source = Source;
        let sink = noting(&ids, |it: Sample<Row>| it.metadata().frame_id);
        source -> sink;
        region work: cuda_graph(only_if = flag) { source }
    };
    hsdk_core::testing::Stepper::start(graph, options()).unwrap().advance(HOUR).unwrap();
    assert_eq!(ids.take(), [1, 3]);
}
