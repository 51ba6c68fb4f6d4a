//! The standard checks, which every controller passes for each of its scenarios.
//!
//! | Check | What it does | What must hold |
//! |---|---|---|
//! | quiet | Lets the controller settle, then restarts it | No writes but the Lease, and at most one Event per standing warning |
//! | crash | For each write, kills the controller just before it, and again with the write applied but its reply lost | A new controller reaches the same end state |
//! | stale | Makes each watch lag in turn, then breaks them all, then makes them all relist | The same end state |
//! | edit | Creates the final spec directly | The same end state, apart from what is meant to be kept |
//! | restore | After each step, backs the objects up, and restores them one by one beside a new controller and the garbage collector: without owners in a shuffled order, then in the reverse, then with stale owners, then paused | The state is what it was, with the same data, and the story goes on. Paused objects take their children back. With stale owners, data that has an owner may be lost if a status says so |
//! | admission | Has a webhook change each write and stamp the time. Then has it refuse each kind of write in turn, for a second | The same end state, and silence |
//! | rewind | Plays the story, puts etcd back to before it under the running controller, and plays it again | The same end state |
//!
//! In every run the subject's invariant and the [rules for a status](crate::status) hold after each
//! single change, and no request is forbidden.
//! Events and the Lease are not crash points, since nothing may depend on them.

mod admission;
mod restore;
mod rewind;
mod run;
mod step;
mod subject;
mod webhook;
mod world;

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use self::run::{CALM, Run, Stage};
pub use self::{
    step::{Step, TestClock},
    subject::{Subject, Worth},
    world::World,
};
use crate::{Fault, PATIENCE, Request, Watches};

/// How long the quiet check listens.
const SILENCE: Duration = Duration::from_secs(1);
const LAG: Duration = Duration::from_millis(150);

/// Makes tests of functions that return a [`Scenario`], and may be async: `name::quick_checks`, and the ignored
/// `name::slow_checks`. After `slow:`, one ignored test runs all the checks.
#[macro_export]
macro_rules! standard_checks {
    (slow: $($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test]
            #[ignore = "slow: run with -- --ignored slow_checks"]
            async fn slow_checks() {
                $crate::checks::Story::scenario(super::$name()).await.check_all().await;
            }
        }
    )+};
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn quick_checks() {
                $crate::checks::Story::scenario(super::$name()).await.check().await;
            }

            #[tokio::test]
            #[ignore = "slow: run with -- --ignored slow_checks"]
            async fn slow_checks() {
                $crate::checks::Story::scenario(super::$name()).await.check_slowly().await;
            }
        }
    )+};
}

/// A scenario, or the future of one.
pub trait Story<S> {
    /// The scenario.
    fn scenario(self) -> impl Future<Output = Scenario<S>>;
}

impl<S> Story<S> for Scenario<S> {
    async fn scenario(self) -> Self {
        self
    }
}

impl<S, F: Future<Output = Scenario<S>>> Story<S> for F {
    fn scenario(self) -> impl Future<Output = Scenario<S>> {
        self
    }
}

/// Blanks what an edit is meant to keep, given the kind and the object.
type Kept = fn(&str, &mut Value);

/// A story for a controller to get through, ending in the goal of its last step.
pub struct Scenario<S> {
    subject: S,
    given: Vec<Step>,
    when: Vec<Step>,
    direct: Option<(Vec<Step>, Kept)>,
    patience: Duration,
    starts_late: bool,
    outlasts_rewind: bool,
    falls_back: bool,
}

impl<S: Subject> Scenario<S> {
    /// An empty story.
    pub fn new(subject: S) -> Self {
        Self {
            subject,
            given: Vec::new(),
            when: Vec::new(),
            direct: None,
            patience: PATIENCE,
            starts_late: false,
            outlasts_rewind: false,
            falls_back: false,
        }
    }

    /// Adds a step that only sets the scene, and so meets no fault.
    pub fn given(mut self, step: Step) -> Self {
        self.given.push(step);
        self
    }

    /// Adds a step that the faults are aimed at.
    pub fn when(mut self, step: Step) -> Self {
        self.when.push(step);
        self
    }

