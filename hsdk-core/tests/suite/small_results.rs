//! Results so small that a spinning thread watches them arrive, and waits for no report.

use hsdk_core::prelude::*;

use crate::kit::*;

fn spinning() -> Options {
    options().partition("main", Binding::new().wait(Wait::Spin))
}

/// Reads every `nth` frame, and drops the others while their work may still run.
fn reading<T: Element>(nth: u64, log: &Log<Vec<T>>) -> Sink<Row<T, Pinned>> {
    let log = log.clone();
    sink(move |frame, cx| {
        if cx.index() % nth == 0 {
            log.push(cx.read(&frame)?.to_vec());
        }
        Ok(())
    })
}

fn round_trip<T: Element>(frames: &[Vec<T>], member: Step<T>, nth: u64) -> Vec<Vec<T>> {
    let results = Log::new();
    let graph = graph! {
        let source = feed_in::<Pinned, T>(frames.to_vec());
        let upload = Upload::new();
        let member = member;
        let download = Download::new();
        let sink = reading(nth, &results);
        source -> upload -> member -> download -> sink;
        region work: cuda_graph { upload, member, download }
    };
    try_run(graph, spinning()).unwrap();
    results.take()
}

#[test]
fn they_arrive_whole_at_every_size_and_width() {
    macro_rules! check {
        ($($element:ident),*) => {$(
            for len in [1, 3, 4, 32, 63, 64, 65] {
                let frames = (0..50).map(|_| (0..len).map(|_| fastrand::$element(..)));
                let frames: Vec<Vec<_>> = frames.map(Iterator::collect).collect();
                let expected: Vec<Vec<_>> = frames.iter().map(|it| it.iter().map(|x| !x).collect()).collect();
                let member = step(|gpu, x, y| gpu.map(x, y, |x: Val<$element>| !x));
                assert_eq!(round_trip(&frames, member, 1), expected, "of {len}");
            }
        )*};
    }
    check!(u8, u32, i64);
}

#[test]
fn one_that_contains_the_marker_arrives_too() {
    // The markers of a stream's first 64 submissions.
    let markers: Vec<u32> = (1..=64_u32).map(|ticket| ticket.wrapping_mul(0x9E37_79B9)).collect();
    let frames = vec![markers; 20];
    assert_eq!(round_trip(&frames, affine(1, 0), 1), frames);
}

#[test]
fn one_that_nobody_waited_for_is_not_taken_for_the_next() {
    let expected = Vec::from_iter(frames_after(300, |x| 2 * x + 1).into_iter().step_by(3));
    assert_eq!(round_trip(&frames(300), affine(2, 1), 3), expected);
}

#[test]
fn two_regions_on_one_stream_keep_theirs_apart() {
    let [doubled, tripled] = [Log::new(), Log::new()];
    let graph = graph! {
        let source = feed(frames(100));
        let double = affine(2, 0);
        let triple = affine(3, 0);
        let fetch_doubled = Download::new();
        let fetch_tripled = Download::new();
        let left = reading(1, &doubled);
        let right = reading(1, &tripled);
        let to_double = affine(1, 0);
        let to_triple = affine(1, 0);
        source -> to_double -> double -> fetch_doubled -> left;
        source -> to_triple -> triple -> fetch_tripled -> right;
        region twice: cuda_graph { double, fetch_doubled }
        region thrice: cuda_graph { triple, fetch_tripled }
    };
    try_run(graph, spinning()).unwrap();
    assert_eq!(doubled.take(), frames_after(100, |x| 2 * x));
    assert_eq!(tripled.take(), frames_after(100, |x| 3 * x));
}
