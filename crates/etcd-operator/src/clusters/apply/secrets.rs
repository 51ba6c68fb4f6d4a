//! Keeps the three Secrets.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use kube_utils::{Failure, children::Child, time::until};

use super::Applier;
use crate::{
    api,
    certificates::{self, Identity, Leaf},
    clusters::{
        build,
        decide::Authority,
        secrets::{Certificates, Secrets, failure},
    },
    members::Warning,
};

const AUTHORITY_NOTICE: Duration = Duration::from_hours(365 * 24);

impl Applier<'_> {
    pub(in crate::clusters) async fn keep_secrets(
        &mut self,
        mut secrets: Secrets,
        authority: Authority,
    ) -> Result<Certificates, Failure> {
        let name = self.cluster.names().ca_secret();
        if let Some(secret) = &secrets.authority {
            self.retain_if(build::is_own_authority(&self.cluster, secret), secret)
                .await?;
        }
        let authority = match authority {
            Authority::Stored(authority) => *authority,
            Authority::ToBeIssued { .. } if self.is_paused => return Ok(Certificates::default()),
            Authority::ToBeIssued { has_had_one } => self.create_authority(has_had_one).await?,
            Authority::Unusable(cause) => {
                let message = format!("the Secret {name} {cause}; until it is put back, no member is changed");
                self.warn(Warning::CaMissing, message);
                return Ok(secrets.without_authority(&self.cluster));
            }
        };
        let expiry = authority.certificate().not_after();
        if until(expiry, self.tools.clock.now()) < AUTHORITY_NOTICE {
            self.warn(
                Warning::CaExpiring,
                format!("the authority in {name} expires at {expiry}"),
            );
        }
        self.renew(Leaf::Server, &mut secrets.server, &authority).await?;
        self.renew(Leaf::Client, &mut secrets.client, &authority).await?;
        secrets.under(&authority, &self.cluster, self.tools.clock.now())
    }

    async fn create_authority(&mut self, has_had_one: bool) -> Result<Identity, Failure> {
        let authority = certificates::issue_authority(self.cluster.names(), self.tools.clock.now()).map_err(failure)?;
        let secret = certificates::authority_secret(&self.cluster, &authority);
        let child = build::lasting(&self.cluster, Child::new(&secret));
        self.keep_found::<Secret>(None, &child).await?;
        if has_had_one {
            let message = format!(
                "the Secret {} was gone, so clients need the new certificates",
                child.name()
            );
            self.tools
                .events
                .warning(self.cluster.resource(), "CAReplaced", message);
        }
        Ok(authority)
    }

    /// Adopts a leaf's Secret that has lost its owner. Its annotation tells it from one that someone has brought.
    async fn keep_owner(&mut self, stored: &mut Option<Arc<Secret>>) -> Result<(), Failure> {
        let Some(secret) = stored.as_deref().filter(|secret| self.cluster.keeps(*secret)) else {
            return Ok(());
        };
        let child = build::adoption(secret).annotation(api::IDENTITY_ANNOTATION, self.cluster.identity());
        let outcome = self.keep_found(stored.clone(), &child).await;
        let what = format!("Secret {}", child.name());
        *stored = self.tolerate(outcome, &what)?.unwrap_or(stored.take());
        Ok(())
    }

    /// Renews a leaf if it is due. If that fails, the `stored` one stays.
    async fn renew(
        &mut self,
        leaf: Leaf,
        stored: &mut Option<Arc<Secret>>,
        authority: &Identity,
    ) -> Result<(), Failure> {
        self.keep_owner(stored).await?;
        let names = self.cluster.names();
        let ca = authority.certificate();
        let now = self.tools.clock.now();
        if stored
            .as_ref()
            .is_some_and(|secret| leaf.keep(secret, names, ca, now).is_some())
        {
            return Ok(());
        }
        let what = format!("Secret {}", leaf.secret_name(names));
        match leaf.issue(names, authority, now) {
            Ok(issued) => {
                let secret = leaf.secret(&self.cluster, &issued, ca);
                let child = build::leaf_secret(&self.cluster, leaf, secret, stored.as_deref(), now);
                let outcome = self.keep_found(stored.clone(), &child).await;
                *stored = self.tolerate(outcome, &what)?.unwrap_or(stored.take());
            }
            Err(error) => self.warn(Warning::ChildRefused, format!("cannot write the {what}: {error}")),
        }
        Ok(())
    }
}
