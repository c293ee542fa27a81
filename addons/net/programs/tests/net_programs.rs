//! Runs `relay` as a user would. `HSDK_TEST_BACKEND` and `HSDK_TEST_PROGRAMS` are as for the other examples.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::{TempDir, tempdir};

/// Groups that are started apart find each other by one name.
static NAME: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// `edges` is built beside `relay` by `cargo test --workspace`.
fn program(name: &str, folder: &TempDir, arguments: &str) -> Command {
    let built = Path::new(env!("CARGO_BIN_EXE_relay")).with_file_name(name);
    let mut command = Command::new(
        std::env::var_os("HSDK_TEST_PROGRAMS").map_or(built, |it| PathBuf::from(it).join(name)),
    );
    let backend = std::env::var("HSDK_TEST_BACKEND").unwrap_or("host".into());
    command.current_dir(folder).args(arguments.split(' ')).args(["--backend", &backend]);
    command
}

fn relay(folder: &TempDir, arguments: &str) -> Output {
    program("relay", folder, arguments).output().unwrap()
}

fn with_video(tags: &str, frame_bytes: usize) -> (TempDir, Vec<u8>) {
    let (folder, mut video, mut random) = (
        tempdir().unwrap(),
        format!("YUV4MPEG2 {tags} F25:1\n").into_bytes(),
        fastrand::Rng::with_seed(1),
    );
    (0..12).for_each(|_| {
        video.extend(b"FRAME\n".iter().copied().chain((0..frame_bytes).map(|_| random.u8(..))));
    });
    fs::write(folder.path().join("in.y4m"), &video).unwrap();
    (folder, video)
}

fn expected(folder: &TempDir) -> Vec<u8> {
    let edges = program("edges", folder, "in.y4m -")
        .output()
        .expect("run `cargo test --workspace`, which builds `edges`");
    assert!(edges.status.success());
    edges.stdout
}

fn told(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[test]
fn it_writes_the_same_bytes_as_edges() {
    for (tags, bytes) in
        [("W160 H90 C420jpeg", 160 * 135), ("W7 H5 Cmono", 35), ("W67 H35 Cmono16", 67 * 70)]
    {
        let (folder, _) = with_video(tags, bytes);
        let run = relay(&folder, "in.y4m out.y4m --report");
        assert!(
            run.status.success() && told(&run).matches(": completed after").count() == 3,
            "{}",
            told(&run)
        );
        assert!(fs::read(folder.path().join("out.y4m")).unwrap() == expected(&folder));
        assert!(relay(&folder, "in.y4m -").stdout == expected(&folder));
    }
}

#[test]
fn its_groups_may_be_started_apart() {
    let (folder, _) = with_video("W160 H90 Cmono", 160 * 90);
    let _turn = NAME.lock();
    let mut gpu =
        program("relay", &folder, "in.y4m - --only gpu").stderr(Stdio::null()).spawn().unwrap();
    assert!(relay(&folder, "in.y4m - --only reader,writer").stdout == expected(&folder));
    assert!(gpu.wait().unwrap().success());
}

#[test]
fn a_failure_is_told_once_and_leaves_the_old_output() {
    let (folder, video) = with_video("W160 H90 Cmono", 160 * 90);
    fs::write(folder.path().join("cut.y4m"), &video[..video.len() - 1]).unwrap();
    fs::write(folder.path().join("out.y4m"), "old").unwrap();
    let cases = [
        ("cut.y4m out.y4m", "cannot read frame 12 of `cut.y4m`: the video is truncated"),
        ("- out.y4m", "must be a file"),
        ("none.y4m out.y4m", "cannot read `none.y4m`"),
        ("in.y4m none/out.y4m", "cannot write `none/out.y4m`"),
        ("in.y4m out.y4m --listen 127.0.0.1:0", "needs `tls`"),
    ];
    for (arguments, words) in cases {
        let run = relay(&folder, arguments);
        assert!(
            run.status.code() == Some(1) && told(&run).matches(words).count() == 1,
            "{}",
            told(&run)
        );
        assert_eq!(fs::read(folder.path().join("out.y4m")).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
    }
}

#[test]
fn its_plan_shows_the_groups_and_their_edges() {
    let (folder, _) = with_video("W4 H2 Cmono", 8);
    let plan = String::from_utf8(relay(&folder, "in.y4m out.y4m --plan table").stdout).unwrap();
    let rows: Vec<_> =
        plan.lines().map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in ["gpu work", "download.output -> sink.input gpu writer u8[2, 4] in pinned memory"] {
        assert!(rows.iter().any(|it| it == row), "{plan}");
    }
}

/// Signals all processes of the server or of the laptop, as a terminal does. A test in the background may have SIGINT ignored.
fn interrupt(host: usize) {
    let (folder, video) = with_video("W16 H9 Cmono", 16 * 9);
    let frames = &video[video.len() - 12 * (6 + 16 * 9)..];
    fs::write(folder.path().join("long.y4m"), [&video[..], &frames.repeat(20_000)].concat())
        .unwrap();
    fs::write(folder.path().join("out.y4m"), "old").unwrap();
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let _turn = NAME.lock();
    let start = |arguments: String| {
        program("relay", &folder, &arguments)
            .process_group(0)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let server = start(format!("in.y4m - --only gpu --trusted --listen {address}"));
    let laptop =
        start(format!("long.y4m out.y4m --only reader,writer --trusted --connect {address}"));
    let is_begun = |it: fs::DirEntry| {
        it.file_name().to_string_lossy().starts_with(".unf") && it.metadata().unwrap().len() > 0
    };
    let has_begun = (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        fs::read_dir(&folder).unwrap().flatten().any(is_begun)
    });
    kill_process_group(Pid::from_child([&server, &laptop][host]), Signal::TERM).unwrap();
    for run in [server, laptop].map(|it| it.wait_with_output().unwrap()) {
        assert!(
            has_begun && !run.status.success() && told(&run).contains("the run was interrupted"),
            "{}",
            told(&run)
        );
    }
    assert_eq!(fs::read(folder.path().join("out.y4m")).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn a_signal_on_either_host_interrupts_both_and_leaves_the_old_output() {
    (0..2).for_each(interrupt);
}
