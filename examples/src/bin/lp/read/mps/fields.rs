//! Splits a data line into its fields, and reads the numbers in them.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use smallvec::SmallVec;

/// The columns of the fixed layout, counted from zero. Numbers may overrun into the gap after
/// them; what follows the last field is a card's sequence number.
const FIXED: [Range<usize>; 6] = [1..3, 4..12, 14..22, 24..39, 39..47, 49..72];

#[derive(Clone, Copy)]
pub(super) enum Layout {
    /// Blanks separate the fields.
    Free,
    /// Each field has its columns, so names may hold spaces.
    Fixed,
}

impl Layout {
    /// The fields of `line` that are not blank.
    pub(super) fn split(self, line: &str) -> Result<SmallVec<[&str; 6]>> {
        let mut fields = SmallVec::new();
        if let Self::Free = self {
            fields.extend(line.split_ascii_whitespace());
            return Ok(fields);
        }
        let (mut rest, mut column) = (line, 0);
        for range in FIXED {
            let gap = take(&mut rest, range.start - column);
            ensure!(gap.trim_ascii().is_empty(), "text lies between the fixed-format fields");
            let field = take(&mut rest, range.len()).trim_ascii();
            if !field.is_empty() {
                fields.push(field);
            }
            column = range.end;
        }
        let cut = !rest.is_empty() && !line[..line.len() - rest.len()].ends_with(' ');
        ensure!(!cut && rest.len() <= 8, "text lies beyond the fixed-format fields");
        Ok(fields)
    }
}

/// A name may start with a star, so an indented line that looks like data is taken for data.
pub(super) fn is_comment(text: &str, indented: bool) -> bool {
    let mut words = text.split_ascii_whitespace();
    let is_name = |word: &str| word.contains(|letter| letter != '*');
    text.starts_with('*')
        && !(indented
            && words.next().is_some_and(is_name)
            && words.any(|word| number(word).is_ok()))
}

/// Removes up to `count` characters from the front of `text`.
fn take<'a>(text: &mut &'a str, count: usize) -> &'a str {
    let end = text.char_indices().nth(count).map_or(text.len(), |(index, _)| index);
    let (front, rest) = text.split_at(end);
    *text = rest;
    front
}

/// Any number but NaN, with an `E` or Fortran's `D` before the exponent.
pub(super) fn number(text: &str) -> Result<f64> {
    let value = text.parse::<f64>().or_else(|_| text.replace(['D', 'd'], "e").parse());
    value.ok().filter(|value| !value.is_nan()).with_context(|| format!("{text:?} is not a number"))
}
