//! Wherever users' code panics, the run ends with the operator's name, and what was started is stopped.

use hsdk_core::prelude::*;

use crate::kit::*;

#[derive(Clone)]
struct Fuse(&'static str);

impl Fuse {
    fn at<T>(&self, place: &str, value: T) -> T {
        assert!(self.0 != place, "blown in {place}");
        value
    }
}

/// A value whose destructor may panic.
struct Parcel(Fuse);

impl Drop for Parcel {
    fn drop(&mut self) {
        self.0.at("a kept value's drop", ());
    }
}

#[operator(
    trigger = on_spin(self.fuse.at("trigger", true)),
    complete_after = self.fuse.at("complete_after", 2),
    max_start_delay = self.fuse.at("max_start_delay", HOUR)
)]
#[output(output: Row, shape = [self.fuse.at("shape", 3)], keep_contents)]
struct Fragile {
    fuse: Fuse,
    hooks: Log<&'static str>,
    kept: Option<Parcel>,
}

impl Compute for Fragile {
    fn setup(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.fuse.at("setup", Ok(()))
    }

    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.hooks.push(self.fuse.at("start", "start"));
        Ok(())
    }

    fn compute(&mut self, mut io: FragilePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.kept.get_or_insert_with(|| Parcel(self.fuse.clone()));
        let loan = self.fuse.at("compute", io.output.loan()?);
        cx.gpu().map(&loan, &loan, |x| self.fuse.at("map", x))?;
        io.output.emit(loan)
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.hooks.push("stop");
        self.fuse.at("stop", Ok(()))
    }
}

#[test]
fn a_panic_in_any_hook_or_expression_names_its_operator() {
    let before_start = ["shape", "setup", "start"];
    let after = ["complete_after", "max_start_delay", "trigger", "compute", "map", "stop"];
    for place in before_start.into_iter().chain(after).chain(["a kept value's drop"]) {
        let hooks = Log::new();
        let graph = graph! {
            let fragile = Fragile { fuse: Fuse(place), hooks: hooks.clone(), kept: None };
            let member = affine(1, 0);
            fragile -> member;
            region work: cuda_graph { member }
        };
        let message = try_run(graph, options()).expect_err(place).to_string();
        assert!(message.contains("`fragile") && message.contains(place), "{place}: {message}");
        let expected = if before_start.contains(&place) { &[][..] } else { &["start", "stop"] };
        assert_eq!(hooks.take(), expected, "{place}");
    }
    assert_eq!(through_region(frames(1), affine(1, 0), options()).unwrap().0, frames(1));
}

#[test]
fn a_queued_value_that_panics_at_tear_down_names_its_consumer() {
    #[operator(trigger = on_spin)]
    #[output(output: Parcel)]
    struct Post;

    impl Compute for Post {
        fn compute(&mut self, mut io: PostPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            cx.request_stop();
            io.output.emit(Parcel(Fuse("a kept value's drop")))
        }
    }

    let graph = graph! {
        let source = Post;
        let reader = sink::<Parcel>(|_, _| Err("the stop comes first".into()));
        source -> reader;
    };
    assert_fails(try_run(graph, options()), 310, &["dropping `reader`", "blown"]);
}

#[test]
fn a_destructors_panic_does_not_hide_why_start_up_failed() {
    let fuse = Fuse("a kept value's drop");
    let graph = graph! {
        let fragile = Fragile { kept: Some(Parcel(fuse.clone())), fuse, hooks: Log::new() };
        partition own { fragile }
    };
    let on_no_cpu = options().partition("own", Binding::new().cpus([1000]));
    let message = try_run(graph, on_no_cpu).unwrap_err().to_string();
    assert!(message.contains("partition `own`") && !message.contains("blown"), "{message}");
}

#[test]
fn a_panic_whose_payload_panics_too_stops_the_others() {
    let hooks = Log::new();
    let graph = graph! {
        let fragile = Fragile { fuse: Fuse("nowhere"), hooks: hooks.clone(), kept: None };
        let reader = sink::<Row>(|_, _| std::panic::panic_any(Parcel(Fuse("a kept value's drop"))));
        fragile -> reader;
    };
    assert_fails(
        try_run(graph, options()),
        310,
        &["operator `reader` failed: panicked: (no message)"],
    );
    assert_eq!(hooks.take(), ["start", "stop"]);
}
