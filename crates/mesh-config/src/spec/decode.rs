//! Reads a spec by the rules of protobuf's JSON form.
//!
//! It works on the text and builds no tree, so an unknown key costs no memory whatever it holds, and
//! a number is rounded only once.

use std::fmt;

use kube_utils::text::excerpt;
use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Proxy, Spec};

/// Why a spec cannot be read. The text names the key at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("MeshConfig spec is invalid: {0}")]
pub struct DecodeError(pub(crate) String);

impl Spec {
    /// Reads a spec from JSON, without checking its ranges. Unknown keys are dropped.
    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        Self::decode_noting(json, |_| {})
    }

    /// Like [`decode`](Self::decode), and gives `unknown` the path of each key that is dropped,
    /// such as `spec.proxy.tracingEnable`.
    pub fn decode_noting(json: &str, mut unknown: impl FnMut(&str)) -> Result<Self, DecodeError> {
        let spec: &RawValue = serde_json::from_str(json).map_err(|error| DecodeError(error.to_string()))?;
        let Some([proxy]) = fields("spec", spec.get(), [["proxy"; 2]], &mut unknown)? else {
            return Ok(Self::default());
        };
        let names = [
            ["accessLogsEnabled", "access_logs_enabled"],
            ["accessLogSuccessSampleRate", "access_log_success_sample_rate"],
            ["tracingEnabled", "tracing_enabled"],
            ["traceSampleRate", "trace_sample_rate"],
            ["emitStatsPod", "emit_stats_pod"],
        ];
        let proxy = proxy.map_or("null", |field| field.json);
        let Some([logs, percentage, tracing, share, stats]) = fields("spec.proxy", proxy, names, &mut unknown)? else {
            return Ok(Self::default());
        };
        let switch = |field| read(field, "true or false", |json| json.parse().ok());
        let proxy = Proxy {
            access_logs_enabled: switch(logs)?,
            access_log_success_sample_rate: read(percentage, "a whole number from 0 to 100", uint32)?,
            tracing_enabled: switch(tracing)?,
            trace_sample_rate: read(share, "a number from 0 to 1", double)?,
            emit_stats_pod: switch(stats)?,
        };
        Ok(Self { proxy: Some(proxy) })
    }
}

#[derive(Clone, Copy)]
struct Field<'a> {
    parent: &'static str,
    /// As it was spelled.
    name: &'static str,
    json: &'a str,
}

/// Picks out the fields with these `names`, each under either spelling. `None` if `json` is null.
fn fields<'a, const N: usize>(
    parent: &'static str,
    json: &'a str,
    names: [[&'static str; 2]; N],
    unknown: &mut impl FnMut(&str),
) -> Result<Option<[Option<Field<'a>>; N]>, DecodeError> {
    if json == "null" {
        return Ok(None);
    }
    if !json.starts_with('{') {
        return Err(DecodeError(format!("{parent}: want an object, got {}", excerpt(json))));
    }
    let mut found = [None; N];
    let mut repeated = None;
    let entries = Entries(|key: &str, json: &'a str| {
        let mut spellings = names.iter().zip(&mut found);
        match spellings.find_map(|(names, slot)| Some((*names.iter().find(|name| **name == key)?, slot))) {
            Some((name, Some(Field { name: first, .. }))) => repeated = Some((name, *first)),
            Some((name, slot)) => *slot = Some(Field { parent, name, json }),
            None => unknown(&format!("{parent}.{key}")),
        }
    });
    let outcome = serde_json::Deserializer::from_str(json).deserialize_map(entries);
    outcome.map_err(|error| DecodeError(format!("{parent}: {error}")))?;
    match repeated {
        Some((name, first)) => Err(DecodeError(format!("{parent}.{name}: already given as {first}"))),
        None => Ok(Some(found)),
    }
}

/// Calls a function with each key of an object and the text of its value.
struct Entries<F>(F);

impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Entries<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some((key, value)) = entries.next_entry::<String, &RawValue>()? {
            (self.0)(&key, value.get());
        }
        Ok(())
    }
}

fn read<T>(field: Option<Field<'_>>, wanted: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>, DecodeError> {
    let Some(Field { parent, name, json }) = field.filter(|field| field.json != "null") else {
        return Ok(None);
    };
    parse(json)
        .map(Some)
        .ok_or_else(|| DecodeError(format!("{parent}.{name}: want {wanted}, got {}", excerpt(json))))
}

