//! The rewind check: the API server's own etcd goes back.

use super::{Checks, Subject, run::CALM};

/// More writes than any story makes, so that the cluster does not catch up with what a watch has seen.
const BUSY: u32 = 500;

impl<S: Subject> Checks<'_, S> {
    /// The rewind check.
    pub async fn rewind(&self) -> Result<usize, String> {
        let plane = self.stage.cluster.control_plane();
        let story = &self.scenario.when;
        let mut run = self.scenario.set_scene(&self.stage).await?;
        let outcome = async {
            // A cluster from before the controller's first start would not have the controller either.
            if self.scenario.starts_late {
                run.play(&story[..1]).await?;
            }
            let saved = plane.save().await;
            plane.raise_revision(BUSY).await;
            run.play(story).await?;
            run.settle(CALM).await?;
            run.verify().await?;

            // An API server refuses everything until it has read its RBAC rules.
            run.link.cut();
            plane.rewind(&saved).await;
            run.look_afresh().await;
            run.link.heal();
            run.play(story).await.map_err(|why| format!("afterwards, {why}"))?;
            if self.scenario.outlasts_rewind {
                run.settle(CALM).await?;
                return run.verify().await;
            }
            self.compare(&mut run, |_, _| {}).await
        };
        let outcome = outcome.await;
        run.end().await;
        outcome.map(|()| 1)
    }
}
