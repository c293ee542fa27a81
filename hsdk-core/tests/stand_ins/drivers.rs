//! Stubs, newer drivers, integrated GPUs and Green Contexts.

use std::thread;

use hsdk_core::prelude::*;
use hsdk_cuda::{self as cuda, Conditional, Context, Stream};

use crate::machine::Machine;
use crate::scenarios::{one_copy, run};

#[test]
fn a_stub_under_the_linkers_name_does_not_hide_the_driver() {
    let mut machine = Machine::new(|| {
        assert_eq!(Backend::detect(), Backend::Cuda);
        one_copy()
    });
    machine.stub("libcuda.so").run().succeeds();
}

#[test]
fn a_stub_under_the_drivers_name_is_named() {
    let mut machine = Machine::new(one_copy);
    let fault = format!("{} is the CUDA toolkit's stub", machine.path("libcuda.so.1").display());
    machine.stub("libcuda.so.1").run().fails(&["HSDK0308", &fault]);
}

#[test]
fn a_stub_that_cudarc_has_loaded_is_named() {
    #[operator(trigger = on_spin)]
    struct Bridged;

    impl Compute for Bridged {
        fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
            cx.cudarc_context().map(drop)
        }

        fn compute(&mut self, _: BridgedPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            cx.request_completion();
            Ok(())
        }
    }

    let mut machine = Machine::new(|| run(graph! { let bridged = Bridged; }));
    let fault = format!("{} is the CUDA toolkit's stub", machine.path("libcuda.so").display());
    machine.stub("libcuda.so").run().fails(&[&fault]);
}

fn context() -> cuda::Result<Context> {
    Context::primary(cuda::Device::new(0)?)
}

#[test]
fn a_status_from_a_newer_driver_keeps_its_number() {
    let mut machine = Machine::new(|| Ok(Stream::new(&context()?)?.is_idle().map(drop)?));
    for status in [9, 4242, u32::MAX] {
        let fault = format!("cuStreamQuery failed with CUDA error {status}: unknown error");
        machine.set("STATUS", status).run().fails(&[&fault]);
    }
}

#[test]
fn nodes_from_a_newer_driver_are_admitted() {
    let mut machine = Machine::new(one_copy);
    machine.set("MEMORY_TYPE", 77).run().succeeds();
    machine.set("NODE_TYPE", 77).run().succeeds();
}

#[test]
fn a_function_that_the_driver_lacks_is_an_error() {
    let mut machine = Machine::new(|| Ok(cuda::Device::new(0)?.uuid().map(drop)?));
    machine.run().fails(&["cuDeviceGetUuid_v2", "needs a newer driver"]);
}

#[test]
fn an_integrated_gpu_has_the_hosts_memory() {
    let mut machine = Machine::new(one_copy);
    machine.set("FREE", 1000).run().fails(&["HSDK0112", "but 1000 are free"]);
    machine.set("INTEGRATED", 1).run().succeeds();
}

#[test]
fn threads_take_turns_to_name_a_green_context() {
    let mut machine = Machine::new(|| {
        let green = context()?.green(&[])?;
        let make_streams = || (0..50).try_for_each(|_| Stream::new(&green).map(drop));
        let make_conditionals = || {
            let capture = cuda::Capture::begin(&green)?;
            (0..20).try_for_each(|_| {
                capture.conditional(Conditional::If, capture.condition(true)?, |_| ())
            })
        };
        // These are kept, since dropping one would wait for the capture to end.
        let keep_streams = || (0..50).map(|_| Stream::new(&green)).collect::<Result<Vec<_>, _>>();
        thread::scope(|scope| {
            let others = [scope.spawn(make_streams), scope.spawn(|| keep_streams().map(drop))];
            make_conditionals()?;
            others.into_iter().try_for_each(|other| Ok(other.join().unwrap()?))
        })
    });
    machine.run().succeeds();
}
