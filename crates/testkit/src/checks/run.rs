//! One play of a scenario, from an empty cluster.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use kube::api::{ListParams, WatchParams};
use similar::TextDiff;
use tokio::time::timeout;

use super::{Step, Subject, TestClock, World, world::History};
use crate::{Account, Cluster, Fault, Kubelet, Link, Task, status, until, wait::poll};

/// A controller that has sent nothing for this long is taken to be done with a step.
pub(super) const CALM: Duration = Duration::from_millis(100);
/// A cluster made ready for a subject, which is reset for each run.
pub(super) struct Stage {
    pub(super) cluster: Cluster,
    account: Account,
    /// The revision that each run starts from.
    pub(super) prepared: Cell<u64>,
}

impl Stage {
    pub(super) async fn new(subject: &impl Subject) -> Self {
        let cluster = Cluster::start().await;
        let account = subject.prepare(&cluster).await;
        let prepared = Cell::new(cluster.control_plane().revision().await);
        Self {
            cluster,
            account,
            prepared,
        }
    }
}

pub(super) struct Run<'a, S> {
    subject: &'a S,
    stage: &'a Stage,
    patience: Duration,
    clock: TestClock,
    history: History,
    /// The current controller's link. Each incarnation has its own.
    pub(super) link: Link,
    retired_links: Vec<Link>,
    controller: Option<Task>,
    crash_due: Arc<AtomicBool>,
    pub(super) crashed: bool,
    kubelet: Option<Kubelet>,
    _fixture: Option<Task>,
}

impl<'a, S: Subject> Run<'a, S> {
    pub(super) async fn start(subject: &'a S, stage: &'a Stage, patience: Duration) -> Self {
        stage.cluster.control_plane().remove_since(stage.prepared.get()).await;
        let history = History::record(&stage.cluster, S::KINDS).await;
        let clock = TestClock::default();
        let link = Link::to(&stage.account.client).await;
        Self {
            controller: None,
            kubelet: (S::SIMULATES_KUBELET && S::KINDS.contains(&"Pod")).then(|| Kubelet::start(&stage.cluster)),
            _fixture: subject.start_run(&stage.cluster).await,
            subject,
            stage,
            patience,
            clock,
            history,
            link,
            retired_links: Vec::new(),
            crash_due: Arc::default(),
            crashed: false,
        }
    }

    /// Makes the controller die at its `nth` write from now, which meets with `fault`.
    pub(super) fn crash_at(&self, nth: usize, fault: Fault) {
        let due = Arc::clone(&self.crash_due);
        let mut writes = 0;
        self.link.intercept(move |request| {
            if writes == nth {
                return Fault::Swallow;
            }
            writes += usize::from(request.changes_state());
            due.store(writes == nth, SeqCst);
            if writes == nth { fault } else { Fault::None }
        });
    }

    /// Kills the controller and starts another, with none of its memory. A write that the old one
    /// has sent may still be on its way.
    pub(super) async fn restart(&mut self) {
        self.kill().await;
        self.launch();
    }

    /// Stops the controller, and waits for the writes that it has sent.
    pub(super) async fn stop(&mut self) {
        self.link.close().await;
        self.kill().await;
    }

    async fn kill(&mut self) {
        self.link.cut();
        let link = Link::to(&self.stage.account.client).await;
        self.retired_links.push(std::mem::replace(&mut self.link, link));
        self.controller = None;
    }

    /// Goes on from what the cluster holds now, after an upheaval that no invariant or watch survives.
    pub(super) async fn look_afresh(&mut self) {
        // A server that has just started answers 429 until its cache of a kind is filled.
        for kind in S::KINDS {
            let objects = self.stage.cluster.collection(kind, None).await;
            until(&format!("{kind} to be served"), async || {
                let events = objects.watch(&WatchParams::default().timeout(1), "0").await;
                events.is_ok() && objects.list(&ListParams::default()).await.is_ok()
            })
            .await;
        }
        self.history = History::record(&self.stage.cluster, S::KINDS).await;
        self.kubelet = self.kubelet.take().map(|_| Kubelet::start(&self.stage.cluster));
    }

    /// Starts the controller, unless it is running.
    pub(super) fn launch(&mut self) {
        self.controller
            .get_or_insert_with(|| Task::spawn(self.subject.run(self.link.client(), self.clock.clone())));
    }

