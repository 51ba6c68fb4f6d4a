use std::process::Command;

use crate::{Account, Link, Program};

/// A controller's binary, running behind a link of its own.
pub struct Replica {
    /// The process.
    pub program: Program,
    /// Its way to the API server.
    pub link: Link,
}

impl Replica {
    /// Starts the command that `command` makes for a new link, and waits until it is ready.
    pub async fn start(account: &Account, command: impl FnOnce(&Link) -> Command) -> Self {
        let link = Link::to(&account.client).await;
        Self {
            program: Program::start(&mut command(&link)).await,
            link,
        }
    }
}
