//! What the validators of all kinds have in common.

use std::cell::RefCell;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    admission::{Decision, Operation, Request, Validator},
    protojson::{Fault, Field},
};

const UNKNOWN_LIMIT: usize = 10;
/// Larger specs are compared as text only. The API server writes equal ones alike.
const TREE_LIMIT: usize = 64 << 10;

/// A validator for a kind whose spec can be judged alone.
pub(super) struct SpecValidator {
    pub(super) kind: &'static str,
    pub(super) check: fn(&Field<'_>) -> Result<(), Fault>,
}

impl Validator for SpecValidator {
    async fn validate(&self, request: &Request<'_>) -> Decision {
        Findings::of(self.kind, request, self.check).0.decide(request)
    }
}

pub(super) struct Findings {
    pub(super) problem: Option<String>,
    pub(super) warnings: Vec<String>,
}

impl Findings {
    /// What `read` finds wrong with the request's spec, and what it makes of a good one.
    pub(super) fn of<T>(
        kind: &str,
        request: &Request<'_>,
        read: impl FnOnce(&Field<'_>) -> Result<T, Fault>,
    ) -> (Self, Option<T>) {
        let warnings = RefCell::new(Vec::new());
        let warn = |unknown: &str| {
            if warnings.borrow().len() < UNKNOWN_LIMIT {
                warnings
                    .borrow_mut()
                    .push(format!("{unknown} is unknown, and has no effect"));
            }
        };
        let spec = spec_of(request.object()).and_then(|json| read(&Field::spec(json, &warn)?));
        // What is refused is not also without effect.
        let is_refused = |warning: &String| {
            let path = warning.split_once(": ").map(|(path, _)| format!("{path}: "));
            path.zip(spec.as_ref().err())
                .is_some_and(|(path, fault)| fault.starts_with(&path))
        };
        warnings.borrow_mut().retain(|warning| !is_refused(warning));
        let findings = Self {
            problem: spec
                .as_ref()
                .err()
                .map(|fault| format!("{kind} spec is invalid: {fault}")),
            warnings: warnings.take(),
        };
        (findings, spec.ok())
    }

    pub(super) fn decide(self, request: &Request<'_>) -> Decision {
        let is_unchanged = || match (spec_of(request.old_object()), spec_of(request.object())) {
            (Ok(old), Ok(new)) => same(old, new),
            _ => false,
        };
        let decision = match (request.operation(), self.problem) {
            (Operation::Delete, _) => return Decision::allow(),
            (_, None) => Decision::allow(),
            // Otherwise nobody could take a finalizer off an object that was stored unchecked.
            // The API server drops a warning that has a line break.
            (Operation::Update, Some(problem)) if is_unchanged() => {
                Decision::allow().with_warnings([problem.replace('\n', "")])
            }
            (_, Some(problem)) => Decision::deny(problem),
        };
        decision.with_warnings(self.warnings)
    }
}

fn spec_of(object: Option<&str>) -> Result<&str, Fault> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        spec: Option<&'a RawValue>,
    }
    let object = object.filter(|json| json.starts_with('{'));
    let object = object.ok_or("the request has no object")?;
    let Object { spec } = serde_json::from_str(object).map_err(|error| error.to_string())?;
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
