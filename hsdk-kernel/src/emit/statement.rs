//! Writes a schedule's instructions as statements.

use std::fmt::Write as _;

use super::Dialect;
use super::expression::{c_type, expression};
use crate::element::ElementType;
use crate::ir::{Effect, Id, Instruction, Op, Range, ends};
use crate::schedule::{Pack, Schedule, split_position};

const SHORT_LOOP: usize = 32;

pub(super) struct Writer<'a> {
    schedule: &'a Schedule,
    dialect: &'a Dialect<'a>,
    ends: Vec<Id>,
    text: String,
    depth: usize,
}

/// A narrow integer is held in an `int`.
fn is_narrow(ty: ElementType) -> bool {
    ty.is_integer() && ty.size() < 4
}

fn held(ty: ElementType) -> &'static str {
    if is_narrow(ty) { "int" } else { c_type(ty) }
}

impl<'a> Writer<'a> {
    pub(super) fn write(schedule: &'a Schedule, dialect: &'a Dialect<'a>) -> String {
        let mut this =
            Self { schedule, dialect, ends: ends(&schedule.code), text: String::new(), depth: 2 };
        (0..schedule.code.len()).for_each(|id| this.statement(id));
        this.text
    }

    fn line(&mut self, line: std::fmt::Arguments<'_>) {
        let _ = writeln!(self.text, "{:1$}{line}", "", 4 * self.depth);
    }

    fn statement(&mut self, id: Id) {
        let Schedule { code, ranges, packs, .. } = self.schedule;
        let instruction @ Instruction { ty, op } = code[id];
        let value = match op {
            Op::Loop(_) | Op::Each(_) | Op::If { .. } => return self.open(id),
            Op::End => return self.close(id),
            Op::Carry(_) => return,
            Op::Next { value, .. } => format!("v{value}"),
            Op::Barrier => return self.line(format_args!("barrier();")),
            Op::Write { effect, tensor, at, value } => {
                return self.write_to(id, effect, tensor, at, value);
            }
            Op::Load { tensor, at } => match packs[id] {
                None => self.element(tensor, at, 0),
                Some(Pack { leader, width, lane }) => {
                    if leader == id {
                        let (ty, first) = (c_type(ty), self.element(tensor, at, lane));
                        self.line(format_args!(
                            "const auto p{id} = *(const Pack<{ty}, {width}>*)&{first};"
                        ));
                    }
                    format!("p{leader}.at[{lane}]")
                }
            },
            Op::Block => self.dialect.block.into(),
            Op::Threads => self.dialect.threads.into(),
            Op::Packs => "packs".into(),
            Op::IsLast { counter, blocks } => format!("is_last_block(t{counter}, v{blocks})"),
            _ => expression(self.schedule, instruction),
        };
        let is_in_range = ranges[id].is_within(Range::below(2))
            || matches!(op, Op::Constant(_) | Op::Select { .. } | Op::Next { .. });
        if is_narrow(ty) && !is_in_range {
            self.line(format_args!("const int v{id} = wrap_to_{ty}({value});"));
        } else {
            self.line(format_args!("const {} v{id} = {value};", held(ty)));
        }
    }

    /// The element that lies so many before a position.
    fn element(&self, tensor: usize, at: Id, before: usize) -> String {
        let (base, offset) = split_position(&self.schedule.code, &self.schedule.ranges, at);
        match (base, offset - before.cast_signed() as i64) {
            (None, offset) => format!("t{tensor}[{offset}]"),
            (Some(base), 0) => format!("t{tensor}[v{base}]"),
            (Some(base), offset) => format!("t{tensor}[v{base} + {offset}ll]"),
        }
    }

    fn write_to(&mut self, id: Id, effect: Effect, tensor: usize, at: Id, value: Id) {
        let Schedule { code, packs, .. } = self.schedule;
        let (ty, element) =
            (c_type(code[id].ty), self.element(tensor, at, packs[id].map_or(0, |it| it.lane)));
        match packs[id] {
            None if effect == Effect::Count => {
                self.line(format_args!("add_atomically(&{element}, v{value});"));
            }
            None => self.line(format_args!("{element} = v{value};")),
            Some(Pack { leader, width, .. }) if leader == id => {
                let mut values = vec![String::new(); width];
                for (pack, member) in packs.iter().zip(code) {
                    if let (Some(pack), Op::Write { value, .. }) =
                        (pack.filter(|it| it.leader == id), member.op)
                    {
                        values[pack.lane] = format!("({ty})v{value}");
                    }
                }
                let (pack, values) = (format!("Pack<{ty}, {width}>"), values.join(", "));
                self.line(format_args!("*({pack}*)&{element} = {pack}{{{{{values}}}}};"));
            }
            Some(_) => {}
        }
    }

    fn open(&mut self, id: Id) {
        let (Schedule { code, .. }, Dialect { thread, threads, .. }) =
            (self.schedule, self.dialect);
        let ty = c_type(code[id].ty);
        match code[id].op {
            Op::Loop(trips) => {
                for (carry, it) in code.iter().enumerate().skip(id + 1) {
                    let Op::Carry(first) = it.op else { break };
                    self.line(format_args!("{} v{carry} = v{first};", held(it.ty)));
                }
                // The loads of a short body then overlap, and a costly one is compiled only once.
                let body = &code[id + 1..self.ends[id]];
                let bulk: usize = body.iter().map(|it| it.op.bulk()).sum();
                if bulk < SHORT_LOOP && !body.iter().any(|it| it.op.opens_scope()) {
                    self.line(format_args!("_Pragma(\"unroll 16\")"));
                } else if bulk > 2 * body.len() {
                    self.line(format_args!("_Pragma(\"unroll 1\")"));
                }
                self.line(format_args!("for ({ty} v{id} = 0; v{id} < v{trips}; ++v{id}) {{"));
            }
            Op::Each(count) if code[count].op == Op::Threads => {
                self.line(format_args!("{{ const {ty} v{id} = {thread};"));
            }
            Op::Each(count) => match (self.schedule.grid.threads, self.schedule.ranges[count].value()) {
                (Some(fixed), Some(points)) => {
                    // With a known number of turns, the compiler can start all of their loads at once.
                    let pragma = if points <= 4 * fixed as i128 { "unroll" } else { "unroll 1" };
                    self.line(format_args!("_Pragma(\"{pragma}\") for ({ty} n{id} = 0; n{id} < {points}; n{id} += {threads})"));
                    self.line(format_args!("if (const {ty} v{id} = n{id} + {thread}; v{id} < {points}) {{"));
                }
                _ => self.line(format_args!(
                    "_Pragma(\"unroll 1\") for ({ty} v{id} = {thread}; v{id} < v{count}; v{id} += {threads}) {{"
                )),
            },
            op => self.line(format_args!("if (v{}) {{", op.operands()[0])),
        }
        self.depth += 1;
    }

    fn close(&mut self, end: Id) {
        for (next, it) in self.schedule.code[..end].iter().enumerate().rev() {
            let Op::Next { carry, .. } = it.op else { break };
            self.line(format_args!("v{carry} = v{next};"));
        }
        self.depth -= 1;
        self.line(format_args!("}}"));
    }
}
