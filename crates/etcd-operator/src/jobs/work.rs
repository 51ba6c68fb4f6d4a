//! What the jobs do.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, future::try_join_all};
use jiff::Timestamp;
use kube_utils::{Clock, GoDuration, time::stored};

use super::{Outcome, fair_semaphore::FairSemaphore};
use crate::{
    Cluster,
    api::{BackupAttempt, RESTORE_PORT},
    backup::{self, Pruning},
    etcd::{Change, Dialer, Target},
    members::{Found, Search, Source, Tie},
    transfer::{self, Locator, Pieces, TransferError},
};

/// Each holds up to three parts of 5 MiB.
const UPLOADS: usize = 4;
/// So that a store that only trickles does not keep its turn for ever.
const UPLOAD_LIMIT: Duration = Duration::from_hours(1);
const DELIVERY_PAUSE: Duration = Duration::from_secs(2);

/// What jobs need, apart from a cluster.
#[derive(Clone)]
pub(crate) struct Jobs {
    pub(crate) dialer: Arc<dyn Dialer>,
    pub(crate) locator: Locator,
    clock: Clock,
    uploads: Arc<FairSemaphore>,
    /// For survivors' snapshots, so that no restore waits for other clusters' regular backups.
    rescues: Arc<FairSemaphore>,
}

impl Jobs {
    pub(crate) fn new(dialer: Arc<dyn Dialer>, locator: Locator, clock: Clock) -> Self {
        Self {
            dialer,
            locator,
            clock,
            uploads: Arc::new(FairSemaphore::new(UPLOADS)),
            rescues: Arc::new(FairSemaphore::new(UPLOADS)),
        }
    }

    pub(crate) async fn back_up_in_turn(self, cluster: Cluster, member: Target, is_queued: Arc<AtomicBool>) -> Outcome {
        let _turn = self.uploads.take(cluster.names().namespace()).await;
        is_queued.store(false, Ordering::Relaxed);
        let attempt = Some(self.back_up(&cluster, &member).await);
        let place = cluster.storage().map(backup::place);
        Outcome {
            attempt,
            place,
            ..Outcome::default()
        }
    }

    async fn back_up(&self, cluster: &Cluster, member: &Target) -> BackupAttempt {
        let now = self.clock.now();
        let mut attempt = BackupAttempt {
            execute_time: Some(stored(now)),
            ..BackupAttempt::default()
        };
        match tokio::time::timeout(UPLOAD_LIMIT, self.upload(cluster, member, now, &mut attempt)).await {
            Ok(Ok(())) => attempt.succeeded = true,
            Ok(Err(error)) => attempt.message = error.to_string(),
            Err(_) => attempt.message = format!("the upload has not ended in {}", GoDuration::from(UPLOAD_LIMIT)),
        }
        attempt
    }

    async fn upload(
        &self,
        cluster: &Cluster,
        member: &Target,
        now: Timestamp,
        attempt: &mut BackupAttempt,
    ) -> Result<(), TransferError> {
        let store = self.locator.open(cluster).await?;
        attempt.path = store.folder.key(now);
        let member = self.dialer.dial(member).await?;
        let health = member.health().await?;
        attempt.etcd_version = format!("v{}", health.version);
        attempt.etcd_revision = health.revision;
        let last_write = store
            .put(&attempt.path, member.snapshot().await?.err_into().boxed())
            .await?;
        // Writes may have come in since it was asked; or the last one may have been compacted away.
        attempt.etcd_revision = health.revision.max(last_write.unwrap_or_default());
        Ok(())
    }

    pub(crate) async fn prune(self, cluster: Cluster, pruning: Pruning) -> Outcome {
        let pruned = async { self.locator.open(&cluster).await?.prune(&pruning).await };
        Outcome::warning("RotateBackupFailure", pruned.await.err())
    }

    pub(crate) async fn has(&self, cluster: &Cluster, key: &str) -> Result<bool, TransferError> {
        self.locator.open(cluster).await?.has(key).await
    }

    pub(crate) async fn list(self, cluster: Cluster) -> Outcome {
        let listed = async {
            let store = self.locator.open(&cluster).await?;
            let found = backup::namesakes(&store.folder, store.keys().await?).into_iter();
            Ok::<_, TransferError>(found.map(|(taken_at, key)| Source::named(key, taken_at)).collect())
        };
        Outcome {
            listed: Some(listed.await.map_err(|error| error.to_string())),
            ..Outcome::default()
        }
    }

