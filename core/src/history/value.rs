//! Keys, values and the names of processes.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

const MAX_NESTING: usize = 64;

/// A JSON value. Numbers are equal if their exact values are, and never equal to a string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// A whole number.
    Integer(i64),
    /// A string.
    Text(Box<str>),
    /// Any other value, as JSON. Equal values must have the same spelling.
    Other(Box<str>),
}

impl Value {
    pub(super) fn parse(json: &RawValue) -> Result<Self, String> {
        Self::nested(json.get(), 0).map_err(|error| error.to_string())
    }

    fn nested(json: &str, depth: usize) -> serde_json::Result<Self> {
        if depth > MAX_NESTING {
            return Err(serde::de::Error::custom(format!("it nests more than {MAX_NESTING} deep")));
        }
        let spell = |item: &RawValue| Self::nested(item.get(), depth + 1).map(|it| it.to_string());
        Ok(match json.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b't' | b'f') => Self::Other(json.into()),
            Some(b'"') => Self::Text(serde_json::from_str(json)?),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json)?;
                let items: Vec<_> = items.into_iter().map(spell).collect::<Result<_, _>>()?;
                Self::Other(format!("[{}]", items.join(",")).into())
            }
            Some(b'{') => {
                let mut fields = Vec::new();
                for (name, item) in serde_json::from_str::<BTreeMap<Box<str>, &RawValue>>(json)? {
                    fields.push(format!("{}:{}", Self::Text(name), spell(item)?));
                }
                Self::Other(format!("{{{}}}", fields.join(",")).into())
            }
            _ => {
                Self::number(json).ok_or_else(|| serde::de::Error::custom("it is out of range"))?
            }
        })
    }

    /// Works on the digits, since floats would make different numbers equal.
    fn number(json: &str) -> Option<Self> {
        if let Ok(integer) = json.parse() {
            return Some(Self::Integer(integer));
        }
        let (sign, json) = json.strip_prefix('-').map_or(("", json), |rest| ("-", rest));
        let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{whole}{fraction}");
        let significant = all.trim_start_matches('0');
        let digits = significant.trim_end_matches('0');
        if digits.is_empty() {
            return Some(Self::Integer(0));
        }
        let length = digits.len() as i64;
        // How many digits stand before the decimal point.
        let point = i64::from(exponent.parse::<i32>().ok()?) + significant.len() as i64
            - fraction.len() as i64;
        let zeros = |count: i64| "0".repeat(count as usize);
        let spelled = match point {
            -20..=0 => format!("{sign}0.{}{digits}", zeros(-point)),
            1..=40 if point >= length => format!("{sign}{digits}{}", zeros(point - length)),
            1..=40 => format!("{sign}{}.{}", &digits[..point as usize], &digits[point as usize..]),
            _ => format!("{sign}{digits}e{}", point - length),
        };
        Some(spelled.parse().map_or_else(|_| Self::Other(spelled.into()), Self::Integer))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Text(text) => write!(f, "{}", serde_json::Value::from(&**text)),
            Self::Other(json) => f.write_str(json),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Integer(integer) => integer.serialize(to),
            Self::Text(text) => text.serialize(to),
            Self::Other(json) => {
                json.parse::<serde_json::Value>().map_err(serde::ser::Error::custom)?.serialize(to)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(from)? {
            serde_json::Value::String(text) => Ok(Self::Text(text.into())),
            other => Self::nested(&other.to_string(), 0).map_err(serde::de::Error::custom),
        }
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}
