//! What admission says to a MeshConfig.

use super::verdict::Findings;
use crate::{
    Spec,
    admission::{Decision, Request, Validator},
    api::{DEFAULT_NAME, KIND},
};

/// Checks a MeshConfig's own spec. It makes no API call, and so does not see the base.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct MeshConfigValidator;

impl MeshConfigValidator {
    /// The decision on `request`.
    pub fn decide(request: &Request<'_>) -> Decision {
        let (mut findings, spec) = Findings::of(KIND, request, Spec::read);
        if let Some(Err(error)) = spec.map(|spec| spec.validate()) {
            findings.problem = Some(error.to_string());
        }
        if request.name() != DEFAULT_NAME {
            findings
                .warnings
                .push(format!("only the MeshConfig named {DEFAULT_NAME:?} has any effect"));
        }
        findings.decide(request)
    }
}

impl Validator for MeshConfigValidator {
    async fn validate(&self, request: &Request<'_>) -> Decision {
        Self::decide(request)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::btree_map, prelude::*, sample::select, test_runner::TestRunner};
    use serde_json::json;

    use super::*;
    use crate::api::CONFIG_FILE;

    fn decide(request: &str) -> Decision {
        let review =
            format!(r#"{{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {request}}}"#);
        MeshConfigValidator::decide(&Request::from_review(review.as_bytes()).unwrap())
    }

    fn create(spec: &str) -> Decision {
        decide(&format!(
            r#"{{"operation": "CREATE", "name": "default", "object": {{"spec": {spec}}}}}"#
        ))
    }

    #[test]
    fn only_a_deletion_needs_no_object() {
        assert_eq!(decide(r#"{"operation": "DELETE", "object": null}"#), Decision::allow());
        assert_eq!(decide(r#"{"name": "default", "object": {}}"#), Decision::allow());
        for request in ["{}", r#"{"object": [null]}"#] {
            assert_eq!(
                decide(request).denial(),
                Some("MeshConfig spec is invalid: the request has no object")
            );
        }
    }

    #[test]
    fn what_has_no_effect_draws_a_warning() {
        let mut proxy: serde_json::Map<_, _> = (0..20).map(|number| (format!("key{number}"), json!(1))).collect();
        proxy.insert(format!("a\n{}", "b".repeat(1_000)), json!(1));
        let decision = decide(&json!({"name": "other", "object": {"spec": {"proxy": proxy}}}).to_string());
        let warnings = decision.warnings();
        assert_eq!((decision.denial(), warnings.len()), (None, 11));
        assert!(
            warnings
                .iter()
                .any(|warning| warning == "spec.proxy.key0 is unknown, and has no effect")
        );
        assert!(
            warnings
                .iter()
                .all(|warning| warning.len() < 256 && !warning.contains('\n'))
        );
        assert_eq!(warnings[10], r#"only the MeshConfig named "default" has any effect"#);
    }

    #[test]
    fn an_invalid_spec_may_stay_but_not_change() {
        let update = |old: &str| {
            let new = r#"{"spec": {"proxy": {"traceSampleRate": 2, "accessLogSuccessSampleRate": 200}}}"#;
            decide(&format!(
                r#"{{"operation": "UPDATE", "name": "default", "object": {new}, "oldObject": {old}}}"#
            ))
        };
        let kept = update(r#"{"spec": {"proxy": {"accessLogSuccessSampleRate": 200, "traceSampleRate": 2}}}"#);
        assert_eq!(kept.denial(), None);
        assert!(kept.warnings()[0].starts_with("MeshConfig spec failed validation: validation errors: - proxy."));
        assert!(
            update(r#"{"spec": {"proxy": {"traceSampleRate": 2}}}"#)
                .denial()
                .is_some()
        );
        assert!(update("null").denial().is_some());
    }

    /// The JSON of a spec, which is valid more often than not.
    fn specs() -> impl Strategy<Value = String> {
        let quoted = |(text, quote): (String, bool)| if quote { format!("{text:?}") } else { text };
        let switch = || any::<bool>().prop_map(|on| on.to_string());
        let percentage = (0..110_u32, select(&["", ".0", "e0"])).prop_map(|(number, tail)| format!("{number}{tail}"));
        let share = prop_oneof![
            0.0..1.1,
            (0..=1_f64.to_bits()).prop_map(f64::from_bits),
            Just(-0.0),
            Just(1.0)
        ];
        let odd = select(&["null", "[]", "-1", "0.5", "true", r#""NaN""#, r#""10%""#]).prop_map(str::to_owned);
        let entry = prop_oneof![
            3 => (select(&["accessLogsEnabled", "tracing_enabled", "emitStatsPod"]), switch()),
            2 => (Just("accessLogSuccessSampleRate"), (percentage, any::<bool>()).prop_map(quoted)),
            3 => (Just("traceSampleRate"), (share.prop_map(|share| format!("{share:e}")), any::<bool>()).prop_map(quoted)),
            1 => (select(&["trace_sample_rate", "tracingEnabled", "other"]), odd),
        ];
        let proxy = btree_map(0..6, entry, 0..6).prop_map(|entries| {
            let entries: std::collections::BTreeMap<_, _> = entries.into_values().collect();
            let entries: Vec<_> = entries.iter().map(|(key, json)| format!("{key:?}: {json}")).collect();
            format!(r#"{{"proxy": {{{}}}}}"#, entries.join(", "))
        });
        prop_oneof![20 => proxy, 1 => select(&["null", "{}", r#"{"proxy": null}"#]).prop_map(str::to_owned)]
    }

    #[test]
    fn whatever_is_admitted_renders_and_loads_back_unchanged() {
        let admitted = std::cell::Cell::new(0);
        let outcome = TestRunner::new(testkit::seeded(2_000)).run(&(specs(), specs()), |(own, base)| {
            if create(&own).denial().is_none() && create(&base).denial().is_none() {
                admitted.set(admitted.get() + 1);
                let own = Spec::decode(&own).unwrap();
                let base = Spec::decode(&base).unwrap();
                for spec in [own.over(&base), own] {
                    prop_assert_eq!(Spec::from_yaml(spec.render()[CONFIG_FILE].as_bytes()).unwrap(), spec);
                }
            }
            Ok(())
        });
        outcome.unwrap();
        assert!(
            (500..1_900).contains(&admitted.get()),
            "{} pairs were admitted",
            admitted.get()
        );
    }
}
