//! Reads a MeshConfig's spec.

use std::cell::RefCell;

use super::{Proxy, Spec};
use crate::protojson::{Fault, Field, double, whole};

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
    pub fn decode_noting(json: &str, unknown: impl FnMut(&str)) -> Result<Self, DecodeError> {
        let unknown = RefCell::new(unknown);
        let note = |path: &str| unknown.borrow_mut()(path);
        Field::spec(json, &note)
            .and_then(|spec| Self::read(&spec))
            .map_err(DecodeError)
    }

    pub(crate) fn read(spec: &Field<'_>) -> Result<Self, Fault> {
        let [proxy] = spec.fields(["proxy"])?;
        let [logs, percentage, tracing, share, stats] = proxy.fields([
            "accessLogsEnabled",
            "accessLogSuccessSampleRate",
            "tracingEnabled",
            "traceSampleRate",
            "emitStatsPod",
        ])?;
        let settings = Proxy {
            access_logs_enabled: logs.switch()?,
            access_log_success_sample_rate: percentage.read("a whole number from 0 to 100", whole)?,
            tracing_enabled: tracing.switch()?,
            trace_sample_rate: share.read("a number from 0 to 1", double)?,
            emit_stats_pod: stats.switch()?,
        };
        Ok(Self {
            proxy: proxy.is_set().then_some(settings),
        })
    }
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
