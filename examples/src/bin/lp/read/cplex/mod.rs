//! The grammar of the CPLEX LP format.
//!
//! The crate `lp_parser_rs` does not serve, as of 5.0: it takes `x-y` for one name, refuses the
//! names `s1` and `s2`, and accepts a file that is cut short.

mod tokens;

use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use rustc_hash::{FxHashMap, FxHashSet};

use self::tokens::{Token, Tokens};
use super::{RELAXED, check_infinities, limit, lines};
use crate::problem::{Problem, Sense};

const INF: f64 = f64::INFINITY;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Rows,
    Bounds,
    Integers,
    Binaries,
    Unsupported,
    End,
}

/// The longer of two that begin alike comes first.
const HEADINGS: [(Section, &[&str]); 6] = [
    (Section::Rows, &["subject to", "such that", "st", "st.", "s.t."]),
    (Section::Bounds, &["bounds", "bound"]),
    (
        Section::Unsupported,
        &[
            "semi - continuous",
            "semis",
            "semi",
            "sos",
            "lazy constraints",
            "user cuts",
            "general constraints",
            "pwlobj",
        ],
    ),
    (Section::Integers, &["generals", "general", "gen", "integers", "integer"]),
    (Section::Binaries, &["binaries", "binary", "bin"]),
    (Section::End, &["end"]),
];

fn sense(tokens: Tokens<'_>) -> Option<Sense> {
    let is =
        |stem| ["", "imize", "imise", "imum"].iter().any(|it| tokens.is(&format!("{stem}{it}")));
    is("max").then_some(Sense::Maximise).or(is("min").then_some(Sense::Minimise))
}

/// Decimals that cancel, such as `0.3 - 0.1 - 0.2`, give exactly zero.
fn sum(values: impl IntoIterator<Item = f64>) -> f64 {
    let [sum, size] =
        values.into_iter().fold([0.0; 2], |[sum, size], it| [sum + it, size + it.abs()]);
    if sum.abs() < 2.0 * f64::EPSILON * size { 0.0 } else { sum }
}

/// Whether a text begins as only this format does.
pub(super) fn begins(text: &str) -> bool {
    text.trim_start().starts_with('\\') || sense(Tokens::new(text)).is_some()
}

pub(super) fn parse(text: &str, progress: &ProgressBar) -> Result<(Problem, Vec<String>)> {
    let (problem, columns, labels, binaries, section, indents) = Default::default();
    let mut parser =
        Parser { tokens: Tokens::new(text), problem, columns, labels, binaries, section, indents };
    let has_integers = parser.file(|rest| progress.set_position((text.len() - rest) as u64));
    let has_integers = has_integers.with_context(|| {
        // The first letter of the token counts, since `lines` gives no empty last line.
        let end = text.ceil_char_boundary(text.len() - parser.tokens.here.len() + 1);
        format!("line {}", lines(&text[..end]).count())
    })?;
    Ok((parser.problem, has_integers.then(|| RELAXED.into()).into_iter().collect()))
}

/// Each column with the sum of its coefficients, and the constants.
type Expression = (Vec<(u32, f64)>, Vec<f64>);

struct Parser<'a> {
    tokens: Tokens<'a>,
    problem: Problem,
    columns: FxHashMap<&'a str, u32>,
    labels: FxHashSet<&'a str>,
    binaries: Vec<u32>,
    section: Option<Section>,
    /// Whether the file indents what is not a heading.
    indents: bool,
}

impl<'a> Parser<'a> {
    /// Gives whether there are integer variables, and tells `note` how many bytes are left.
    fn file(&mut self, note: impl Fn(usize)) -> Result<bool> {
        self.objective()?;
        let (mut title, mut has_integers) = ("", false);
        while self.section != Some(Section::End) {
            if let Some((next, after)) = self.heading() {
                title = lines(self.tokens.here).next().unwrap_or_default().trim();
                (self.section, self.tokens) = (Some(next), after);
                continue;
            }
            note(self.tokens.here.len());
            let is_cut = self.tokens.current == Token::EndOfFile;
            ensure!(!is_cut, "the file ends without End, so it may be truncated");
            match self.section {
                Some(Section::Rows) => self.row()?,
                Some(Section::Bounds) => self.bound()?,
                Some(Section::Integers | Section::Binaries) => {
                    let column = self.column()?;
                    self.binaries
                        .extend((self.section == Some(Section::Binaries)).then_some(column));
                    has_integers = true;
                }
                Some(_) => bail!("{title:?} is not supported: only plain LPs are"),
                None if self.tokens.next().current == Token::Colon => {
                    bail!("expected Subject To, since several objectives are not supported")
                }
                None => return self.expected("a sign, or Subject To"),
            }
        }
        ensure!(self.tokens.current == Token::EndOfFile, "there is text after End");
        for &column in &self.binaries {
            let [lower, upper] = &mut self.problem.column_bounds[column as usize];
            (*lower, *upper) = (lower.max(0.0), upper.min(1.0));
        }
        Ok(has_integers)
    }

