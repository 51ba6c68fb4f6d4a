//! Two replicas of a controller, kept running as a Deployment would keep them.

use std::{
    collections::VecDeque,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use e2e::{load::Load, mebibytes, print_table};
use fastrand::Rng;
use testkit::{Fault, Link, Program, Signal, http_get};

use crate::schedule::{Blow, Tick};

const SAMPLING: Duration = Duration::from_secs(3);
/// Fewer than this say nothing about growth.
const FEWEST_SAMPLES: usize = 50;
/// Longer than a client waits.
const VERY_LATE: Duration = Duration::from_secs(35);

pub(crate) struct Pair<'a> {
    load: &'static dyn Load,
    client: kube::Client,
    command: Box<dyn Fn() -> Command + 'a>,
    rng: Rng,
    weather: Arc<Weather>,
    replicas: Vec<Replica>,
    /// Blows that wait for there to be a leader.
    held: VecDeque<Blow>,
    leaders_hit: usize,
    restarts: usize,
    faults: Vec<String>,
}

/// What the links do to requests.
#[derive(Default)]
struct Weather {
    spares_leases: AtomicBool,
    is_over: AtomicBool,
    broken: AtomicUsize,
}

struct Replica {
    program: Program,
    link: Link,
    is_killed: bool,
    /// Until when it is paused or cut off.
    absent_until: Option<Instant>,
    sampled: Instant,
    is_leading: bool,
    /// From its present term, once the storm is over.
    samples: Vec<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    kibibytes: u64,
    tasks: u64,
    series: u64,
}

impl<'a> Pair<'a> {
    pub(crate) fn new(
        load: &'static dyn Load,
        client: kube::Client,
        command: impl Fn() -> Command + 'a,
        rng: Rng,
    ) -> Self {
        let command = Box::new(command);
        let weather = Arc::default();
        let (replicas, held, faults) = Default::default();
        Self {
            load,
            client,
            command,
            rng,
            weather,
            replicas,
            held,
            leaders_hit: 0,
            restarts: 0,
            faults,
        }
    }

    pub(crate) async fn endure(&mut self, Tick { blow, is_stormy }: &Tick) {
        self.weather.spares_leases.store(!is_stormy, Relaxed);
        self.tend().await;
        for replica in &mut self.replicas {
            replica.sample(!is_stormy).await;
        }
        match *blow {
            Some(Blow::ExpireWatches | Blow::CompactHistory) => {
                self.replicas.iter().for_each(|replica| replica.link.expire_watches());
            }
            Some(Blow::RestartApiServer) | None => {}
            Some(blow) => self.held.push_back(blow),
        }
        if let Some(leader) = self
            .replicas
            .iter_mut()
            .find(|replica| *is_stormy && replica.is_leading)
            && let Some(blow) = self.held.pop_front()
        {
            leader.suffer(blow);
            self.leaders_hit += 1;
        }
    }

    /// Breaks no more requests.
    pub(crate) fn clear_up(&self) {
        self.weather.is_over.store(true, Relaxed);
    }

    /// Ends the absences that are over, and replaces the replicas that have ended.
    pub(crate) async fn tend(&mut self) {
        for mut replica in std::mem::take(&mut self.replicas) {
            if replica.program.status().is_some() {
                self.faults.extend(replica.complaint(self.load));
                self.restarts += 1;
                continue;
            }
            if replica.absent_until.take_if(|end| *end <= Instant::now()).is_some() {
                replica.program.signal(Signal::CONT);
                replica.link.heal();
            }
            self.replicas.push(replica);
        }
        while self.replicas.len() < 2 {
            let link = Link::encrypted_to(&self.client).await;
            let weather = Arc::clone(&self.weather);
            let mut rng = self.rng.fork();
            link.intercept(move |request| weather.strike(request.resource == "leases", &mut rng));
            self.replicas.push(Replica {
                program: Program::spawn((self.command)().env("KUBECONFIG", link.kubeconfig())),
                link,
                is_killed: false,
                absent_until: None,
                sampled: Instant::now(),
                is_leading: false,
                samples: Vec::new(),
            });
        }
    }

    /// Notes something that must not have happened.
    pub(crate) fn blame(&mut self, fault: String) {
        self.faults.push(fault);
    }

    /// The leader's floor early and late in the quiet half. Work in progress comes on top of a floor.
    fn floors(&self) -> Option<[Sample; 2]> {
        let samples = self
            .replicas
            .iter()
            .map(|replica| &replica.samples)
            .max_by_key(|samples| samples.len())?;
        let quarter = samples.len() / 4;
        let floor = |part: &[Sample]| {
            let least = |of: fn(&Sample) -> u64| part.iter().map(of).min();
            Some(Sample {
                kibibytes: least(|it| it.kibibytes)?,
                tasks: least(|it| it.tasks)?,
                series: least(|it| it.series)?,
            })
        };
        Some([floor(&samples[quarter..2 * quarter])?, floor(&samples[3 * quarter..])?])
    }

