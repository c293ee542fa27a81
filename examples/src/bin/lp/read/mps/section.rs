//! The sections of an MPS file, and the keywords that open them.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Section {
    Name,
    Sense,
    ObjectiveName,
    Rows,
    Columns,
    Rhs,
    Ranges,
    Bounds,
    End,
    Unsupported,
}

impl Section {
    pub(super) fn named(word: &str) -> Option<Self> {
        Some(match word.to_ascii_uppercase().as_str() {
            "NAME" => Self::Name,
            "OBJSENSE" | "OBJSENS" => Self::Sense,
            "OBJNAME" => Self::ObjectiveName,
            "ROWS" => Self::Rows,
            "COLUMNS" => Self::Columns,
            "RHS" => Self::Rhs,
            "RANGES" => Self::Ranges,
            "BOUNDS" => Self::Bounds,
            "ENDATA" => Self::End,
            "QUADOBJ" | "QMATRIX" | "QSECTION" | "QCMATRIX" | "CSECTION" | "SOS" | "SETS"
            | "INDICATORS" | "GENCONS" | "PWLOBJ" | "LAZYCONS" | "USERCUTS" => Self::Unsupported,
            _ => return None,
        })
    }
}
