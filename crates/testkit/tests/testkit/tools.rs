//! `hack/tools` without micromamba, against a local stand-in for the projects' release sites.

use std::{collections::HashMap, fs, process::Command};

use axum::{
    Router,
    http::{StatusCode, Uri},
};
use testkit::{Process, Scratch, Task, repository};

const SCRIPT: &str = "#!/bin/sh\necho it works\n";

/// Serves a release of each kind that `hack/tools` knows, whatever the version and architecture.
async fn mirror(scratch: &Scratch, honest: bool) -> (String, Task) {
    fs::create_dir(scratch.join("top")).unwrap();
    for name in ["top/etcd", "top/helm"] {
        scratch.write(name, SCRIPT);
    }
    Process::output(
        Command::new("tar")
            .args(["-czf", "archive", "top"])
            .current_dir(scratch.join("")),
    )
    .await;
    let mut files = HashMap::new();
    for name in ["archive", "top/etcd"] {
        let sum = Process::output(Command::new("sha256sum").arg(scratch.join(name))).await[..64].to_owned();
        files.insert(
            name,
            (
                fs::read(scratch.join(name)).unwrap(),
                if honest { sum } else { "0".repeat(64) },
            ),
        );
    }

    let serve = async move |uri: Uri| {
        let [(archive, archive_sum), (program, program_sum)] = [&files["archive"], &files["top/etcd"]];
        let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
        let body = match segments[..] {
            ["dl.k8s.io", "release", _, "bin", "linux", _, "kubectl"] => program.clone(),
            ["dl.k8s.io", .., "kubectl.sha256"] => program_sum.clone().into(),
            [
                "github.com",
                "etcd-io",
                "etcd",
                "releases",
                "download",
                version,
                "SHA256SUMS",
            ] => {
                let line = |system| format!("{archive_sum}  etcd-{version}-{system}\n");
                ["darwin-arm64.zip", "linux-amd64.tar.gz", "linux-arm64.tar.gz"]
                    .map(line)
                    .concat()
                    .into()
            }
            ["get.helm.sh", name] if name.ends_with(".sha256sum") => {
                format!("{archive_sum}  {}\n", name.trim_end_matches(".sha256sum")).into()
            }
            ["github.com" | "get.helm.sh", ..] => archive.clone(),
            _ => return Err(StatusCode::NOT_FOUND),
        };
        Ok(body)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (
        url,
        Task::spawn(async { axum::serve(listener, Router::new().fallback(serve)).await.unwrap() }),
    )
}

fn install(scratch: &Scratch, mirror: &str, names: &[&str]) -> Process {
    let mut tools = Command::new(repository().join("hack/tools"));
    tools
        .args(names)
        .env("SEXTET_CACHE", scratch.join("cache"))
        .env("SEXTET_TOOL_SOURCE", "releases");
    Process::spawn(
        tools
            .env("SEXTET_MIRROR", mirror)
            .env("no_proxy", "*")
            .env("KUBEBUILDER_ASSETS", scratch.join("assets")),
    )
}

#[tokio::test]
async fn releases_are_installed_unless_the_assets_folder_has_the_program() {
    let scratch = Scratch::within(&std::env::temp_dir());
    let (url, _server) = mirror(&scratch, true).await;
    fs::create_dir(scratch.join("assets")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", scratch.join("assets/kube-apiserver")).unwrap();

    let mut tools = install(&scratch, &url, &["kubectl", "etcd", "helm", "kube-apiserver"]);
    assert!(tools.wait().await.success());
    for name in ["kubectl", "etcd", "helm"] {
        assert_eq!(
            Process::output(&mut Command::new(scratch.join("cache/bin").join(name))).await,
            "it works\n"
        );
    }
    assert!(!scratch.join("cache/bin/kube-apiserver").exists());
}

#[tokio::test]
async fn a_download_that_fails_its_checksum_is_not_installed() {
    let scratch = Scratch::within(&std::env::temp_dir());
    let (url, _server) = mirror(&scratch, false).await;
    for name in ["kubectl", "etcd", "helm"] {
        let mut tools = install(&scratch, &url, &[name]);
        assert!(!tools.wait().await.success() && tools.stderr().contains("does not match its published checksum"));
    }
    assert_eq!(fs::read_dir(scratch.join("cache/bin")).unwrap().count(), 0);
}