    /// Gives the edit check the steps that create the final spec directly.
    pub fn same_as(self, steps: impl IntoIterator<Item = Step>, kept: Kept) -> Self {
        Self {
            direct: Some((steps.into_iter().collect(), kept)),
            ..self
        }
    }

    /// Starts the controller only after the first `when` step's action, so that the faults meet its
    /// start-up. The `given` steps must then reach their goals without it.
    pub fn starting_late(self) -> Self {
        Self {
            starts_late: true,
            ..self
        }
    }

    /// Says that the story leaves a mark which a rewind must not undo. Played again, it then has to reach its
    /// goals, but may end in another state.
    pub fn outlasting_a_rewind(self) -> Self {
        Self {
            outlasts_rewind: true,
            ..self
        }
    }

    /// Says that the controller goes another way if a step is refused or takes too long. Under a refusal the story
    /// then has to reach its goals, but may end in another state.
    pub fn falling_back(self) -> Self {
        Self {
            falls_back: true,
            ..self
        }
    }

    /// Gives up on a goal after this long.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Runs the checks quiet, crash, stale and edit, and panics with the first that fails.
    pub async fn check(self) {
        self.rehearsed().await.run_quick().await;
    }

    /// The same for restore, admission and rewind.
    pub async fn check_slowly(self) {
        self.rehearsed().await.run_slow().await;
    }

    /// The same for all seven.
    pub async fn check_all(self) {
        let checks = self.rehearsed().await;
        checks.run_quick().await;
        checks.run_slow().await;
    }

    async fn rehearsed(&self) -> Checks<'_, S> {
        let rehearsal = self.rehearse().await;
        rehearsal.unwrap_or_else(|why| panic!("without any fault: {why}"))
    }

    /// Plays the story without faults, to learn the end state that the checks compare with.
    pub async fn rehearse(&self) -> Result<Checks<'_, S>, String> {
        let stage = Stage::new(&self.subject).await;
        let mut run = self.set_scene(&stage).await?;
        run.play(&self.when).await?;
        run.statuses_catch_up().await?;
        run.settle(CALM * 3).await?;
        run.verify().await?;
        let watches = run
            .link
            .requests()
            .into_iter()
            .filter(|request| request.verb == "watch");
        let watched = watches.map(|request| request.resource).collect();
        let end = run.world();
        run.end().await;
        Ok(Checks {
            scenario: self,
            stage,
            end,
            watched,
        })
    }

    async fn set_scene<'a>(&'a self, stage: &'a Stage) -> Result<Run<'a, S>, String> {
        let mut run = Run::start(&self.subject, stage, self.patience).await;
        for step in &self.given {
            run.play_step(step, !self.starts_late)
                .await
                .map_err(|why| format!("a given step {why}"))?;
        }
        if !self.starts_late {
            run.launch();
            run.settle(CALM).await?;
        }
        Ok(run)
    }
}

/// The checks of one scenario. Each returns how many runs it made, or why it failed.
pub struct Checks<'a, S> {
    scenario: &'a Scenario<S>,
    stage: Stage,
    end: World,
    watched: BTreeSet<String>,
}

