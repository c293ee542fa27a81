//! `Record` and `Replay`.

use std::io::{BufRead, BufReader};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use hsdk_core::prelude::*;
use hsdk_core::testing::Feed;
use hsdk_ops::{Record, Replay};
use tempfile::TempDir;

use crate::kit::{Frame, collect, options};

/// What [`Camera`] has recorded in three frames.
const VERSION_1: &[u8] = include_bytes!("version_1.mcap");
const PERIOD: Duration = Duration::from_millis(40);

/// Frame `n` has `n % 2 + 1` rows of three elements, which count up from `10 n`.
#[operator(trigger = on_spin, complete_after = self.frames)]
#[output(output: Tensor<u16, Dyn2>, shape = [2, 3])]
struct Camera {
    frames: u64,
    began: Instant,
}

fn camera(frames: u64) -> Camera {
    Camera { frames, began: Instant::now() }
}

fn pixels(frame: u64) -> Vec<u16> {
    (0..3 * (frame % 2 + 1)).map(|it| u16::try_from((10 * frame + it) % 65536).unwrap()).collect()
}

impl Compute for Camera {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (index, pixels) = (cx.index(), pixels(cx.index()));
        let frame = io.output.loan_shaped([pixels.len() / 3, 3])?;
        cx.upload(&pixels, &frame)?;
        let mut metadata =
            Metadata::new((1 << 40) + 2 * index, self.began + PERIOD * u32::try_from(index)?);
        (metadata.sequence, metadata.flags) = (7 + index, 5);
        io.output.emit_with(frame, metadata)
    }
}

#[track_caller]
fn assert_from_camera(frames: &[Frame<u16>]) {
    for (index, Frame { extents, elements, metadata }) in (0..).zip(frames) {
        assert_eq!((&extents[..], elements), (&[elements.len() / 3, 3][..], &pixels(index)));
        assert_eq!(
            (metadata.frame_id, metadata.sequence, metadata.flags),
            ((1 << 40) + 2 * index, 7 + index, 5)
        );
        assert_eq!(
            metadata.capture_time - frames[0].metadata.capture_time,
            PERIOD * u32::try_from(index).unwrap()
        );
    }
}

fn new_path() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("camera.mcap");
    (folder, path)
}

fn record(camera: Camera, path: &Path) -> Result<hsdk_core::Report, Error> {
    let graph = graph! {
        let camera = camera;
        let record = Record::new(path);
        camera -> record;
    };
    graph.compile(options())?.run()
}

/// What arrives, and how the run ends.
fn play<T: Element, S: Shape>(replay: Replay<T, S>) -> (Vec<Frame<T>>, Result<(), Error>) {
    let (sink, frames) = collect();
    let graph = graph! {
        let replay = replay;
        let sink = sink;
        replay -> sink;
    };
    let ending = graph.compile(options()).and_then(hsdk_core::Plan::run).map(drop);
    (frames.try_iter().collect(), ending)
}

fn play_bytes(bytes: &[u8]) -> (Vec<Frame<u16>>, Result<(), String>) {
    let (_folder, path) = new_path();
    fs::write(&path, bytes).unwrap();
    match Replay::<u16, Dyn2>::open(&path) {
        Ok(replay) => {
            let (frames, ending) = play(replay.full_speed());
            (frames, ending.map_err(|it| it.to_string()))
        }
        Err(error) => (Vec::new(), Err(error.to_string())),
    }
}

#[track_caller]
fn all_frames(bytes: &[u8]) -> usize {
    let (frames, ending) = play_bytes(bytes);
    ending.unwrap();
    assert_from_camera(&frames);
    frames.len()
}

/// Where each of the fixture's records begins: the header, the channel, three messages, and the end of the data.
fn record_starts() -> Vec<usize> {
    let next =
        |&at: &usize| Some(at + 9 + usize::from_le_bytes(*VERSION_1[at + 1..].first_chunk()?));
    std::iter::successors(Some(8), next).take(6).collect()
}

#[test]
fn a_recording_gives_its_tensors_ids_and_times_again() {
    for frames in [0, 1, 100] {
        let (_folder, path) = new_path();
        record(camera(frames), &path).unwrap();
        assert!(Replay::<u16, Dyn2>::open(&path).unwrap().is_complete());
        assert_eq!(all_frames(&fs::read(path).unwrap()) as u64, frames);
    }
}

#[test]
fn a_file_of_version_1_plays() {
    assert_eq!(all_frames(VERSION_1), 3);
}

