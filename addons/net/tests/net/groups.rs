//! One graph in several processes.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome};
use hsdk_net::{Network, Processes};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use crate::endings::{FailsAt, Frames};
use crate::kit::{
    LARGE, Place, Process, Row, Way, assert_error, checked, end, eventually, is_on_gpu, options,
    send_signal,
};

crate::tests! {
    each_way: [groups_that_are_started_apart_find_each_other, completion_reaches_every_source],
    once: [
        a_launch_runs_each_group_in_a_process,
        the_error_of_a_launch_is_that_of_its_cause,
        a_stop_ends_every_group,
        a_killed_group_is_named,
        no_group_outlives_its_launcher,
        a_signal_completes_a_launch,
        a_second_launch_is_refused,
        an_interruption_waits_for_a_slow_group,
        a_join_pairs_frames_across_processes,
        mistakes_are_found_before_anything_is_launched,
    ],
}

#[derive(Serialize, Deserialize)]
struct Seen {
    id: u64,
    pid: u32,
}

#[operator]
#[input(input: Row<Device>)]
#[output(output: Seen)]
struct Look;

impl Compute for Look {
    fn compute(&mut self, mut io: LookPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        io.output.emit(Seen { id: checked(&io.input.receive()?), pid: std::process::id() })
    }
}

#[operator]
#[input(input: Seen)]
struct Tell {
    stops_at: u64,
}

impl Compute for Tell {
    fn compute(&mut self, mut io: TellPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let seen = io.input.receive()?;
        assert_eq!([seen.id, seen.metadata().frame_id], [cx.index(); 2]);
        if cx.index() == 3 {
            println!("pids {} {}", std::process::id(), seen.pid);
        }
        if cx.index() == self.stops_at {
            cx.request_stop();
        }
        Ok(())
    }
}

/// It goes from `home` through the two others, and back.
fn tour(frames: u64, fails_at: u64, stops_at: u64) -> Graph {
    graph! {
        let source = Frames(frames, LARGE);
        let lens = FailsAt(fails_at);
        let upload = Upload::new();
        let look = Look;
        let tell = Tell { stops_at };
        source -> lens -> upload -> look -> tell;
        partition ends { source, tell }
        partition optics { lens }
        partition copies { upload }
        partition looks { look }
        process home { ends }
        process first { optics, copies }
        process second { looks }
    }
}

pub(crate) fn play(scenario: &[String]) -> Result<()> {
    // SAFETY: no handler is installed. A shell has its background jobs ignore this signal.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    let [frames, fails_at, stops_at] = [0, 1, 2].map(|it| scenario[it].parse().unwrap_or(u64::MAX));
    let reports = Processes::new("tour")
        .carrying::<Seen>()
        .launch(tour(frames, fails_at, stops_at), options())?;
    let counts = reports.groups.iter().flat_map(|group| {
        let report: serde_json::Value = serde_json::from_str(&group.json).unwrap();
        assert_eq!(report["process"], group.name);
        report["links"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["samples"].as_u64())
            .collect::<Vec<_>>()
    });
    println!(
        "ended {} {:?}\n{reports}",
        reports.outcome,
        counts.flatten().collect::<std::collections::BTreeSet<_>>()
    );
    let again = Processes::new("again").carrying::<Seen>().launch(tour(1, 1, 1), options());
    again.err().iter().for_each(|error| println!("again: {error}"));
    Ok(())
}

fn launch(scenario: [&str; 3]) -> Process {
    Process::start(Process::command(&["groups"]).args(scenario))
}

/// Those of `home` and `second`.
fn pids(launcher: &Process) -> Vec<u32> {
    launcher.expect("pids").split(' ').map(|it| it.parse().unwrap()).collect()
}

fn has_ended(pid: u32) -> bool {
    !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z "))
}

fn a_launch_runs_each_group_in_a_process() {
    // Two at once must not meet.
    for launcher in [(); 2].map(|()| launch(["200", "-", "-"])) {
        let pids = pids(&launcher);
        assert!(pids[0] != pids[1] && !pids.contains(&launcher.pid()));
        assert_eq!(launcher.expect("ended"), "completed {200}");
        launcher.expect("process group `first`: completed");
        let link = launcher.expect("to:look.input");
        let link =
            if link.contains("process group") { link } else { launcher.expect("to:look.input") };
        assert!(
            link.contains("process group `second`")
                && link.contains(if is_on_gpu() { "CUDA IPC" } else { "shared memory" }),
            "{link}"
        );
    }
}

