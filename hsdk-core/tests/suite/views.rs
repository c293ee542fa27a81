//! Slices, steps, transposes, reversals and broadcasts, on both sides of a call.

use hsdk_core::prelude::*;

use crate::kit::*;

/// Three rows of four, in which an element's digits are its index.
fn grid() -> Buffer<i32> {
    Buffer::from_slice(&[0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23])
}

#[test]
fn views_of_views_are_read() {
    let read = computed(4, |gpu, output| {
        gpu.copy(
            grid().reshape([3, 4]).slice((1.., ..)).step_by([1, 2]).reverse(1).permute([1, 0]),
            output,
        )
    });
    assert_eq!(read.unwrap(), [12, 22, 10, 20]);
}

#[test]
fn writing_a_view_leaves_the_rest_alone() {
    let written = computed(6, |gpu, output| {
        gpu.generate(output, |[i]| i)?;
        gpu.fill(output.reshape([2, 3]).slice((.., 1..2)), -1)?;
        gpu.map(output.slice(4..), output.slice(4..), |value| value * 7)
    });
    assert_eq!(written.unwrap(), [0, -1, 2, 3, -7, 35]);
}

#[test]
fn a_row_and_a_column_broadcast_to_a_table() {
    let (row, column) = (Buffer::from_slice(&[1, 2, 3]), Buffer::from_slice(&[10, 20]));
    let sums = computed(6, move |gpu, output| {
        gpu.map(
            (row.broadcast([2, 3]), column.reshape([2, 1]).broadcast([2, 3])),
            output,
            |(a, b)| a + b,
        )
    });
    assert_eq!(sums.unwrap(), [11, 12, 13, 21, 22, 23]);
}

#[test]
fn a_view_that_cannot_be_made_fails_its_call() {
    type Work = fn(&mut Gpu<'_>, &Buffer<i32>) -> Result<()>;
    let cases: [(Work, &str); 8] = [
        (|gpu, it| gpu.fill(it.slice(2..7), 0), "`slice` takes 2..7 of axis 0, whose length is 6"),
        (|gpu, it| gpu.fill(it.step_by([0]), 0), "steps of at least one"),
        (|gpu, it| gpu.fill(it.reverse(1), 0), "axis 1 is named, but there are only 1"),
        (|gpu, it| gpu.fill(it.reshape([2, 3]).permute([0, 0]), 0), "axis 0 is named twice"),
        (|gpu, it| gpu.fill(it.reshape([4, 2]), 0), "cannot make 6 elements into 8"),
        (|gpu, it| gpu.fill(it.reshape([usize::MAX, 3]), 0), "more than"),
        (|gpu, it| gpu.fill(it.broadcast([2, 6]), 0), "cannot write a broadcast view"),
        (|gpu, it| gpu.generate(it, |[i]| grid().slice(9..15).at([i])), "`slice` takes 9..15"),
    ];
    for (work, message) in cases {
        assert_fails(computed(6, work), 310, &[message]);
    }
}

#[test]
fn strided_tensors_are_read_and_written() {
    type Padded = Tensor<i32, Shape2<3, 4>, Device, Strided>;

    #[operator(trigger = on_spin, complete_after = 1)]
    #[output(output: Padded, strides = [11, 2])]
    struct Spread;

    impl Compute for Spread {
        fn compute(&mut self, mut io: SpreadPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let loan = io.output.loan()?;
            cx.gpu().copy(&grid(), &loan)?;
            cx.gpu().map(&loan, &loan, |value| value + 100)?;
            io.output.emit(loan)
        }
    }

    let results = Log::new();
    let log = results.clone();
    run(graph! {
        let source = Spread;
        let sink = sink::<Padded>(move |sample, cx| {
            let output = Buffer::zeros(5);
            cx.gpu().reduce(Sum, &sample, [1], output.slice(..3))?;
            cx.gpu().generate(output.slice(3..), |[i]| sample.at([i + 1, 3 - i]))?;
            log.push(cx.download(&output)?);
            Ok(())
        });
        source -> sink;
    });
    assert_eq!(results.take(), [[406, 446, 486, 113, 122]]);
}
