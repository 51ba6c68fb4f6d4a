//! Takes root users out of a paused Proxy. They are in `config.yaml`, which Pods read only as they start.

use std::sync::Arc;

use k8s_openapi::{ByteString, api::core::v1 as core};
use kube_utils::{Client, Failure, Key, Object, OnDemand, Pass, Write, meta::annotation, owner};
use serde_json::{Value, json};

use super::observe::Caches;
use crate::{
    api::{CONFIG_CHECKSUM, CONFIG_FILE, Proxy, REVOKED_ANNOTATION},
    formats::{sha256, yaml},
    installation::{Component, Installation},
};

/// Changes nothing else in the files, and restarts the Pods only if one has changed.
pub(super) async fn revoke(pass: &Pass<Proxy>, caches: &Caches, client: &Client) -> Result<(), Failure> {
    let revoker = Revoker { pass, caches, client };
    let rpc_server = revoker.revoke_in(Component::RpcServer).await;
    let proxy = revoker.revoke_in(Component::Proxy).await;
    rpc_server.and(proxy)
}

struct Revoker<'a> {
    pass: &'a Pass<Proxy>,
    caches: &'a Caches,
    client: &'a Client,
}

impl Revoker<'_> {
    async fn revoke_in(&self, component: Component) -> Result<(), Failure> {
        let installation = Installation::new(Arc::clone(self.pass.object()));
        let name = installation.name_of(component);
        let of_secret = self.in_secret(&installation.config_secret_name(component)).await?;
        let of_map = self.in_config_map(&name).await?;
        if let Some(checksum) = of_secret.or(of_map)
            && let Some(deployment) = self.own(self.caches.deployments.get(&self.key(&name)))
        {
            let template = json!({"metadata": {"annotations": {CONFIG_CHECKSUM: checksum}}});
            let write = Write::patch(&*deployment, json!({"spec": {"template": template}}));
            self.pass.writer().send(write).await?;
        }
        Ok(())
    }

    /// Returns the checksum that the Pods must have, if root users have been taken out, now or before a crash.
    async fn in_secret(&self, name: &str) -> Result<Option<String>, Failure> {
        let Some(cached) = self.own(self.caches.secrets.get(&self.key(name)).await?) else {
            return Ok(None);
        };
        let secret = self.client.get::<core::Secret>(&Key::of(&*cached)).await?;
        let file = secret.and_then(|it| String::from_utf8(it.data?.remove(CONFIG_FILE)?.0).ok());
        let encode = |file: String| json!({CONFIG_FILE: ByteString(file.into())});
        self.rewrite(&self.caches.secrets, &cached.metadata_only(), file, encode)
            .await
    }

    async fn in_config_map(&self, name: &str) -> Result<Option<String>, Failure> {
        let Some(cached) = self.own(self.caches.config_maps.get(&self.key(name)).await?) else {
            return Ok(None);
        };
        // Heimdallr's own operator leaves a Vault token here, which the cache does not keep and no plan may show.
        let file = if cached.holds_token() {
            let map = self.client.get::<core::ConfigMap>(&Key::of(&*cached)).await?;
            map.and_then(|it| it.data?.remove(CONFIG_FILE))
        } else {
            cached.data.get(CONFIG_FILE).cloned()
        };
        let is_hidden = cached.holds_token() && self.pass.writer().is_dry_run();
        let encode = |file: String| {
            if is_hidden {
                json!({})
            } else {
                json!({CONFIG_FILE: file})
            }
        };
        self.rewrite(&self.caches.config_maps, &*cached, file, encode).await
    }

    async fn rewrite<K: Object>(
        &self,
        holders: &OnDemand<K>,
        holder: &K,
        file: Option<String>,
        encode: impl FnOnce(String) -> Value,
    ) -> Result<Option<String>, Failure> {
        let wanted = &self.pass.object().spec.root_users;
        let Some(file) = file.and_then(|file| keeping_only(wanted, &file)) else {
            return Ok(annotation(holder, REVOKED_ANNOTATION).map(str::to_owned));
        };
        let checksum = sha256(&file);
        let patch = json!({"metadata": {"annotations": {REVOKED_ANNOTATION: checksum}}, "data": encode(file)});
        let written = self.pass.writer().send(Write::patch(holder, patch));
        holders.write(holder, written).await?;
        Ok(Some(checksum))
    }

    fn key(&self, name: &str) -> Key {
        Key::of(&**self.pass.object()).sibling(name)
    }

    fn own<K: Object>(&self, found: Option<Arc<K>>) -> Option<Arc<K>> {
        found.filter(|it| owner::controls(&**self.pass.object(), &**it))
    }
}

/// `file` without the root users that are not `wanted`, or `None` if it has no such user.
fn keeping_only(wanted: &[String], file: &str) -> Option<String> {
    let mut settings: Value = serde_saphyr::from_str(file).ok()?;
    let engine = settings.get_mut("authorization_engine")?.as_object_mut()?;
    let users = engine.get_mut("root_users")?.as_array_mut()?;
    let count = users.len();
    users.retain(|user| wanted.iter().any(|wanted| user == wanted));
    if users.len() == count {
        return None;
    }
    if users.is_empty() {
        engine.remove("root_users");
    }
    Some(yaml::document(&settings))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::fixtures::installation;

    /// If it were not, the end of the pause would restart the Pods again.
    #[test]
    fn the_result_is_the_file_of_a_proxy_that_never_had_the_user() {
        let identity = json!({"clientId": "0012", "domain": "yes"});
        for component in [Component::RpcServer, Component::Proxy] {
            let file = |users: &[&str]| {
                let spec = json!({"rootUsers": users, "identityProvider": identity});
                installation(&spec).config(component).unwrap()
            };
            let served = file(&["a@example.com", "*b: c"]);
            let keeping = |users: &[&str]| {
                let users: Vec<String> = users.iter().map(|&it| it.into()).collect();
                keeping_only(&users, &served)
            };
            assert_eq!(keeping(&["*b: c", "new@example.com"]), Some(file(&["*b: c"])));
            assert_eq!(keeping(&[]), Some(file(&[])));
            assert_eq!(keeping(&["new@example.com", "*b: c", "a@example.com"]), None);
        }
    }
}