#[test]
fn every_element_type_keeps_its_bits_and_its_name() {
    fn check<T: Element, S: Shape, M: Memory>(name: &str, extents: S::Extents) {
        let ((_folder, path), len) = (new_path(), extents.as_ref().iter().product::<usize>());
        let bytes: Vec<_> = (0..len * size_of::<T>()).map(|_| fastrand::u8(..) | 0x70).collect();
        let graph = graph! {
            let feed = Feed::<T, S, M>::shaped(extents, [bytemuck::pod_collect_to_vec(&bytes)]);
            let record = Record::new(&path);
            feed -> record;
        };
        graph.compile(options()).unwrap().run().unwrap();
        let (frames, ending) = play(Replay::<T, S>::open(&path).unwrap());
        assert_eq!(bytemuck::cast_slice::<_, u8>(&frames[0].elements), bytes, "{ending:?}");
        let entry =
            [b"element", &u32::try_from(name.len()).unwrap().to_le_bytes()[..], name.as_bytes()]
                .concat();
        assert!(fs::read(path).unwrap().windows(entry.len()).any(|it| it == entry), "{name}");
    }
    macro_rules! each {
        ($($ty:ty),*) => { $(check::<$ty, Dyn1, Device>(stringify!($ty), [999]);)* };
    }
    each!(
        u8,
        u16,
        u32,
        u64,
        i8,
        i16,
        i32,
        i64,
        f16,
        bf16,
        f32,
        f64,
        Complex<i16>,
        Complex<f32>,
        Complex<f64>
    );
    check::<f32, (), Pinned>("f32", []);
    check::<f32, Dyn3, Pageable>("f32", [2, 0, 3]);
    check::<u8, Shape3<480, 640, 3>, Pinned>("u8", [480, 640, 3]);
}

#[test]
fn a_strided_tensor_is_kept_without_its_gaps() {
    for strides in [[5, 1], [1, 2]] {
        let (_folder, path) = new_path();
        let graph = graph! {
            let camera = camera(4);
            let download = Download::pitched(strides);
            let record = Record::new(&path);
            camera -> download -> record;
        };
        graph.compile(options()).unwrap().run().unwrap();
        assert_eq!(all_frames(&fs::read(path).unwrap()), 4);
    }
}

/// Fails if a tensor comes before its capture time.
#[operator]
#[input(input: Tensor<u16, Dyn2>)]
struct Punctual(PhantomData<()>);

impl Compute for Punctual {
    fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        if io.input.receive()?.metadata().capture_time <= Instant::now() {
            Ok(())
        } else {
            Err("it is early".into())
        }
    }
}

#[test]
fn two_recordings_play_at_their_pace_and_in_step() {
    let ((_one, early), (_other, late), began) = (new_path(), new_path(), Instant::now());
    record(Camera { frames: 3, began }, &early).unwrap();
    record(Camera { frames: 2, began: began + PERIOD / 4 }, &late).unwrap();

    let late = Replay::<u16, Dyn2>::open(late).unwrap();
    let ((first_sink, first), (second_sink, second)) = (collect(), collect());
    let graph = graph! {
        let early = Replay::<u16, Dyn2>::open(early).unwrap().in_step_with(&late);
        let late = late;
        let first_sink = first_sink;
        let second_sink = second_sink;
        let first_check = Punctual(PhantomData);
        let second_check = Punctual(PhantomData);
        early -> first_sink;
        early -> first_check;
        late -> second_sink;
        late -> second_check;
    };
    let report = graph.compile(options()).unwrap().run().unwrap();
    let [first, second] = [first, second].map(|it| it.try_iter().collect::<Vec<_>>());
    assert_eq!((first.len(), second.len()), (3, 2));
    assert_eq!(second[1].metadata.capture_time - first[1].metadata.capture_time, PERIOD / 4);
    assert!(
        report.operators.iter().all(|it| it.activations <= 5),
        "it sleeps while it waits: {report}"
    );
}

#[test]
fn a_file_that_is_cut_anywhere_plays_its_whole_tensors() {
    let starts = record_starts();
    for len in 0..VERSION_1.len() {
        if len < starts[2] {
            assert!(play_bytes(&VERSION_1[..len]).1.is_err());
        } else {
            assert_eq!(
                all_frames(&VERSION_1[..len]),
                starts[3..].iter().filter(|&&end| end <= len).count()
            );
        }
    }
}

#[test]
fn damage_to_any_byte_of_the_data_is_an_error_and_gives_no_wrong_tensor() {
    for (place, change) in
        (0..record_starts()[5]).flat_map(|place| [(place, 0x01), (place, 0x0a), (place, 0x80)])
    {
        let mut bytes = VERSION_1.to_vec();
        bytes[place] ^= change;
        let (frames, ending) = play_bytes(&bytes);
        assert_from_camera(&frames);
        assert!(ending.is_err_and(|it| it.contains("camera.mcap")), "{change:#x} at {place}");
    }
}

