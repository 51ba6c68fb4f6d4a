//! What the demo, the benchmarks, the soak and the tests on a real node share.
#![allow(clippy::expect_used, clippy::missing_panics_doc, clippy::panic, clippy::unwrap_used)]

pub mod etcd;
mod lifecycle;
mod live;
pub mod load;
mod manual;
mod plain;
pub mod proxy;
pub mod storage;
mod table;

use std::{env, path::PathBuf, process::Command};

pub use lifecycle::Workload;
pub use live::{Live, Release};
pub use manual::Manual;
pub use table::{mebibytes, print_table};

/// A command that runs a controller from the folder that the script in `hack` has built it into.
pub fn controller(name: &str) -> Command {
    Command::new(
        PathBuf::from(env::var_os("SEXTET_BINARIES").expect("start this through its script in hack")).join(name),
    )
}

/// The text of a file in a controller's `examples` folder.
pub fn example_file(controller: &str, name: &str) -> String {
    std::fs::read_to_string(
        testkit::repository()
            .join("crates")
            .join(controller)
            .join("examples")
            .join(name),
    )
    .unwrap()
}
