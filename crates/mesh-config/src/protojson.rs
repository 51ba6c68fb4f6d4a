//! Reads the specs of Aether's resources, which are in protobuf's JSON form.
//!
//! It works on the text and builds no tree, so an unknown key costs no memory whatever it holds, and
//! a number is rounded only once.

use std::fmt;

use kube_utils::text::excerpt;
use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// The most that a `google.protobuf.Duration` holds, which is 10,000 years.
const LONGEST_SECONDS: u64 = 315_576_000_000;

/// What is wrong with a field, after its path.
pub(crate) type Fault = String;

/// A place in a spec, and the JSON there. One that is absent is null.
pub(crate) struct Field<'a> {
    path: String,
    json: &'a str,
    unknown: &'a dyn Fn(&str),
}

impl<'a> Field<'a> {
    /// A whole spec. `unknown` is given each key and each enum value that Aether would drop.
    pub(crate) fn spec(json: &'a str, unknown: &'a dyn Fn(&str)) -> Result<Self, Fault> {
        let spec: &RawValue = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Ok(Self {
            path: "spec".to_owned(),
            json: spec.get(),
            unknown,
        })
    }

    pub(crate) fn is_set(&self) -> bool {
        self.json != "null"
    }

    /// A fault that says what is `wanted`, unless it `holds`.
    pub(crate) fn require(&self, holds: bool, wanted: &str) -> Result<(), Fault> {
        if holds { Ok(()) } else { Err(self.want(wanted)) }
    }

    /// The fields with these `names`, each of which may also be in snake case.
    pub(crate) fn fields<const N: usize>(&self, names: [&str; N]) -> Result<[Self; N], Fault> {
        let mut found: [Option<(String, &str)>; N] = [const { None }; N];
        self.entries(|key, json| {
            let mut slots = names.iter().zip(&mut found);
            match slots.find(|(name, _)| **name == key || snake_case(name).eq(key.chars())) {
                Some((_, Some((first, _)))) => return Err(format!("{}.{key}: already given as {first}", self.path)),
                Some((_, slot)) => *slot = Some((key.to_owned(), json)),
                None => (self.unknown)(&format!("{}.{}", self.path, excerpt(key))),
            }
            Ok(())
        })?;
        Ok(std::array::from_fn(|index| match &found[index] {
            Some((key, json)) => self.below(format_args!(".{key}"), json),
            None => self.below(format_args!(".{}", names[index]), "null"),
        }))
    }

    /// Visits the entries of a map, and counts them.
    pub(crate) fn values(&self, mut visit: impl FnMut(&str, &Self) -> Result<(), Fault>) -> Result<usize, Fault> {
        self.entries(|key, json| visit(key, &self.below(format_args!(".{}", excerpt(key)), json)))
    }

    /// Visits the items of a list, and counts them. Protobuf allows no null there.
    pub(crate) fn items(&self, mut visit: impl FnMut(&Self) -> Result<(), Fault>) -> Result<usize, Fault> {
        self.nullable_items(|item| item.require(item.is_set(), "a value").and_then(|()| visit(item)))
    }

    pub(crate) fn nullable_items(&self, mut visit: impl FnMut(&Self) -> Result<(), Fault>) -> Result<usize, Fault> {
        let mut indexes = 0_usize..;
        self.members('[', "a list", |_, json| {
            visit(&self.below(format_args!("[{}]", indexes.next().unwrap_or_default()), json))
        })
    }

    pub(crate) fn switch(&self) -> Result<Option<bool>, Fault> {
        self.read("true or false", |json| json.parse().ok())
    }

    /// Absent is empty.
    pub(crate) fn text(&self) -> Result<String, Fault> {
        Ok(self.read("a string", string)?.unwrap_or_default())
    }

    pub(crate) fn required_text(&self) -> Result<String, Fault> {
        let text = self.text()?;
        self.require(!text.is_empty(), "a string that is not empty")?;
        Ok(text)
    }

    /// The number of an enum's value, given `names` in the order of theirs. Absent is 0, and unknown is `None`.
    pub(crate) fn variant(&self, names: &[&str]) -> Result<Option<usize>, Fault> {
        let known = |json: &str| match string(json) {
            Some(name) => Some(names.iter().position(|known| *known == name)),
            None => Some(
                usize::try_from(whole::<i32>(json)?)
                    .ok()
                    .filter(|number| *number < names.len()),
            ),
        };
        let known = self.read(&format!("one of {}", names.join(", ")), known)?;
        if known == Some(None) {
            (self.unknown)(&format!("{}: {}", self.path, excerpt(self.json)));
        }
        Ok(known.unwrap_or(Some(0)))
    }

    pub(crate) fn is_string(&self) -> bool {
        self.json.starts_with('"')
    }

