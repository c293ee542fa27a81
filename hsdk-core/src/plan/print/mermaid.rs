//! Writes a drawing as a Mermaid flowchart.

use std::fmt;

use super::drawing::{Arrow, Drawing, Label, Node, Region, escaped};
use crate::plan::compile::Plan;

pub(super) struct Mermaid<'a>(pub(super) &'a Drawing);

/// Mermaid reads Markdown, HTML, icons and formulas in a label, so little can be left as it is.
fn text(label: &Label) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || " ,:/=+()[]".contains(it);
    escaped(label, "<br>", is_plain, |code| format!("#{code};"))
}

fn write_nodes(f: &mut fmt::Formatter<'_>, indent: &str, nodes: &[Node]) -> fmt::Result {
    nodes
        .iter()
        .try_for_each(|Node { id, label }| writeln!(f, "{indent}n{id}[\"{}\"]", text(label)))
}

impl fmt::Display for Mermaid<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "flowchart LR")?;
        for (index, partition) in self.0.partitions.iter().enumerate() {
            writeln!(f, "  subgraph p{index}[\"{}\"]\n    direction LR", text(&partition.label))?;
            write_nodes(f, "    ", &partition.nodes)?;
            for Region { index, label, nodes } in &partition.regions {
                writeln!(f, "    subgraph r{index}[\"{}\"]\n      direction LR", text(label))?;
                write_nodes(f, "      ", nodes)?;
                writeln!(f, "    end\n    style r{index} fill:#76b90033,stroke:#76b900")?;
            }
            writeln!(f, "  end\n  style p{index} fill:none,stroke:#888")?;
        }
        self.0.arrows.iter().try_for_each(|Arrow { from, to, label, may_drop }| {
            let line = if *may_drop { "-.->" } else { "-->" };
            writeln!(f, "  n{from} {line}|\"{}\"| n{to}", text(label))
        })
    }
}

impl Plan {
    /// A Mermaid flowchart of the partitions, regions, operators and edges.
    pub fn to_mermaid(&self) -> String {
        Mermaid(&Drawing::of(&self.blueprint)).to_string()
    }
}
