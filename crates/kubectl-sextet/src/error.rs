//! How a command ends.

use std::{io, process::ExitCode};

use kube_utils::{ConnectError, GoDuration, shell::Fatal};

use crate::{cluster::CallError, installations::ChoiceError, selection::SelectionError};

/// The exit code of a command that has run to its end. Of several outcomes, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Fine,
    /// Something is not Ready, or writes are due.
    Found,
    /// The answer is incomplete, and the command has said why.
    Failed,
}

impl Outcome {
    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Fine => 0,
            Self::Failed => 1,
            Self::Found => 2,
        }
    }
}

impl From<Outcome> for ExitCode {
    fn from(outcome: Outcome) -> Self {
        outcome.code().into()
    }
}

/// What ends a command early, with the exit code 1.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    #[error(transparent)]
    Choice(#[from] ChoiceError),
    #[error("{0}")]
    Manifests(Fatal),
    #[error("{0} does not exist")]
    Missing(String),
    #[error("{subject} has failed: {cause}")]
    Failed { subject: String, cause: String },
    #[error("{subject} is not done after {timeout}, and goes on: {last}")]
    TimedOut {
        subject: String,
        timeout: GoDuration,
        last: String,
    },
    #[error("a restore replaces the cluster's data, and there is no terminal to ask on; pass --yes")]
    Unconfirmed,
    #[error("that is not the cluster's name; nothing has been changed")]
    Declined,
    #[error("cannot format the output: {0}")]
    Format(String),
    #[error(transparent)]
    Terminal(#[from] io::Error),
}
