//! Splits the CPLEX LP format into tokens.

use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Number(f64),
    /// 1 or -1.
    Sign(f64),
    /// `<` means `<=`, and `>` means `>=`.
    Relation(Ordering),
    Colon,
    Other(char),
    EndOfFile,
}

/// A place in the text. A copy of it looks ahead.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub(super) current: Token<'a>,
    pub(super) starts_line: bool,
    pub(super) is_after_blank: bool,
    /// The text from the current token on.
    pub(super) here: &'a str,
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let before = Self {
            current: Token::EndOfFile,
            starts_line: true,
            is_after_blank: false,
            here: text,
            rest: text,
        };
        Self { starts_line: true, ..before.next() }
    }

    pub(super) fn next(self) -> Self {
        let mut here = self.rest.trim_start();
        while here.starts_with('\\') {
            here = here.trim_start_matches(|it| it != '\n' && it != '\r').trim_start();
        }
        let skipped = &self.rest[..self.rest.len() - here.len()];
        let (current, length) = token(here);
        let starts_line = here.is_empty() || skipped.contains(['\n', '\r']);
        let is_after_blank = skipped.ends_with([' ', '\t']);
        Self { current, starts_line, is_after_blank, here, rest: &here[length..] }
    }

    /// Whether it is this keyword, in any case.
    pub(super) fn is(self, keyword: &str) -> bool {
        matches!(self.current, Token::Name(name) if name.eq_ignore_ascii_case(keyword))
    }
}

/// The first one, and its length.
fn token(text: &str) -> (Token<'_>, usize) {
    match *text.as_bytes() {
        [] => (Token::EndOfFile, 0),
        [b'<', b'=', ..] | [b'=', b'<', ..] => (Token::Relation(Ordering::Less), 2),
        [b'>', b'=', ..] | [b'=', b'>', ..] => (Token::Relation(Ordering::Greater), 2),
        [b'=', b'=', ..] => (Token::Relation(Ordering::Equal), 2),
        [b'<', ..] => (Token::Relation(Ordering::Less), 1),
        [b'>', ..] => (Token::Relation(Ordering::Greater), 1),
        [b'=', ..] => (Token::Relation(Ordering::Equal), 1),
        [b'+', ..] => (Token::Sign(1.0), 1),
        [b'-', ..] => (Token::Sign(-1.0), 1),
        [b':', ..] => (Token::Colon, 1),
        [sign @ (b'[' | b'*' | b'^'), ..] => (Token::Other(sign.into()), 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text),
        _ => name(text),
    }
}

/// A name may follow without a blank, so `2e3` is a number, and `2east` is not all one.
fn number(text: &str) -> (Token<'_>, usize) {
    fn after_digits(text: &str) -> &str {
        text.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.')
    }
    let rest = after_digits(text);
    let exponent =
        rest.strip_prefix(['e', 'E']).map(|it| it.strip_prefix(['+', '-']).unwrap_or(it));
    let exponent = exponent.filter(|it| it.starts_with(|it: char| it.is_ascii_digit()));
    let length = text.len() - exponent.map_or(rest, after_digits).len();
    (text[..length].parse().map_or(Token::Other('.'), Token::Number), length)
}

/// Within a pair of brackets, as in `flow[a-b]`, only a blank ends it.
fn name(text: &str) -> (Token<'_>, usize) {
    let is_operator = |letter| "+-*^<>=:\\".contains(letter);
    let (mut depth, mut first_operator) = (0, None);
    let end = text.char_indices().find(|&(at, letter)| {
        depth += i64::from("([".contains(letter)) - i64::from(")]".contains(letter));
        first_operator = first_operator.or(is_operator(letter).then_some(at));
        letter.is_whitespace() || (depth <= 0 && is_operator(letter))
    });
    let name =
        &text[..first_operator.filter(|_| depth > 0).or(end.map(|it| it.0)).unwrap_or(text.len())];
    let is_infinity = ["inf", "infinity"].iter().any(|it| name.eq_ignore_ascii_case(it));
    (if is_infinity { Token::Number(f64::INFINITY) } else { Token::Name(name) }, name.len())
}
