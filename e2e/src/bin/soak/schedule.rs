//! Which fault comes when.
//!
//! The first half of a soak has every kind. The second has only those that a leader outlives, so
//! that one process runs long enough to show a leak.

use std::time::Duration;

use fastrand::Rng;

const TICK: Duration = Duration::from_millis(500);
const TICKS_PER_MINUTE: u32 = 120;
/// Between blows, in a long soak. A shorter one has them closer, so as to have each kind once.
const LONGEST_CALM: u32 = 60;
/// The longest Lease lasts 30 s.
const LONGEST_ABSENCE: u64 = 45;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Blow {
    KillLeader,
    PauseLeader(Duration),
    CutLeaderOff(Duration),
    ExpireWatches,
    CompactHistory,
    RestartApiServer,
}

pub(crate) struct Tick {
    pub(crate) blow: Option<Blow>,
    /// Whether leaders are meant to be lost.
    pub(crate) is_stormy: bool,
}

pub(crate) struct Schedule {
    /// For whatever else is left to chance.
    pub(crate) rng: Rng,
    dice: Rng,
    now: u32,
    end: u32,
    due: Vec<Blow>,
    spares_control_plane: bool,
}

impl Schedule {
    pub(crate) fn new(minutes: u32, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            dice: rng.fork(),
            rng,
            now: 0,
            end: minutes * TICKS_PER_MINUTE,
            due: Vec::new(),
            spares_control_plane: false,
        }
    }

    /// For a control plane that is not ours to restart or compact.
    pub(crate) fn sparing_control_plane(self) -> Self {
        Self {
            spares_control_plane: true,
            ..self
        }
    }

    /// Whether the quiet half is long enough for growth to stand out from warming up.
    pub(crate) fn can_show_leaks(&self) -> bool {
        self.end >= 10 * TICKS_PER_MINUTE
    }

    /// Waits for the next tick, unless the time is up.
    pub(crate) async fn next(&mut self) -> Option<Tick> {
        tokio::time::sleep(TICK).await;
        self.now += 1;
        let is_stormy = self.now <= self.end / 2;
        let calm = LONGEST_CALM.min(self.end / 12);
        let blow = self.now.is_multiple_of(calm).then(|| self.draw()).flatten();
        let blow = blow.filter(|blow| is_stormy || matches!(blow, Blow::ExpireWatches | Blow::CompactHistory));
        (self.now <= self.end).then_some(Tick { blow, is_stormy })
    }

    fn draw(&mut self) -> Option<Blow> {
        if self.due.is_empty() {
            let [pause, cut] = [(); 2].map(|()| Duration::from_secs(self.dice.u64(1..LONGEST_ABSENCE)));
            self.due = vec![
                Blow::KillLeader,
                Blow::PauseLeader(pause),
                Blow::CutLeaderOff(cut),
                Blow::ExpireWatches,
            ];
            if !self.spares_control_plane {
                self.due.extend([Blow::CompactHistory, Blow::RestartApiServer]);
            }
            self.dice.shuffle(&mut self.due);
        }
        self.due.pop()
    }
}
