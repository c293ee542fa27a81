//! Whichever call to the device fails, the run ends with that error and leaves nothing behind.

use std::collections::BTreeSet;
use std::time::Duration;

use hsdk_core::__simulator::{Call, Simulator};
use hsdk_core::prelude::*;

use crate::operators::{Frame, LEN};
use crate::random_graphs::seeds;
use crate::scenario::{Interruption, Role, Scenario};

/// A scenario that is over after a few hundred calls, and restarts early if it does.
fn brief(seed: u64) -> Scenario {
    let mut scenario = Scenario::random(seed);
    for node in &mut scenario.nodes {
        if let Role::Source { frames, .. } = &mut node.role {
            *frames = 3;
        }
    }
    // How often a spinning thread asks is up to Linux.
    scenario.spinning_partition = None;
    scenario.interruptions.iter_mut().for_each(|(when, _)| *when %= 2);
    scenario
}

/// The first seeds, and the first that restart an operator, have Green Contexts, or loop.
fn scenarios() -> BTreeSet<u64> {
    let kinds: [fn(&Scenario) -> bool; 3] = [
        |it| it.interruptions.iter().any(|(_, what)| matches!(what, Interruption::Restart(_))),
        |it| it.nodes.iter().any(|node| it.green_partitions.contains(&node.partition)),
        |it| it.nodes.iter().any(|node| matches!(node.role, Role::Region { trips: Some(_), .. })),
    ];
    let special = kinds.into_iter().flat_map(|is| (0..).filter(move |&it| is(&brief(it))).take(2));
    seeds(0..6).chain(special).collect()
}

#[test]
fn each_call_may_fail() {
    for seed in scenarios() {
        let unharmed = Simulator::new(seed);
        brief(seed).run(unharmed.options()).0.unwrap();
        unharmed.census().kinds().into_iter().for_each(|call| fail_in_turn(seed, call));
    }
}

/// Runs a scenario once for each call of this kind that it makes.
fn fail_in_turn(seed: u64, call: Call) {
    let scenario = brief(seed);
    for number in 0.. {
        let simulator = Simulator::new(seed);
        simulator.fail_call(call, number);
        let (outcome, witnesses) = scenario.run(simulator.options());
        let (census, case) = (simulator.census(), format!("seed {seed}, {call:?} {number}"));

        assert_eq!((census.live, census.uses_after_free), (0, 0), "{case}");
        for diary in witnesses.iter().map(|witness| witness.lock().unwrap()) {
            assert_eq!(diary.starts, diary.stops, "{case}");
        }
        if census.calls(call) <= number {
            assert_eq!(outcome.unwrap().cleanup_errors, [""; 0]);
            break;
        }
        let message = outcome.map_or_else(|it| it.to_string(), |it| it.cleanup_errors.concat());
        assert!(message.contains("was made to fail"), "{case}: {message}");
        assert!(names_the_place(&message), "{case}: {message}");
    }
}

/// An operator or a region. Calls that belong to none, and the wait for a stream that has no work
/// left, name their partition or device.
fn names_the_place(message: &str) -> bool {
    use Call::{
        CloseContext, Describe, HostWait, NewContext, NewEvent, NewExecutor, NewStream, Open,
    };
    let general =
        [Describe, Open, NewContext, CloseContext, NewStream, NewEvent, NewExecutor, HostWait];
    let is_general = general.iter().any(|call| message.contains(&format!(" {call:?} ")));
    let has = |parts: [&str; 2]| parts.iter().any(|part| message.contains(part));
    has(["`n", "`r"]) || (is_general && has(["partition `p", "device 0"]))
}

#[operator(capture_eligible)]
#[input(input: Frame<Device>)]
struct Stray(Kernel<(*const u32,)>);

impl Capture for Stray {
    fn record(&self, io: StrayPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        // SAFETY: only its twin runs.
        unsafe { gpu.launch(&self.0, LaunchConfig::covering(1), (io.input,)) }
    }
}

#[test]
fn a_fault_that_nobody_waits_for_ends_the_run_and_names_its_region() {
    let (inlet, frames) = TensorInlet::<u32, Shape1<LEN>, Device>::new([LEN], 1);
    let graph = graph! {
        let source = inlet;
        let member = Stray(Kernel::cuda_c("stray", "").host_twin(|_, _| panic!("out of bounds")));
        source -> member;
        region work: cuda_graph { member }
    };
    let simulator = Simulator::lazy();
    let session = graph.compile(simulator.options()).unwrap().start().unwrap();
    frames.send(vec![0; LEN]).unwrap();
    while simulator.census().pending == 0 {
        std::thread::yield_now();
    }
    simulator.catch_up();
    let message = session.wait_timeout(Duration::from_mins(1)).unwrap_err().to_string();
    assert!(message.starts_with("[HSDK0305] the GPU work failed"), "{message}");
    assert!(message.contains("out of bounds") && message.contains("region `work`"), "{message}");
    assert!(frames.send(vec![0; LEN]).is_err());
}
