//! What admission says to a MeshConfig.

use kube_utils::text::excerpt;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    DecodeError, Spec,
    admission::{Decision, Operation, Request, Validator},
    api::DEFAULT_NAME,
};

const UNKNOWN_KEY_LIMIT: usize = 10;
/// Larger specs are compared as text only. The API server writes equal ones alike.
const TREE_LIMIT: usize = 64 << 10;

/// Checks a MeshConfig's own spec. It makes no API call, and so does not see the base.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct MeshConfigValidator;

impl MeshConfigValidator {
    /// The decision on `request`.
    pub fn decide(request: &Request<'_>) -> Decision {
        if request.operation() == Operation::Delete {
            return Decision::allow();
        }
        let spec = match spec_of(request.object()) {
            Ok(spec) => spec,
            Err(error) => return Decision::deny(error.to_string()),
        };
        let mut warnings = Vec::new();
        let decoded = Spec::decode_noting(spec, |path| {
            if warnings.len() < UNKNOWN_KEY_LIMIT {
                warnings.push(format!("{} is unknown, and has no effect", excerpt(path)));
            }
        });
        if request.name() != DEFAULT_NAME {
            warnings.push(format!("only the MeshConfig named {DEFAULT_NAME:?} has any effect"));
        }
        let problem = match decoded {
            Ok(spec) => spec.validate().err().map(|error| error.to_string()),
            Err(error) => Some(error.to_string()),
        };
        let is_unchanged = || {
            request.operation() == Operation::Update && spec_of(request.old_object()).is_ok_and(|old| same(old, spec))
        };
        let decision = match problem {
            None => Decision::allow(),
            // Otherwise nobody could take a finalizer off an object that was stored unchecked.
            // The API server drops a warning that has a line break.
            Some(problem) if is_unchanged() => Decision::allow().with_warnings([problem.replace('\n', "")]),
            Some(problem) => Decision::deny(problem),
        };
        decision.with_warnings(warnings)
    }
}

impl Validator for MeshConfigValidator {
    async fn validate(&self, request: &Request<'_>) -> Decision {
        Self::decide(request)
    }
}

fn spec_of(object: Option<&str>) -> Result<&str, DecodeError> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        spec: Option<&'a RawValue>,
    }
    let object = object.filter(|json| json.starts_with('{'));
    let object = object.ok_or_else(|| DecodeError("the request has no object".to_owned()))?;
    let Object { spec } = serde_json::from_str(object).map_err(|error| DecodeError(error.to_string()))?;
    Ok(spec.map_or("null", RawValue::get))
}

fn same(old: &str, new: &str) -> bool {
    let tree = |json: &str| {
        (json.len() <= TREE_LIMIT)
            .then(|| serde_json::from_str::<Value>(json).ok())
            .flatten()
    };
    old == new || tree(old).is_some_and(|old| Some(old) == tree(new))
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