fn the_error_of_a_launch_is_that_of_its_cause() {
    for frame in ["0", "50"] {
        let error = launch(["-", frame, "-"]).expect("error:");
        assert!(
            error.starts_with("[HSDK0310] process group `first`") && error.contains("is dirty"),
            "{error}"
        );
    }
}

fn a_stop_ends_every_group() {
    assert!(launch(["-", "-", "20"]).expect("ended").starts_with("stopped"));
}

fn a_killed_group_is_named() {
    let launcher = launch(["-"; 3]);
    let pids = pids(&launcher);
    send_signal(pids[1], Signal::KILL);
    let error = launcher.expect("error: [HSDK0315]");
    assert!(
        error.starts_with(&format!("process group `second` (pid {})", pids[1]))
            && error.contains("SIGKILL"),
        "{error}"
    );
    assert!(has_ended(pids[0]));
}

fn no_group_outlives_its_launcher() {
    let pids = pids(&launch(["-"; 3]));
    eventually(|| pids.iter().copied().all(has_ended));
}

fn a_signal_completes_a_launch() {
    for (signal, whom) in [
        (Signal::TERM, "launcher"),
        (Signal::TERM, "all"),
        (Signal::INT, "all"),
        (Signal::TERM, "second"),
    ] {
        let launcher =
            Process::start(Process::command(&["groups", "-", "-", "-"]).process_group(0));
        let pids = pids(&launcher);
        match whom {
            "launcher" => launcher.signal(signal),
            "all" => {
                kill_process_group(Pid::from_raw(launcher.pid().cast_signed()).unwrap(), signal)
                    .unwrap();
            }
            _ => send_signal(pids[1], signal),
        }
        let ended = launcher.expect("ended");
        assert!(
            ended.starts_with("interrupted {") && !ended.contains(','),
            "each edge must carry all: {ended}"
        );
        ["home", "first", "second"]
            .into_iter()
            .for_each(|it| _ = launcher.expect(&format!("process group `{it}`: interrupted")));
    }
}

fn a_second_launch_is_refused() {
    assert!(launch(["5", "-", "-"]).expect("again: [HSDK0308]").contains("only once"));
}

fn an_interruption_waits_for_a_slow_group() {
    let graph = || {
        graph! {
            let source = Ticks(u64::MAX);
            let double = Double;
            let compare = Compare(Duration::from_millis(250));
            source -[queue_depth = 6]-> compare.plain;
            source -> double;
            double -[queue_depth = 6]-> compare.doubled;
            partition front { source, double }
            partition back { compare }
            process near { front }
            process far { back }
        }
    };
    let processes = Processes::new(Place::new(Way::Local).name);
    let far = processes.compile("far", graph(), options()).unwrap().start().unwrap();
    let near = processes
        .compile("near", graph(), options().stall_timeout(Duration::from_secs(2)))
        .unwrap();
    let near = near.run_with(|control| {
        eventually(|| control.report().operator("source").unwrap().activations >= 12);
        control.request_interruption();
    });
    let (near, far) = (near.unwrap(), end(far));
    assert_eq!((near.outcome, far.outcome), (Outcome::Interrupted, Outcome::Interrupted));
    assert_eq!(
        near.operator("source").unwrap().activations,
        far.operator("compare").unwrap().activations
    );
}

/// As sessions of this process, of which the first listens.
fn start_apart<const N: usize>(
    way: Way,
    groups: [&str; N],
    graph: impl Fn() -> Graph,
) -> [hsdk_core::Session; N] {
    let place = Place::new(way);
    groups.map(|group| {
        let with = if group == groups[0] { Network::listen } else { Network::connect };
        let network = place.address.clone().map(|it| with(place.network(), it));
        let processes = Processes::new(&place.name)
            .carrying::<Seen>()
            .network(group, network.unwrap_or_default());
        processes.compile(group, graph(), options()).unwrap().start().unwrap()
    })
}

