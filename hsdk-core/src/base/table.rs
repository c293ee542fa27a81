//! Lays out the tables that plans and reports print.

use std::fmt;

/// Writes left-aligned columns after a blank line. Writes nothing if there are no rows.
pub(crate) fn write_table<const COLUMNS: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> fmt::Result {
    let lines: Vec<_> = std::iter::once(header.map(String::from)).chain(rows).collect();
    if lines.len() == 1 {
        return Ok(());
    }
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
    });
    writeln!(f)?;
    for line in &lines {
        let cells = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        write!(f, "\n{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
