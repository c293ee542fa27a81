//! Writes a drawing in Graphviz's language.

use std::fmt;

use super::drawing::{Arrow, Drawing, Label, Node, Region, escaped};
use crate::plan::compile::Plan;

pub(super) struct Dot<'a>(pub(super) &'a Drawing);

/// Graphviz resolves entities first, and then backslashes.
fn text(label: &Label) -> String {
    let label = label.iter().map(|line| line.replace('\\', r"\\")).collect();
    let is_plain = |it: char| !(it.is_control() || "\"&".contains(it));
    escaped(&label, r"\n", is_plain, |code| format!("&#{code};"))
}

fn write_nodes(f: &mut fmt::Formatter<'_>, indent: &str, nodes: &[Node]) -> fmt::Result {
    nodes
        .iter()
        .try_for_each(|it| writeln!(f, "{indent}n{} [label=\"{}\"]", it.id, text(&it.label)))
}

const PREAMBLE: &str = r#"digraph plan {
  graph [rankdir=LR, fontname="sans-serif", labeljust=l, style=rounded, color=gray50]
  node [shape=box, fontname="sans-serif", style="rounded,filled", fillcolor=white]
  edge [fontname="sans-serif", fontsize=10]"#;

impl fmt::Display for Dot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{PREAMBLE}")?;
        for (index, partition) in self.0.partitions.iter().enumerate() {
            writeln!(
                f,
                "  subgraph cluster_p{index} {{\n    label=\"{}\"",
                text(&partition.label)
            )?;
            write_nodes(f, "    ", &partition.nodes)?;
            for Region { index, label, nodes } in &partition.regions {
                writeln!(f, "    subgraph cluster_r{index} {{\n      label=\"{}\"", text(label))?;
                writeln!(f, "      graph [color=\"#76b900\", bgcolor=\"#76b90033\"]")?;
                write_nodes(f, "      ", nodes)?;
                writeln!(f, "    }}")?;
            }
            writeln!(f, "  }}")?;
        }
        for Arrow { from, to, label, may_drop } in &self.0.arrows {
            let style = if *may_drop { ", style=dashed" } else { "" };
            writeln!(f, "  n{from} -> n{to} [label=\"{}\"{style}]", text(label))?;
        }
        writeln!(f, "}}")
    }
}

impl Plan {
    /// The same picture as [`to_mermaid`](Self::to_mermaid), in Graphviz's language.
    pub fn to_dot(&self) -> String {
        Dot(&Drawing::of(&self.blueprint)).to_string()
    }
}
