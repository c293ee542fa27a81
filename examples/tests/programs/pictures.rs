//! `edges` on PNG and JPEG pictures.

use png::ColorType::{Grayscale, GrayscaleAlpha, Indexed, Rgb, Rgba};
use zune_jpeg::JpegDecoder;

use crate::fixtures::{
    QUARTER_TURN, SMALL, grey_pixels, jpeg, narrow, noise, noisy_png, png, png_header, small_png,
    widen,
};
use crate::harness::{Folder, Run, edges_of, ran_on, text};
use crate::reference::Plane;

#[test]
fn a_step_gives_the_values_worked_out_on_paper() {
    // Blurred, the first step is 0 0 10 30 40 40. Sobel is four times the difference of neighbours.
    let row = [0, 0, 0, 40, 40, 40, 40, 240, 240, 240];
    let output = edges_of(&png(png_header([10, 1], Grayscale, 8), &row));
    assert_eq!(grey_pixels(&output, [10, 1]), [0, 40, 120, 120, 40, 200, 255, 255, 200, 0]);
}

#[test]
fn both_modes_give_the_same_bytes() {
    let size = [321, 203];
    let (file, plane) = noisy_png(size, Rgb, 8);
    let folder = Folder::with_input(&file);
    folder.edges("in", "graph.png").arg("--cuda-graph").succeeds();
    folder.edges("in", "normal.png").arg("--normal").succeeds();

    assert!(folder.read("graph.png") == folder.read("normal.png"));
    plane.assert_edges(&grey_pixels(&folder.read("graph.png"), size));
}

#[test]
fn every_colour_type_works_at_8_and_16_bits() {
    for colour in [Grayscale, GrayscaleAlpha, Rgb, Rgba] {
        for bits in [8, 16] {
            println!("{colour:?}, {bits} bits");
            let (file, plane) = noisy_png(SMALL, colour, bits);
            plane.assert_edges(&grey_pixels(&edges_of(&file), SMALL));
        }
    }
}

#[test]
fn a_palette_with_transparency_works() {
    let (palette, indices) = (noise(16 * 3, 255, 3), noise(12 * 9, 15, 4));
    let mut header = png_header([12, 9], Indexed, 4);
    header.palette = Some(narrow(&palette).into());
    header.trns = Some(vec![0, 100, 200].into());
    let packed: Vec<_> = indices.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect();
    let output = edges_of(&png(header, &narrow(&packed)));

    let colours = indices.iter().map(|&index| usize::from(index)).flat_map(|index| {
        [&palette[index * 3..][..3], &[*[0, 100, 200].get(index).unwrap_or(&255)]].concat()
    });
    let colours: Vec<_> = colours.collect();
    Plane::new(12, 4, 255, &colours).assert_edges(&grey_pixels(&output, [12, 9]));
}

/// The edges of one row of grey and alpha, in which each of these pixels stands four times.
fn edges_of_runs(runs: &[[u8; 2]]) -> Vec<u8> {
    let (size, row) = ([4 * runs.len(), 1], runs.iter().flat_map(|pixel| pixel.repeat(4)));
    let file = png(png_header(size, GrayscaleAlpha, 8), &row.collect::<Vec<_>>());
    grey_pixels(&edges_of(&file), size)
}

#[test]
fn a_shape_of_any_brightness_on_a_transparent_ground_has_an_outline() {
    for grey in [0, 128, 255] {
        let edges = edges_of_runs(&[[grey, 0], [grey, 255]]);
        assert_eq!([edges[0], edges[3], edges[4], edges[7]], [0, 255, 255, 0]);
    }
    // A fifth of black over white is a step of 51.
    assert_eq!(edges_of_runs(&[[0, 0], [0, 51]]), [0, 0, 51, 153, 153, 51, 0, 0]);
    // Black and white shapes get a ground of 127.
    let edges = edges_of_runs(&[[0, 255], [0, 0], [255, 255]]);
    assert_eq!(edges, [0, 0, 127, 255, 255, 127, 128, 255, 255, 128, 0, 0]);
}