    /// Whether the members have the same data, up to a revision that all have reached.
    pub(crate) async fn compare(self, members: Vec<Target>, revision: i64) -> Outcome {
        let dialer = &self.dialer;
        let checksum = |member| async move {
            let member = dialer.dial(member).await?;
            // An idle cluster is compacted up to that very revision, which older versions then refuse.
            match member.checksum(revision).await {
                Err(_) => member.checksum(0).await,
                checksum => checksum,
            }
        };
        let checksums = try_join_all(members.iter().map(checksum)).await;
        let do_agree = checksums
            .as_ref()
            .is_ok_and(|all| all.windows(2).all(|pair| pair[0] == pair[1]));
        let failure = checksums
            .err()
            .map(|error| format!("compare the members' data: {error}"));
        Outcome {
            do_agree: Some(do_agree),
            ..Outcome::warning("EtcdCallFailed", failure)
        }
    }

    pub(crate) async fn defragment(self, member: Target) -> Outcome {
        let defragmented = async { self.dialer.dial(&member).await?.change(Change::Defragment).await };
        let error = defragmented.await.err();
        Outcome::warning(
            "EtcdCallFailed",
            error.map(|error| format!("defragment {}: {error}", member.pod.name())),
        )
    }

    /// Finds the first candidate that reads back whole.
    pub(crate) async fn search(self, cluster: Cluster, search: Search, survivor: Option<Target>) -> Outcome {
        let mut outcome = Outcome::default();
        let mut found = Err("every backup is missing, corrupt or another cluster's".to_owned());
        for candidate in search.0 {
            let from = survivor.as_ref().filter(|_| candidate.member().is_some());
            // If this fails, the survivor itself is kept until its data is in the new cluster.
            if let Some(survivor) = from.filter(|_| cluster.storage().is_some())
                && let Some(stored) = self.rescue(&cluster, survivor, &mut outcome).await
            {
                found = Ok(stored);
                break;
            }
            match self.verify(&cluster, &candidate, from).await {
                Err(error @ (TransferError::Missing | TransferError::Corrupt | TransferError::Foreign))
                    if from.is_none() =>
                {
                    outcome.warn("BackupUnusable", format!("{}: {error}", candidate.path));
                }
                // A store that is only out of reach is no reason to settle for older data.
                read => {
                    found = read.map_err(|error| format!("{}: {error}", candidate.path));
                    break;
                }
            }
        }
        Outcome {
            found: Some(found),
            ..outcome
        }
    }

    /// Stores a survivor's snapshot, and returns that backup if it reads back whole.
    async fn rescue(&self, cluster: &Cluster, survivor: &Target, outcome: &mut Outcome) -> Option<Found> {
        let _turn = self.rescues.take(cluster.names().namespace()).await;
        outcome.place = cluster.storage().map(backup::place);
        let attempt = outcome.attempt.insert(self.back_up(cluster, survivor).await);
        let found = self
            .verify(cluster, &Source::of_attempt(attempt, &cluster.lineage(), false)?, None)
            .await;
        if let Err(error) = &found {
            // As a success, it would push a good backup out of the history.
            attempt.succeeded = false;
            attempt.message = format!("it does not read back: {error}");
        }
        found.ok()
    }

    async fn verify(
        &self,
        cluster: &Cluster,
        source: &Source,
        survivor: Option<&Target>,
    ) -> Result<Found, TransferError> {
        let home = (source.tie != Tie::Certain).then(|| cluster.names());
        let last_write = transfer::inspect(self.read(cluster, &source.path, survivor).await?, home).await?;
        Ok(Found {
            source: source.clone(),
            last_write,
        })
    }

    pub(crate) async fn deliver(
        self,
        cluster: Cluster,
        path: String,
        survivor: Option<Target>,
        to: Target,
        listener: Option<String>,
    ) -> Outcome {
        let delivered = async {
            let route = self.locator.network.to_pod(&to.pod, to.address, RESTORE_PORT).await;
            let route = route.map_err(|error| TransferError::Delivery(error.to_string()))?;
            transfer::deliver(
                self.read(&cluster, &path, survivor.as_ref()).await?,
                route.addr(),
                &to.credentials,
            )
            .await
        };
        let Err(error) = delivered.await else {
            return Outcome {
                delivered_to: listener,
                ..Outcome::default()
            };
        };
        tokio::time::sleep(DELIVERY_PAUSE).await;
        let must_search_again = !matches!(error, TransferError::Delivery(_));
        Outcome {
            must_search_again,
            ..Outcome::warning("RestoreFailure", Some(error))
        }
    }

    async fn read(&self, cluster: &Cluster, path: &str, survivor: Option<&Target>) -> Result<Pieces, TransferError> {
        match survivor {
            Some(member) => Ok(transfer::verified(
                self.dialer.dial(member).await?.snapshot().await?.err_into().boxed(),
            )),
            None => self.locator.open(cluster).await?.get(path).await,
        }
    }
}