    /// The section that begins here, and what follows its heading. A row or a column may have such a name too.
    fn heading(&self) -> Option<(Section, Tokens<'a>)> {
        let (Token::Name(word), true) = (self.tokens.current, self.tokens.starts_line) else {
            return None;
        };
        let after = |heading: &str| {
            heading.split(' ').try_fold(self.tokens, |at, word| {
                (at.is(word) || (word == "-" && at.current == Token::Sign(-1.0))).then(|| at.next())
            })
        };
        let (section, after) = HEADINGS.iter().find_map(|(section, headings)| {
            Some((*section, headings.iter().find_map(|it| after(it))?))
        })?;
        let could_be_column = if self.indents {
            self.tokens.is_after_blank
        } else {
            matches!(self.section, Some(Section::Integers | Section::Binaries))
                || after.is("free")
                || matches!(after.current, Token::Relation(_))
        };
        match after.current {
            Token::EndOfFile => Some((section, after)),
            _ if could_be_column && self.columns.contains_key(word) => None,
            Token::Colon => (section == Section::Rows
                && self.problem.row_names.is_empty()
                && after.next().starts_line)
                .then(|| (section, after.next())),
            Token::Relation(_) | Token::Sign(_) if !after.starts_line => None,
            _ => Some((section, after)),
        }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        match self.tokens.current {
            Token::Other('[' | '^') => {
                bail!("quadratic terms are not supported: only plain LPs are")
            }
            Token::EndOfFile => bail!("expected {what}, but the file ends, so it may be truncated"),
            _ => {
                let found = lines(self.tokens.here).next().unwrap_or_default().chars().take(40);
                bail!("expected {what}, found {:?}", found.collect::<String>())
            }
        }
    }

    /// Moves on if `pick` takes the current token.
    fn take<T>(&mut self, pick: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        pick(self.tokens.current).inspect(|_| self.tokens = self.tokens.next())
    }

