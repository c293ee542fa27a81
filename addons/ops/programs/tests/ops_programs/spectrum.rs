//! `spectrum`, on tones of known frequency and strength.

use std::f64::consts::TAU;
use std::process::{Command, Output};

use hsdk_core::Complex;
use serde_json::Value;

use crate::process::{Folder, Run, backend, locate, ran_on, text};

/// Each one's hertz at a rate of 1 MHz, and its decibels.
const TONES: [[f64; 2]; 3] = [[-312_345.6, -6.0], [499_950.0, -12.0], [70.0, -26.0]];

fn tones(tones: &[[f64; 2]], len: usize) -> Vec<Complex<f64>> {
    let at = |place: usize, [hz, db]: [f64; 2]| {
        Complex::from_polar(10_f64.powf(db / 20.0), TAU * hz * place as f64 / 1e6)
    };
    (0..len).map(|place| tones.iter().map(|&it| at(place, it)).sum()).collect()
}

fn encoded(samples: &[Complex<f64>], format: &str) -> Vec<u8> {
    let parts = samples.iter().flat_map(|it| [it.re, it.im]);
    match format {
        "cf32" => parts.flat_map(|it| (it as f32).to_le_bytes()).collect(),
        "ci16" => parts.flat_map(|it| ((it * 32768.0).round() as i16).to_le_bytes()).collect(),
        _ => parts.map(|it| (127.5 * (it + 1.0)).round() as u8).collect(),
    }
}

fn spectrum(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.command(locate("spectrum", env!("CARGO_BIN_EXE_spectrum")));
    command.args(["--backend", backend()]).args(arguments.split_whitespace());
    command
}

fn peaks(output: &Output) -> Vec<[f64; 2]> {
    let line: Value = serde_json::from_slice(&output.stdout).unwrap();
    line["peaks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| ["hz", "db"].map(|key| it[key].as_f64().unwrap()))
        .collect()
}

#[track_caller]
fn assert_near(actual: &[[f64; 2]], expected: &[[f64; 2]], [hz, db]: [f64; 2]) {
    let is_near =
        |(a, b): (&[f64; 2], &[f64; 2])| (a[0] - b[0]).abs() <= hz && (a[1] - b[1]).abs() <= db;
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_near),
        "{actual:?} is not {expected:?}"
    );
}

#[test]
fn each_format_gives_the_tones_between_bins_and_at_the_band_s_end() {
    for format in ["cf32", "ci16", "cu8"] {
        let folder = Folder::with_input(&encoded(&tones(&TONES, 20_001), format));
        let output =
            spectrum(&folder, "in --rate 1M --json --peaks 3 --format").arg(format).succeeds();
        assert_near(&peaks(&output), &TONES, [5.0, 0.1]);
        assert!(
            text(&output.stderr).starts_with(&format!("20001 samples of {format} {}", ran_on()))
        );
    }
}

#[test]
fn a_pipe_and_a_file_that_names_its_format_read_alike() {
    let (folder, file) = (Folder::new(), encoded(&tones(&TONES, 9000), "ci16"));
    folder.write("take.CS16", &[&file[..], &[7]].concat());
    let named = spectrum(&folder, "take.CS16 --rate 1000kHz").succeeds();
    assert_eq!(
        text(&named.stdout),
        text(&spectrum(&folder, "- --rate 1e6 --format ci16").succeeds_with(&file).stdout)
    );
    assert!(text(&named.stdout).trim_start().starts_with("-31234"));
    assert!(text(&named.stderr).contains("ends within a sample"));
}

#[test]
fn the_last_samples_count_wherever_the_file_ends() {
    const BLOCK: usize = 1 << 17;
    for silence in [0, BLOCK - 300, BLOCK, BLOCK + 2048] {
        let samples = [vec![Complex::ZERO; silence], tones(&TONES[..1], 300)].concat();
        let output =
            spectrum(&Folder::with_input(&encoded(&samples, "cf32")), "in --rate 1M --json")
                .succeeds();
        let [hz, _] = peaks(&output)[0];
        assert!((hz - TONES[0][0]).abs() < 100.0, "after {silence} samples: {hz}");
    }
}

#[test]
fn a_burst_is_as_strong_at_the_start_as_at_the_end() {
    let (burst, silence) = (tones(&TONES[..1], 1000), vec![Complex::ZERO; 16_384 - 1000]);
    let [first, last] = [[&burst[..], &silence], [&silence[..], &burst]].map(|parts| {
        peaks(
            &spectrum(
                &Folder::with_input(&encoded(&parts.concat(), "cf32")),
                "in --rate 1M --json --peaks 1",
            )
            .succeeds(),
        )
    });
    assert_near(&first, &last, [1.0, 0.01]);
}

#[test]
fn a_few_samples_beyond_a_segment_add_no_peaks() {
    for len in [4096, 4097, 4100, 4111, 4112, 4120, 4200] {
        let folder = Folder::with_input(&encoded(&tones(&TONES[..1], len), "cf32"));
        assert_near(
            &peaks(&spectrum(&folder, "in --rate 1M --json").succeeds()),
            &TONES[..1],
            [5.0, 0.1],
        );
    }
}

#[test]
fn a_tone_in_half_of_the_file_has_half_its_power_and_half_of_the_waterfall() {
    let halves = [[-250e3, 0.0], [125e3, -10.0]];
    let samples = halves.map(|it| tones(&[it], 100_000)).concat();
    let folder = Folder::with_input(&encoded(&samples, "cf32"));
    let output = spectrum(&folder, "in --rate 1M --json --bins 256 --peaks 2 --waterfall out.png")
        .succeeds();
    assert_near(&peaks(&output), &halves.map(|[hz, db]| [hz, db - 3.01]), [40.0, 0.05]);

    let mut reader =
        png::Decoder::new(std::io::Cursor::new(folder.read("out.png"))).read_info().unwrap();
    let mut levels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut levels).unwrap();
    let brightest = |line: &[u8]| {
        let ties: Vec<_> = (0..256).filter(|&it| Some(&line[it]) == line.iter().max()).collect();
        ties[ties.len() / 2]
    };
    let columns: Vec<_> = levels.chunks(256).map(brightest).collect();
    assert_eq!(columns.len(), 782);
    assert!(
        columns[..390].iter().all(|&it| it == 64) && columns[391..].iter().all(|&it| it == 160),
        "{columns:?}"
    );
}

#[test]
fn silence_has_no_peaks() {
    let output = spectrum(&Folder::with_input(&[0; 800]), "in --rate 1 --json --waterfall out.png")
        .succeeds();
    assert!(peaks(&output).is_empty());
}

#[test]
fn bad_input_is_refused_with_its_cause_and_leaves_an_older_waterfall() {
    let shorts = encoded(&tones(&TONES, 1000), "ci16");
    for (file, cause) in
        [(&[][..], "`in` has 0"), (b"RIFF\0\0\0\0WAVEfmt ", "a WAV file"), (&shorts, "`--format`")]
    {
        let folder = Folder::with_input(file);
        folder.write("out.png", b"older");
        spectrum(&folder, "in --rate 1 --waterfall out.png").fails(cause);
        assert_eq!(folder.names(), ["in", "out.png"]);
        assert_eq!(folder.read("out.png"), b"older");
    }
    let folder = Folder::with_input(&[0; 800]);
    spectrum(&folder, "missing --rate 1").fails("`missing`");
    spectrum(&folder, "in --rate 1 --bins 17").fails("must be even");
    for rate in ["0", "-1", "nan", "inf", "fast"] {
        let output = spectrum(&folder, "in --rate").arg(rate).output().unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains("a positive number"));
    }
}