#[test]
fn the_colours_of_transparent_pixels_do_not_show() {
    assert_eq!(edges_of_runs(&[[0, 0], [200, 0]]), [0; 8]);
}

#[test]
fn a_colour_that_stands_for_transparency_is_transparent() {
    let mut header = png_header([6, 1], Grayscale, 8);
    header.trns = Some(vec![0, 7].into());
    let output = edges_of(&png(header, &[7, 7, 7, 204, 204, 204]));
    assert_eq!(grey_pixels(&output, [6, 1]), [0, 51, 153, 153, 51, 0]);
}

#[test]
fn thin_and_very_tall_pictures_work() {
    // The last has more rows than 65,535 blocks of eight would cover.
    for size in [[1, 1], [1, 9], [9, 1], [2, 530_000]] {
        let (file, plane) = noisy_png(size, Grayscale, 8);
        plane.assert_edges(&grey_pixels(&edges_of(&file), size));
    }
}

/// The standard lets decoders differ, so the reference starts from the decoded pixels.
fn decoded(jpeg: &[u8]) -> Vec<u16> {
    widen(&JpegDecoder::new(std::io::Cursor::new(jpeg)).decode().unwrap())
}

#[test]
fn baseline_progressive_and_grey_jpegs_work() {
    for (channels, progressive) in [(3, false), (3, true), (1, false)] {
        let mut file = jpeg(channels, |encoder| encoder.set_progressive(progressive));
        let plane = Plane::new(SMALL[0], 3, 255, &decoded(&file));
        file.extend(b"phones put a video here");
        plane.assert_edges(&grey_pixels(&edges_of(&file), SMALL));
    }
}

#[test]
fn stray_bytes_before_a_marker_of_a_jpeg_change_nothing() {
    for (channels, progressive) in [(3, false), (3, true), (1, false)] {
        let file = jpeg(channels, |encoder| encoder.set_progressive(progressive));
        let clean = edges_of(&file);
        let is_marker = |&at: &usize| matches!(file[at..], [0xff, 0xc0..=0xfe, ..]);
        for at in (2..file.len()).filter(is_marker) {
            for stray in [&[0; 2][..], b"some stray bytes"] {
                println!("{} bytes before {:x} at {at}", stray.len(), file[at + 1]);
                assert!(edges_of(&[&file[..at], stray, &file[at..]].concat()) == clean);
            }
        }
    }
}

#[test]
fn exif_orientation_is_applied() {
    let [width, height] = SMALL;
    let jpeg = jpeg(3, |encoder| encoder.add_exif_metadata(QUARTER_TURN).unwrap());
    let stored = decoded(&jpeg);
    let mut header = png_header(SMALL, Rgb, 8);
    header.exif_metadata = Some(QUARTER_TURN.into());
    let png = png(header, &narrow(&stored));

    // Each column, read upwards, becomes a row.
    let order = (0..width).flat_map(|x| (0..height).rev().map(move |y| y * width + x));
    let turned: Vec<_> = order.flat_map(|index| &stored[index * 3..][..3]).copied().collect();
    for file in [jpeg, png] {
        let output = grey_pixels(&edges_of(&file), [height, width]);
        Plane::new(height, 3, 255, &turned).assert_edges(&output);
    }
}

#[test]
fn a_picture_goes_through_pipes() {
    let (file, plane) = small_png();
    let output = Folder::new().edges("-", "-").succeeds_with(&file);

    plane.assert_edges(&grey_pixels(&output.stdout, SMALL));
    assert!(output.stdout.ends_with(b"IEND\xae\x42\x60\x82"));
    let summary = text(&output.stderr);
    assert!(summary.starts_with(&format!("1 frame of 37x23 {}", ran_on())), "{summary}");
}

#[test]
fn the_content_tells_the_format_and_the_name_does_not() {
    let ((file, plane), folder) = (small_png(), Folder::new());
    folder.write("really a png.jpg", &file);
    folder.edges("really a png.jpg", "OUT.PNG").succeeds();
    plane.assert_edges(&grey_pixels(&folder.read("OUT.PNG"), SMALL));
}
