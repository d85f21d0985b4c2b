//! The grammars of counts, sizes and shapes.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while_m_n, take_while1};
use nom::character::complete::{alpha1, char, digit0, digit1, space0};
use nom::combinator::{map, map_opt, not, opt, recognize, value};
use nom::multi::{many0_count, separated_list0};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::facts::{Bytes, Dtype, Shape};

pub type Parsed<'a, T> = IResult<&'a str, T, ()>;

/// Tuples nest a few levels in real programs; the bound keeps hostile input off the stack.
const MAX_TUPLE_DEPTH: usize = 32;

fn whole_number(text: &str) -> Parsed<'_, &str> {
    let thousands = (char(','), take_while_m_n(3, 3, |letter: char| letter.is_ascii_digit()), not(digit1));
    recognize((digit1, many0_count(thousands))).parse(text)
}

/// A whole number, with or without commas between its thousands.
pub fn count(text: &str) -> Parsed<'_, u64> {
    let append = |number: u64, digit: u8| number.checked_mul(10)?.checked_add(u64::from(digit - b'0'));
    map_opt(whole_number, |digits: &str| digits.bytes().filter(u8::is_ascii_digit).try_fold(0, append)).parse(text)
}

/// A number and a unit. Every producer means binary units, whether it writes `GiB`, `GB` or `G`.
pub fn size(text: &str) -> Parsed<'_, Bytes> {
    let number = recognize((whole_number, opt((char('.'), digit0))));
    map_opt((number, space0, map_opt(alpha1, unit)), |(number, _, unit): (&str, _, u64)| {
        let number = number.replace(',', "");
        match number.parse::<u64>() {
            Ok(whole) => Some(Bytes(whole.saturating_mul(unit))),
            Err(_) => Some(Bytes((number.parse::<f64>().ok()? * unit as f64).round() as u64)),
        }
    })
    .parse(text)
}

fn unit(word: &str) -> Option<u64> {
    match word {
        "B" | "b" | "byte" | "bytes" | "Bytes" => return Some(1),
        "megabytes" => return Some(1 << 20),
        "gigabytes" => return Some(1 << 30),
        _ => {}
    }
    let (first, rest) = word.split_at_checked(1)?;
    let power = ["k", "m", "g", "t", "p", "e"].iter().position(|letter| letter.eq_ignore_ascii_case(first))?;
    let is_unit =
        ["ib", "b", "i"].iter().any(|ending| ending.eq_ignore_ascii_case(rest)) || (rest.is_empty() && power < 4);
    is_unit.then(|| 1 << (10 * (power + 1)))
}

/// Reads a text that is one size and nothing else, as a user types it.
pub fn read_size(text: &str) -> Option<Bytes> {
    size(text.trim()).ok().filter(|(rest, _)| rest.is_empty()).map(|(_, size)| size)
}

/// An HLO shape such as `bf16[2048,4096]{1,0:T(8,128)}`, or a tuple of them, as the arrays that it holds.
pub fn hlo_shape(text: &str) -> Parsed<'_, Vec<Shape>> {
    nested_shape(text, 0)
}

fn nested_shape(text: &str, depth: usize) -> Parsed<'_, Vec<Shape>> {
    if depth > MAX_TUPLE_DEPTH {
        return Err(nom::Err::Failure(()));
    }
    let index_comment = opt((tag("/*"), take_until("*/"), tag("*/")));
    let element = preceded((space0, index_comment), |text| nested_shape(text, depth + 1));
    let tuple = delimited(char('('), separated_list0(char(','), element), char(')'));
    alt((map(tuple, |elements| elements.concat()), map(hlo_array, |array| vec![array]))).parse(text)
}

