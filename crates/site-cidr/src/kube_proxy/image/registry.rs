//! Where a repository's tags are listed.

use std::net::IpAddr;

use super::reference::host;

const DOCKER_HUB: &str = "registry-1.docker.io";

/// The URL of the first page of tags. `repository` must be that of a parsed reference.
pub(crate) fn tags_url(repository: &str) -> String {
    let (registry, path) = match repository.split_once('/') {
        Some(("docker.io" | "index.docker.io", path)) => (DOCKER_HUB, path),
        Some((first, path)) if names_a_host(first) => (first, path),
        _ => (DOCKER_HUB, repository),
    };
    let scheme = if is_local(host(registry)) { "http" } else { "https" };
    let library = if registry == DOCKER_HUB && !path.contains('/') {
        "library/"
    } else {
        ""
    };
    format!("{scheme}://{registry}/v2/{library}{path}/tags/list?n=1000")
}

/// The image or repository, with `mirror` in place of its registry, unless it is there already.
pub(super) fn mirrored(image: &str, mirror: &str) -> String {
    let within = image.strip_prefix(mirror).and_then(|rest| rest.strip_prefix('/'));
    let hosted = image.split_once('/').filter(|(first, _)| names_a_host(first));
    format!("{mirror}/{}", within.or(hosted.map(|(_, path)| path)).unwrap_or(image))
}

fn names_a_host(first: &str) -> bool {
    first == "localhost" || first.contains(|c: char| c.is_ascii_uppercase() || ".:".contains(c))
}

pub(super) fn is_local(host: &str) -> bool {
    match host
        .trim_matches(['[', ']'])
        .parse()
        .map(|address: IpAddr| address.to_canonical())
    {
        Ok(IpAddr::V4(four)) => four.is_loopback() || four.is_private(),
        Ok(IpAddr::V6(six)) => six.is_loopback() || six.is_unique_local(),
        Err(_) => host == "localhost",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lead_to_their_registries() {
        for (repository, expected) in [
            ("proxy", "https://registry-1.docker.io/v2/library/proxy"),
            ("team/proxy", "https://registry-1.docker.io/v2/team/proxy"),
            ("docker.io/proxy", "https://registry-1.docker.io/v2/library/proxy"),
            (
                "index.docker.io/team/proxy",
                "https://registry-1.docker.io/v2/team/proxy",
            ),
            ("Mirror/proxy", "https://Mirror/v2/proxy"),
            ("mirror:5000/a/b", "https://mirror:5000/v2/a/b"),
            ("localhost.example/proxy", "https://localhost.example/v2/proxy"),
            ("203.0.113.1/proxy", "https://203.0.113.1/v2/proxy"),
            ("localhost/proxy", "http://localhost/v2/proxy"),
            ("172.16.0.1:5000/proxy", "http://172.16.0.1:5000/v2/proxy"),
            ("[::1]:5000/proxy", "http://[::1]:5000/v2/proxy"),
            ("[fd00::1]/proxy", "http://[fd00::1]/v2/proxy"),
        ] {
            assert_eq!(tags_url(repository), format!("{expected}/tags/list?n=1000"));
        }
    }
}