    fn label(&mut self) -> Option<&'a str> {
        let (Tokens { here, .. }, colon) = (self.tokens, self.tokens.next());
        (colon.current == Token::Colon).then(|| {
            self.tokens = colon.next();
            here[..here.len() - colon.here.len()].trim_end()
        })
    }

    /// The product of one or more.
    fn signs(&mut self) -> Option<f64> {
        let sign = || self.take(|it| if let Token::Sign(sign) = it { Some(sign) } else { None });
        std::iter::from_fn(sign).reduce(|a, b| a * b)
    }

    fn number(&mut self) -> Option<f64> {
        self.take(|it| if let Token::Number(number) = it { Some(number) } else { None })
    }

    fn relation(&mut self) -> Option<Ordering> {
        self.take(|it| if let Token::Relation(relation) = it { Some(relation) } else { None })
    }

    /// The first mention makes it.
    fn column(&mut self) -> Result<u32> {
        let Some(name) = self.take(|it| if let Token::Name(name) = it { Some(name) } else { None })
        else {
            return self.expected("a variable");
        };
        ensure!(!name.ends_with(';'), "{name:?} ends as in lp_solve's format, which is not read");
        let next = u32::try_from(self.columns.len()).context("too many columns")?;
        Ok(*self.columns.entry(name).or_insert_with(|| {
            self.problem.column_names.push(name.into());
            self.problem.column_bounds.push([0.0, INF]);
            self.problem.objective.push(0.0);
            next
        }))
    }

    fn expression(&mut self) -> Result<Expression> {
        let (mut terms, mut constants, mut sign) = (Vec::new(), Vec::new(), self.signs());
        loop {
            let number = self.number();
            let value = sign.unwrap_or(1.0) * number.unwrap_or(1.0);
            let is_name = matches!(self.tokens.current, Token::Name(_));
            if is_name && self.heading().is_none() && self.tokens.next().current != Token::Colon {
                terms.push((self.column()?, value));
            } else if number.is_some() {
                constants.push(value);
            } else if sign.is_some() {
                return self.expected("a number or a variable");
            }
            sign = self.signs();
            if sign.is_none() {
                break;
            }
        }
        terms.sort_by_key(|term| term.0);
        let same_column = terms.chunk_by(|a, b| a.0 == b.0);
        let terms: Vec<(_, f64)> =
            same_column.map(|it| (it[0].0, sum(it.iter().map(|it| it.1)))).collect();
        let is_finite =
            constants.iter().all(|it| it.is_finite()) && terms.iter().all(|it| it.1.is_finite());
        ensure!(is_finite, "a coefficient or a constant before this point is infinite");
        Ok((terms, constants))
    }

    fn objective(&mut self) -> Result<()> {
        self.problem.sense = sense(self.tokens);
        if self.problem.sense.is_none() {
            return self.expected("Minimize or Maximize");
        }
        self.tokens = self.tokens.next();
        self.take(|it| (it == Token::Colon).then_some(()));
        self.indents = self.tokens.starts_line && self.tokens.is_after_blank;
        if self.heading().is_none() {
            self.label();
        }
        let (terms, constants) = self.expression()?;
        terms.into_iter().for_each(|(column, cost)| self.problem.objective[column as usize] = cost);
        self.problem.constant = sum(constants);
        Ok(())
    }

    /// Reads `[number relation] middle [relation number]`, and gives the lower and the upper limit that it states.
    fn limits<T>(&mut self, middle: fn(&mut Self) -> Result<T>) -> Result<(T, [Option<f64>; 2])> {
        let start = self.tokens;
        let left = self.side().zip(self.relation()).map(|(side, it)| (it.reverse(), side));
        if left.is_none() {
            self.tokens = start;
        }
        let middle = middle(self)?;
        let right = match self.relation() {
            None if left.is_some() => None,
            None => return self.expected("<=, >= or ="),
            Some(relation) => match self.side() {
                Some(side) => Some((relation, side)),
                None => return self.expected("a number"),
            },
        };
        if !self.tokens.starts_line && self.tokens.next().current != Token::Colon {
            return self.expected("the end of the line");
        }
        let mut limits = [None; 2];
        for (relation, side) in left.into_iter().chain(right) {
            for (limit, is_set) in limits.iter_mut().zip([relation.is_ge(), relation.is_le()]) {
                ensure!(!is_set || limit.replace(side).is_none(), "a range needs two <= or two >=");
            }
        }
        Ok((middle, limits))
    }

    fn side(&mut self) -> Option<f64> {
        Some(limit(self.signs().unwrap_or(1.0) * self.number()?))
    }

    fn row(&mut self) -> Result<()> {
        let row = u32::try_from(self.problem.row_names.len()).context("too many rows")?;
        let label = self.label();
        if let Some(label) = label {
            ensure!(self.labels.insert(label), "row {label:?} is declared twice");
        }
        let name = label.map_or_else(|| format!("c{}", u64::from(row) + 1), String::from);
        let ((terms, constants), [lower, upper]) = self.limits(Self::expression)?;
        let sides = [lower.unwrap_or(-INF), upper.unwrap_or(INF)]
            .map(|side| sum(constants.iter().map(|it| -it).chain([side])));
        check_infinities(&name, sides)?;
        let entries = terms.into_iter().filter(|it| it.1 != 0.0);
        self.problem.entries.extend(entries.map(|(column, value)| (row, column, value)));
        self.problem.row_bounds.push(sides);
        self.problem.row_names.push(name.into());
        Ok(())
    }

    fn bound(&mut self) -> Result<()> {
        let (column, limits) = if self.tokens.next().is("free") && !self.tokens.next().starts_line {
            let column = self.column()?;
            self.tokens = self.tokens.next();
            (column, [Some(-INF), Some(INF)])
        } else {
            self.limits(Self::column)?
        };
        let bounds = &mut self.problem.column_bounds[column as usize];
        *bounds = [0, 1].map(|side| limits[side].unwrap_or(bounds[side]));
        check_infinities(&self.problem.column_names[column as usize], *bounds)
    }
}
