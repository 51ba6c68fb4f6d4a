//! A call in the terms of RBAC, and why it failed.

use std::fmt;

use kube_utils::{ApiError, Key, text::excerpt};
use serde::Serialize;

use crate::kind::Kind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Access {
    pub(crate) verb: &'static str,
    pub(crate) resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    #[serde(skip)]
    spans_namespaces: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) struct CallError {
    pub(crate) access: Box<Access>,
    pub(crate) cause: ApiError,
}

impl Access {
    pub(crate) fn within(verb: &'static str, kind: &Kind, namespace: Option<&str>) -> Self {
        Self {
            verb,
            resource: kind.resource(),
            namespace: namespace.filter(|_| kind.is_namespaced).map(str::to_owned),
            name: None,
            spans_namespaces: kind.is_namespaced && namespace.is_none(),
        }
    }

    pub(crate) fn to(verb: &'static str, kind: &Kind, key: &Key) -> Self {
        Self {
            name: Some(key.name().to_owned()),
            ..Self::within(verb, kind, key.namespace())
        }
    }

    pub(super) fn discovery() -> Self {
        Self {
            verb: "get",
            resource: "/apis".into(),
            namespace: None,
            name: None,
            spans_namespaces: false,
        }
    }

    pub(crate) fn failed(&self, cause: ApiError) -> CallError {
        CallError {
            access: Box::new(self.clone()),
            cause,
        }
    }
}

impl CallError {
    /// Whether the same call may well succeed in a moment.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.cause, ApiError::Unreachable(_))
            || self.cause.code().is_some_and(|code| code == 429 || code >= 500)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if let Some(name) = &self.name {
            write!(f, "/{}", excerpt(name))?;
        }
        match &self.namespace {
            Some(namespace) => write!(f, " in namespace {}", excerpt(namespace)),
            None if self.spans_namespaces => write!(f, " in all namespaces"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = &self.access;
        match &self.cause {
            cause if cause.is_unauthorized() => write!(f, "you may not {access}"),
            ApiError::Refused { code: 401, .. } => {
                write!(f, "the API server does not take the kubeconfig's credentials")
            }
            ApiError::Refused { message, .. } => write!(f, "cannot {access}: {message}"),
            cause => write!(f, "cannot {access}: {}", cause.with_remedy()),
        }
    }
}
