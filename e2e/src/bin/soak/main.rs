//! Runs pairs of replicas under churn and faults. `hack/soak` builds and starts it.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod on_api_server;
mod on_node;
mod pair;
mod referee;
mod schedule;

use std::process::ExitCode;

use clap::{Parser, builder::PossibleValuesParser};
use e2e::load::{Clusters, LOADS, Load};

use self::schedule::Schedule;

/// Runs two replicas of each controller under seeded churn and faults, and checks what they do.
#[derive(Parser)]
#[command(name = "hack/soak")]
struct Flags {
    /// For how long to keep up the churn
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=600))]
    minutes: u32,
    /// Decides what users do, and which faults come when
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Soak only these controllers. By default all but etcd-operator, which needs a real node
    #[arg(value_parser = PossibleValuesParser::new(LOADS.map(Load::name)))]
    names: Vec<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Flags { minutes, seed, names } = Flags::parse();
    let is_named = |load: &dyn Load| names.iter().any(|name| name == load.name());
    let mut loads = Vec::from(LOADS);
    loads.retain(|load| load.name() != Clusters.name() && (names.is_empty() || is_named(*load)));

    let mut is_sound = true;
    if !loads.is_empty() {
        is_sound &= on_api_server::soak(&loads, Schedule::new(minutes, seed)).await;
    }
    if is_named(&Clusters) {
        is_sound &= on_node::soak(minutes, seed).await;
    }
    println!(
        "Seed {seed}, {minutes} min: {}",
        if is_sound { "sound" } else { "NOT sound" }
    );
    ExitCode::from(u8::from(!is_sound))
}