#[operator(capture_eligible)]
#[input(input: Tensor<u32, Shape1<2>, Pinned>)]
#[output(output: Tensor<u32, Shape1<2>, Pinned>)]
struct Double;

impl Capture for Double {
    fn record(&self, io: DoublePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| x * 2)
    }
}

#[operator(trigger = on_clock(Duration::from_millis(1)))]
#[output(output: Tensor<u32, Shape1<2>, Pinned>)]
struct Ticks(u64);

impl Compute for Ticks {
    fn compute(&mut self, mut io: TicksPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let mut loan = io.output.loan()?;
        cx.write(&mut loan)?.fill(cx.index().try_into()?);
        if cx.index() + 1 == self.0 {
            cx.finish();
        }
        io.output.emit(loan)
    }
}

#[operator(trigger = on_all)]
#[input(plain: Row)]
#[input(doubled: Row)]
struct Compare(Duration);

impl Compute for Compare {
    fn compute(&mut self, mut io: ComparePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (plain, doubled) = (io.plain.receive()?, io.doubled.receive()?);
        assert_eq!(cx.read(&plain)?[0] * 2, cx.read(&doubled)?[1]);
        std::thread::sleep(self.0);
        Ok(())
    }
}

fn fork(frames: u64) -> Graph {
    graph! {
        let source = Ticks(frames);
        let double = Double;
        let compare = Compare(Duration::ZERO);
        source -> compare.plain;
        source -> double;
        double -> compare.doubled;
        partition front { source, double }
        partition back { compare }
        process near { front }
        process far { back }
    }
}

fn groups_that_are_started_apart_find_each_other(way: Way) {
    let [near, far] = start_apart(way, ["near", "far"], || fork(30)).map(end);
    assert_eq!(
        (near.outcome, far.operator("compare").unwrap().activations),
        (Outcome::Completed, 30)
    );
    assert!(
        near.operator("compare").is_none()
            && near.links.iter().all(|it| it.peer.starts_with("process group `far`"))
    );
}

fn completion_reaches_every_source(way: Way) {
    let sessions = start_apart(way, ["near", "far"], || fork(u64::MAX));
    eventually(|| sessions[1].control().report().operator("compare").unwrap().activations > 0);
    sessions[1].control().request_completion();
    let [near, far] = sessions.map(end);
    assert_eq!((near.outcome, far.outcome), (Outcome::Completed, Outcome::Completed));
    assert_eq!(
        near.operator("source").unwrap().activations,
        far.operator("compare").unwrap().activations
    );
}

fn a_join_pairs_frames_across_processes() {
    let graph = || {
        graph! {
            let source = Ticks(200);
            let double = Double;
            let compare = Compare(Duration::from_millis(5));
            source -[queue_depth = 256]-> compare.plain;
            source -> double;
            double -[when_full = drop_oldest]-> compare.doubled;
            partition front { source }
            partition middle { double }
            partition back { compare }
            process a { front }
            process b { middle }
            process c { back }
        }
    };
    let [.., last] = start_apart(Way::Local, ["a", "b", "c"], graph).map(end);
    let compare = last.operator("compare").unwrap();
    let dropped = compare.dropped + last.links.iter().map(|it| it.dropped).sum::<u64>();
    assert!(dropped > 0 && compare.activations + dropped == 200, "{last}");
}

fn mistakes_are_found_before_anything_is_launched() {
    let (processes, graph) = (Processes::new("mistakes"), || tour(1, 1, 1));
    assert_error(
        processes.launch(graph(), options()),
        Code::Unsupported,
        &["`look.output -> tell.input`", "Seen", "`Processes::carrying`"],
    );
    let processes = processes.carrying::<Seen>();
    assert_error(
        processes.compile("third", graph(), options()),
        Code::BadName,
        &["`third`", "\"home\""],
    );
    assert_error(
        processes.clone().elsewhere("third").launch(graph(), options()),
        Code::BadName,
        &["`third`"],
    );
    assert_error(
        processes.launch(graph! { let source = Frames(1, 1); }, options()),
        Code::Malformed,
        &["no process group"],
    );
}
