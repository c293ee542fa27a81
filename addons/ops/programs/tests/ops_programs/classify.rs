//! `classify`, with weights from a file.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use safetensors::Dtype;
use serde_json::Value;

use crate::process::{Folder, Run, backend, locate, ran_on, text};
use crate::sparse_network::Network;

const CLASSES: usize = 10;
/// A picture of this side is not resized, and loses six pixels above and on the left.
const UNSCALED: usize = 235;

static NETWORK: LazyLock<Network> = LazyLock::new(|| network(CLASSES));

pub(crate) fn network(classes: usize) -> Network {
    Network::new(classes, |[y, x, channel]| pixel([y + 6, x + 6, channel]))
}

/// Rows of random colours on the left, and tiles on the right, so that a turned filter or a shifted crop shows.
fn pixel([y, x, channel]: [usize; 3]) -> u8 {
    let patch = if x < 150 { y } else { 1000 + y / 9 * 50 + x / 5 };
    fastrand::Rng::with_seed((3 * patch + channel) as u64).u8(..)
}

pub(crate) fn picture([height, width]: [usize; 2]) -> Vec<u8> {
    let pixels: Vec<_> =
        (0..height * width * 3).map(|it| pixel([it / 3 / width, it / 3 % width, it % 3])).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    file
}

/// It fetches nothing, and its cache is in the folder.
pub(crate) fn classify(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.command(locate("classify", env!("CARGO_BIN_EXE_classify")));
    command.env("HF_HUB_OFFLINE", "1").env("HSDK_CACHE_DIR", folder.path("cache"));
    command.args(["--backend", backend()]).args(arguments.split_whitespace());
    command
}

/// With the picture `in`, and the weights `net`.
fn folder(dtype: Dtype) -> Folder {
    let folder = Folder::with_input(&picture([UNSCALED; 2]));
    folder.write("net", &NETWORK.file(dtype));
    folder
}

fn json_lines(output: &Output) -> Vec<Value> {
    text(&output.stdout).lines().map(|it| serde_json::from_str(it).unwrap()).collect()
}

fn top(line: &Value) -> Vec<(usize, f64)> {
    let entry =
        |it: &Value| (it["index"].as_u64().unwrap() as usize, it["probability"].as_f64().unwrap());
    line["top"].as_array().unwrap().iter().map(entry).collect()
}

#[track_caller]
fn assert_right(line: &Value) {
    let mut expected: Vec<_> =
        NETWORK.probabilities.iter().copied().map(f64::from).enumerate().collect();
    expected.sort_by(|one, other| other.1.total_cmp(&one.1));
    let is_alike = |(ours, right): (&(usize, f64), &(usize, f64))| {
        ours.0 == right.0 && (ours.1 / right.1 - 1.0).abs() < 0.005
    };
    let top = top(line);
    assert!(
        top.len() == 5 && top.iter().zip(&expected).all(is_alike),
        "{top:?} is not {expected:?}"
    );
}

#[test]
fn it_gives_what_plain_loops_give_with_weights_of_either_width() {
    for (dtype, dispatch) in [(Dtype::F32, "--cuda-graph"), (Dtype::F16, "--normal")] {
        let output = classify(&folder(dtype), "in --weights net --json").arg(dispatch).succeeds();
        assert_right(&json_lines(&output)[0]);
        assert!(text(&output.stderr).starts_with(&format!("1 picture {}", ran_on())));
    }
}

#[test]
fn all_of_its_gpu_work_is_in_one_region() {
    let output = classify(&folder(Dtype::F16), "in --weights net --plan json").succeeds();
    let plan: Value = serde_json::from_slice(&output.stdout).unwrap();
    let count = |list: &Value| list.as_array().unwrap().len();
    assert_eq!(count(&plan["regions"]), 1);
    assert_eq!(
        count(&plan["regions"][0]["members"]) + ["source", "sink"].len(),
        count(&plan["operators"])
    );
}