    /// What `parse` makes of the JSON, unless the field is absent.
    pub(crate) fn read<T>(&self, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, Fault> {
        let value = || parse(self.json).ok_or_else(|| self.want(wanted));
        self.is_set().then(value).transpose()
    }

    fn want(&self, wanted: &str) -> Fault {
        let found = if self.is_set() {
            excerpt(self.json)
        } else {
            "nothing".to_owned()
        };
        format!("{}: want {wanted}, got {found}", self.path)
    }

    fn below(&self, step: fmt::Arguments<'_>, json: &'a str) -> Self {
        Self {
            path: format!("{}{step}", self.path),
            json,
            unknown: self.unknown,
        }
    }

    fn entries(&self, visit: impl FnMut(&str, &'a str) -> Result<(), Fault>) -> Result<usize, Fault> {
        self.members('{', "an object", visit)
    }

    fn members(
        &self,
        opening: char,
        wanted: &str,
        mut visit: impl FnMut(&str, &'a str) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        if !self.is_set() {
            return Ok(0);
        }
        self.require(self.json.starts_with(opening), wanted)?;
        let mut count = Ok(0);
        let members = Members(|key: &str, json: &'a str| {
            if let Ok(before) = count {
                count = visit(key, json).map(|()| before + 1);
            }
        });
        let outcome = serde_json::Deserializer::from_str(self.json).deserialize_any(members);
        outcome.map_err(|error| format!("{}: {error}", self.path))?;
        count
    }
}

/// Calls a function with each key of an object and the text of its value. The items of a list have an empty key.
struct Members<F>(F);

impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some((key, value)) = entries.next_entry::<String, &RawValue>()? {
            (self.0)(&key, value.get());
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            (self.0)("", item.get());
        }
        Ok(())
    }
}

pub(crate) fn snake_case(name: &str) -> impl Iterator<Item = char> {
    let spell = |letter: char| {
        [
            letter.is_ascii_uppercase().then_some('_'),
            Some(letter.to_ascii_lowercase()),
        ]
    };
    name.chars().flat_map(spell).flatten()
}

fn string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

fn unquoted(json: &str) -> String {
    string(json).unwrap_or_else(|| json.to_owned())
}

/// The value of `text`, if all of it is one finite JSON number.
fn number(text: &str) -> Option<f64> {
    // JSON alone would allow spaces, and Rust alone `.5`, `+1` and `025`.
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

pub(crate) fn double(json: &str) -> Option<f64> {
    match unquoted(json).as_str() {
        "NaN" => Some(f64::NAN),
        "Infinity" => Some(f64::INFINITY),
        "-Infinity" => Some(f64::NEG_INFINITY),
        text => number(text),
    }
}

pub(crate) fn whole<T: std::str::FromStr>(json: &str) -> Option<T> {
    let text = unquoted(json);
    // Adding zero takes the sign off -0.
    let whole = (number(&text)? + 0.0).to_string();
    // A fraction can be too small for a float to keep.
    let significant = |text: &str| {
        let digits: String = text
            .split(['e', 'E'])
            .take(1)
            .flat_map(str::chars)
            .filter(char::is_ascii_digit)
            .collect();
        digits.trim_matches('0').to_owned()
    };
    whole.parse().ok().filter(|_| significant(&text) == significant(&whole))
}

/// The whole seconds of a duration such as `"1.5s"`, without its sign.
pub(crate) fn seconds(json: &str) -> Option<u64> {
    let text = string(json)?;
    let number = text.strip_prefix(['+', '-']).unwrap_or(&text).strip_suffix('s')?;
    let (seconds, nanos) = number.split_once('.').unwrap_or((number, ""));
    let is_decimal = seconds.bytes().chain(nanos.bytes()).all(|byte| byte.is_ascii_digit());
    let is_padded = seconds.len() > 1 && seconds.starts_with('0');
    if number.is_empty() || !is_decimal || is_padded || nanos.len() > 9 {
        return None;
    }
    format!("0{seconds}")
        .parse()
        .ok()
        .filter(|seconds| *seconds <= LONGEST_SECONDS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_in_seconds() {
        for (text, wanted) in [
            ("90s", 90),
            ("-1.5s", 1),
            (".5s", 0),
            ("0.000000001s", 0),
            ("315576000000s", LONGEST_SECONDS),
        ] {
            assert_eq!(seconds(&format!("{text:?}")), Some(wanted), "{text}");
        }
        for text in [
            "",
            "s",
            "5",
            "5m",
            "5ms",
            "05s",
            "1e3s",
            "--1s",
            " 1s",
            "0.0000000001s",
            "315576000001s",
        ] {
            assert_eq!(seconds(&format!("{text:?}")), None, "{text}");
        }
    }
}