impl<S: Subject> Checks<'_, S> {
    async fn run_quick(&self) {
        require("quiet", self.quiet()).await;
        require("crash", self.crash()).await;
        require("stale", self.stale()).await;
        if self.scenario.direct.is_some() {
            require("edit", self.edit()).await;
        }
    }

    async fn run_slow(&self) {
        require("restore", self.restore()).await;
        require("admission", self.admission()).await;
        require("rewind", self.rewind()).await;
    }

    /// The quiet check.
    pub async fn quiet(&self) -> Result<usize, String> {
        self.play_with(
            |_| {},
            async |run| {
                is_silent(run).await?;
                run.restart().await;
                let is_watching = async || run.link.requests().iter().any(|request| request.verb == "watch");
                crate::until("the new controller to watch", is_watching).await;
                run.settle(SILENCE).await?;
                only_standing_warnings(&run.link.requests(), 1).map_err(|why| format!("after a restart: {why}"))?;
                Ok(1)
            },
        )
        .await
    }

    /// The crash check. It goes on to later writes until a run has too few.
    pub async fn crash(&self) -> Result<usize, String> {
        let mut runs = 0;
        for (fault, moment) in [(Fault::Swallow, "before"), (Fault::LoseReply, "after")] {
            for nth in 1.. {
                let crashed = self
                    .play_with(|run| run.crash_at(nth, fault), async |run| Ok(run.crashed))
                    .await;
                if !crashed.map_err(|why| format!("dying {moment} write {nth}: {why}"))? {
                    break;
                }
                runs += 1;
            }
        }
        if runs == 0 {
            Err("the scenario makes no write to crash at".to_owned())
        } else {
            Ok(runs)
        }
    }

    /// The stale check.
    pub async fn stale(&self) -> Result<usize, String> {
        let lagging = self
            .watched
            .iter()
            .map(|resource| Watches::Lagging(resource.clone(), LAG));
        let modes: Vec<Watches> = lagging.chain([Watches::Breaking, Watches::Expiring]).collect();
        for mode in &modes {
            let outcome = self.play_with(
                |run| run.link.watches(mode.clone()),
                async |run| {
                    // Events that are still on their way may yet mislead the controller.
                    run.settle(LAG * 3).await?;
                    self.compare(run, |_, _| {}).await
                },
            );
            outcome.await.map_err(|why| format!("with watches {mode:?}: {why}"))?;
        }
        Ok(modes.len())
    }

    /// The edit check.
    pub async fn edit(&self) -> Result<usize, String> {
        let (steps, kept) = self.scenario.direct.as_ref().ok_or("the scenario has no `same_as`")?;
        let mut run = Run::start(&self.scenario.subject, &self.stage, self.scenario.patience).await;
        let outcome = async {
            run.play(steps).await?;
            self.compare(&mut run, *kept).await
        };
        let outcome = outcome.await;
        run.end().await;
        outcome.map(|()| 1)
    }

    /// Plays the story with a fault armed, requires the usual end state, and then calls `after`.
    async fn play_with<T>(
        &self,
        arm: impl FnOnce(&Run<'_, S>),
        after: impl AsyncFnOnce(&mut Run<'_, S>) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut run = self.scenario.set_scene(&self.stage).await?;
        arm(&run);
        let outcome = async {
            run.play(&self.scenario.when).await?;
            self.compare(&mut run, |_, _| {}).await?;
            after(&mut run).await
        };
        let outcome = outcome.await;
        run.end().await;
        outcome
    }

    async fn compare(&self, run: &mut Run<'_, S>, kept: Kept) -> Result<(), String> {
        let describe = |world: &World| {
            world.describe(|kind, object| {
                self.scenario.subject.normalize(kind, object);
                kept(kind, object);
            })
        };
        run.ends_as(&describe(&self.end), describe).await
    }
}

/// Runs a check, unless `SEXTET_CHECKS` names others, and panics if it fails.
async fn require(check: &str, outcome: impl Future<Output = Result<usize, String>>) {
    if std::env::var("SEXTET_CHECKS").is_ok_and(|wanted| !wanted.contains(check)) {
        return println!("the {check} check was not asked for");
    }
    match Box::pin(outcome).await {
        Ok(runs) => println!("the {check} check passed in {runs} runs"),
        Err(why) => panic!("the {check} check failed: {why}"),
    }
}

/// Lets the controller settle, and then allows no write.
async fn is_silent<S: Subject>(run: &mut Run<'_, S>) -> Result<(), String> {
    run.settle(CALM * 3).await?;
    let settled = run.link.requests().len();
    tokio::time::sleep(SILENCE).await;
    only_standing_warnings(&run.link.requests()[settled..], 0).map_err(|why| format!("at rest: {why}"))
}

/// Allows no write but the Lease, and each Warning `allowance` times.
fn only_standing_warnings(requests: &[Request], allowance: usize) -> Result<(), String> {
    let mut warnings = Vec::new();
    for request in requests
        .iter()
        .filter(|request| request.is_write() && request.resource != "leases")
    {
        let warning = [
            &request.body["involvedObject"]["uid"],
            &request.body["reason"],
            &request.body["message"],
        ];
        warnings.push(warning);
        let is_warning = request.resource == "events" && request.body["type"] == "Warning";
        if !is_warning || warnings.iter().filter(|other| **other == warning).count() > allowance {
            return Err(format!("{request} with {}", request.body));
        }
    }
    Ok(())
}