#[test]
fn a_bad_picture_among_several_sizes_costs_only_its_own_line() {
    let folder = folder(Dtype::F16);
    folder.write("a\"b", &picture([1, 300]));
    folder.write("cut", &folder.read("in")[..200]);
    let output = classify(&folder, "in cut a\"b missing in --weights net --json").output().unwrap();
    let (lines, messages) = (json_lines(&output), text(&output.stderr));
    assert_eq!(lines.iter().map(|it| &it["picture"]).collect::<Vec<_>>(), ["in", "a\"b", "in"]);
    assert_right(&lines[0]);
    assert_right(&lines[2]);
    assert_eq!(output.status.code(), Some(1));
    for part in ["`cut`", "`missing`", "2 of 5 pictures could not be read"] {
        assert!(messages.contains(part), "{messages}");
    }
}

#[test]
fn names_are_read_as_windows_saves_them() {
    let (folder, names) =
        (folder(Dtype::F16), "\u{feff}".to_owned() + &"Größe\r\n".repeat(CLASSES));
    folder.write("names", &names.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let output =
        classify(&folder, "- --weights net --names names").succeeds_with(&folder.read("in"));
    assert_eq!(text(&output.stdout).lines().filter(|it| it.ends_with("%  Größe")).count(), 5);

    folder.write("names", b"cat\ndog\n");
    classify(&folder, "in --weights net --names names")
        .fails("10 classes, but the number of its lines is 2");
}

#[test]
fn other_weights_are_refused_with_the_cause() {
    let folder = folder(Dtype::F16);
    let whole = folder.read("net");
    let refuses = |file: &[u8], cause| {
        folder.write("net", file);
        classify(&folder, "in --weights net").fails(cause);
    };
    refuses(b"", "not a whole safetensors file");
    refuses(&whole[..whole.len() / 2], "not a whole safetensors file");
    refuses(b"PK\x03\x04...", "a PyTorch archive");
    for (name, tensor, cause) in [
        ("bn1.bias", None, "no tensor `bn1.bias`"),
        ("bn1.bias", Some(vec![0.0; 32]), "`bn1.bias` is [32], but that of ResNet-18 is [64]"),
        ("bn1.bias", Some(vec![f32::NAN; 64]), "`bn1.bias` has a value that is not finite"),
        ("bn1.weight", Some(vec![1e9; 64]), "`conv1` has a value that an f16 cannot hold"),
        ("layer1.2.bn1.bias", Some(vec![0.0; 64]), "which ResNet-18 has not"),
    ] {
        let mut network = NETWORK.clone();
        network.tensors.remove(name);
        network.tensors.extend(tensor.map(|it| (name.into(), (vec![it.len()], it))));
        refuses(&network.file(Dtype::F32), cause);
    }
}

/// The figures are those of timm's own preprocessing and network in `f32`. Pillow rounds between its two passes, and
/// decodes JPEG a little differently.
#[test]
#[ignore = "fetches the weights unless HSDK_WEIGHTS names them, and needs scikit-image's data folder in HSDK_PHOTOS"]
fn photographs_get_the_answers_of_pytorch() {
    const ANSWERS: &[(&str, usize, f64)] = &[
        ("chelsea.png", 285, 0.961),
        ("coffee.png", 967, 0.999),
        ("motorcycle_left.png", 665, 0.836),
        ("camera.png", 872, 0.990),
        ("coins.png", 677, 0.208),
        ("clock_motion.png", 971, 0.870),
        ("rocket.jpg", 540, 0.603),
        ("retina.jpg", 117, 0.533),
    ];
    let photos = PathBuf::from(std::env::var_os("HSDK_PHOTOS").expect("HSDK_PHOTOS is set"));
    let folder = Folder::new();
    let mut command = classify(&folder, "--json");
    match std::env::var_os("HSDK_WEIGHTS") {
        Some(weights) => command.arg("--weights").arg(weights),
        None => command.env_remove("HF_HUB_OFFLINE"),
    };
    let lines = json_lines(&command.args(ANSWERS.iter().map(|it| photos.join(it.0))).succeeds());
    assert_eq!(lines.len(), ANSWERS.len());
    for (line, &(name, class, probability)) in lines.iter().zip(ANSWERS) {
        let best = top(line)[0];
        assert!(best.0 == class && (best.1 - probability).abs() < 0.03, "{name}: {best:?}");
    }
}
