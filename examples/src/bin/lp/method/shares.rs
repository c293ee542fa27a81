//! How a matrix's rows are shared among the GPU's threads.

use crate::sparse::Csr;

const WARP: u32 = 32;
/// Marks a warp that has only a piece of its row. `kernels.cu` has the same value.
const PIECE: u32 = 2 * WARP;
/// The most entries of a row that one warp takes.
const PIECE_ENTRIES: u32 = 16 * WARP;

/// Which entries each thread multiplies. Neighbouring threads share a row, as many as its length calls
/// for, and a very long row is cut into pieces for several warps.
#[derive(Default)]
pub(super) struct Shares {
    /// By thread, in whole warps: its first entry, the end of its entries, its row, and how many
    /// threads share that, or [`PIECE`], or 0 if it is idle.
    pub(crate) threads: Vec<[u32; 4]>,
    /// The first warps have pieces. By warp: the first with its row, and how many there are.
    pub(crate) pieces: Vec<[u32; 2]>,
}

impl Shares {
    pub(crate) fn of(matrix: &Csr) -> Self {
        // A small product waits for memory's latency, and a large one for its bandwidth.
        let per_thread = if matrix.values.len() < 1 << 18 { 2 } else { 8 };
        let rows = (0..).zip(matrix.starts.windows(2)).map(|(row, span)| {
            let lanes = (span[1] - span[0]).div_ceil(per_thread).min(WARP).next_power_of_two();
            (row, span[0]..span[1], if span[1] - span[0] > PIECE_ENTRIES { PIECE } else { lanes })
        });
        let (mut shares, mut warps) = (Self::default(), 0);
        for (row, span, _) in rows.clone().filter(|(.., lanes)| *lanes == PIECE) {
            let place = [warps, (span.end - span.start).div_ceil(PIECE_ENTRIES)];
            for first in span.clone().step_by(PIECE_ENTRIES as usize) {
                let end = span.end.min(first + PIECE_ENTRIES);
                shares.threads.extend((0..WARP).map(|lane| [first + lane, end, row, PIECE]));
                shares.pieces.push(place);
                warps += 1;
            }
        }
        // The widest first, so that no group straddles two warps.
        for width in [32, 16, 8, 4, 2, 1] {
            for (row, span, _) in rows.clone().filter(|(.., lanes)| *lanes == width) {
                shares
                    .threads
                    .extend((0..width).map(|lane| [span.start + lane, span.end, row, width]));
            }
        }
        shares.threads.resize(shares.threads.len().next_multiple_of(WARP as usize), [0; 4]);
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_goes_to_one_thread_of_its_own_row() {
        let lengths = [0, 1, 3, 700, 64, 9, 512, 513, 0, 5000, 33];
        let entries =
            (0..).zip(lengths).flat_map(|(row, len)| (0..len).map(move |it| (row, it, 1.0)));
        let matrix = Csr::new(lengths.len(), &entries);
        let Shares { threads, pieces } = Shares::of(&matrix);

        let (mut takers, mut leaders) = (vec![0; matrix.values.len()], [0; 11]);
        for (thread, &[first, end, row, lanes]) in (0..).zip(&threads).filter(|it| it.1[3] > 0) {
            for entry in (first as usize..end as usize).step_by(lanes.min(WARP) as usize) {
                assert!(matrix.span(row as usize).contains(&entry));
                takers[entry] += 1;
            }
            leaders[row as usize] += u32::from(thread % lanes.min(WARP) == 0);
        }
        assert!(takers.iter().all(|&count| count == 1));
        assert_eq!(leaders, [1, 1, 1, 2, 1, 1, 1, 2, 1, 10, 1]);
        assert_eq!(pieces[..5], [[0, 2], [0, 2], [2, 2], [2, 2], [4, 10]]);
    }
}
