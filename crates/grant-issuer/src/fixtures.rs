//! What the unit tests share.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{CapacityGrant, Issuer, PrivateKey};

pub(crate) const URL: &str = "http://grant-issuer.fiberd-system.svc:8080";
pub(crate) const UID: &str = "6f1c2a9e-3b7d-4c55-9a10-2e8f4d6b7c01";

/// The public test key of RFC 8037, appendix A.
pub(crate) const KEY: &str = r#"{"use":"sig","kty":"OKP","kid":"kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k","crv":"Ed25519","alg":"EdDSA","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo","d":"nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"}"#;

/// The public test key of RFC 7515, appendix A.3.
pub(crate) const EC_KEY: &str = r#"{"kty":"EC","kid":"mine","crv":"P-256","alg":"ES256","x":"f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8Tus9uPHvRVEU","y":"x_FEzRu9m36HLN_tue659LNpXW6pCyStikYjKIWI5a0","d":"jpsQnnGQmL-YBIffH1136cspYG6-0iY7X1fCE9-E9LI"}"#;

pub(crate) fn key() -> PrivateKey {
    PrivateKey::from_jwk(KEY.as_bytes()).unwrap()
}

pub(crate) fn issuer() -> Issuer {
    Issuer::new(key(), URL)
}

/// This long, in Go's spelling, after noon on one fixed day.
pub(crate) fn at(offset: &str) -> Timestamp {
    let offset = offset
        .parse::<kube_utils::GoDuration>()
        .unwrap()
        .positive()
        .unwrap_or_default();
    "2026-09-17T12:00:00Z".parse::<Timestamp>().unwrap() + offset
}

pub(crate) fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

/// A valid resource, with `patch` merged in.
pub(crate) fn resource(patch: &Value) -> CapacityGrant {
    let base = json!({
        "metadata": {"namespace": "tenant-a", "name": "web", "uid": UID},
        "spec": {
            "template": "sha256:0123456789abcdef",
            "fibers": {"max": 10},
            "wBudget": "64Mi",
            "minTier": "FIBER_CHECKPOINT",
            "isolation": "TRUSTED",
            "pod": {"image": "registry.example/agent:1"},
        },
    });
    serde_json::from_value(merged(base, patch)).unwrap()
}

#[expect(clippy::needless_pass_by_value, reason = "reads better in tables")]
pub(crate) fn with_spec(spec: Value) -> CapacityGrant {
    resource(&json!({"spec": spec}))
}
