//! A host value that capture has frozen cannot change unnoticed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hsdk_core::prelude::*;
use hsdk_core::{Receiver, Sender, Session, testing};

use crate::kit::*;

const CHANGED: &[&str] = &["region `work`", "member `member`", "recording again gave"];

fn adding(addend: &Arc<AtomicU32>) -> Step<u32> {
    let addend = Arc::clone(addend);
    step(move |gpu, x, y| gpu.map(x, y, |x| x + addend.load(SeqCst)))
}

struct Rig(Session, Sender<Vec<u32>>, Receiver<Row>);

impl Rig {
    fn new(member: Step<u32>, options: Options) -> Self {
        let ((inlet, frames), (outlet, results)) =
            (TensorInlet::<u32, Dyn1, Device>::new([1], 1), Outlet::new());
        let graph = graph! {
            let source = inlet;
            let member = member;
            let sink = outlet;
            source -> member -> sink;
            region work: cuda_graph { member }
        };
        Self(graph.compile(options).unwrap().start().unwrap(), frames, results)
    }

    /// `None` once the run has failed.
    fn ask(&self) -> Option<u32> {
        self.1.send(vec![0]).ok()?;
        Some(self.2.receive()?.to_vec().unwrap()[0])
    }
}

#[test]
fn a_change_is_found_after_one_of_the_first_launches() {
    for dispatch in DISPATCHES {
        let addend = Arc::new(AtomicU32::new(7));
        let rig = Rig::new(adding(&addend), options().dispatch(dispatch));
        addend.store(8, SeqCst);
        assert_eq!([rig.ask(), rig.ask()], [Some(7), None]);
        assert_fails(rig.0.wait(), 306, CHANGED);
    }
}

#[test]
fn a_later_change_is_found_while_the_run_goes_on() {
    let addend = Arc::new(AtomicU32::new(7));
    let rig = Rig::new(adding(&addend), options());
    (0..20).for_each(|_| assert_eq!(rig.ask(), Some(7)));
    addend.store(8, SeqCst);
    // No further frame is needed for that.
    rig.ask();
    assert_fails(rig.0.wait(), 306, CHANGED);
}

#[test]
fn real_time_compares_only_at_the_start_and_at_the_end() {
    let (calls, addend) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(7)));
    let (counted, own) = (Arc::clone(&calls), Arc::clone(&addend));
    let member = step(move |gpu, x, y| {
        counted.fetch_add(1, SeqCst);
        gpu.map(x, y, |x| x + own.load(SeqCst))
    });
    let rig = Rig::new(member, options().profile(Profile::RealTime));
    addend.store(8, SeqCst);
    let began = Instant::now();
    while began.elapsed().as_millis() < 700 {
        assert_eq!(rig.ask(), Some(7));
    }
    assert_eq!(calls.load(SeqCst), 2);
    assert_fails(rig.0.stop(), 306, CHANGED);
}

