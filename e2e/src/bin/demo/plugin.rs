use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use testkit::tool;

/// Where `hack/demo` has built the plugin: beside this program.
pub(crate) fn folder() -> PathBuf {
    env::current_exe().unwrap().parent().unwrap().to_owned()
}

/// Runs `kubectl sextet` with these words, and prints and returns its output.
pub(crate) async fn show(kubeconfig: &Path, words: &str) -> String {
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.arg("sextet").args(words.split(' '));
    let (_, output) = testkit::run(kubectl.env("PATH", folder()).env("KUBECONFIG", kubeconfig)).await;
    println!("\n$ kubectl sextet {words}\n{output}");
    output
}
