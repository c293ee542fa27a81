//! Green Contexts are claimed, created and destroyed in order, whatever fails.

use std::sync::Arc;

use hsdk_core::__simulator::{Call, Simulator};
use hsdk_core::prelude::*;
use hsdk_core::{Capability, Code, Plan};

use crate::operators::{Contents, Sink, Source, Witness};
use crate::scenario::Manner;
use crate::step::step;

fn plan(options: Options, frames: u32, witness: &Witness) -> Plan {
    let contents = Contents { steps: 1, ..Contents::FRESH };
    let graph = graph! {
        let source = Source::<Device>::new(Contents::FRESH, frames, false);
        let member = step::<_, Device>(false);
        let sink = Sink::new(contents, Manner::OnGpu, Arc::clone(witness), Arc::default());
        source -> member -> sink;
        region work: cuda_graph { member }
        partition own { source }
        partition one { member }
        partition other { sink }
    };
    graph.compile(options.green_context("own", 0, 8)).unwrap()
}

#[test]
fn compile_only_asks_and_only_a_shared_stream_needs_no_events() {
    let simulator = Simulator::lazy();
    let plan = plan(simulator.options().streams(Streams::PerDevice), 20, &Witness::default());
    assert_eq!(simulator.census().kinds(), [Call::Describe]);
    assert_eq!(simulator.census().calls(Call::Describe), 1);

    plan.run().unwrap();
    let calls = [Call::Describe, Call::NewContext, Call::NewStream, Call::StreamWait];
    assert_eq!(calls.map(|call| simulator.census().calls(call)), [2, 2, 2, 2 * 20 - 1]);
}

#[test]
fn one_session_at_a_time_holds_a_device() {
    let (simulator, witness) = (Simulator::new(1), &Witness::default());
    let first = plan(simulator.options(), 100_000, witness).start().unwrap();
    let second = plan(simulator.options(), 1, witness).start().unwrap_err();
    assert_eq!(second.code(), Code::DeviceClaimed, "{second}");
    first.stop().unwrap();

    for _ in 0..100 {
        plan(simulator.options(), 1, witness).run().unwrap();
        assert_eq!(simulator.census().live, 0);
    }
}

#[test]
fn start_refuses_a_device_with_other_figures() {
    let simulator = Simulator::lazy();
    let run = |units| {
        let options = simulator.options().capability(0, Capability::new(132, 8, 8, units));
        plan(options, 1, &Witness::default()).run().map(drop).map_err(|error| error.code())
    };
    assert_eq!([run(14), run(15)], [Err(Code::DeviceChanged), Ok(())]);
}

#[test]
fn a_failure_at_any_step_leaves_nothing_behind() {
    let unharmed = Simulator::lazy();
    plan(unharmed.options(), 2, &Witness::default()).run().unwrap();

    let (mut creations, mut cleanups) = (0, 0);
    for call in unharmed.census().kinds() {
        for number in 0.. {
            let (simulator, witness) = (Simulator::lazy(), &Witness::default());
            let planned = plan(simulator.options(), 2, witness);
            let number = number + simulator.census().calls(call);
            simulator.fail_call(call, number);
            let (outcome, case) = (planned.run(), format!("{call:?} {number}"));
            assert_eq!(simulator.census().live, 0, "{case}");
            if simulator.census().calls(call) <= number {
                assert_eq!(outcome.unwrap().cleanup_errors, [""; 0], "{case}");
                break;
            }
            match call {
                Call::CloseContext => {
                    let report = outcome.unwrap().to_string();
                    assert!(report.contains("[HSDK0408] cleaning up"), "{case}: {report}");
                    cleanups += 1;
                }
                Call::NewContext | Call::NewStream => {
                    let error = outcome.unwrap_err();
                    assert_eq!(error.code(), Code::GreenContextFailed, "{case}: {error}");
                    assert_eq!(witness.lock().unwrap().starts, 0);
                    // The claim is gone too.
                    plan(simulator.options(), 2, witness).run().unwrap();
                    creations += 1;
                }
                _ => {
                    let error = outcome.unwrap_err().to_string();
                    assert!(error.contains("was made to fail"), "{case}: {error}");
                }
            }
        }
    }
    assert_eq!((creations, cleanups), (5, 2));
}
