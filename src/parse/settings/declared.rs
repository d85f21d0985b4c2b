//! The options that a script's source declares, with argparse, click, absl or ArgParse.jl.

use crate::facts::{Setting, Style, Value};

const CALLS: [&str; 4] = ["add_argument(", "add_option(", ".option(", "Option("];
/// A declaration's names and its default are this near its start.
const MAX_DECLARATION: usize = 400;

#[derive(Debug, PartialEq)]
pub struct Declared {
    pub flag: String,
    /// Its one-dash form, such as `-b`.
    pub short: Option<String>,
    /// Only a number is taken: a word may be a variable's name.
    pub default: Option<Value>,
    /// The only words that it takes, if the script lists them.
    pub choices: Vec<String>,
}

impl Declared {
    pub fn into_setting(self) -> Setting {
        Setting::new(&self.flag, self.default.unwrap_or(Value::Unset), Style::Declared, None)
    }
}

pub fn read(source: &str) -> Vec<Declared> {
    let is_name = |word: &&str| word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
    let has_table = source.contains("@add_arg_table");
    let mut declared = Vec::new();
    let mut rest = source;
    for line in source.split_inclusive('\n') {
        let from_here = &rest[..rest.floor_char_boundary(MAX_DECLARATION)];
        rest = &rest[line.len()..];
        if line.trim_start().starts_with('#') {
            continue;
        }
        if let Some((_, call)) = line.split_once("DEFINE_") {
            let name = quoted(call).next().filter(is_name);
            let default = call.split([',', ')']).nth(1).and_then(number);
            declared.extend(name.map(|name| Declared {
                flag: format!("--{name}"),
                short: None,
                default,
                choices: Vec::new(),
            }));
        }
        let opening = CALLS.iter().find_map(|call| from_here.get(line.find(call)? + call.len()..));
        let Some(arguments) = opening.map(up_to_closing).or(has_table.then_some(line)) else { continue };
        let names = || quoted(arguments.split('=').next().unwrap_or_default()).filter(is_name);
        let short = names().find(|name| name.starts_with('-') && !name.starts_with("--")).map(str::to_owned);
        let default = arguments.split_once("default=").and_then(|(_, value)| number(value.split(',').next()?));
        let flags = names().filter(|name| name.len() > 2 && name.starts_with("--"));
        declared.extend(flags.map(|flag| Declared {
            flag: flag.into(),
            short: short.clone(),
            default: default.clone(),
            choices: choices(arguments).unwrap_or_default(),
        }));
    }
    declared
}

/// Only a whole list of literals is taken.
fn choices(arguments: &str) -> Option<Vec<String>> {
    let list = arguments.split_once("choices=").or_else(|| arguments.split_once("Choice("))?.1;
    let (items, after) = list.strip_prefix(['[', '('])?.split_once([']', ')'])?;
    let is_literal = items.split(['"', '\'']).step_by(2).all(|gap| gap.trim_matches([',', ' ', '\n']).is_empty());
    (is_literal && !after.trim_start().starts_with('+')).then(|| quoted(items).map(str::to_owned).collect())
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split(['"', '\'']).skip(1).step_by(2)
}

fn number(text: &str) -> Option<Value> {
    Some(Value::read(text)).filter(|value| value.number().is_some())
}

fn up_to_closing(arguments: &str) -> &str {
    let mut depth = 1;
    let closes = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0
    };
    arguments.split(closes).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_literal_defaults_are_read() {
        let source = r#"
parser.add_argument("--seed", type=int)
parser.add_argument(
    "-b", "--batch-size",
    help="not '--other' (really)", default=64,
)
# parser.add_argument("--gone")
parser.add_argument("--workers", default=2 * cores())
flags.DEFINE_float("lr", 1e-3, "the rate")
"#;
        let summary = |option: Declared| (option.flag, option.short, option.default.and_then(|value| value.number()));
        let want = [
            ("--seed", None, None),
            ("--batch-size", Some("-b"), Some(64.0)),
            ("--workers", None, None),
            ("--lr", None, Some(0.001)),
        ];
        assert!(read(source).into_iter().map(summary).eq(want.map(|(flag, short, default)| (
            flag.into(),
            short.map(Into::into),
            default
        ))));
    }

    #[test]
    fn choices_are_read_only_where_all_are_literal() {
        let choices = |arguments: &str| read(&format!("parser.add_argument('--dtype', {arguments})")).remove(0).choices;
        assert_eq!(choices("choices=['fp32', \"bf16\"], default='fp32'"), ["fp32", "bf16"]);
        assert_eq!(choices("type=click.Choice(('a', 'b'))"), ["a", "b"]);
        for open in ["choices=DTYPES", "choices=['fp32', *HALVES]", "choices=['fp32'] + HALVES", "choices=['fp32',"] {
            assert_eq!(choices(open), [""; 0], "{open}");
        }
    }
}
