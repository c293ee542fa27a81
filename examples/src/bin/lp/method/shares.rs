//! How a small matrix is dealt out to the threads of one block.

use std::cmp::Reverse;

use hsdk_core::Result;

use crate::sparse::{Csr, WARP};

/// A thread multiplies so many entries at a time. `kernels.cu` has the same values.
const GROUP: usize = 4;
const NO_ROW: u32 = u32::MAX;

/// A warp takes rows of about one length, and as many of its threads share each as that calls for. Their entries alternate in
/// memory, and are padded with zeros.
#[derive(Default)]
pub(super) struct Shares {
    /// By thread, in whole warps: its first entry, the end of its warp's, the row that it updates, and how many threads share each row.
    pub(super) threads: Vec<[u32; 4]>,
    pub(super) indices: Vec<u32>,
    pub(super) values: Vec<f64>,
}

impl Shares {
    /// Only the threads of very long rows get more than so many `groups`.
    pub(super) fn of(matrix: &Csr, groups: usize) -> Result<Self> {
        let mut rows: Vec<_> = (0..matrix.rows()).collect();
        rows.sort_by_key(|&it| Reverse(matrix.span(it).len()));
        let (mut shares, mut rest) = (Self::default(), &rows[..]);
        while let Some(longest) = rest.first().map(|&it| matrix.span(it).len()) {
            let lanes = longest.div_ceil(groups * GROUP).next_power_of_two().min(WARP);
            let first = shares.values.len();
            let end = first + WARP * longest.div_ceil(lanes).next_multiple_of(GROUP);
            shares.indices.resize(end, 0);
            shares.values.resize(end, 0.0);
            for leader in (first..first + WARP).step_by(lanes) {
                let mut row = rest.split_off_first().copied();
                for (k, entry) in row.into_iter().flat_map(|it| matrix.span(it)).enumerate() {
                    let place = leader + k / lanes * WARP + k % lanes;
                    (shares.indices[place], shares.values[place]) =
                        (matrix.indices[entry], matrix.values[entry]);
                }
                for own in leader..leader + lanes {
                    let row = row.take().map_or(Ok(NO_ROW), u32::try_from)?;
                    shares.threads.push([own.try_into()?, end.try_into()?, row, lanes.try_into()?]);
                }
            }
        }
        Ok(shares)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threads_of_each_row_get_just_its_entries() {
        let lengths = [0, 1, 3, 700, 64, 9, 128, 129, 0, 5, 33];
        let entries = (0..)
            .zip(lengths)
            .flat_map(|(row, len)| (0..len).map(move |it| (row, it, f64::from(1 + row + it))));
        let matrix = Csr::new(lengths.len(), &entries);
        let Shares { threads, indices, values } = Shares::of(&matrix, 1).unwrap();

        let mut found = vec![None; lengths.len()];
        for (leader, &[_, _, row, lanes]) in
            threads.iter().enumerate().filter(|it| it.1[2] != NO_ROW)
        {
            assert_eq!(leader % lanes as usize, 0);
            let places = threads[leader..][..lanes as usize]
                .iter()
                .flat_map(|it| (it[0] as usize..it[1] as usize).step_by(WARP));
            let mut entries: Vec<_> = places
                .map(|it| (indices[it] as usize, values[it]))
                .filter(|it| it.1 != 0.0)
                .collect();
            entries.sort_by_key(|it| it.0);
            assert!(found[row as usize].replace(entries).is_none());
        }
        assert_eq!(
            found,
            (0..lengths.len()).map(|it| Some(matrix.row(it).collect())).collect::<Vec<_>>()
        );
        assert_eq!((threads.len() % WARP, values.len() % (WARP * GROUP)), (0, 0));
    }
}