#[test]
fn every_kind_of_difference_counts() {
    type Record = fn(u32, &mut Gpu<'_>, ReadView<'_, Row>, WriteView<'_, Row>) -> Result<()>;
    static PARAM: std::sync::LazyLock<DeviceParam<u32>> =
        std::sync::LazyLock::new(|| DeviceParam::new(0));
    let records: [Record; 7] = [
        |call, gpu, _, y| gpu.fill(y, call),
        |call, gpu, x, y| (0..=call).try_for_each(|_| gpu.copy(x, y)),
        |call, gpu, _, y| gpu.copy(Buffer::from_slice(&[call; 3]), y),
        |call, gpu, x, y| gpu.map((x, &DeviceParam::new(call)), y, |(x, it)| x + it),
        |call, gpu, x, y| gpu.copy(x, y).map(|()| PARAM.set(call)),
        |call, gpu, x, y| gpu.copy(x, y).map(|()| y.set_flags(call)),
        |call, gpu, x, y| if call == 0 { gpu.copy(x, y) } else { Err("used up".into()) },
    ];
    for record in records {
        let calls = AtomicU32::new(0);
        let member = step(move |gpu, x, y| record(calls.fetch_add(1, SeqCst), gpu, x, y));
        assert_fails(through_region(frames(1), member, options()), 306, CHANGED);
    }
}

#[test]
fn a_buffer_that_is_swapped_for_one_like_it_is_a_change() {
    let state = Arc::new(Mutex::new(Buffer::<u32>::zeros(1)));
    let own = Arc::clone(&state);
    let count = step(move |gpu, _, y| {
        let count = &*own.lock().unwrap();
        gpu.map(count, (y, count), |count| (count, count + 1))
    });
    let rig = Rig::new(count, options());
    assert_eq!(rig.ask(), Some(0));
    *state.lock().unwrap() = Buffer::zeros(1);
    assert_fails(rig.0.stop(), 306, CHANGED);
}

#[test]
fn what_record_makes_anew_or_sets_again_is_no_change_and_has_no_effect() {
    let (gain, lazy) = (DeviceParam::new(0_u32), std::sync::OnceLock::new());
    let own = gain.clone();
    let member = step(move |gpu, x, y| {
        own.set(1);
        let kernel =
            Kernel::<(*mut u32,)>::cuda_c("nop", r#"extern "C" __global__ void nop(unsigned*) {}"#);
        let (table, offset) =
            (Buffer::from_slice(&[10]), lazy.get_or_init(|| Buffer::from_slice(&[3])));
        gpu.map((x, &table, offset, &own, &DeviceParam::new(2)), y, |(x, a, b, gain, c)| {
            x + a * gain + b + c
        })?;
        // SAFETY: it touches nothing.
        unsafe { gpu.launch(&kernel.host_twin(|_, _| {}), LaunchConfig::covering(1), (y,)) }
    });
    let rig = Rig::new(member, options());
    assert_eq!(rig.ask(), Some(15));
    gain.set(2);
    (0..6).for_each(|_| assert_eq!(rig.ask(), Some(25)));
    rig.0.stop().unwrap();
}

#[test]
fn the_test_kit_finds_a_value_that_changes_for_one_frame() {
    let build = || {
        let calls = AtomicU32::new(0);
        graph! {
            let source = feed(frames(20));
            let member = step(move |gpu, _, y| gpu.fill(y, u32::from(calls.fetch_add(1, SeqCst) == 12)));
            source -> member;
            region work: cuda_graph { member }
        }
    };
    let panic = catch_unwind(AssertUnwindSafe(|| {
        testing::assert_same_captured_and_ordinary(build, options())
    }));
    assert!(panic.unwrap_err().downcast_ref::<String>().unwrap().contains("HSDK0306"));
}

#[test]
fn a_choice_between_two_tensors_that_record_makes_is_compared() {
    let calls = AtomicU32::new(0);
    let choosing = step(move |gpu, x, y| {
        let stages = [gpu.scratch([3])?, gpu.scratch([3])?];
        gpu.map(x, (&stages[0], &stages[1]), |x| (x + 1, x + 2))?;
        gpu.copy(&stages[usize::from(calls.fetch_add(1, SeqCst) > 0)], y)
    });
    assert_fails(through_region(frames(2), choosing, options()), 306, CHANGED);
}

#[test]
fn a_buffer_that_record_makes_is_new_in_each_frame_unless_it_is_kept() {
    let adding = |is_kept: bool| {
        let kept = std::sync::OnceLock::new();
        step(move |gpu, x, y| {
            let new = || Buffer::from_slice(&[100, 200, 300]);
            let (sums, scratch) =
                (if is_kept { kept.get_or_init(new).clone() } else { new() }, gpu.scratch([3])?);
            gpu.map((x, &sums), (&sums, &scratch), |(x, sum)| (x + sum, x + sum))?;
            gpu.copy(&scratch, y)
        })
    };
    for dispatch in DISPATCHES {
        let second = |is_kept| {
            through_region(frames(2), adding(is_kept), options().dispatch(dispatch))
                .unwrap()
                .0
                .remove(1)
        };
        assert_eq!([second(false), second(true)], [[103, 204, 305], [103, 205, 307]]);
    }
}

#[test]
fn a_written_buffer_that_record_makes_anew_and_keeps_is_refused() {
    let keeping = |is_written: bool| {
        let latest = Mutex::new(None);
        step(move |gpu, x, y| {
            let sums = Buffer::from_slice(&[100, 200, 300]);
            gpu.map((x, &sums), y, |(x, sum)| x + sum)?;
            if is_written {
                gpu.copy(y, &sums)?;
            }
            *latest.lock().unwrap() = Some(sums);
            Ok(())
        })
    };
    let parts = ["makes a new buffer in each call", "`setup`"];
    assert_fails(through_region(frames(2), keeping(true), options()), 306, &parts);
    assert_eq!(through_region(frames(2), keeping(false), options()).unwrap().0[1], [103, 204, 305]);
}

#[test]
fn state_that_is_made_anew_is_refused_before_its_first_frame() {
    let (held, log) = (Mutex::new(None), Log::new());
    let graph = graph! {
        let source = feed(frames(2));
        let member = step::<u32>(move |gpu, x, y| {
            let sums = Buffer::from_slice(&[1, 2, 3]);
            gpu.map((x, &sums), (&sums, y), |(x, sum)| (x + sum, x + sum))?;
            *held.lock().unwrap() = Some(sums);
            Ok(())
        });
        let sink = collect(&log);
        source -> member -> sink;
        region work: cuda_graph(until = DeviceFlag::new(), limit = 3) { member }
    };
    assert_fails(try_run(graph, options()), 306, &["makes a new buffer in each call"]);
    assert_eq!(log.take(), [[0; 0]; 0]);
}

#[test]
fn a_buffer_that_is_made_anew_is_refused_once_another_operator_writes_it() {
    let held = std::sync::Arc::new(Mutex::new(Buffer::<u32>::zeros(3)));
    let shared = held.clone();
    let graph = graph! {
        let source = feed(frames(2));
        let member = step::<u32>(move |gpu, x, y| {
            let addends = Buffer::from_slice(&[1, 2, 3]);
            gpu.map((x, &addends), y, |(x, addend)| x + addend)?;
            *held.lock().unwrap() = addends;
            Ok(())
        });
        let writer = sink::<Row>(move |_, cx| cx.gpu().fill(&*shared.lock().unwrap(), 1000));
        source -> member -> writer;
        region work: cuda_graph { member }
    };
    assert_fails(try_run(graph, options()), 306, &["makes a new buffer in each call"]);
}

#[test]
fn work_that_only_the_trial_of_record_would_get_is_refused() {
    let run = |fills: bool| {
        let (held, log) = (Mutex::new(None::<Buffer<u32>>), Log::new());
        let graph = graph! {
            let source = feed(frames(2));
            let lazy = step::<u32>(move |gpu, x, y| {
                let mut held = held.lock().unwrap();
                let is_first = held.is_none();
                let sums = &*held.get_or_insert_with(|| Buffer::zeros(3));
                if is_first && fills {
                    gpu.fill(sums, 100)?;
                }
                gpu.map((x, sums), (y, sums), |(x, sum)| (x + sum, x + sum))
            });
            let sink = collect(&log);
            source -> lazy -> sink;
        };
        try_run(graph, options()).map(|_| log.take())
    };
    assert_fails(run(true), 306, &["`lazy`", "first call", "`setup`"]);
    assert_eq!(run(false).unwrap(), [[0, 1, 2], [3, 5, 7]]);
}