#[test]
fn errors_name_their_cause() {
    let starts = record_starts();
    let changed = |place: usize, new: &[u8]| {
        let mut bytes = VERSION_1.to_vec();
        bytes[place..][..new.len()].copy_from_slice(new);
        bytes
    };
    let version = VERSION_1.windows(7).position(|it| it == b"version").unwrap() + 11;
    let cases = [
        (changed(starts[3] + 1, &u64::MAX.to_le_bytes()), 1, "message 1: it is damaged"),
        (changed(starts[3] + 1, &(1_u64 << 40).to_le_bytes()), 1, "message 1: it is oversized"),
        (changed(starts[3] + 2, &[4])[..starts[5]].to_vec(), 1, "message 1: it is oversized"),
        (changed(starts[5] - 1, &[9]), 2, "message 2: it is damaged: its checksum is wrong"),
        (
            [&VERSION_1[..starts[3]], &VERSION_1[starts[4]..]].concat(),
            1,
            "number 2 stands in its place",
        ),
        (changed(version, b"2"), 0, "its format has version 2"),
        (b"P5 3 2 255 pixels".to_vec(), 0, "it is not an MCAP file"),
    ];
    for (bytes, played, cause) in cases {
        let (frames, ending) = play_bytes(&bytes);
        assert!(
            frames.len() == played && ending.as_ref().is_err_and(|it| it.contains(cause)),
            "{cause}: {ending:?}"
        );
    }

    let (_folder, path) = new_path();
    assert!(Replay::<u16, Dyn2>::open(&path).unwrap_err().to_string().contains("No such file"));
    fs::write(&path, VERSION_1).unwrap();
    assert!(
        Replay::<i16, Dyn2>::open(&path)
            .unwrap_err()
            .to_string()
            .contains("of `u16`, not of `i16`")
    );
    assert!(
        Replay::<u16, Dyn1>::open(&path)
            .unwrap_err()
            .to_string()
            .contains("[2, 3], and so not of rank 1")
    );
}

#[test]
fn a_file_that_exists_is_left_alone() {
    let (_folder, path) = new_path();
    fs::write(&path, "precious").unwrap();
    let error = record(camera(1), &path).unwrap_err().to_string();
    assert!(error.contains("camera.mcap") && error.contains("exists"), "{error}");
    assert_eq!(fs::read(path).unwrap(), b"precious");
}

#[test]
fn a_run_that_fails_to_start_leaves_no_file() {
    let (_folder, path) = new_path();
    let graph = graph! {
        let camera = camera(1);
        let good = Record::new(&path);
        let bad = Record::new(path.join("nowhere"));
        camera -> good;
        camera -> bad;
    };
    assert!(graph.compile(options()).unwrap().run().unwrap_err().to_string().contains("nowhere"));
    assert!(!path.exists());
}

#[test]
fn a_restart_goes_on_in_the_file_and_a_stop_closes_it() {
    let ((_folder, path), (sink, frames)) = (new_path(), collect());
    let graph = graph! {
        let camera = camera(u64::MAX);
        let record = Record::new(&path);
        let sink = sink;
        camera -> record;
        camera -> sink;
        restartable record;
    };
    let session = graph.compile(options()).unwrap().start().unwrap();
    frames.iter().nth(5);
    session.control().request_restart("record").unwrap();
    while session.control().report().operators[1].restarts == 0 {
        std::thread::yield_now();
    }
    let seen = 6 + frames.try_iter().count() + frames.iter().take(50).count();
    session.stop().unwrap();
    assert!(Replay::<u16, Dyn2>::open(&path).unwrap().is_complete());
    assert!(all_frames(&fs::read(path).unwrap()) >= seen - 2);
}

/// Records until it is killed, and prints a line for each frame. Returns how many lines were seen.
fn record_and_kill(path: &Path, test: &str) -> usize {
    if let Some(path) = env::var_os("HSDK_TEST_RECORDING") {
        let (outlet, frames) = Outlet::new();
        let graph = graph! {
            let camera = camera(u64::MAX);
            let record = Record::new(path);
            let outlet = outlet;
            camera -> record;
            camera -> outlet;
        };
        let _session = graph.compile(options()).unwrap().start().unwrap();
        frames.into_iter().for_each(|_| println!("frame"));
        unreachable!("the run has failed");
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .env("HSDK_TEST_RECORDING", path);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let seen = lines.by_ref().filter(|it| it.as_ref().unwrap() == "frame").take(200).count();
    child.kill().unwrap();
    child.wait().unwrap();
    seen
}

#[test]
fn a_killed_process_loses_nothing_that_it_has_recorded() {
    let (_folder, path) = new_path();
    assert_eq!(
        record_and_kill(&path, "recordings::a_killed_process_loses_nothing_that_it_has_recorded"),
        200
    );
    assert!(!Replay::<u16, Dyn2>::open(&path).unwrap().is_complete());
    assert!(all_frames(&fs::read(path).unwrap()) >= 199);
}

#[test]
#[ignore = "needs Python's mcap"]
fn python_reads_a_closed_file_and_a_killed_one() {
    let ((_one, closed), (_other, killed)) = (new_path(), new_path());
    record_and_kill(&killed, "recordings::python_reads_a_closed_file_and_a_killed_one");
    record(camera(3), &closed).unwrap();
    for path in [closed, killed] {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/read_recording.py");
        let output = Command::new("python3")
            .arg(script)
            .arg(&path)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success());
        assert_eq!(
            printed.lines().nth(1),
            Some("frame 1099511627778 at 0.040 s: uint16 (2, 3), from 10 to 15")
        );
        assert_eq!(printed.lines().count(), all_frames(&fs::read(path).unwrap()));
    }
}
