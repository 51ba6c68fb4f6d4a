use kube_utils::fields::nullable;
use serde::{Deserialize, Serialize};

/// A hook as GitHub lists it.
#[derive(Debug, Deserialize)]
pub(crate) struct Listed {
    pub(crate) id: i64,
    #[serde(default, deserialize_with = "nullable")]
    pub(crate) events: Vec<String>,
    #[serde(default, deserialize_with = "nullable")]
    pub(crate) config: HookConfig,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct HookConfig {
    #[serde(default, deserialize_with = "nullable")]
    pub(crate) url: String,
    #[serde(default, deserialize_with = "nullable")]
    pub(crate) content_type: String,
}

/// A hook as it is created or updated.
#[derive(Serialize)]
pub(crate) struct HookBody<'a> {
    name: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) events: Vec<&'a str>,
    config: SignedConfig<'a>,
}

#[derive(Serialize)]
struct SignedConfig<'a> {
    #[serde(flatten)]
    config: HookConfig,
    secret: &'a str,
}

impl<'a> HookBody<'a> {
    pub(crate) fn new(events: Vec<&'a str>, config: HookConfig, secret: &'a str) -> Self {
        Self {
            name: "web",
            events,
            config: SignedConfig { config, secret },
        }
    }
}
