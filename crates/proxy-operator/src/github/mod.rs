//! A client of GitHub's REST API, as a GitHub App.

mod client;
mod credentials;
mod hook;
mod transport;

pub use self::transport::Transport;
pub(crate) use self::{
    client::{GitHub, GitHubError},
    credentials::{CredentialRef, Credentials},
    hook::{HookBody, HookConfig, Listed},
};
