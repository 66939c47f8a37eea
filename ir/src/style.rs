//! The format of an f-string's field, such as `>8.3f`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Const;

/// The part of Python's format language that every launcher prints: `[<>][+][0][width][.precision][type]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Style {
    /// `<`, `>`, or `0` for zeros after the sign.
    pub padding: Option<char>,
    pub plus: bool,
    pub width: u8,
    pub precision: Option<u8>,
    /// One of `dxXobfeg`.
    pub kind: Option<char>,
}

impl Style {
    /// Whether it prints an `f64`.
    pub fn is_for_floats(&self) -> bool {
        matches!(self.kind, Some('f' | 'e' | 'g'))
    }

    /// A number, as Python's `format` gives it.
    pub fn number(&self, number: Const) -> String {
        let text = match self.kind {
            Some(kind) if number.ty.is_int() => integer(number.as_int(), kind),
            Some(kind) if number.ty.is_float() && number.as_float().is_finite() => {
                float(number.as_float(), kind, self.precision.unwrap_or(6).into())
            }
            _ => number.to_string(),
        };
        let sign = if text.starts_with('-') { "-" } else { ["", "+"][usize::from(self.plus)] };
        let (digits, width) = (text.trim_start_matches('-'), usize::from(self.width));
        match self.padding {
            Some('0') => format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len())),
            Some('<') => format!("{:<width$}", [sign, digits].concat()),
            _ => format!("{:>width$}", [sign, digits].concat()),
        }
    }

    /// A string, padded. `None` if the style is for numbers.
    pub fn text(&self, text: &str) -> Option<String> {
        let width = usize::from(self.width);
        match (self.padding, self.plus, self.kind) {
            (Some('>'), false, None) => Some(format!("{text:>width$}")),
            (Some('<') | None, false, None) => Some(format!("{text:<width$}")),
            _ => None,
        }
    }
}

fn integer(value: i128, kind: char) -> String {
    let (sign, size) = (if value < 0 { "-" } else { "" }, value.unsigned_abs());
    match kind {
        'x' => format!("{sign}{size:x}"),
        'X' => format!("{sign}{size:X}"),
        'o' => format!("{sign}{size:o}"),
        'b' => format!("{sign}{size:b}"),
        _ => value.to_string(),
    }
}

fn float(value: f64, kind: char, precision: usize) -> String {
    let places = if kind == 'g' { precision.max(1) - 1 } else { precision };
    let scientific = format!("{value:.places$e}");
    let (digits, power) = scientific.split_once('e').expect("a finite number has an exponent");
    let power: i32 = power.parse().expect("an exponent is an integer");
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    match kind {
        'e' => format!("{digits}e{power:+03}"),
        'g' if (-4..=places as i32).contains(&power) => {
            trimmed(&format!("{value:.0$}", (places as i32 - power) as usize))
        }
        'g' => format!("{}e{power:+03}", trimmed(digits)),
        _ => format!("{value:.places$}"),
    }
}

impl FromStr for Style {
    type Err = &'static str;

    fn from_str(mut rest: &str) -> Result<Style, Self::Err> {
        let mut take = |among: &str| {
            let next = rest.chars().next().filter(|&next| among.contains(next))?;
            rest = &rest[1..];
            Some(next)
        };
        let (side, plus) = (take("<>"), take("+").is_some());
        let padding = side.or_else(|| take("0"));
        let kind = rest.chars().next_back().filter(|&last| "dxXobfeg".contains(last));
        let numbers = &rest[..rest.len() - usize::from(kind.is_some())];
        let (width, precision) = numbers.split_once('.').map_or((numbers, None), |(a, b)| (a, Some(b)));
        let number = |text: &str| text.parse().ok().filter(|_| text.len() <= 2 && !text.starts_with('+'));
        let read = || {
            let width =
                if width.is_empty() { 0 } else { number(width).filter(|_| !width.starts_with('0'))? };
            let precision = precision.map_or(Some(None), |text| number(text).map(Some))?;
            Some(Style { padding, plus, width, precision, kind })
        };
        read().filter(|style| style.precision.is_none() || style.is_for_floats()).ok_or(
            "a format is `[<>][+][0][width][.precision][type]`, with numbers under 100; \
             the type is one of `d x X o b f e g`, and a precision needs one of the last three",
        )
    }
}

impl fmt::Display for Style {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (zeros, side): (Vec<char>, _) = self.padding.into_iter().partition(|&padding| padding == '0');
        let mut text = String::from_iter(side.into_iter().chain(self.plus.then_some('+')).chain(zeros));
        text.extend((self.width > 0).then(|| self.width.to_string()));
        text.extend(self.precision.map(|precision| format!(".{precision}")));
        text.extend(self.kind);
        out.write_str(&text)
    }
}

impl TryFrom<String> for Style {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Style, Self::Error> {
        text.parse()
    }
}

impl From<Style> for String {
    fn from(style: Style) -> String {
        style.to_string()
    }
}
