use kube_utils::Failure;

use super::reasons;

/// Why a claim is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClaimError {
    /// The pool's template, of this name, does not exist.
    #[error("SandboxTemplate not found")]
    TemplateNotFound(String),
    /// The pool of this name does not exist.
    #[error("SandboxWarmPool not found")]
    WarmPoolNotFound(String),
    /// A label or an annotation is not allowed.
    #[error("invalid additionalPodMetadata: {0}")]
    InvalidMetadata(String),
    /// An environment variable is not allowed.
    #[error("environment variable injection rejected: {0}")]
    EnvVarsInjectionRejected(String),
    /// It sets more variables than this limit.
    #[error("environment variable injection rejected: a claim may set at most {0} variables")]
    TooManyEnvVars(usize),
    /// The Sandbox of this name is not the claim's to use or delete.
    #[error("sandbox not owned by this claim")]
    SandboxNotOwned(String),
    /// The template lets claims bring no volumes.
    #[error("volume claim templates are disallowed by the template")]
    VolumeClaimTemplatesDisallowed,
    /// The template has a volume of this name, and lets claims only add others.
    #[error("overriding volume claim templates is forbidden by the template: {0:?}")]
    VolumeClaimTemplatesOverrideForbidden(String),
    /// A volume has no name, or the name of another, or there are too many.
    #[error("invalid volume claim templates: {0}")]
    VolumeClaimTemplatesInvalid(String),
    /// Its files are malformed or too many, or there is no place for them.
    #[error("invalid files: {0}")]
    InvalidFiles(String),
    /// A file's Secret cannot be used. Whether that is there is not told.
    #[error("Secret {secret:?} with the key {key:?} does not exist, or is not among the template's allowedSecrets")]
    SecretUnavailable {
        /// Its name.
        secret: String,
        /// The key.
        key: String,
    },
    /// Its CPU or memory is outside what the template allows.
    #[error("invalid resources: {0}")]
    InvalidResources(String),
    /// It insists on a member, and asks for what only a cold start can give.
    #[error("memberPolicy is ReadyOnly, but env and volumeClaimTemplates need a cold start")]
    NeedsColdStart,
    /// The Sandbox is in another namespace than the claim.
    #[error("cross-namespace adoption forbidden")]
    CrossNamespaceAdoption,
}

impl ClaimError {
    /// With the reason and the message of the Ready condition.
    pub(crate) fn to_failure(&self) -> Failure {
        let (reason, message) = match self {
            Self::TemplateNotFound(name) => (
                reasons::TEMPLATE_NOT_FOUND,
                format!("SandboxTemplate {name:?} not found"),
            ),
            Self::WarmPoolNotFound(name) => (
                reasons::WARM_POOL_NOT_FOUND,
                format!("SandboxWarmPool {name:?} not found"),
            ),
            Self::InvalidMetadata(_) => (reasons::INVALID_METADATA, self.to_string()),
            Self::EnvVarsInjectionRejected(_) | Self::TooManyEnvVars(_) => {
                (reasons::ENV_VARS_INJECTION_REJECTED, self.to_string())
            }
            Self::SandboxNotOwned(name) => (
                reasons::CLAIM_EXPIRED,
                format!("Claim expired. Deletion of Sandbox {name:?} skipped: {self}"),
            ),
            Self::VolumeClaimTemplatesDisallowed
            | Self::VolumeClaimTemplatesOverrideForbidden(_)
            | Self::VolumeClaimTemplatesInvalid(_) => (reasons::VOLUME_CLAIM_TEMPLATES_ERROR, self.to_string()),
            Self::InvalidFiles(_) | Self::InvalidResources(_) | Self::NeedsColdStart => {
                (reasons::INVALID_CONFIGURATION, self.to_string())
            }
            Self::SecretUnavailable { .. } => (reasons::SECRET_UNAVAILABLE, self.to_string()),
            Self::CrossNamespaceAdoption => (reasons::RECONCILER_ERROR, format!("Error seen: {self}")),
        };
        match self {
            // A pool, a template or a Secret may mend these, in the same apply.
            Self::TemplateNotFound(_)
            | Self::WarmPoolNotFound(_)
            | Self::EnvVarsInjectionRejected(_)
            | Self::InvalidFiles(_)
            | Self::SecretUnavailable { .. }
            | Self::InvalidResources(_)
            | Self::NeedsColdStart
            | Self::VolumeClaimTemplatesDisallowed
            | Self::VolumeClaimTemplatesOverrideForbidden(_) => Failure::blocked(reason, message),
            _ => Failure::stalled(reason, message),
        }
    }
}
