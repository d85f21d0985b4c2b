//! The line to paste, in the syntax of the place where it goes.

use super::Edit;
use super::shell::{quote, set_variable};
use crate::catalog::Syntax;
use crate::facts::{Shell, Value, grouped};
use crate::report::ChangeKind;
use crate::secrets::mask;

/// The id of the GPU that has the least memory in use. An index would depend on CUDA's own order of the devices.
const EMPTIEST_GPU: &str =
    "$(nvidia-smi --query-gpu=memory.used,uuid --format=csv,noheader,nounits | sort -n | head -1 | cut -d' ' -f2)";

/// `None` if a value cannot be written safely there.
pub fn line(edits: &[Edit<'_>], shell: Shell) -> Option<String> {
    let places = edits.chunk_by(|a, b| {
        (a.spelling.kind, a.spelling.call, a.spelling.template)
            == (b.spelling.kind, b.spelling.call, b.spelling.template)
    });
    let is_one_file = edits.iter().all(|edit| edit.spelling.kind == ChangeKind::Config);
    let lines: Vec<_> = places.map(|edits| in_one_place(edits, shell)).collect::<Option<_>>()?;
    Some(lines.join(if is_one_file { "\n" } else { "; " }))
}

fn in_one_place(edits: &[Edit<'_>], shell: Shell) -> Option<String> {
    let first = edits.first()?;
    let assignments =
        edits.iter().map(|edit| assignment(edit, shell)).collect::<Option<Vec<_>>>()?.join(match first.spelling.kind {
            ChangeKind::Flag | ChangeKind::Override => " ",
            ChangeKind::Config if first.spelling.syntax == Syntax::Yaml => "\n",
            ChangeKind::Keyword | ChangeKind::Config => ", ",
            ChangeKind::Env | ChangeKind::Code => "; ",
        });
    Some(match (first.spelling.template, first.spelling.call) {
        (Some(template), _) => {
            let value = match (&first.proposed, first.spelling.kind) {
                (Some(Value::Text(text)), ChangeKind::Env) => quote(text, shell)?,
                _ => value(first, shell)?,
            };
            // A scheduler's unit follows its value, and makes no sense after a ratio.
            let template = if first.proposed.is_none() {
                template.replace("{value}i", "{value}").replace("{value}b", "{value}").replace("{value}B", "{value}")
            } else {
                template.to_owned()
            };
            template
                .replace("{name}", &first.spelling.parameter)
                .replace("{changes}", &assignments)
                .replace("{value}", &value)
        }
        (None, Some(call)) if first.spelling.kind == ChangeKind::Keyword => format!("{call}(..., {assignments})"),
        (None, _) => assignments,
    })
}

fn assignment(edit: &Edit<'_>, shell: Shell) -> Option<String> {
    let (name, value) = (&edit.spelling.parameter, value(edit, shell)?);
    Some(match edit.spelling.kind {
        ChangeKind::Flag if edit.proposed == Some(Value::Bool(true)) => name.clone(),
        ChangeKind::Flag => format!("{name} {value}"),
        ChangeKind::Override => format!("{name}={value}"),
        ChangeKind::Keyword | ChangeKind::Code => format!("{}={value}", leaf(name)),
        ChangeKind::Config if edit.spelling.syntax == Syntax::Json => format!("\"{name}\": {value}"),
        ChangeKind::Config => format!("{name}: {value}"),
        ChangeKind::Env if edit.proposed.is_some() => set_variable(name, &value, shell)?,
        ChangeKind::Env if edit.factor.is_none() && shell == Shell::Posix => format!("export {name}={EMPTIEST_GPU}"),
        // The words that stand for the value are oomdoc's own, and are there to be replaced.
        ChangeKind::Env => set_variable(name, "VALUE", shell)?
            .replace("=VALUE", &format!("={value}"))
            .replace("'VALUE'", &format!("'{value}'")),
    })
}

fn leaf(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn value(edit: &Edit<'_>, shell: Shell) -> Option<String> {
    let is_code = matches!(edit.spelling.kind, ChangeKind::Keyword | ChangeKind::Code);
    let is_json = edit.spelling.kind == ChangeKind::Config && edit.spelling.syntax == Syntax::Json;
    let is_shell = matches!(edit.spelling.kind, ChangeKind::Flag | ChangeKind::Override);
    Some(match (&edit.proposed, edit.factor) {
        // With its secret masked, the line would set another value.
        (Some(Value::Text(text)), _) if mask(text) != *text => return None,
        (Some(Value::Bool(flag)), _) if is_code || edit.spelling.kind == ChangeKind::Flag => {
            if *flag { "True" } else { "False" }.to_owned()
        }
        (Some(Value::Integer(count @ 100_000..)), _) if is_code => grouped(count.unsigned_abs()).replace(',', "_"),
        (Some(Value::Float(float)), _) => format!("{float:?}"),
        (Some(Value::Text(text)), _) if (is_code && !text.contains("torch.") && !text.contains("jnp.")) || is_json => {
            format!("{text:?}")
        }
        (Some(Value::Text(text)), _) if is_shell => quote(text, shell)?,
        (Some(value), _) => value.to_string(),
        (None, Some(factor)) if is_code => scaled(edit, factor),
        (None, Some(factor)) => format!("<{factor} × its present value>"),
        (None, None) => "<one that nvidia-smi shows as free>".to_owned(),
    })
}

/// The parameter times `factor`, as code. A count stays whole and above 0.
fn scaled(edit: &Edit<'_>, factor: f64) -> String {
    let (name, divisor) = (leaf(&edit.spelling.parameter), 1.0 / factor);
    match edit.lever {
        _ if factor >= 1.0 || divisor.fract() != 0.0 => format!("{name} * {factor}"),
        Some(lever) if lever.is_real() => format!("{name} / {divisor}"),
        None if ["fraction", "utilization", "ratio", "scale"].iter().any(|word| name.contains(word)) => {
            format!("{name} / {divisor}")
        }
        _ => format!("max(1, {name} // {divisor})"),
    }
}
