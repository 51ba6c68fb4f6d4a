use std::fmt;

use serde::{Serialize, Serializer};

/// The settings of one layer, or of both merged. The default stands for a missing spec too.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spec {
    /// The proxy's settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Proxy>,
}

/// The proxy's settings. `None` is absent, which differs from `false` and from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Proxy {
    /// Whether access logs are on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_logs_enabled: Option<bool>,
    /// The percentage of successful requests that are logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_log_success_sample_rate: Option<u32>,
    /// Whether requests are traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracing_enabled: Option<bool>,
    /// The share of requests that are traced, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number_or_name")]
    pub trace_sample_rate: Option<f64>,
    /// Whether request counters carry the Pod as a label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emit_stats_pod: Option<bool>,
}

/// JSON has no NaN or infinity. They would become null, which inherits where they must be refused.
#[expect(clippy::ref_option, reason = "serde's signature")]
fn number_or_name<S: Serializer>(share: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match share {
        Some(share) if !share.is_finite() => serializer.serialize_str(&float(*share)),
        finite => finite.serialize(serializer),
    }
}

/// A field that is out of its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    /// The percentage is above 100.
    #[error("proxy.access_log_success_sample_rate: must be less than or equal to 100")]
    AccessLogSuccessSampleRate,
    /// The share is not from 0 to 1.
    #[error("proxy.trace_sample_rate: must be greater than or equal to 0 and less than or equal to 1")]
    TraceSampleRate,
}

/// Every range that a spec violates.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ValidationError(Vec<Violation>);

impl ValidationError {
    /// The violations, in the order of their fields. There is at least one.
    pub fn violations(&self) -> &[Violation] {
        &self.0
    }
}

impl fmt::Display for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MeshConfig spec failed validation: ")?;
        if let [violation] = self.violations() {
            return write!(f, "validation error: {violation}");
        }
        f.write_str("validation errors:")?;
        self.0.iter().try_for_each(|violation| write!(f, "\n - {violation}"))
    }
}

impl Spec {
    /// Checks the ranges of the fields that are present.
    pub fn validate(&self) -> Result<(), ValidationError> {
        let Some(proxy) = &self.proxy else { return Ok(()) };
        let percentage = proxy.access_log_success_sample_rate.filter(|percent| *percent > 100);
        let share = proxy.trace_sample_rate.filter(|share| !(0.0..=1.0).contains(share));
        let violations = [
            percentage.map(|_| Violation::AccessLogSuccessSampleRate),
            share.map(|_| Violation::TraceSampleRate),
        ];
        let violations: Vec<Violation> = violations.into_iter().flatten().collect();
        if violations.is_empty() {
            Ok(())
        } else {
            Err(ValidationError(violations))
        }
    }

    /// This spec, with each absent field taken from `base`.
    pub fn over(&self, base: &Self) -> Self {
        let (Some(own), Some(base)) = (&self.proxy, &base.proxy) else {
            return Self {
                proxy: self.proxy.as_ref().or(base.proxy.as_ref()).cloned(),
            };
        };
        let proxy = Proxy {
            access_logs_enabled: own.access_logs_enabled.or(base.access_logs_enabled),
            access_log_success_sample_rate: own
                .access_log_success_sample_rate
                .or(base.access_log_success_sample_rate),
            tracing_enabled: own.tracing_enabled.or(base.tracing_enabled),
            trace_sample_rate: own.trace_sample_rate.or(base.trace_sample_rate),
            emit_stats_pod: own.emit_stats_pod.or(base.emit_stats_pod),
        };
        Self { proxy: Some(proxy) }
    }
}

/// The fewest digits that read back as `value`, laid out as Go does it.
pub(super) fn float(value: f64) -> String {
    match format!("{value:e}").split_once("e-") {
        Some((digits, exponent)) if value.abs() < 1e-4 => format!("{digits}e-{exponent:0>2}"),
        // Adding zero takes the sign off -0.
        _ => (value + 0.0).to_string().replace("inf", "Infinity"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(json: &str) -> Spec {
        Spec::decode(&format!(r#"{{"proxy": {json}}}"#)).unwrap()
    }

    #[test]
    fn bounds_are_inclusive() {
        for json in [
            "null",
            "{}",
            r#"{"traceSampleRate": 1, "accessLogSuccessSampleRate": 100}"#,
        ] {
            assert_eq!(proxy(json).validate(), Ok(()), "{json}");
        }
        assert_eq!(
            proxy(r#"{"traceSampleRate": -0.0, "accessLogSuccessSampleRate": 0}"#).validate(),
            Ok(())
        );
        for rate in [
            "1.0000000000000002",
            "-1e-300",
            r#""NaN""#,
            r#""Infinity""#,
            r#""-Infinity""#,
        ] {
            let error = proxy(&format!(r#"{{"traceSampleRate": {rate}}}"#))
                .validate()
                .unwrap_err();
            assert_eq!(error.violations(), [Violation::TraceSampleRate], "{rate}");
        }
    }

    #[test]
    fn a_rate_that_is_no_number_is_still_refused_after_a_trip_through_the_resource() {
        for rate in [r#""NaN""#, r#""Infinity""#, r#""-Infinity""#] {
            let resource = crate::MeshConfig::new("shop", &proxy(&format!(r#"{{"traceSampleRate": {rate}}}"#)));
            assert_eq!(resource.spec["proxy"]["traceSampleRate"].to_string(), rate);
            assert!(resource.decode().unwrap().validate().is_err(), "{rate}");
        }
    }

    #[test]
    fn the_text_lists_every_violation() {
        assert_eq!(
            proxy(r#"{"accessLogSuccessSampleRate": 101}"#)
                .validate()
                .unwrap_err()
                .to_string(),
            "MeshConfig spec failed validation: validation error: proxy.access_log_success_sample_rate: must be less \
             than or equal to 100"
        );
        assert_eq!(
            proxy(r#"{"traceSampleRate": 2, "accessLogSuccessSampleRate": 101}"#)
                .validate()
                .unwrap_err()
                .to_string(),
            "MeshConfig spec failed validation: validation errors:\n - proxy.access_log_success_sample_rate: must be \
             less than or equal to 100\n - proxy.trace_sample_rate: must be greater than or equal to 0 and less than \
             or equal to 1"
        );
    }

    #[test]
    fn false_and_zero_win_and_null_inherits() {
        let base = proxy(r#"{"access_logs_enabled": true, "accessLogSuccessSampleRate": 25, "traceSampleRate": 0.5}"#);
        let own = proxy(
            r#"{"accessLogsEnabled": false, "accessLogSuccessSampleRate": null, "traceSampleRate": 0, "emitStatsPod": true}"#,
        );
        assert_eq!(
            own.over(&base).to_yaml(),
            "proxy:\n  accessLogSuccessSampleRate: 25\n  accessLogsEnabled: false\n  emitStatsPod: true\n  traceSampleRate: 0\n"
        );
    }

    #[test]
    fn an_empty_layer_changes_nothing() {
        let full = proxy(
            r#"{"accessLogsEnabled": true, "accessLogSuccessSampleRate": 1, "tracingEnabled": true, "traceSampleRate": 1, "emitStatsPod": true}"#,
        );
        for empty in [Spec::default(), proxy("{}")] {
            assert_eq!((empty.over(&full), full.over(&empty)), (full.clone(), full.clone()));
        }
        assert_eq!(Spec::default().over(&proxy("{}")), proxy("{}"));
        assert_eq!(Spec::default().over(&Spec::default()), Spec::default());
    }
}