    fn growth(&self) -> Option<String> {
        let has_lasted = self
            .replicas
            .iter()
            .any(|replica| replica.samples.len() >= FEWEST_SAMPLES);
        let Some([early, late]) = self.floors().filter(|_| has_lasted) else {
            return Some("no leader lasted long enough to be measured".into());
        };
        let has_grown = |of: fn(&Sample) -> u64, slack| of(&late) > of(&early) + of(&early) / 10 + slack;
        (has_grown(|it| it.kibibytes, 1_024) || has_grown(|it| it.tasks, 16) || has_grown(|it| it.series, 16))
            .then(|| "its memory, tasks or metric series have grown".to_owned())
    }
}

/// Prints what became of each pair, and returns whether all is well.
pub(crate) fn report(pairs: &[Pair<'_>], can_show_leaks: bool) -> bool {
    let row = |pair: &Pair<'_>| {
        let trend = |show: fn(&Sample) -> String| {
            pair.floors().map_or("-".to_owned(), |[early, late]| {
                format!("{} to {}", show(&early), show(&late))
            })
        };
        [
            pair.load.name().to_owned(),
            pair.weather.broken.load(Relaxed).to_string(),
            pair.leaders_hit.to_string(),
            pair.restarts.to_string(),
            trend(|sample| mebibytes(sample.kibibytes)),
            trend(|sample| sample.tasks.to_string()),
            trend(|sample| sample.series.to_string()),
        ]
    };
    let rows: Vec<_> = pairs.iter().map(row).collect();
    print_table(
        [
            "CONTROLLER",
            "BROKEN REQUESTS",
            "LEADERS HIT",
            "RESTARTS",
            "HEAP",
            "TASKS",
            "SERIES",
        ],
        &rows,
    );
    if !can_show_leaks {
        println!("Growth is judged only in a soak of ten minutes or more.");
    }
    let mut is_sound = true;
    for pair in pairs {
        let panics = pair.replicas.iter().filter_map(Replica::panic);
        let faults: Vec<String> = pair
            .faults
            .iter()
            .cloned()
            .chain(panics)
            .chain(pair.growth().filter(|_| can_show_leaks))
            .collect();
        faults
            .iter()
            .for_each(|fault| println!("{}: {fault}", pair.load.name()));
        if !faults.is_empty() {
            pair.replicas
                .iter()
                .for_each(|replica| replica.program.print_last_output());
            is_sound = false;
        }
    }
    is_sound
}

impl Weather {
    fn strike(&self, is_lease: bool, rng: &mut Rng) -> Fault {
        if self.is_over.load(Relaxed) || (is_lease && self.spares_leases.load(Relaxed)) {
            return Fault::None;
        }
        let fault = match rng.u16(..1_000) {
            0..20 => Fault::Refuse(429),
            20..40 => Fault::Refuse(500),
            40..55 => Fault::Misreport(504),
            55..70 => Fault::Delay(Duration::from_millis(rng.u64(..3_000))),
            70 => Fault::Delay(VERY_LATE),
            71 => Fault::Swallow,
            72 => Fault::LoseReply,
            _ => return Fault::None,
        };
        self.broken.fetch_add(1, Relaxed);
        fault
    }
}

impl Replica {
    fn suffer(&mut self, blow: Blow) {
        self.is_leading = false;
        match blow {
            Blow::PauseLeader(time) => {
                self.program.signal(Signal::STOP);
                self.absent_until = Some(Instant::now() + time);
            }
            Blow::CutLeaderOff(time) => {
                self.link.cut();
                self.absent_until = Some(Instant::now() + time);
            }
            _ => {
                self.program.signal(Signal::KILL);
                self.is_killed = true;
            }
        }
    }

    async fn sample(&mut self, is_kept: bool) {
        if self.absent_until.is_some() {
            self.is_leading = false;
        } else if self.sampled.elapsed() >= SAMPLING {
            let get = async |path| http_get(&format!("{}/{path}", self.program.admin_url())).await;
            let Some((state, metrics)) = get("debug/state").await.zip(get("metrics").await) else {
                return;
            };
            let state = state.json();
            (self.sampled, self.is_leading) = (Instant::now(), state["lease"]["leading"] == true);
            let series = metrics.text.lines().filter(|line| !line.starts_with('#')).count() as u64;
            self.samples.push(Sample {
                kibibytes: self.program.anonymous_memory(),
                tasks: state["tasks"].as_u64().unwrap(),
                series,
            });
        }
        if !(is_kept && self.is_leading) {
            self.samples.clear();
        }
    }

    fn panic(&self) -> Option<String> {
        self.program
            .stderr()
            .lines()
            .find(|line| line.contains("panicked"))
            .map(str::to_owned)
    }

    fn complaint(&self, load: &dyn Load) -> Option<String> {
        let log = self.program.stderr();
        let is_expected = self.is_killed || log.contains("lost the lease") || load.may_end(&log);
        self.panic()
            .or_else(|| (!is_expected).then(|| format!("ended: {}", log.lines().last().unwrap_or_default())))
    }
}
