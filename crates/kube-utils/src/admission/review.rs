//! `AdmissionReview`, in and out.
//!
//! kube's own types parse both objects into trees, which take many times the size of the request.
//! These leave them as text.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::text::excerpt;

const VERSIONS: [&str; 2] = ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];
const KIND: &str = "AdmissionReview";
/// The API server sends a UUID. The answer repeats it, and is held for as long as a client leaves it unread.
const UID_LIMIT: usize = 256;

/// Why a body is not an admission request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot decode the AdmissionReview: {0}")]
pub struct ReviewError(String);

/// What the API server is about to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// Store a new object.
    #[default]
    Create,
    /// Replace an object.
    Update,
    /// Delete an object.
    Delete,
    /// Connect to a subresource.
    Connect,
}

/// One question from the API server. It borrows from the body that it was read from.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request<'a> {
    #[serde(skip)]
    version: &'static str,
    uid: String,
    kind: Kind,
    namespace: String,
    name: String,
    operation: Operation,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Kind {
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: String,
    kind: String,
    #[serde(borrow)]
    request: Request<'a>,
}

impl<'a> Request<'a> {
    /// Reads the request in an `AdmissionReview`, of `v1` or `v1beta1`.
    pub fn from_review(json: &'a [u8]) -> Result<Self, ReviewError> {
        let review: Review<'a> =
            serde_json::from_slice(json).map_err(|error| ReviewError(crate::text::json_fault(&error)))?;
        if review.request.uid.len() > UID_LIMIT {
            return Err(ReviewError(format!("the uid is longer than {UID_LIMIT} bytes")));
        }
        match VERSIONS
            .into_iter()
            .find(|version| *version == review.api_version && review.kind == KIND)
        {
            Some(version) => Ok(Self {
                version,
                ..review.request
            }),
            None => Err(ReviewError(format!(
                "got {} of {}",
                excerpt(&review.kind),
                excerpt(&review.api_version)
            ))),
        }
    }

    /// The object's kind, without group or version.
    pub fn kind(&self) -> &str {
        &self.kind.kind
    }

    /// The object's namespace; empty if it has none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The object's name; empty if it is yet to be generated.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What is to be done.
    pub fn operation(&self) -> Operation {
        self.operation
    }

    /// The object as it would be stored, in JSON. A deletion has none.
    pub fn object(&self) -> Option<&'a str> {
        self.object.map(RawValue::get)
    }

    /// The object as it is stored now, in JSON. A creation has none.
    pub fn old_object(&self) -> Option<&'a str> {
        self.old_object.map(RawValue::get)
    }

    /// The review that answers this request.
    pub fn answer(&self, decision: &Decision) -> Value {
        let status = match &decision.denial {
            None => json!({"code": 200}),
            Some(message) => json!({"code": 403, "reason": "Forbidden", "message": message}),
        };
        let mut response = json!({"uid": self.uid, "allowed": decision.denial.is_none(), "status": status});
        if !decision.warnings.is_empty() {
            response["warnings"] = json!(decision.warnings);
        }
        if !decision.patch.is_empty() {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = json!(ByteString(json!(decision.patch).to_string().into_bytes()));
        }
        json!({"apiVersion": self.version, "kind": KIND, "response": response})
    }
}

/// The review that answers a body in which no request could be read.
#[cfg(feature = "runtime")]
pub(super) fn refusal(code: u16, message: &str) -> Value {
    let response = json!({"uid": "", "allowed": false, "status": {"code": code, "message": message}});
    json!({"apiVersion": VERSIONS[0], "kind": KIND, "response": response})
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    denial: Option<String>,
    warnings: Vec<String>,
    patch: Vec<Value>,
}

impl Decision {
    /// Lets the request through.
    pub fn allow() -> Self {
        Self {
            denial: None,
            warnings: Vec::new(),
            patch: Vec::new(),
        }
    }

    /// Lets the request through with these JSON Patch operations applied. Only a mutating webhook may.
    pub fn patch(operations: Vec<Value>) -> Self {
        Self {
            patch: operations,
            ..Self::allow()
        }
    }

    /// Refuses the request, and tells the user why.
    pub fn deny(message: impl Into<String>) -> Self {
        Self {
            denial: Some(message.into()),
            ..Self::allow()
        }
    }

    /// Adds lines that kubectl shows as warnings.
    pub fn with_warnings(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.warnings.extend(warnings);
        self
    }

    /// Why the request is refused; `None` if it is allowed.
    pub fn denial(&self) -> Option<&str> {
        self.denial.as_deref()
    }

    /// The warnings.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
