use serde_json::Value;

use super::{step::TestClock, world::World};
use crate::{Account, Api, Cluster, Task};

/// What an object is to a backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worth {
    /// It is not backed up, and stays where it is, as a Node does.
    LeftAlone,
    /// It is not backed up, and is lost.
    LeftOut,
    /// It is restored, but one that is made anew would do as well.
    Replaceable,
    /// It is restored, and no other may take its place.
    Data,
    /// The same, and the docs say to restore it before the controller starts.
    Prerequisite,
}

/// A controller under test.
pub trait Subject {
    /// The kinds whose objects make up the state. With `Pod` among them, a [`Kubelet`] runs.
    ///
    /// [`Kubelet`]: crate::Kubelet
    const KINDS: &'static [&'static str];

    /// Those of them whose status is ours, and so has to keep the [rules](crate::status).
    const REPORTED: &'static [&'static str];

    /// False if the subject runs its Pods itself.
    const SIMULATES_KUBELET: bool = true;

    /// Installs CRDs and RBAC, and returns the account to run as.
    fn prepare(&self, cluster: &Cluster) -> impl Future<Output = Account>;

    /// Runs a new controller for ever. Dropping the future must end all its work.
    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static;

    /// Sets up what one run needs besides the cluster. The task lives as long as the run.
    fn start_run(&self, _api: &Api) -> impl Future<Output = Option<Task>> {
        async { None }
    }

    /// Blanks what may differ between two correct runs. Times, uids and versions are taken care of.
    fn normalize(&self, _kind: &str, _object: &mut Value) {}

    /// Also blanks what a restore from a backup may rightly change.
    fn normalize_restored(&self, _kind: &str, _object: &mut Value) {}

    /// What `object`, which is in `world`, is to a backup.
    fn worth(&self, _kind: &str, _object: &Value, _world: &World) -> Worth {
        Worth::Replaceable
    }

    /// Whether a status of this kind is another program's, which would write it again after a restore.
    fn has_others_status(&self, kind: &str) -> bool {
        kind != "Pod" && !Self::REPORTED.contains(&kind)
    }

    /// What must be true at every moment.
    fn invariant(&self, _world: &World) -> Result<(), String> {
        Ok(())
    }
}
