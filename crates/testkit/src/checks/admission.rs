//! The admission check: a webhook changes writes, or refuses them for a while.

use super::{Checks, Subject, is_silent, run::CALM, webhook::Webhook};

impl<S: Subject> Checks<'_, S> {
    /// The admission check.
    pub async fn admission(&self) -> Result<usize, String> {
        let plane = self.stage.cluster.control_plane();
        let prepared = self.stage.prepared.get();
        plane.remove_since(prepared).await;
        let webhook = Webhook::install(&self.stage.cluster).await;
        self.stage.prepared.set(plane.revision().await);
        let outcome = self.play_under(&webhook).await;
        self.stage.prepared.set(prepared);
        outcome
    }

    async fn play_under(&self, webhook: &Webhook) -> Result<usize, String> {
        let changed = self.play_with(|_| drop(webhook.take_seen()), async |run| is_silent(run).await);
        changed.await.map_err(|why| format!("with its writes changed: {why}"))?;
        let writes = webhook.take_seen();
        if writes.is_empty() {
            return Err("the scenario makes no write to refuse".to_owned());
        }
        for write in &writes {
            let refused = if self.scenario.falls_back {
                self.fall_back(webhook, write).await
            } else {
                self.play_with(|_| webhook.refuse(Some(write)), async |_| Ok(())).await
            };
            webhook.refuse(None);
            refused.map_err(|why| format!("with {write} refused for a while: {why}"))?;
        }
        Ok(1 + writes.len())
    }

    async fn fall_back(&self, webhook: &Webhook, write: &str) -> Result<(), String> {
        let mut run = self.scenario.set_scene(&self.stage).await?;
        webhook.refuse(Some(write));
        let outcome = async {
            run.play(&self.scenario.when).await?;
            run.settle(CALM).await?;
            run.verify().await
        };
        let outcome = outcome.await;
        run.end().await;
        outcome
    }
}
