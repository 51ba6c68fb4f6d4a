//! Keeps the Secrets.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube_utils::{
    Failure, Write,
    children::{Child, ChildError},
};

use super::Applier;
use crate::{
    api::reasons,
    certificates::{self, Authority, Leaf},
    clusters::{
        build,
        decide::{self, Signer},
        observe::Stored,
        secrets::{Certificates, Secrets, failure},
    },
    members::Warning,
};

impl Applier<'_> {
    /// Leaves `secrets` as they then are, except for a change to the authority's.
    pub(in crate::clusters) async fn keep_secrets(
        &mut self,
        secrets: &mut Secrets,
        stored: &Stored,
    ) -> Result<Certificates, Failure> {
        let signer = decide::signer(&self.cluster, secrets, stored);
        self.adopt_pods(&stored.objects, &signer).await?;
        let name = self.cluster.names().ca_secret();
        if let Some(secret) = &secrets.authority {
            let is_own = build::is_own_secret(&self.cluster, secret) || self.inheritance.has_authority(secret);
            self.retain_if(is_own, secret).await?;
        }
        let authority = match signer {
            Signer::Stored(authority) => self.rotate(*authority, secrets.authority.as_deref(), stored).await?,
            Signer::ToBeIssued { .. } if self.is_paused => return Ok(Certificates::default()),
            Signer::ToBeIssued { has_had_one } => self.create_authority(&mut secrets.authority, has_had_one).await?,
            Signer::Unusable(cause) => {
                let message = format!("the Secret {name} {cause}; until it is put back, no member is changed");
                self.warn(Warning::CaMissing, message);
                return Ok(secrets.without_authority(&self.cluster));
            }
        };
        if authority.is_expiring(self.tools.clock.now()) {
            let expiry = authority.certificate().not_after();
            self.warn(
                Warning::CaExpiring,
                format!("the authority in {name} expires at {expiry}"),
            );
        }
        if authority.is_asked_to_go(&self.cluster) && !authority.is_replaceable(&self.cluster) {
            let message = format!(
                "spec.caRotation.id: the authority in {name} is not of the operator's making; remove the field, and \
                 replace it in that Secret yourself"
            );
            self.warn(Warning::CaNotRotated, message);
        }
        self.renew(Leaf::Server, &mut secrets.server, &authority).await?;
        self.renew(Leaf::Client, &mut secrets.client, &authority).await?;
        if stored.record.authentication.is_some() && !self.cluster.spec().defragment_schedule.is_empty() {
            self.renew(Leaf::Root, &mut secrets.root, &authority).await?;
        } else {
            secrets.root = None;
        }
        secrets.under(&authority, &self.cluster, self.tools.clock.now())
    }

    /// Stores the next stage of a rotation, if one is due. Returns the authority as it then is.
    async fn rotate(
        &mut self,
        authority: Authority,
        secret: Option<&Secret>,
        stored: &Stored,
    ) -> Result<Authority, Failure> {
        let pods = stored.objects.pods.values().map(|pod| &**pod);
        let members: Vec<&Pod> = pods.filter(|pod| self.cluster.recognises(*pod)).collect();
        let next = authority.advanced(&self.cluster, &members, self.tools.clock.now());
        let Some((next, secret)) = next.map_err(failure)?.zip(secret) else {
            return Ok(authority);
        };
        if self.is_paused {
            self.is_behind = true;
            return Ok(authority);
        }
        let what = format!("Secret {}", self.cluster.names().ca_secret());
        if let Err(error) = self.writer.send(Write::patch(secret, next.patch())).await {
            self.tolerate_refusal(error, &what)?;
            return Ok(authority);
        }
        self.log(&format!("advance the rotation in the {what}"));
        Ok(next)
    }

    async fn create_authority(
        &mut self,
        stored: &mut Option<Arc<Secret>>,
        has_had_one: bool,
    ) -> Result<Authority, Failure> {
        let authority = certificates::issue_authority(self.cluster.names(), self.tools.clock.now()).map_err(failure)?;
        let secret = certificates::authority_secret(&self.cluster, &authority);
        let child = build::lasting(&self.cluster, Child::new(&secret));
        *stored = self.keep_found(None, &child).await?;
        if has_had_one {
            let message = format!(
                "the Secret {} was gone, so clients need the new certificates",
                child.name()
            );
            self.tools
                .events
                .warning(self.cluster.resource(), reasons::CA_REPLACED, message);
        }
        Authority::read(&secret).map_err(failure)
    }

    /// Adopts a leaf's Secret that is upstream's, or has lost its owner. Its annotation tells the latter from one that
    /// someone has brought.
    async fn keep_owner(&mut self, leaf: Leaf, stored: &mut Option<Arc<Secret>>) -> Result<(), Failure> {
        let is_own = |secret: &&Secret| self.cluster.keeps(*secret) || self.inheritance.has_leaf(leaf, secret);
        let Some(secret) = stored.as_deref().filter(is_own) else {
            return Ok(());
        };
        let child = build::own_leaf(&self.cluster, build::adoption(secret));
        self.keep_stored(stored, &child).await
    }

    /// Renews a leaf if it is due. If that fails, the `stored` one stays.
    async fn renew(
        &mut self,
        leaf: Leaf,
        stored: &mut Option<Arc<Secret>>,
        authority: &Authority,
    ) -> Result<(), Failure> {
        self.keep_owner(leaf, stored).await?;
        let names = self.cluster.names();
        let now = self.tools.clock.now();
        if stored
            .as_ref()
            .is_some_and(|secret| leaf.keep(secret, names, authority, now).is_some())
        {
            return Ok(());
        }
        let what = format!("Secret {}", leaf.secret_name(names));
        let is_strangers = |secret: &&Secret| {
            let is_empty = secret.data.iter().flatten().all(|(_, file)| file.0.is_empty());
            !(is_empty || build::is_own_secret(&self.cluster, secret) || leaf.is_in(secret, names, authority))
        };
        if let Some(namesake) = stored.as_deref().filter(is_strangers) {
            let conflict = ChildError::namesake(self.cluster.resource(), namesake);
            // No watch tells when it goes.
            self.is_refused = true;
            return self.tolerate(Err(conflict), &what).map(Option::unwrap_or_default);
        }
        // A plan sends nothing, and so would not hear of that.
        if stored.as_ref().is_some_and(|secret| secret.immutable == Some(true)) {
            self.warn(
                Warning::ChildRefused,
                format!("cannot write the {what}: it is immutable"),
            );
            self.is_refused = true;
            return Ok(());
        }
        match leaf.issue(names, &authority.signer, now) {
            Ok(issued) => {
                let secret = leaf.secret_under(&self.cluster, &issued, authority);
                let child = build::leaf_secret(&self.cluster, leaf, secret, stored.as_deref(), now);
                self.keep_stored(stored, &child).await?;
            }
            Err(error) => self.warn(Warning::ChildRefused, format!("cannot write the {what}: {error}")),
        }
        Ok(())
    }
}
