//! The matrices and the vector operations that preparation needs, on the GPU or on the host back end.

use std::sync::mpsc;

use hsdk_core::Reduction;
use hsdk_core::prelude::*;
use rayon::prelude::*;

use crate::sparse::{Csr, PER_THREAD, Tiled, after_matrix, with_tiles};

pub(super) type Vector = Buffer<f64>;

type Work = Box<dyn FnOnce(&mut Activation<'_>) -> Result<()> + Send>;

#[operator(trigger = on_spin)]
struct Prepare(Option<Work>);

impl Compute for Prepare {
    fn compute(&mut self, _: PreparePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        cx.finish();
        self.0.take().map_or(Ok(()), |work| work(cx))
    }
}

/// Does the work as the one activation of a graph of its own.
pub(super) fn run<T: Send + 'static>(
    backend: Backend,
    work: impl FnOnce(&mut Activation<'_>) -> Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let (result, done) = mpsc::channel();
    let work: Work = Box::new(move |cx| result.send(work(cx)?).map_err(|it| it.to_string().into()));
    let graph = graph! { let prepare = Prepare(Some(work)); };
    let options =
        Options::new().backend(backend).partition("main", Binding::new().wait(Wait::Spin));
    graph.compile(options)?.start()?.wait()?;
    Ok(done.recv()?)
}

/// Opens the device, which takes long, and keeps it open from one graph to the next for as long as the buffer lives.
pub(crate) fn keep_open(backend: Backend) -> anyhow::Result<Buffer<u8>> {
    let buffer = Buffer::zeros(1);
    run(backend, |cx| cx.download(&buffer).map(|_| buffer))
}

#[rustfmt::skip]
type Multiply = Kernel<(*const u32, u32, *const u32, *const u32, *const f64, *mut f64, *mut u32, *const f64, *mut f64, u32)>;

/// A matrix's pattern, with values that are made from its own.
pub(super) struct Matrix {
    tiled: Tiled,
    /// Of each entry.
    rows: Buffer<u32>,
    originals: Vector,
    /// One for each column.
    ones: Vector,
    multiply: Multiply,
}

/// An entry's original value, and its place.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) value: Val<f64>,
    pub(super) place: [Val<i32>; 2],
}

impl Entry {
    /// The element of its row in the first vector, and that of its column in the second.
    pub(super) fn of(self, vectors: [&Vector; 2]) -> [Val<f64>; 2] {
        [0, 1].map(|it| vectors[it].border(Border::Clamp).at([self.place[it]]))
    }
}

impl Matrix {
    pub(super) fn new(matrix: &Csr, columns: usize) -> Result<Self> {
        assert!(matrix.indices.iter().all(|&it| (it as usize) < columns));
        let mut tiled = Tiled::new(matrix)?;
        let rows =
            (0..).zip(0..matrix.rows()).flat_map(|(row, at)| matrix.span(at).map(move |_| row));
        Ok(Self {
            originals: std::mem::replace(&mut tiled.values, Buffer::zeros(matrix.values.len())),
            tiled,
            rows: rows.collect(),
            ones: Buffer::from_slice(&vec![1.0; columns]),
            multiply: Multiply::cuda_c("multiply", with_tiles!("multiply.cu")).host_twin(
                |_, (_, _, starts, indices, values, _, _, vector, results, takes_largest)| {
                    results.par_iter_mut().with_min_len(PER_THREAD).enumerate().for_each(
                        |(row, result)| {
                            let span = starts[row] as usize..starts[row + 1] as usize;
                            let terms = values[span.clone()]
                                .iter()
                                .zip(&indices[span])
                                .map(|(value, &it)| value * vector[it as usize]);
                            *result = if takes_largest == 0 {
                                terms.sum()
                            } else {
                                terms.fold(0.0, f64::max)
                            };
                        },
                    );
                },
            ),
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.tiled.rows()
    }

    /// Zeros, one for each row.
    pub(super) fn vector(&self) -> Vector {
        Vector::zeros(self.rows())
    }

    pub(super) fn set(
        &self,
        cx: &mut Activation<'_>,
        new: impl FnOnce(Entry) -> Val<f64>,
    ) -> Result<()> {
        cx.gpu().map(
            (&self.originals, &self.rows, &self.tiled.indices),
            &self.tiled.values,
            |(value, row, column)| new(Entry { value, place: [row.cast(), column.cast()] }),
        )
    }

    pub(super) fn times(
        &self,
        cx: &mut Activation<'_>,
        vector: &Vector,
        product: &Vector,
    ) -> Result<()> {
        self.launch(cx, [vector, product], false)
    }

    pub(super) fn sums(&self, cx: &mut Activation<'_>, sums: &Vector) -> Result<()> {
        self.launch(cx, [&self.ones, sums], false)
    }

    /// Each row's largest value, or zero if that is more.
    pub(super) fn maxima(&self, cx: &mut Activation<'_>, maxima: &Vector) -> Result<()> {
        self.launch(cx, [&self.ones, maxima], true)
    }

    fn launch(
        &self,
        cx: &mut Activation<'_>,
        [vector, results]: [&Vector; 2],
        takes_largest: bool,
    ) -> Result<()> {
        assert_eq!([vector.len(), results.len()], [self.ones.len(), self.rows()]);
        let arguments = after_matrix!(&self.tiled, vector, results, u32::from(takes_largest));
        // SAFETY: the vector has an element for each index, and the results one for each row.
        unsafe { cx.gpu().launch(&self.multiply, self.tiled.config(1), arguments) }
    }
}

/// Brings the reductions of two vectors' products to the host.
pub(super) struct Reducer(Vector);

impl Reducer {
    pub(super) fn new() -> Self {
        Self(Vector::zeros(1))
    }

    pub(super) fn reduce(
        &self,
        cx: &mut Activation<'_>,
        how: impl Reduction<f64, f64>,
        a: &Vector,
        b: &Vector,
    ) -> Result<f64> {
        let mut gpu = cx.gpu();
        let products = gpu.scratch([a.len()])?;
        gpu.map((a, b), &products, |(a, b)| a * b)?;
        gpu.reduce(how, &products, [0], &self.0)?;
        drop(products);
        Ok(cx.download(&self.0)?[0])
    }

    pub(super) fn dot(&self, cx: &mut Activation<'_>, a: &Vector, b: &Vector) -> Result<f64> {
        self.reduce(cx, Sum, a, b)
    }

    /// The largest magnitude.
    pub(super) fn largest(&self, cx: &mut Activation<'_>, of: &Vector) -> Result<f64> {
        self.reduce(cx, Max, of, of).map(f64::sqrt)
    }
}

/// Multiplies a vector by a number, and adds a multiple of another.
pub(super) fn combine(
    cx: &mut Activation<'_>,
    (p, target): (f64, &Vector),
    (q, other): (f64, &Vector),
) -> Result<()> {
    cx.gpu().map((target, other), target, |(a, b)| p * a + q * b)
}