fn hlo_array(text: &str) -> Parsed<'_, Shape> {
    let dtype = map_opt(take_while1(|letter: char| letter.is_ascii_alphanumeric()), hlo_dtype);
    let dim = alt((preceded(opt(tag("<=")), nom::character::complete::u64), value(1, char('?'))));
    let dims = delimited(char('['), separated_list0((char(','), space0), dim), char(']'));
    let layout = opt(delimited(char('{'), take_till(|letter| letter == '}'), char('}')));
    map(terminated((dtype, dims), layout), |(dtype, dims)| Shape { dtype, dims }).parse(text)
}

fn hlo_dtype(name: &str) -> Option<Dtype> {
    let bits = match name {
        "pred" => 8,
        "token" | "opaque" => 0,
        _ => {
            let width = name.strip_prefix("bf").or_else(|| name.strip_prefix(['s', 'u', 'f', 'c']))?;
            let bits = nom::character::complete::u64::<_, ()>(width).ok()?.1;
            [1, 2, 4, 6, 8, 16, 32, 64, 128].contains(&bits).then_some(bits)?
        }
    };
    Some(Dtype { name: name.to_owned(), bits })
}

/// The dimensions in numpy's `(1000, 4)` or TensorFlow's `[1000,4]`, from just after the opening bracket.
pub fn dims(text: &str) -> Parsed<'_, Vec<u64>> {
    let list = separated_list0((char(','), space0), nom::character::complete::u64);
    terminated(list, (opt(char(',')), alt((char(')'), char(']'))))).parse(text)
}

/// numpy's and TensorFlow's names for element types.
pub fn named_dtype(name: &str) -> Option<Dtype> {
    let bits = match name {
        "bool" => 8,
        "half" => 16,
        "float" => 32,
        "double" | "object" => 64,
        // numpy's text of a fixed width, at four bytes for each character.
        _ if let Some(width) = name.strip_prefix("<U") => width.parse::<u64>().ok()?.checked_mul(32)?,
        _ => name.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()).parse().ok()?,
    };
    Some(Dtype { name: name.to_owned(), bits })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_producers_sizes_are_binary() {
        for (text, bytes) in [
            ("512 bytes", 512),
            ("1024.00 MiB", 1 << 30),
            ("1.5KiB", 1536),
            ("14.00G", 14 << 30),
            ("1 byte", 1),
            ("745. GiB", 745 << 30),
            ("20629004kB", 20_629_004 << 10),
            ("24 GB", 24 << 30),
            ("32Gi", 32 << 30),
            ("1,073,741,824 bytes", 1 << 30),
            ("99999999999999999999999 GiB", u64::MAX),
        ] {
            assert_eq!(read_size(text), Some(Bytes(bytes)), "{text}");
        }
        for text in ["24", "-3GiB", "3 goats", "GiB", "2e"] {
            assert_eq!(read_size(text), None, "{text}");
        }
    }

    #[test]
    fn hlo_shapes_have_their_element_widths() {
        for (text, bytes) in [
            ("f32[30000000,444]", 53_280_000_000),
            ("bf16[2048,4096]{1,0:T(8,128)(2,1)S(1)}", 16 << 20),
            ("f32[]", 4),
            ("pred[<=10,?]", 10),
            ("s4[3]", 2),
            ("u1[16]", 2),
            ("f8e4m3b11fnuz[5]", 5),
            ("f4e2m1fn[8]", 4),
            ("f6e3m2fn[4]", 3),
            ("c128[2]", 32),
            ("token[]", 0),
            ("(f32[2], (s32[], /*index=5*/u64[1]{0}), ())", 20),
        ] {
            let (rest, arrays) = hlo_shape(text).unwrap();
            assert_eq!((rest, arrays.iter().map(Shape::bytes).sum::<Bytes>()), ("", Bytes(bytes)), "{text}");
        }
    }

    #[test]
    fn a_shape_that_is_cut_short_or_nested_without_end_is_no_shape() {
        assert!(hlo_shape("f32[3000").is_err());
        assert!(hlo_shape(&"(".repeat(100_000)).is_err());
    }
}
