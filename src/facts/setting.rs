use std::fmt;

use super::site::Origin;
use super::span::Span;

/// A named value that the job ran with.
#[derive(Debug, Clone)]
pub struct Setting {
    /// As it is spelt, with its dashes or its dotted path.
    pub name: String,
    /// The name in the form that [`normalise_name`] gives, for comparison.
    pub key: String,
    /// The call that it is a keyword of.
    pub owner: Option<String>,
    pub value: Value,
    pub style: Style,
    pub span: Option<Span>,
    /// Its line in a config file, with `{value}` for the value.
    pub form: Option<String>,
    /// The user supplied it, so it beats the log.
    pub from_user: bool,
    /// Present if it was read from a file of the job's, and not from the log.
    pub origin: Option<Origin>,
}

impl Setting {
    pub fn new(name: &str, value: Value, style: Style, span: Option<Span>) -> Self {
        Self {
            name: name.to_owned(),
            key: normalise_name(name),
            owner: None,
            value,
            style,
            span,
            form: None,
            from_user: false,
            origin: None,
        }
    }

    /// The last part of a dotted key.
    pub fn leaf(&self) -> &str {
        self.key.rsplit('.').next().unwrap_or_default()
    }
}

/// How a setting was written, which tells how to write a new value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `--name value` in a command.
    Flag,
    /// `name=value` in a command.
    Override,
    Env,
    /// A field of argparse's `Namespace`, so very likely a flag.
    Parsed,
    Keyword,
    Config,
    /// A phrase such as `Batch size: 8`: a value, but no spelling.
    Phrase,
}

impl Style {
    /// How little it tells of the way to write a new value.
    pub fn doubt(self) -> u8 {
        match self {
            Self::Flag => 0,
            Self::Override => 1,
            Self::Env => 2,
            Self::Parsed => 3,
            Self::Keyword => 4,
            Self::Config => 5,
            Self::Phrase => 6,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f64),
    Bool(bool),
    Text(String),
    /// `None` or `null`: the framework's default applies.
    Unset,
}

impl Value {
    /// Reads a value as Python, YAML, JSON or a command line writes it, where commas separate several values.
    pub fn read(text: &str) -> Self {
        let text = text.trim().trim_matches(['\'', '"']);
        if text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '-' | '.')) {
            let digits = text.replace('_', "");
            if let Ok(integer) = digits.parse() {
                return Self::Integer(integer);
            }
            if let Some(float) = digits.parse().ok().filter(|float: &f64| float.is_finite()) {
                return Self::Float(float);
            }
        }
        match text {
            "True" | "true" => Self::Bool(true),
            "False" | "false" => Self::Bool(false),
            "None" | "null" | "nothing" => Self::Unset,
            _ => Self::Text(text.to_owned()),
        }
    }

    /// Reads a value as people write it, where commas can group thousands. Equal groups are a picture's sides.
    pub fn read_grouped(text: &str) -> Self {
        let groups: Vec<_> = text.split('.').next().unwrap_or_default().split(',').collect();
        let is_grouped = (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3)
            && groups.get(1) != groups.first();
        match Self::read(&text.replace(',', "")) {
            number if is_grouped && number.number().is_some() => number,
            _ => Self::read(text),
        }
    }

    /// The counts in `1024,768` or `1024x768`, and what separates them.
    pub fn sides(&self) -> Option<(Vec<u64>, char)> {
        let Self::Text(text) = self else { return None };
        let separator = text.chars().find(|letter| matches!(letter, ',' | 'x' | '*'))?;
        let sides: Vec<_> = text.split(separator).map(|side| Self::read(side).count()).collect::<Option<_>>()?;
        (sides.len() == 2).then_some((sides, separator))
    }

    /// Whether the two are equal, where 1 is 1.0.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self == other || self.number().is_some_and(|own| Some(own) == other.number())
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(float) => Some(float),
            _ => None,
        }
    }

    /// The value as a positive whole number; `1e6` counts.
    pub fn count(&self) -> Option<u64> {
        const ABSURD: f64 = 1e15;
        self.number()
            .filter(|number| (1.0..ABSURD).contains(number) && number.fract() == 0.0)
            .map(|number| number as u64)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float}"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Text(text) => f.write_str(text),
            Self::Unset => f.write_str("None"),
        }
    }
}

/// Whether a name can go into a line to paste as it is: no shell or language gives its characters a meaning.
pub fn is_plain_name(name: &str) -> bool {
    let name = name.trim_start_matches(['-', '+']);
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'/'))
}

/// Makes `--batch-size`, `Batch size` and `BATCH_SIZE` one name.
pub fn normalise_name(name: &str) -> String {
    let plain = |letter: char| if matches!(letter, '-' | ' ') { '_' } else { letter.to_ascii_lowercase() };
    name.trim_start_matches(['-', '+']).chars().map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_each_language_writes_them() {
        assert_eq!(Value::read("30_000_000"), Value::Integer(30_000_000));
        assert_eq!(Value::read("1e6").count(), Some(1_000_000));
        assert_eq!(Value::read("'16-true'"), Value::Text("16-true".into()));
        assert_eq!(Value::read("null"), Value::Unset);
        assert_eq!(Value::read("-inf").number(), None);
        assert_eq!(Value::read("0").count(), None);
    }

    #[test]
    fn a_comma_groups_thousands_only_as_people_write_them() {
        assert_eq!(Value::read("64,256").number(), None);
        let read =
            ["52,002", "30,000,000", "512,512", "1536,1536", "0,001"].map(|text| Value::read_grouped(text).count());
        assert_eq!(read, [Some(52_002), Some(30_000_000), None, None, None]);
    }
}
