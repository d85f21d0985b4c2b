//! The BufferAssignment dump in an error, and the TPU compiler's list of largest allocations.

use super::imply_failure;
use crate::facts::{Buffer, Facts, Located, Program};
use crate::parse::dialect::{Action, Dialect, on};
use crate::parse::{Passage, figure};

pub const DIALECTS: &[Dialect] = &[
    on(&["parameter allocation:"], Action::Read(stats)),
    on(&["Total hbm usage >="], Action::Read(tpu_stats)),
    on(&["Size: "], Action::Read(buffer)),
];

/// A fused operator's name lists everything that was fused into it.
const MAX_ENTRY: usize = 16 << 10;

fn stats(at: Passage<'_>, facts: &mut Facts) {
    let rest = at.following(480).until("Peak buffers");
    facts.programs.push(Program {
        span: at.span(),
        parameters: rest.size(),
        constants: rest.size_after("constant allocation"),
        outputs: rest.size_after("maybe_live_out allocation"),
        temp: rest.size_after("preallocated temp allocation"),
        total: rest.size_after("total allocation"),
    });
    imply_failure(at, facts);
}

fn tpu_stats(at: Passage<'_>, facts: &mut Facts) {
    let rest = at.following(600).until("Largest program");
    facts.programs.push(Program {
        span: at.span(),
        total: rest.size(),
        parameters: rest.size_after("arguments"),
        outputs: rest.size_after("Output size"),
        temp: rest.size_after("HLO temp").or_else(|| rest.size_after("program")),
        constants: None,
    });
}

fn buffer(at: Passage<'_>, facts: &mut Facts) {
    let Some(size) = at.following(24).size() else { return };
    if !at.following(80).has_any(&["Operator:", "XLA Label:", "Shape:", "Entry Parameter"]) {
        return;
    }
    let entry = at.following(MAX_ENTRY).until("=====").until(" Size: ");
    let shape_text = entry.after("Shape: ").or_else(|| entry.after("Subshape: "));
    let is_tuple = shape_text.is_some_and(|text| text.text().starts_with('('));
    let shape = shape_text.filter(|_| !is_tuple).and_then(|text| text.read(figure::hlo_shape));
    let label = entry.after("XLA Label: ").map(|label| label.until(" ").text().to_owned());
    facts.buffers.push(Buffer {
        span: shape.as_ref().map_or(size.span, |shape| shape.span),
        ordinal: ordinal(at),
        size: size.value,
        unpadded: entry.size_after("Unpadded size").map(|size| size.value),
        shape: shape.and_then(|shape| shape.value.into_iter().next()),
        operator: quoted(entry, "op_name=\""),
        source_file: quoted(entry, "source_file=\""),
        source_line: entry.count_after("source_line=").map(|line| line.value),
        is_parameter: entry.has("Entry Parameter") || label.as_deref() == Some("parameter"),
        label,
    });
    imply_failure(at, facts);
}

/// The 3 of `Buffer 3:` or, on a TPU, of `3.`.
fn ordinal(at: Passage<'_>) -> Option<u64> {
    let before = at.preceding(40).text().trim_end().strip_suffix([':', '.'])?;
    before.rsplit([' ', '\t']).next()?.parse().ok()
}

fn quoted(entry: Passage<'_>, opening: &'static str) -> Option<Located<String>> {
    let value = entry.after(opening)?.until("\"");
    Some(value.located(value.text().to_owned()))
}
