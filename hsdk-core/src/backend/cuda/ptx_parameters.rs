//! Reads a kernel's parameter list from PTX, where no driver can be asked.

/// The bytes of each parameter of an entry. `None` if there is no such entry, or its list has an unknown form.
pub(super) fn parameter_sizes(ptx: &str, name: &str) -> Option<Vec<usize>> {
    let lines: Vec<_> =
        ptx.lines().map(|line| line.split_once("//").map_or(line, |it| it.0)).collect();
    let ptx = lines.join(" ");
    let mut entries = ptx.split(".entry").skip(1).filter_map(|it| it.split_once('('));
    let (list, _) = entries.find(|it| it.0.trim() == name)?.1.split_once(')')?;
    list.split(',').filter(|it| !it.trim().is_empty()).map(size).collect()
}

/// That of `.param .u32 len`, or of `.param .align 8 .b8 pair[16]`.
fn size(parameter: &str) -> Option<usize> {
    let mut types = parameter.split_whitespace().filter_map(|it| it.strip_prefix('.'));
    let bits: usize = types.find_map(|it| it.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok())?;
    let count: usize = match parameter.split_once('[') {
        Some((_, rest)) => rest.split_once(']')?.0.trim().parse().ok()?,
        None => 1,
    };
    count.checked_mul(bits / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_has_its_own_list() {
        let ptx = "// .entry late(.param .u8 x)
            .visible .entry late_too() { ret; }
            .visible .entry late(
                .param .u64 .ptr .align 1 data, // in, out
                .param .align 8 .b8 pair[16], .param .f32 gain
            ) { ret; }";
        assert_eq!(parameter_sizes(ptx, "late"), Some(vec![8, 16, 4]));
        assert_eq!(parameter_sizes(ptx, "late_too"), Some(vec![]));
        assert_eq!(parameter_sizes(ptx, "early"), None);
    }
}
