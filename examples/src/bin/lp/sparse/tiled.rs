//! A matrix on the device, cut into tiles of about the same work, however uneven its rows are.

use hsdk_core::prelude::*;

use super::Csr;

pub(crate) const WARP: usize = 32;
/// The most entries of a tile with several rows.
const TILE_ENTRIES: u32 = 128;
/// A longer row is cut into pieces of so many.
const PIECE_ENTRIES: u32 = 512;
/// The most products of one launch.
const LAYERS: usize = 4;

/// Puts `tiled.cuh` before other sources.
macro_rules! with_tiles {
    ($($file:literal),*) => {
        concat!(include_str!("../sparse/tiled.cuh"), $(include_str!($file)),*)
    };
}
pub(crate) use with_tiles;

pub(crate) struct Tiled {
    pub(crate) tiles: Buffer<u32>,
    pub(crate) tile_count: u32,
    pub(crate) starts: Buffer<u32>,
    pub(crate) indices: Buffer<u32>,
    pub(crate) values: Buffer<f64>,
    /// For each piece and layer: its result, and how many of its row's are there.
    pub(crate) partials: Buffer<f64>,
    pub(crate) arrivals: Buffer<u32>,
}

impl Tiled {
    pub(crate) fn new(matrix: &Csr) -> Result<Self> {
        let (tiles, pieces) = tiles(&matrix.starts);
        Ok(Self {
            tiles: Buffer::from_slice(tiles.as_flattened()),
            tile_count: tiles.len().try_into()?,
            starts: Buffer::from_slice(&matrix.starts),
            indices: Buffer::from_slice(&matrix.indices),
            values: Buffer::from_slice(&matrix.values),
            partials: Buffer::zeros(LAYERS * pieces),
            arrivals: Buffer::zeros(LAYERS * pieces),
        })
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// A warp for each tile, in up to four layers.
    pub(crate) fn config(&self, layers: u32) -> LaunchConfig {
        assert!(layers as usize <= LAYERS);
        let mut config = LaunchConfig::covering(WARP * self.tile_count as usize);
        config.grid[1] = layers;
        config
    }
}

/// The arguments for `MATRIX`, and then others.
macro_rules! after_matrix {
    ($matrix:expr, $($other:expr),*) => {{
        let it: &$crate::sparse::Tiled = $matrix;
        (&it.tiles, it.tile_count, &it.starts, &it.indices, &it.values, &it.partials, &it.arrivals, $($other),*)
    }};
}
pub(crate) use after_matrix;

/// Each one's first row, how many it has, its first entry, and the end of its entries. The pieces come first, and are counted.
fn tiles(starts: &[u32]) -> (Vec<[u32; 4]>, usize) {
    let (mut pieces, mut whole) = (Vec::new(), Vec::<[u32; 4]>::new());
    for (row, &[begin, end]) in (0..).zip(starts.array_windows()) {
        match whole.last_mut() {
            _ if end - begin > PIECE_ENTRIES => {
                let firsts = (begin..end).step_by(PIECE_ENTRIES as usize);
                pieces.extend(firsts.map(|it| [row, 1, it, end.min(it + PIECE_ENTRIES)]));
            }
            Some([_, rows, first, last])
                if (*rows as usize) < WARP && end - *first <= TILE_ENTRIES =>
            {
                (*rows, *last) = (*rows + 1, end);
            }
            _ => whole.push([row, 1, begin, end]),
        }
    }
    let count = pieces.len();
    pieces.extend(whole);
    (pieces, count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_rows_share_a_tile_and_long_ones_are_cut() {
        let lengths = [0, 1, 127, 1, 700, 0, 512, 64, 64, 1].into_iter().chain([0; 32]);
        let ends = lengths.scan(0, |end, len| Some(*end + len).inspect(|&it| *end = it));
        let starts: Vec<_> = std::iter::once(0).chain(ends).collect();
        let expected = vec![
            [4, 1, 129, 641],
            [4, 1, 641, 829],
            [0, 3, 0, 128],
            [3, 1, 128, 129],
            [5, 1, 829, 829],
            [6, 1, 829, 1341],
            [7, 2, 1341, 1469],
            [9, 32, 1469, 1470],
            [41, 1, 1470, 1470],
        ];
        assert_eq!(tiles(&starts), (expected, 2));
    }
}
