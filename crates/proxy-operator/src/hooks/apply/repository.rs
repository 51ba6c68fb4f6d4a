//! Brings one repository's hooks in line, recording each change as soon as it is made.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Secret;
use kube_utils::{
    Key, Write,
    meta::{is_deleting, namespace},
    names::{is_dns_label, is_subdomain},
    text::excerpt,
    time::rfc3339,
};

use super::context::{Context, claiming, write_status};
use crate::{
    access::{is_granted, needs_grant},
    api::{Backend, HookStatus},
    formats::syntax::is_repository,
    github::{CredentialRef, Credentials, GitHubError},
    hooks::{
        decide::{self, Claim, Hook, Step},
        error::HookError,
    },
};

/// One repository, in one pass over a Backend.
pub(super) struct Repository<'a> {
    pub(super) context: &'a Context,
    pub(super) backend: &'a Arc<Backend>,
    pub(super) name: &'a str,
    pub(super) desired: Vec<Hook>,
    /// Whether hooks are only to be deleted.
    pub(super) is_paused: bool,
}

impl Repository<'_> {
    /// Changes with what is desired, and with what is on record.
    pub(super) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.desired, self.recorded(), self.claims()).hash(&mut hasher);
        hasher.finish()
    }

    /// Whether it may have a hook that is not desired. A paused Backend desires only hooks that it has claimed.
    pub(super) fn has_surplus(&self) -> bool {
        self.claims().len() > self.desired.len()
    }

    fn recorded(&self) -> Vec<i64> {
        let backend = self.latest();
        let records = backend.status.webhook_configuration.iter();
        let ours = records.filter(|record| record.repository.eq_ignore_ascii_case(self.name));
        ours.map(|record| record.id).collect()
    }

    fn claims(&self) -> Vec<Claim> {
        let mut claims = decide::claims(&self.latest());
        claims.retain(|claim| claim.is_in(self.name));
        claims
    }

    pub(super) async fn converge(&self) -> Result<(), HookError> {
        let mut outcome = Err(HookError::NoCredentials);
        for reference in self.credentials() {
            if outcome.as_ref().is_err_and(HookError::is_refusal) {
                outcome = self.take_steps(&reference).await;
            }
        }
        match outcome {
            Err(error) if self.is_hopeless(&error) => self.abandon(&error).await?,
            outcome => outcome?,
        }
        let backend = self.latest();
        let mut claims = decide::claims(&backend);
        claims.retain(|claim| !claim.is_in(self.name));
        claims.extend(self.desired.iter().map(|hook| hook.claim.clone()));
        let write = Write::patch(&*backend, claiming(&backend, claims));
        self.context.writer.send(write).await?;
        Ok(())
    }

    /// Whether to give up cleaning. A Secret that is missing or unusable is waited for, while that holds nothing up.
    fn is_hopeless(&self, error: &HookError) -> bool {
        let may_wait = !matches!(error, HookError::NoCredentials | HookError::GitHub(_))
            && !is_deleting(&**self.backend)
            && !self.recorded().is_empty();
        self.desired.is_empty() && error.is_refusal() && !may_wait
    }

    /// Whether another Backend has the hook on record, or this one has under another name of the repository.
    fn is_held_elsewhere(&self, id: i64) -> bool {
        let is_alias = |it: &HookStatus| it.id == id && !it.repository.eq_ignore_ascii_case(self.name);
        self.latest().status.webhook_configuration.iter().any(is_alias)
            || self.context.caches.is_held_by_another(self.backend, id)
    }

    /// Says which hooks cannot be removed, and stops keeping track of them.
    async fn abandon(&self, error: &HookError) -> Result<(), HookError> {
        let name = self.name;
        let recorded = self.recorded();
        let claims = self.claims();
        let mut left = Vec::new();
        let unused: Vec<_> = recorded.iter().filter(|id| !self.is_held_elsewhere(**id)).collect();
        if !unused.is_empty() {
            left.push(format!("hooks {unused:?} stay in {name}"));
        }
        // One may have been created just before a crash.
        if claims.len() > recorded.len() || claims.iter().any(|claim| claim.secret_version.is_empty()) {
            let urls: Vec<&str> = claims.iter().map(|claim| claim.url.as_str()).collect();
            left.push(format!("hooks to {} may exist in {name}", urls.join(", ")));
        }
        for hooks in left {
            let message = format!("{hooks}, and must be deleted by hand, because {error}");
            self.context.warn_of_orphans(self.backend, message);
        }
        for id in recorded {
            self.record(id, None).await?;
        }
        Ok(())
    }

    async fn take_steps(&self, credentials: &CredentialRef) -> Result<(), HookError> {
        let app = self.load(credentials).await?;
        let _lock = self.context.locks.take(self.name).await;
        let listed = self.context.github.list(&app, self.name).await?;
        let is_held = |id| self.is_held_elsewhere(id);
        let mut steps = decide::steps(&self.desired, &self.recorded(), &self.claims(), &listed, is_held);
        steps.retain(|step| !self.is_paused || matches!(step, Step::Delete(_) | Step::Forget(_)));
        for step in steps {
            match step {
                Step::Create(hook) => self.create(&app, hook).await?,
                Step::Update(id, hook) => self.write(&app, Some(id), hook).await?,
                Step::Delete(id) => self.delete(&app, id).await?,
                Step::Forget(id) => self.record(id, None).await?,
            }
        }
        Ok(())
    }

    async fn create(&self, app: &Credentials, hook: &Hook) -> Result<(), HookError> {
        match self.write(app, None, hook).await {
            // It was made since we listed, perhaps by a request of ours that came late.
            Err(HookError::GitHub(GitHubError::Refused(422, why))) if why.contains("already exists") => {
                let listed = self.context.github.list(app, self.name).await?;
                let twin = listed.iter().find(|listed| hook.has_url_of(listed));
                let twin = twin.ok_or(GitHubError::Refused(422, why))?;
                self.write(app, Some(twin.id), hook).await
            }
            outcome => outcome,
        }
    }

    async fn write(&self, app: &Credentials, id: Option<i64>, hook: &Hook) -> Result<(), HookError> {
        let secret = self.context.client.get::<Secret>(&hook.secret).await?;
        let secret = secret.and_then(|secret| String::from_utf8(secret.data?.remove("webhook_secret")?.0).ok());
        let unusable = || HookError::Malformed(hook.secret.clone(), "it has no text in webhook_secret".to_owned());
        // With an empty one, anybody could sign a delivery.
        let secret = secret.filter(|secret| !secret.is_empty()).ok_or_else(unusable)?;
        let body = hook.body(&secret, id.is_some());
        let verb = if id.is_some() { "update" } else { "create" };
        let description = format!("{verb} the hook to {} in {}", hook.claim.url, self.name);
        let call = self.context.github.write(app, self.name, id, &body);
        match self.change(&description, call).await? {
            Some(id) => self.record(id, Some(hook)).await,
            None => Ok(()),
        }
    }

    async fn delete(&self, app: &Credentials, id: i64) -> Result<(), HookError> {
        self.change(
            &format!("delete hook {id} in {}", self.name),
            self.context.github.delete(app, self.name, id),
        )
        .await?;
        self.record(id, None).await
    }

    async fn change<T>(
        &self,
        description: &str,
        call: impl Future<Output = Result<T, GitHubError>>,
    ) -> Result<Option<T>, HookError> {
        let backend = Key::of(&**self.backend);
        let change = self.context.writer.external("GitHub", &backend, description, call);
        Ok(change.await?.transpose()?)
    }

    /// Records the hook with this id, or with `None` that it is gone.
    async fn record(&self, id: i64, hook: Option<&Hook>) -> Result<(), HookError> {
        let mut pass = self.context.passes.begin(self.latest());
        let records = &mut pass.status.webhook_configuration;
        records.retain(|record| record.id != id);
        let update_time = rfc3339(self.context.clock.now());
        records.extend(hook.map(|hook| HookStatus {
            id,
            repository: hook.claim.repository.clone(),
            update_time,
        }));
        records.sort_by_key(|record| record.id);
        Ok(write_status(pass).await?)
    }

    /// Those of the wanted hooks; for cleaning up, all that may do, the likeliest first.
    fn credentials(&self) -> Vec<CredentialRef> {
        let mut references = Vec::from_iter(self.desired.first().map(|hook| hook.claim.credentials.clone()));
        if references.is_empty() && is_repository(self.name) {
            let mut given: Vec<_> = self.backend.github_hooks().collect();
            given.sort_by_key(|it| !it.repositories.iter().any(|name| name.eq_ignore_ascii_case(self.name)));
            references.extend(self.claims().into_iter().map(|claim| claim.credentials));
            references.extend(given.into_iter().map(|given| CredentialRef::of(self.backend, given)));
        }
        let mut seen = HashSet::new();
        references.retain(|reference| seen.insert(reference.clone()));
        references
    }

    async fn load(&self, reference: &CredentialRef) -> Result<Credentials, HookError> {
        let key = reference.secret();
        let from = namespace(&**self.backend);
        let served = self.context.trust.require_served(key.namespace().unwrap_or_default());
        served.map_err(HookError::NotPermitted)?;
        // Whatever was typed ends up in a URL, unless it can be the name of a Secret.
        let is_plausible = key.namespace().is_some_and(is_dns_label) && is_subdomain(key.name());
        let secret = if is_plausible {
            self.context.client.get::<Secret>(&key).await?
        } else {
            None
        };
        let is_trusted = key.namespace() == Some(from) || self.context.trust.trusts(from);
        match secret {
            Some(secret) if is_trusted || is_granted(from, &secret) => {
                Credentials::read(&secret, reference).map_err(|why| HookError::Malformed(key, why))
            }
            None if is_trusted => Err(HookError::NoSecret(key)),
            _ => Err(HookError::NotPermitted(needs_grant(
                &format!("Secret {}", excerpt(&key.to_string())),
                from,
            ))),
        }
    }

    fn latest(&self) -> Arc<Backend> {
        self.context.caches.latest(self.backend)
    }
}