    pub(super) async fn play(&mut self, steps: &[Step]) -> Result<(), String> {
        for (number, step) in (1..).zip(steps) {
            self.play_step(step, true)
                .await
                .map_err(|why| format!("step {number} {why}"))?;
        }
        Ok(())
    }

    pub(super) async fn play_step(&mut self, step: &Step, with_controller: bool) -> Result<(), String> {
        (step.action)((*self.stage.cluster).clone(), self.clock.clone()).await;
        if with_controller {
            self.launch();
        }
        self.history.catch_up().await;
        if self.reaches(&*step.goal).await {
            return Ok(());
        }
        let broken = self
            .verify()
            .await
            .err()
            .map(|why| format!(" ({why})"))
            .unwrap_or_default();
        Err(format!(
            "never reached its goal{broken}; the cluster holds\n{}",
            self.describe()
        ))
    }

    /// Waits for the controller to stop working, starting another if it crashes meanwhile.
    pub(super) async fn settle(&mut self, calm: Duration) -> Result<(), String> {
        loop {
            if timeout(self.patience, self.link.settle(calm)).await != Ok(true) {
                return Err(format!(
                    "it never comes to rest; the last request was {}",
                    self.link.requests().pop().unwrap()
                ));
            }
            if !self.recover().await {
                self.history.catch_up().await;
                return Ok(());
            }
        }
    }

    /// Waits until the cluster is as `expected` describes it, and has stayed so.
    pub(super) async fn ends_as(&mut self, expected: &str, describe: impl Fn(&World) -> String) -> Result<(), String> {
        if self.reaches(&|world| describe(world) == expected).await {
            self.settle(CALM).await?;
            // The controller may have crashed while settling, on its way through that state.
            self.reaches(&|world| describe(world) == expected).await;
        }
        self.verify().await?;
        self.statuses_catch_up().await?;
        same(expected, &describe(&self.world()))
    }

    /// Checks the invariants over the whole run so far, and that the RBAC was enough.
    pub(super) async fn verify(&self) -> Result<(), String> {
        self.history.catch_up().await;
        self.history.verify(|world| {
            world.each(S::REPORTED, status::check)?;
            self.subject.invariant(world)
        })?;
        let mut requests = self.retired_links.iter().chain([&self.link]).flat_map(Link::requests);
        requests
            .find(|request| request.code() == Some(403))
            .map_or(Ok(()), |request| Err(format!("forbidden: {request}")))
    }

    /// Waits until every status speaks of its object's current spec.
    pub(super) async fn statuses_catch_up(&mut self) -> Result<(), String> {
        self.reaches(&|world| world.each(S::REPORTED, status::check_at_rest).is_ok())
            .await;
        self.world().each(S::REPORTED, status::check_at_rest)
    }

    /// Leaves nothing in flight that could land in the next run.
    pub(super) async fn end(self) {
        drop(self.controller);
        for link in self.retired_links.iter().chain([&self.link]) {
            link.close().await;
        }
    }

    pub(super) fn world(&self) -> World {
        self.history.now()
    }

    pub(super) fn describe(&self) -> String {
        self.world()
            .describe(|kind, object| self.subject.normalize(kind, object))
    }

    pub(super) async fn reaches(&mut self, goal: &dyn Fn(&World) -> bool) -> bool {
        let reached = poll(self.patience, async || {
            self.recover().await;
            goal(&self.world()).then_some(())
        });
        reached.await.is_some()
    }

    async fn recover(&mut self) -> bool {
        assert!(
            !self.controller.as_ref().is_some_and(Task::is_finished),
            "the controller has ended by itself"
        );
        let due = self.crash_due.swap(false, SeqCst);
        if due {
            self.crashed = true;
            self.restart().await;
        }
        due
    }
}

/// Fails with the difference between two descriptions.
pub(super) fn same(expected: &str, found: &str) -> Result<(), String> {
    if found == expected {
        return Ok(());
    }
    let lines = TextDiff::from_lines(expected, found);
    let mut difference = lines.unified_diff();
    Err(format!(
        "the end state differs:\n{}",
        difference.context_radius(6).header("expected", "found")
    ))
}
