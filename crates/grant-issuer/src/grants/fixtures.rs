//! A settled grant for unit tests to disturb.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, from_value, json};

use super::{
    build::{self, Minted},
    decide::MintReason,
    desired::{Desired, Refusal},
    observe::{Found, Observed},
    remembered::Remembered,
};
use crate::{
    CapacityGrant, Issuer, Options,
    agent::NamespaceAccess,
    api::READY_CONDITION,
    fixtures::{at, issuer, merged, resource},
};

pub(super) struct Case {
    resource: Value,
    pod: Option<Value>,
    secret: Option<Value>,
    pub(super) issuer: Issuer,
    pub(super) options: Options,
    pub(super) remembered: Remembered,
}

impl Case {
    /// A ready Pod, and a token minted at time zero.
    pub(super) fn settled() -> Self {
        Self::under(Options::default())
    }

    pub(super) fn under(options: Options) -> Self {
        let resource = resource(&json!({}));
        let new = Self {
            resource: json!(resource),
            pod: None,
            secret: None,
            issuer: issuer(),
            options,
            remembered: Remembered::default(),
        };
        let desired = new.desired().unwrap();
        let token = issuer().mint(&desired.grant, desired.lease, at("0")).unwrap();
        let running = json!({
            "spec": {"nodeName": "worker"},
            "status": {"phase": "Running", "podIPs": [{"ip": "10.0.0.7"}], "conditions": [{"type": READY_CONDITION, "status": "True"}]},
        });
        let minted = Minted {
            token,
            reason: MintReason::Missing,
        };
        let secret = build::secret(&new.observed(), Some(&minted), at("0")).manifest(&resource);
        let new = Self {
            secret: Some(secret),
            ..new
        };
        let pod = build::pod(&new.observed(), Some(&desired)).manifest(&resource);
        Self {
            pod: Some(merged(pod, &running)),
            ..new
        }
    }

    pub(super) fn mint(issuer: &Issuer, resource: &CapacityGrant) -> String {
        let terms = issuer.terms(resource).unwrap();
        issuer
            .mint(&terms.grant, terms.lease, at("0"))
            .unwrap()
            .as_str()
            .to_owned()
    }

    pub(super) fn edit(self, patch: &Value) -> Self {
        Self {
            resource: merged(self.resource, patch),
            ..self
        }
    }

    pub(super) fn pod(self, patch: &Value) -> Self {
        Self {
            pod: self.pod.map(|pod| merged(pod, patch)),
            ..self
        }
    }

    pub(super) fn secret(self, patch: &Value) -> Self {
        Self {
            secret: self.secret.map(|secret| merged(secret, patch)),
            ..self
        }
    }

    pub(super) fn token(self, text: &str) -> Self {
        self.secret(&json!({"data": {"grant.jwt": BASE64_STANDARD.encode(text)}}))
    }

    pub(super) fn no_pod(self) -> Self {
        Self { pod: None, ..self }
    }

    pub(super) fn no_secret(self) -> Self {
        Self { secret: None, ..self }
    }

    pub(super) fn desired(&self) -> Result<Desired, Refusal> {
        Desired::of(&self.observed(), &self.issuer, &self.options, at("0"))
    }

    pub(super) fn observed(&self) -> Observed {
        Observed::of(self.found(), &self.issuer)
    }

    pub(super) fn found(&self) -> Found {
        Found {
            resource: from_value(self.resource.clone()).unwrap(),
            pod: self.pod.clone().map(|pod| from_value(pod).unwrap()),
            secret: self.secret.clone().map(|secret| from_value(secret).unwrap()),
            access: NamespaceAccess::Labelled,
            remembered: self.remembered,
        }
    }
}
