//! Buffers, and the operations that move and fill memory.

use std::sync::mpsc;

use hsdk_core::prelude::*;

use crate::kit::*;

#[test]
fn fill_handles_every_element_size() {
    fn filled<T: Element>(value: T) {
        let result = once(move |cx| {
            let buffer = Buffer::zeros(1001);
            cx.gpu().fill(&buffer, value)?;
            cx.download(&buffer)
        });
        assert_eq!(result.unwrap(), [value; 1001]);
    }

    filled(0xA5_u8);
    filled(f16::from_f32(-1.5));
    filled(-123_456_789_i32);
    filled(0x0102_0304_0506_0708_u64);
    filled(Complex::new(1.5_f64, -2.5));
}

#[test]
fn a_large_buffer_is_whole_when_work_first_reads_it() {
    let values = Vec::from_iter(0..1_u32 << 21);
    let (source, target) = (Buffer::from_slice(&values), Buffer::zeros(values.len()));
    let copied = once(move |cx| {
        cx.gpu().copy(&source, &target)?;
        cx.download(&target)
    });
    assert!(copied.unwrap() == values);
}

#[test]
fn lengths_are_checked() {
    let (short, long) = (|| Buffer::<u8>::zeros(2), || Buffer::zeros(3));
    assert_fails(once(move |cx| cx.gpu().copy(short(), long())), 310, &["from 2 elements to 3"]);
    assert_fails(once(move |cx| cx.upload(&[1], short())), 310, &["1 elements to 2"]);
    let map = once(move |cx| cx.gpu().map((long(), short()), long(), |(a, b)| a + b));
    assert_fails(map, 310, &["[3, 2]", "[3]"]);
}

#[test]
fn empty_work_and_a_copy_onto_itself_do_nothing() {
    let result = once(|cx| {
        let (empty, full) = (Buffer::<u8>::zeros(0), Buffer::from_slice(&[1_u8, 2]));
        cx.gpu().fill(&empty, 1)?;
        cx.gpu().map(&empty, &empty, |x| x + 1)?;
        cx.gpu().copy(&full, &full)?;
        Ok((cx.download(&empty)?, cx.download(&full)?))
    });
    assert_eq!(result.unwrap(), (vec![], vec![1, 2]));
}

#[test]
fn a_recording_keeps_its_buffers_alive() {
    let temporary = step(|gpu, input, output| {
        gpu.map((input, Buffer::from_slice(&[5_u32, 5, 5])), output, |(x, y)| x + y)
    });
    let results = Log::new();
    let log = results.clone();
    run(graph! {
        let source = feed(frames(20));
        let member = temporary;
        let sink = sink::<Row>(move |sample, cx| {
            // This would take the place of the member's buffer, had that been freed.
            cx.gpu().fill(Buffer::zeros(3), u32::MAX)?;
            log.push(sample.to_vec()?);
            Ok(())
        });
        source -> member -> sink;
        region work: cuda_graph { member }
    });
    assert_eq!(results.take(), frames_after(20, |x| x + 5));
}

#[test]
fn running_sessions_may_share_a_buffer_only_to_read_it() {
    for first_writes in [false, true] {
        let buffer = Buffer::from_slice(&[7_u32]);
        let ((used, has_used), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let held = buffer.clone();
        let first = std::thread::spawn(move || {
            once(move |cx| {
                if first_writes {
                    cx.gpu().fill(&held, 7)?;
                } else {
                    cx.download(&held)?;
                }
                used.send(())?;
                Ok(released.recv()?)
            })
        });
        has_used.recv().unwrap();

        let (read, written) = (buffer.clone(), buffer.clone());
        assert_fails(once(move |cx| cx.gpu().fill(&written, 8)), 307, &["`once`", "`Buffer`"]);
        match once(move |cx| cx.download(&read)) {
            result if first_writes => assert_fails(result, 307, &[]),
            result => assert_eq!(result.unwrap(), [7]),
        }

        release.send(()).unwrap();
        first.join().unwrap().unwrap();
        once(move |cx| cx.gpu().fill(&buffer, 8)).unwrap();
    }
}

#[test]
fn a_buffer_that_cannot_fit_is_refused() {
    let result = once(|cx| cx.gpu().fill(Buffer::zeros(1 << 50), 1_u32));
    assert_fails(result, 112, &["bytes of device memory are needed"]);
    let result = once(|cx| cx.gpu().fill(Buffer::zeros(usize::MAX), 1_u32));
    assert_fails(result, 112, &["bytes of device memory are needed"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_buffer_stays_on_its_back_end() {
    let buffer = Buffer::<u8>::zeros(1);
    let on_host = buffer.clone();
    once_on(Backend::Host, move |cx| cx.download(&on_host)).unwrap();
    let moved = once_on(Backend::Cuda, move |cx| cx.download(&buffer));
    assert_fails(moved, 308, &["is the host back end's", "cannot move to the CUDA back end"]);
}
