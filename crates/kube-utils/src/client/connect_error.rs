use std::{error::Error, iter};

use kube::{
    client::AuthError,
    config::{InClusterError, KubeconfigError},
};

use crate::text::yaml_fault;

const VERSION_1: &str = "the client certificate is X.509 version 1, and only version 3 is supported; \
                         issue it again with an extension, such as extendedKeyUsage=clientAuth";
const SERVER_FAULTS: [(&str, &str); 3] = [
    (
        "UnknownIssuer",
        "certificate-authority has to be the CA that issued the server's certificate, not that certificate itself",
    ),
    (
        "CaUsedAsEndEntity",
        "the server presents a CA's certificate as its own, which is not supported; issue it one from that CA",
    ),
    (
        "UnsupportedCertVersion",
        "the server's certificate is X.509 version 1, and only version 3 is supported",
    ),
];

/// Why there is no client.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// No usable kubeconfig was found.
    #[error("{0}; pass --kubeconfig, set KUBECONFIG, or run in a Pod")]
    Kubeconfig(#[source] KubeconfigError),
    /// The kubeconfig has no context of this name.
    #[error("the kubeconfig has no context {0:?}; pass --context with one from `kubectl config get-contexts`")]
    Context(String),
    /// The kubeconfig does not parse. The text says where, and quotes none of it.
    #[error("cannot parse the kubeconfig: {0}")]
    Syntax(String),
    /// The process runs in a Pod that has no usable service account.
    #[error("{0}; mount the service account's token, or pass --kubeconfig")]
    InCluster(#[from] InClusterError),
    /// The configuration's certificates or credentials are unusable.
    #[error("cannot set up the connection to the cluster: {0}")]
    Client(#[source] Box<kube::Error>),
    /// The same, where the cause would quote a credential and so is only described.
    #[error("cannot set up the connection to the cluster: {0}")]
    Credentials(String),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        match error {
            KubeconfigError::Parse(error) => Self::Syntax(yaml_fault(&error)),
            KubeconfigError::ParseNoProxy(cause) => Self::Credentials(format!(
                "cannot parse NO_PROXY ({cause}); it takes hosts, addresses and CIDRs, with one comma between them"
            )),
            KubeconfigError::LoadContext(name) => Self::Context(name),
            error => Self::Kubeconfig(error),
        }
    }
}

impl From<kube::Error> for ConnectError {
    fn from(error: kube::Error) -> Self {
        credential_fault(&error).map_or_else(|| Self::Client(Box::new(error)), Self::Credentials)
    }
}

/// Other words for an error whose own would quote a plugin's output or a proxy's password, or would mislead.
pub(super) fn credential_fault(error: &(dyn Error + 'static)) -> Option<String> {
    iter::successors(Some(error), |error| (*error).source()).find_map(|error| {
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(AuthError::AuthExecRun { out, .. }), _) => Some(format!(
                "the kubeconfig's credential plugin ended with {}; run it by hand to see why",
                out.status
            )),
            (Some(AuthError::AuthExecParse(error)), _) => Some(format!(
                "cannot parse the output of the kubeconfig's credential plugin: {}",
                yaml_fault(error)
            )),
            (_, Some(kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. })) => {
                Some("the proxy's URL has a scheme that is not supported; use http, https or socks5".to_owned())
            }
            (_, Some(kube::Error::RustlsTls(cause))) if format!("{cause:?}").contains("UnsupportedCertVersion") => {
                Some(VERSION_1.to_owned())
            }
            _ if error.source().is_none() => trust_fault(&error.to_string()),
            _ => None,
        }
    })
}

/// By the text, since an I/O error hides the one that it wraps.
fn trust_fault(text: &str) -> Option<String> {
    let (_, cause) = SERVER_FAULTS.iter().find(|(name, _)| text.contains(name))?;
    Some(format!("{text}: {cause}"))
}
