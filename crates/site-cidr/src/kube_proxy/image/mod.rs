//! Which kube-proxy image to run.

#[cfg(feature = "controller")]
pub(crate) mod error;
pub(crate) mod reference;
pub(crate) mod registry;
#[cfg(feature = "controller")]
pub(crate) mod resolve;
#[cfg(feature = "controller")]
mod search;
pub(crate) mod tag;

use k8s_openapi::api::apps::v1::DaemonSet;

use super::{CONTAINER, pod_spec};
use crate::api::DEFAULT_KUBE_PROXY_REPOSITORY;
use reference::{ImageReference, ParseImageError};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Image(String),
    /// List this repository's tags, and take the one for the API server's version.
    Search(String),
}

impl Choice {
    /// The same from another registry. It fails if that makes no reference.
    pub(crate) fn in_registry(self, mirror: &str) -> Result<Self, ParseImageError> {
        let moved = |image: String| {
            let moved = registry::mirrored(&image, mirror.trim_end_matches('/'));
            moved.parse::<ImageReference>().map(|_| moved)
        };
        match self {
            Self::Image(image) => moved(image).map(Self::Image),
            Self::Search(repository) => moved(repository).map(Self::Search),
        }
    }
}

/// What the user asked for, if anything.
#[derive(Debug)]
pub(crate) struct Configured(Option<ImageReference>);

impl Configured {
    pub(crate) fn parse(image: &str) -> Result<Self, ParseImageError> {
        (!image.is_empty()).then(|| image.parse()).transpose().map(Self)
    }

    /// Whether [`choose`](Self::choose) depends on the provider's image.
    pub(crate) fn needs_provider(&self) -> bool {
        self.0.as_ref().is_none_or(ImageReference::is_bare)
    }

    /// `provider` is the DaemonSet `kube-system/kube-proxy`, if there is one.
    pub(crate) fn choose(&self, provider: Option<&DaemonSet>) -> Choice {
        let container = provider
            .and_then(pod_spec)
            .and_then(|pod| pod.containers.iter().find(|it| it.name == CONTAINER));
        let text = container.and_then(|container| container.image.as_deref());
        let provided = text.and_then(|text| text.parse::<ImageReference>().ok());
        match (&self.0, text) {
            (Some(configured), _) if !configured.is_bare() => Choice::Image(configured.to_string()),
            (Some(repository), _) => match provided.as_ref().and_then(ImageReference::tag) {
                Some(tag) => Choice::Image(format!("{repository}:{tag}")),
                None => Choice::Search(repository.to_string()),
            },
            (None, Some(text)) if provided.as_ref().is_some_and(ImageReference::is_bare) => Choice::Search(text.into()),
            (None, Some(text)) if provided.is_some() => Choice::Image(text.into()),
            (None, _) => Choice::Search(DEFAULT_KUBE_PROXY_REPOSITORY.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Choice::*, *};
    use crate::fixtures::object;

    fn provider(container: &str, image: &str) -> DaemonSet {
        let pod = json!({"containers": [{"name": container, "image": image}]});
        object(
            "kube-proxy",
            &json!({"spec": {"selector": {}, "template": {"spec": pod}}}),
        )
    }

    #[test]
    fn the_users_wish_is_completed_from_the_provider() {
        let digest = format!("sha256:{}", "0".repeat(64));
        let pinned = format!("theirs@{digest}");
        let both = format!("theirs:v1@{digest}");
        for (configured, provided, expected) in [
            ("ours:latest", Some("theirs:v1"), Image("ours:latest".into())),
            (&pinned, None, Image(pinned.clone())),
            ("", Some(&both), Image(both.clone())),
            ("", Some(&pinned), Image(pinned.clone())),
            ("", Some("Not Valid"), Search(DEFAULT_KUBE_PROXY_REPOSITORY.into())),
            ("", Some("theirs"), Search("theirs".into())),
            ("", None, Search("registry.k8s.io/kube-proxy".into())),
            ("ours", Some(&both), Image("ours:v1".into())),
            ("ours", Some(&pinned), Search("ours".into())),
            ("ours", Some("theirs"), Search("ours".into())),
            ("ours", Some("Not Valid:v1"), Search("ours".into())),
            ("ours", None, Search("ours".into())),
        ] {
            let provider = provided.map(|image| provider("kube-proxy", image));
            assert_eq!(
                Configured::parse(configured).unwrap().choose(provider.as_ref()),
                expected
            );
        }
    }

    #[test]
    fn a_mirror_takes_the_registrys_place_once() {
        for (image, expected) in [
            ("registry.k8s.io/kube-proxy:v1", "mirror.example/all/kube-proxy:v1"),
            ("localhost:5000/a/b:v1", "mirror.example/all/a/b:v1"),
            ("team/proxy:v1", "mirror.example/all/team/proxy:v1"),
            ("proxy:v1", "mirror.example/all/proxy:v1"),
            ("mirror.example/all/proxy:v1", "mirror.example/all/proxy:v1"),
        ] {
            assert_eq!(
                Image(image.into()).in_registry("mirror.example/all/"),
                Ok(Image(expected.into()))
            );
        }
        assert!(Search("proxy".into()).in_registry("https://mirror.example").is_err());
    }

    #[test]
    fn only_the_container_named_kube_proxy_counts() {
        let choice = Configured::parse("ours")
            .unwrap()
            .choose(Some(&provider("sidecar", "theirs:v1")));
        assert_eq!(choice, Search("ours".into()));
    }

    #[test]
    fn the_provider_is_read_only_if_it_matters() {
        let needs =
            ["", "ours", "ours:v1", "Ours"].map(|image| Configured::parse(image).ok().map(|it| it.needs_provider()));
        assert_eq!(needs, [Some(true), Some(true), Some(false), None]);
    }
}
