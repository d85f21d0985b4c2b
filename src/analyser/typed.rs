//! A size or a setting as people type it, in an option or in a field of the page.

use super::options::typed_value;
use crate::catalog::names;
use crate::facts::{Bytes, Value, is_plain_name};
use crate::parse::{is_a_picture_size, read_size};

pub fn size(text: &str) -> Result<Bytes, &'static str> {
    const LARGEST: Bytes = Bytes(1 << 50);
    match read_size(text) {
        Some(size) if size.0 == 0 || size > LARGEST => {
            Err("a memory size must be above 0 and at most 1 PiB, such as 24GiB")
        }
        Some(size) => Ok(size),
        None => Err("write a number and a unit, such as 24GiB, 24G, '24 GB' or 24576MiB"),
    }
}

pub fn setting(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
    let (name, value) = pair
        .filter(|(name, value)| !name.is_empty() && !value.is_empty())
        .ok_or("write NAME=VALUE, such as batch_size=64")?;
    let read = self::typed_value(name, value);
    let is_a_picture = is_a_picture_size(name) && read.sides().is_some();
    let is_all_figures = Value::read(&value.replace(',', "")).number().is_some();
    // `1,024` is a thousand in one country and one in another; `0,001` is only ever a decimal.
    if let Some((whole, rest)) = value.split_once(',')
        && is_all_figures
        && read.number().is_none()
        && !is_a_picture
    {
        return Err(format!("write a decimal point and one value, such as {name}={whole}.{}", rest.replace(',', "")));
    }
    if names::takes_number(name) && read.number().is_none() && !is_a_picture {
        return Err(format!("{name} takes a number, such as {name}=64"));
    }
    Ok((name.to_owned(), value.to_owned()))
}

/// `NAME` or `NAME=VALUE`.
pub fn tried(text: &str) -> Result<(String, Option<String>), String> {
    match text.trim() {
        pair if pair.contains('=') => setting(pair).map(|(name, value)| (name, Some(value))),
        name if is_plain_name(&name.replace(' ', "_")) => Ok((name.replace(' ', "_"), None)),
        _ => Err("write one change at a time, as NAME or NAME=VALUE, such as batch_size=1".into()),
    }
}