fn unquoted(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
}

/// The value of `text`, if all of it is one finite JSON number.
fn number(text: &str) -> Option<f64> {
    // JSON alone would allow spaces, and Rust alone `.5`, `+1` and `025`.
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

fn double(json: &str) -> Option<f64> {
    match unquoted(json).as_str() {
        "NaN" => Some(f64::NAN),
        "Infinity" => Some(f64::INFINITY),
        "-Infinity" => Some(f64::NEG_INFINITY),
        text => number(text),
    }
}

fn uint32(json: &str) -> Option<u32> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn field(name: &str, json: &str) -> Result<Proxy, DecodeError> {
        Spec::decode(&format!(r#"{{"proxy": {{"{name}": {json}}}}}"#)).map(|spec| spec.proxy.unwrap())
    }

    fn assert_refused(name: &str, values: &str) {
        for json in values.split('|') {
            let error = field(name, json).expect_err(json).to_string();
            assert!(
                error.starts_with(&format!("MeshConfig spec is invalid: spec.proxy.{name}: want")),
                "{error}"
            );
        }
    }

    #[test]
    fn null_is_absent() {
        for json in ["null", " {} ", r#"{"proxy": null}"#] {
            assert_eq!(Spec::decode(json), Ok(Spec::default()));
        }
        assert_eq!(field("tracingEnabled", "null"), Ok(Proxy::default()));
    }

    #[test]
    fn spec_and_proxy_are_objects() {
        for json in ["[]", "1", "", "{} {}", r#"{"proxy": "x"}"#, r#"{"proxy": []}"#] {
            assert!(Spec::decode(json).is_err(), "{json}");
        }
    }

    #[test]
    fn booleans() {
        assert_eq!(field("emit_stats_pod", "false").unwrap().emit_stats_pod, Some(false));
        assert_refused("emitStatsPod", r#""true"|1|{}"#);
    }

    #[test]
    fn whole_numbers() {
        let accepted = [
            ("25", 25),
            ("25.0", 25),
            ("1e2", 100),
            ("-0", 0),
            ("250E-1", 25),
            ("4294967295", u32::MAX),
        ];
        for (text, value) in accepted {
            for json in [text.to_owned(), format!("{text:?}")] {
                let proxy = field("accessLogSuccessSampleRate", &json).unwrap();
                assert_eq!(proxy.access_log_success_sample_rate, Some(value), "{json}");
            }
        }
        assert_refused(
            "access_log_success_sample_rate",
            r#"25.5|-1|4294967296|""|"025"|"0x10"|true|"10%"|"25 "|"NaN"|1e-999|"25.00000000000000000001""#,
        );
    }

    #[test]
    fn floats() {
        for (json, value) in [
            ("0.25", 0.25),
            (r#""1e-2""#, 0.01),
            (r#""-Infinity""#, f64::NEG_INFINITY),
        ] {
            assert_eq!(field("traceSampleRate", json).unwrap().trace_sample_rate, Some(value));
        }
        assert_refused(
            "traceSampleRate",
            r#"""|" 0.5"|".5"|"+0.5"|"0.5x"|"nan"|"inf"|1e400|"1e400"|true|[1]|"\"1\"""#,
        );
    }

    #[test]
    fn a_field_is_given_once() {
        let error = Spec::decode(r#"{"proxy": {"tracingEnabled": null, "tracing_enabled": true}}"#).unwrap_err();
        assert_eq!(error.0, "spec.proxy.tracing_enabled: already given as tracingEnabled");
        assert!(Spec::decode(r#"{"proxy": {}, "proxy": {}}"#).is_err());
    }

    #[test]
    fn unknown_keys_are_noted_whatever_they_hold() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let json = format!(r#"{{"Proxy": 1e400, "proxy": {{"TracingEnabled": {deep}}}}}"#);
        let mut unknown = Vec::new();
        let spec = Spec::decode_noting(&json, |path| unknown.push(path.to_owned())).unwrap();
        assert_eq!(spec.proxy, Some(Proxy::default()));
        assert_eq!(unknown, ["spec.Proxy", "spec.proxy.TracingEnabled"]);
    }
}
