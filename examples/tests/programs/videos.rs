//! `edges` on Y4M videos.

use std::fs::File;
use std::io::Read;

use rustix::pty::{self, OpenptFlags};

use crate::fixtures::{SMALL, Video};
use crate::harness::{Folder, Run, edges_of, ran_on, text};

#[test]
fn both_modes_give_the_same_bytes_at_1080p() {
    let video = Video::new([1920, 1080], " F30:1 C420mpeg2", 8, 2 * 960 * 540, 2);
    let folder = Folder::with_input(&video.file);
    folder.edges("in", "graph.y4m").arg("--cuda-graph").succeeds();
    folder.edges("in", "normal.y4m").arg("--normal").succeeds();

    assert!(folder.read("graph.y4m") == folder.read("normal.y4m"));
    video.assert_edges(&folder.read("graph.y4m"));
}

#[test]
fn a_long_video_goes_through_pipes_in_order() {
    let video = Video::new(SMALL, " Cmono", 8, 0, 200);
    for mode in ["--cuda-graph", "--normal"] {
        let output = Folder::new().edges("-", "-").arg(mode).succeeds_with(&video.file);
        video.assert_edges(&output.stdout);

        let summary = text(&output.stderr);
        assert!(summary.starts_with(&format!("200 frames of 37x23 {}", ran_on())), "{summary}");
        assert_eq!(summary.lines().count(), 1, "{summary}");
    }
}

#[test]
fn every_colour_space_works_at_an_odd_size() {
    // 7x5, so the chroma planes' sizes are rounded up.
    for (tags, bits, others) in [
        ("", 8, 2 * 4 * 3),
        (" C420paldv", 8, 2 * 4 * 3),
        (" C411", 8, 2 * 2 * 5),
        (" C422", 8, 2 * 4 * 5),
        (" C444", 8, 2 * 7 * 5),
        (" C444alpha", 8, 3 * 7 * 5),
        (" C420p10", 10, 2 * 4 * 3),
        (" C422p12", 12, 2 * 4 * 5),
        (" C444p16", 16, 2 * 7 * 5),
        (" C444alpha XCOLORRANGE=FULL", 8, 3 * 7 * 5),
        (" C420jpeg XCOLORRANGE=FULL", 8, 2 * 4 * 3),
        (" C420p10 XCOLORRANGE=FULL", 10, 2 * 4 * 3),
        (" Cmono12 XCOLORRANGE=LIMITED", 12, 0),
        (" Cmono9", 9, 0),
        (" Cmono16", 16, 0),
    ] {
        println!("{tags}");
        let video = Video::new([7, 5], tags, bits, others, 2);
        video.assert_edges(&edges_of(&video.file));
    }
}

/// The edges of one row, whose planes follow each other in `values`.
fn edges_of_row(tags: &str, values: &[u8]) -> Vec<u8> {
    let output =
        edges_of(&[format!("YUV4MPEG2 W6 H1 {tags}\nFRAME\n").as_bytes(), values].concat());
    output[output.len() - 6..].to_vec()
}

#[test]
fn a_step_is_as_strong_in_limited_range_as_in_full_range() {
    // A fifth of the way from black to white: 51 of 255, 44 of 219, or 175 of 876.
    let step = |low: u8, high: u8| [[low; 3], [high; 3], [128; 3], [128; 3]].concat();
    let ten_bits = [[64_u16; 3], [239; 3], [512; 3], [512; 3]].concat();
    let ten_bits: Vec<_> = ten_bits.into_iter().flat_map(u16::to_le_bytes).collect();
    assert_eq!(edges_of_row("C420jpeg XCOLORRANGE=FULL", &step(0, 51)), [0, 51, 153, 153, 51, 0]);
    assert_eq!(edges_of_row("Cmono", &step(0, 51)[..6]), [0, 51, 153, 153, 51, 0]);
    assert_eq!(edges_of_row("C420p10", &ten_bits), [0, 51, 153, 153, 51, 0]);
    for tags in ["C420jpeg XCOLORRANGE=LIMITED", "C420mpeg2"] {
        assert_eq!(edges_of_row(tags, &step(16, 60)), [0, 51, 154, 154, 51, 0]);
        assert_eq!(edges_of_row(tags, &step(0, 16)), [0; 6]);
        assert_eq!(edges_of_row(tags, &step(235, 255)), [0; 6]);
    }
}

#[test]
fn a_shape_that_only_alpha_draws_has_an_outline() {
    for luma in [16, 235] {
        let planes = [[luma; 6], [128; 6], [128; 6], [0, 0, 0, 255, 255, 255]].concat();
        assert_eq!(edges_of_row("C444alpha", &planes), [0, 255, 255, 255, 255, 0]);
    }
}

#[test]
fn the_output_keeps_the_rate_interlacing_and_aspect() {
    let tags = " F30000:1001 It A128:117 C444 XYSCSS=444 XCOLORRANGE=LIMITED";
    let video = Video::new([4, 2], tags, 8, 16, 1);
    assert_eq!(
        video.assert_edges(&edges_of(&video.file)),
        "YUV4MPEG2 W4 H2 F30000:1001 It A128:117 Cmono XCOLORRANGE=FULL"
    );
}

#[test]
fn frames_may_have_tags_and_mixed_interlacing_becomes_unknown() {
    let output = edges_of(b"YUV4MPEG2 W2 H1 Im Cmono\nFRAME Itpp\n\x00\x0a");
    assert_eq!(output, b"YUV4MPEG2 W2 H1 I? Cmono XCOLORRANGE=FULL\nFRAME\n\x14\x14");
}

/// The two ends of a new pseudo-terminal: the screen, and what a program writes to.
pub(crate) fn terminal() -> (File, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = pty::openpt(flags).unwrap();
    pty::unlockpt(&screen).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    (screen.into(), File::options().write(true).open(name).unwrap())
}

#[test]
fn a_terminal_shows_a_progress_bar() {
    let folder = Folder::with_input(&Video::small().file);
    let (mut screen, terminal) = terminal();
    let mut child =
        folder.edges("in", "out").env("TERM", "xterm").stderr(terminal).spawn().unwrap();

    // A terminal reports its end as an error.
    let mut shown = Vec::new();
    let _ = screen.read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    let shown = text(&shown);
    assert!(shown.contains("░ 0/3 frames") && shown.contains("3 frames of 37x23"), "{shown}");
}
