//! The MPS format, fixed or free.

mod columns;
mod fields;
mod model;
mod parser;
mod section;

use anyhow::Result;
use indicatif::ProgressBar;
use rayon::prelude::*;

use self::fields::Layout;
use self::parser::Parser;
use crate::problem::Problem;

/// A thread takes about so many bytes at a time.
const PIECE: usize = 128 << 10;
const PIECES_AT_ONCE: usize = 32;

/// Nothing in a file says which layout it has. The free one also reads most fixed files, so it
/// goes first; if both fail, the one that got further has the better idea of what is wrong.
pub(super) fn parse(text: &str, progress: &ProgressBar) -> Result<(Problem, Vec<String>)> {
    let mut failures = Vec::new();
    for layout in [Layout::Free, Layout::Fixed] {
        let mut parser = Parser::new(layout);
        match feed(&mut parser, text, progress) {
            Ok(()) => return Ok(parser.finish()),
            Err(error) => failures.push((parser.line, error)),
        }
    }
    let furthest = failures.into_iter().reduce(|a, b| if b.0 > a.0 { b } else { a });
    let (line, error) = furthest.expect("there is a failure for each layout");
    Err(if line == 0 { error } else { error.context(format!("line {line}")) })
}

/// Most of a large file is its entries. Its pieces are read in parallel, and then joined in order.
fn feed(parser: &mut Parser, text: &str, progress: &ProgressBar) -> Result<()> {
    let pieces: Vec<_> = pieces(text).collect();
    progress.set_position(0);
    for batch in pieces.chunks(PIECES_AT_ONCE) {
        let ahead: Vec<_> = batch.par_iter().map(|piece| parser.read_ahead(piece)).collect();
        for (piece, ahead) in batch.iter().zip(ahead) {
            parser.take(piece, ahead)?;
            progress.inc(piece.len() as u64);
        }
    }
    parser.check_end()
}

/// Each has whole lines, and ends where their first word changes. So a column lies in one piece.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let newline = text.bytes().skip(PIECE).position(|it| it == b'\n');
        let rest = newline.map_or("", |it| &text[PIECE + it + 1..]);
        let word = rest.split_ascii_whitespace().next();
        let same =
            rest.split_inclusive('\n').take_while(|it| it.split_ascii_whitespace().next() == word);
        let end = text.len() - rest.len() + same.map(str::len).sum::<usize>();
        let piece;
        (piece, text) = text.split_at(end);
        (!piece.is_empty()).then_some(piece)
    })
}
