//! The grammar of MPS: its sections, and what a line means in each.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::columns::Columns;
use super::fields::{Layout, is_comment, number};
use super::model::Model;
use super::section::Section;
use crate::problem::{Problem, Sense};
use crate::read::{RELAXED, limit, lines};

pub(super) struct Parser {
    layout: Layout,
    /// The sections so far, ending with the current one.
    sections: Vec<Section>,
    /// The set that is used in each of RHS, RANGES and BOUNDS.
    sets: HashMap<Section, String>,
    in_other_set: bool,
    in_integers: bool,
    model: Model,
    columns: Columns,
    /// `PuLP` has no other way to state it.
    commented_sense: Option<Sense>,
    pub(super) line: u64,
    /// Each warning once, with the first line that earned it.
    warnings: Vec<(u64, &'static str)>,
}

impl Parser {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            layout,
            sections: Vec::new(),
            sets: HashMap::new(),
            in_other_set: false,
            in_integers: false,
            model: Model::default(),
            columns: Columns::default(),
            commented_sense: None,
            line: 0,
            warnings: Vec::new(),
        }
    }

    /// The columns of a piece of COLUMNS, and how many lines it has, unless any is wrong or special. It changes nothing, so it can run ahead.
    pub(super) fn read_ahead(&self, piece: &str) -> Option<(Columns, u64)> {
        let (mut columns, mut count) = (self.is_in_columns().then(Columns::default)?, 0);
        for line in lines(piece) {
            let is_plain =
                line.starts_with([' ', '\t']) && !line.trim_ascii_start().starts_with('*');
            let fields = is_plain.then(|| self.layout.split(line))?.ok()?;
            if fields.iter().any(|it| it.starts_with('\'')) {
                return None;
            }
            add_entries(&mut columns, &self.model, &fields, false).ok()?;
            count += 1;
        }
        Some((columns, count))
    }

    /// Takes what has been read ahead if that fits on, and otherwise goes through the lines.
    pub(super) fn take(&mut self, piece: &str, ahead: Option<(Columns, u64)>) -> Result<()> {
        if let Some((columns, count)) = ahead.filter(|_| self.is_in_columns())
            && self.columns.append(columns, self.in_integers)
        {
            self.line += count;
            return Ok(());
        }
        lines(piece).try_for_each(|line| {
            self.line += 1;
            self.read_line(
                line.trim_start_matches('\u{feff}').trim_end_matches(['\x1a', ' ', '\t', '\x0c']),
            )
        })
    }

    fn is_in_columns(&self) -> bool {
        self.sections.last() == Some(&Section::Columns)
    }

    pub(super) fn check_end(&self) -> Result<()> {
        let last = self.sections.last().context("the file is empty, or holds only comments")?;
        ensure!(*last == Section::End, "the file ends without ENDATA, so it may be truncated");
        Ok(())
    }

    pub(super) fn finish(mut self) -> (Problem, Vec<String>) {
        let mut warnings: Vec<_> =
            self.warnings.iter().map(|(line, text)| format!("line {line}: {text}")).collect();
        if self.model.sense.zip(self.commented_sense).is_some_and(|(a, b)| a != b) {
            warnings.push("OBJSENSE is obeyed, although a *SENSE comment contradicts it".into());
        }
        self.model.sense = self.model.sense.or(self.commented_sense);
        (self.model.finish(self.columns, &mut warnings), warnings)
    }

    fn warn(&mut self, text: &'static str) {
        if self.warnings.iter().all(|&(_, earlier)| earlier != text) {
            self.warnings.push((self.line, text));
        }
    }

    fn read_line(&mut self, line: &str) -> Result<()> {
        let text = line.trim_ascii_start();
        let indented = text.len() < line.len();
        if text.is_empty() || is_comment(text, indented) {
            if let Some((key, word)) = text.split_once(':')
                && key.trim_start_matches(['*', ' ']).eq_ignore_ascii_case("SENSE")
            {
                self.commented_sense = self.commented_sense.or(sense_named(word.trim()));
            }
            return Ok(());
        }
        let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        let rest = rest.trim_ascii_start();
        let current = self.sections.last().copied();
        // Free files need not indent their data, and "RHS" is also the usual name of a set.
        if (!indented || rest.is_empty() || current.is_none())
            && let Some(section) = Section::named(word)
            && (rest.is_empty() || self.takes_argument(section, rest))
        {
            return self.begin(section, word, rest);
        }
        match current {
            None | Some(Section::Name | Section::Unsupported) => {
                let start: String = text.chars().take(40).collect();
                bail!("expected an MPS section such as ROWS, found {start:?}")
            }
            Some(Section::End) => self.warn("the text after ENDATA is ignored"),
            Some(Section::Sense) => self.sense(text)?,
            Some(Section::ObjectiveName) => self.objective_name(text)?,
            _ if !indented && rest.is_empty() => bail!("unknown section {word:?}"),
            Some(Section::Rows) => match self.layout.split(line)?[..] {
                [kind, name] => self.model.add_row(kind, name)?,
                [kind, name, note, ..] if note.starts_with('$') => {
                    self.model.add_row(kind, name)?;
                }
                _ => bail!("expected a row type and a name"),
            },
            Some(Section::Columns) => self.column(&self.layout.split(line)?)?,
            Some(Section::Bounds) => self.bound(&self.layout.split(line)?)?,
            Some(section) => self.row_values(section, &self.layout.split(line)?)?,
        }
        Ok(())
    }

    fn takes_argument(&self, section: Section, argument: &str) -> bool {
        match section {
            Section::Name => !self.sections.contains(&Section::Rows),
            Section::Sense | Section::ObjectiveName => true,
            Section::Unsupported => argument
                .split_ascii_whitespace()
                .next()
                .is_some_and(|word| word.len() == argument.len() || self.model.row(word).is_err()),
            _ => false,
        }
    }

    fn begin(&mut self, section: Section, word: &str, argument: &str) -> Result<()> {
        let seen = |section| self.sections.contains(&section);
        ensure!(section != Section::Unsupported, "{word} is not supported: only plain LPs are");
        ensure!(!seen(Section::End), "{word} comes after ENDATA");
        let has_sets = matches!(section, Section::Rhs | Section::Ranges | Section::Bounds);
        ensure!(has_sets || !seen(section), "there is a second {word} section");
        if self.sections.last() == Some(&Section::Sense) {
            ensure!(self.model.sense.is_some(), "OBJSENSE is not followed by MAX or MIN");
        }
        match section {
            Section::ObjectiveName => ensure!(!seen(Section::Rows), "{word} must precede ROWS"),
            Section::Columns => {
                ensure!(seen(Section::Rows), "{word} comes before any ROWS");
                self.model.check_objective()?;
            }
            Section::Name | Section::Sense | Section::Rows => {}
            _ => ensure!(seen(Section::Columns), "{word} comes before any COLUMNS"),
        }
        self.sections.retain(|&earlier| earlier != section);
        self.sections.push(section);
        self.in_other_set = false;
        match section {
            Section::Sense if !argument.is_empty() => self.sense(argument),
            Section::ObjectiveName if !argument.is_empty() => self.objective_name(argument),
            _ => Ok(()),
        }
    }

    fn sense(&mut self, word: &str) -> Result<()> {
        let sense =
            sense_named(word).with_context(|| format!("expected MAX or MIN, found {word:?}"))?;
        ensure!(self.model.sense.replace(sense).is_none(), "the sense is given twice");
        Ok(())
    }

    fn objective_name(&mut self, name: &str) -> Result<()> {
        let earlier = self.model.objective_name.replace(name.into());
        ensure!(earlier.is_none(), "the objective is named twice");
        Ok(())
    }

    fn column(&mut self, fields: &[&str]) -> Result<()> {
        match *self.without_comment(fields) {
            [.., marker, kind] if marker.eq_ignore_ascii_case("'MARKER'") => {
                self.in_integers = match kind.to_ascii_uppercase().as_str() {
                    "'INTORG'" => true,
                    "'INTEND'" => false,
                    _ => bail!("the marker {kind:?} is not supported"),
                };
                self.warn(RELAXED);
                Ok(())
            }
            ref fields => add_entries(&mut self.columns, &self.model, fields, self.in_integers),
        }
    }

    /// A `$` after a value opens a comment, unless it starts the name of a row.
    fn without_comment<'a>(&self, fields: &'a [&'a str]) -> &'a [&'a str] {
        let opens = |field: &&str| field.starts_with('$') && self.model.row(field).is_err();
        fields.iter().skip(2).position(opens).map_or(fields, |at| &fields[..at + 2])
    }

    fn row_values(&mut self, section: Section, fields: &[&str]) -> Result<()> {
        let (set, pairs) = match self.without_comment(fields) {
            pairs @ ([_, _] | [_, _, _, _]) => (None, pairs),
            [set, pairs @ ..] if matches!(pairs.len(), 2 | 4) => (Some(*set), pairs),
            _ => bail!("expected a set, then one or two pairs of a row and a value"),
        };
        let used = self.uses(section, set);
        for pair in pairs.chunks_exact(2) {
            let (row, value) = (pair[0], number(pair[1])?);
            match section {
                _ if !used => _ = self.model.row(row)?,
                Section::Rhs => self.model.set_rhs(row, value)?,
                _ => self.model.set_range(row, value)?,
            }
        }
        Ok(())
    }

    fn bound(&mut self, fields: &[&str]) -> Result<()> {
        let (kind, fields) = fields.split_first().context("expected a bound")?;
        let kind = kind.to_ascii_uppercase();
        let needs_value = match kind.as_str() {
            "LO" | "UP" | "FX" | "LI" | "UI" => true,
            "FR" | "MI" | "PL" | "BV" => false,
            "SC" | "SI" => bail!("semi-continuous bounds ({kind}) are not supported"),
            _ => bail!("unknown bound type {kind:?}"),
        };
        let (set, column, value) = match *fields {
            [column] => (None, column, None),
            [set, column] if self.is_set_and_column(set, column, needs_value) => {
                (Some(set), column, None)
            }
            [column, value] => (None, column, Some(value)),
            [set, column, value] => (Some(set), column, Some(value)),
            [set, column, value, note, ..] if note.starts_with('$') => {
                (Some(set), column, Some(value))
            }
            _ => bail!("expected a bound type, a set, a column and a value"),
        };
        let column = self.columns.index(column)?;
        let value = value.map(number).transpose()?.map(limit);
        if !self.uses(Section::Bounds, set) {
            return Ok(());
        }
        if needs_value && value.is_none() {
            ensure!(kind == "FX", "the {kind} bound has no value");
            self.warn("an FX bound without a value fixes its column at 0");
        }
        if matches!(kind.as_str(), "BV" | "LI" | "UI") {
            self.warn(RELAXED);
        }
        let bounds = match kind.as_str() {
            "LO" | "LI" => [value, None],
            "UP" | "UI" => [None, value],
            "FX" => [value.or(Some(0.0)); 2],
            "MI" => [Some(f64::NEG_INFINITY), None],
            "PL" => [None, Some(f64::INFINITY)],
            "BV" => [Some(0.0), Some(1.0)],
            _ => [Some(f64::NEG_INFINITY), Some(f64::INFINITY)],
        };
        if self.columns.set_bounds(column, bounds)? {
            self.warn("a bound is given again with another value; the later one is used");
        }
        Ok(())
    }

    /// Tells a set and a column from a column and a value, as columns may have numbers for names.
    fn is_set_and_column(&self, first: &str, second: &str, needs_value: bool) -> bool {
        let is_column = |name| self.columns.index(name).is_ok();
        let is_set = self.sets.get(&Section::Bounds).is_some_and(|set| set == first);
        if needs_value {
            !is_column(first) && is_column(second)
        } else {
            !is_column(first) || number(second).is_err() || (is_set && is_column(second))
        }
    }

    /// Whether a line belongs to its section's first set; an unnamed one goes with the line before.
    fn uses(&mut self, section: Section, set: Option<&str>) -> bool {
        if let Some(set) = set {
            self.in_other_set = self.sets.entry(section).or_insert_with(|| set.into()) != set;
        }
        if self.in_other_set {
            self.warn(match section {
                Section::Rhs => "there are several RHS sets; only the first is used",
                Section::Ranges => "there are several RANGES sets; only the first is used",
                _ => "there are several BOUNDS sets; only the first is used",
            });
        }
        !self.in_other_set
    }
}

fn add_entries(
    columns: &mut Columns,
    model: &Model,
    fields: &[&str],
    in_integers: bool,
) -> Result<()> {
    ensure!(
        matches!(fields.len(), 3 | 5),
        "expected a column, then one or two pairs of a row and a value"
    );
    columns.enter(fields[0], in_integers)?;
    fields[1..].chunks_exact(2).try_for_each(|pair| {
        let value = number(pair[1])?;
        columns.add_entry(pair[0], model.row(pair[0])?, value)
    })
}

fn sense_named(word: &str) -> Option<Sense> {
    match word.to_ascii_uppercase().as_str() {
        "MAX" | "MAXIMIZE" | "MAXIMISE" => Some(Sense::Maximise),
        "MIN" | "MINIMIZE" | "MINIMISE" => Some(Sense::Minimise),
        _ => None,
    }
}
