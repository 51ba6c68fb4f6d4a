//! Measures release builds against a real API server. `hack/bench` builds and starts it.
#![allow(clippy::cast_precision_loss, clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod activity;
mod bare;
mod claims;
mod common;
mod cost;
mod etcd_operator;
mod grant_issuer;
mod limits;
mod mesh_config;
mod peers;
mod proxy_operator;
mod sandbox_pools;
mod sandbox_scale;
mod sandbox_sizing;
mod stage;

use std::path::PathBuf;

use clap::{Parser, ValueEnum, builder::PossibleValuesParser};
use e2e::{
    load::{LOADS, Load},
    mebibytes,
};

/// Measures release builds against a real API server on loopback.
#[derive(Parser)]
#[command(name = "hack/bench")]
struct Flags {
    /// Measure only this part
    #[arg(long)]
    part: Option<Part>,
    /// How many pairs of runs to make for each ratio
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=15))]
    rounds: u8,
    /// Write a chart of the ratios against the peers to this SVG file
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Measure only these controllers
    #[arg(value_parser = PossibleValuesParser::new(LOADS.map(Load::name)))]
    names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Each controller in turn with the program that it stands in for, or else with a bare client
    Peers,
    /// What is particular to each controller
    Own,
    /// What all have in common: rest, cold starts, single changes, and unrelated objects
    Common,
    /// Objects that are as large as the API server takes
    Limits,
    /// sandbox-pools through a short day, and through a roll
    Sizing,
    /// sandbox-pools with 20,000 Sandboxes, and as two installations
    Scale,
}

fn size_from(variable: &str, default: usize) -> usize {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{variable} must be a number, not {text:?}"))
    };
    std::env::var(variable).map_or(default, parse)
}

#[tokio::main]
async fn main() {
    let Flags {
        part,
        rounds,
        plot,
        names,
    } = Flags::parse();
    let mut loads = Vec::from(LOADS);
    loads.retain(|load| names.is_empty() || names.iter().any(|name| name == load.name()));
    let is_wanted = |this| part.is_none_or(|part| part == this);
    if is_wanted(Part::Peers) {
        peers::measure(&loads, rounds.into(), plot.as_deref()).await;
    }
    for load in loads.iter().filter(|_| is_wanted(Part::Own)) {
        match load.name() {
            "grant-issuer" => grant_issuer::measure().await,
            "sandbox-pools" => sandbox_pools::measure().await,
            "mesh-config" => mesh_config::measure(*load).await,
            "etcd-operator" => etcd_operator::measure().await,
            "proxy-operator" => proxy_operator::measure().await,
            _ => {}
        }
    }
    // etcd-operator's own part starts this program again, beside a real node.
    if e2e::etcd::is_on_node() {
        return;
    }
    if is_wanted(Part::Common) {
        common::measure(&loads, rounds.into()).await;
    }
    if is_wanted(Part::Limits) {
        limits::measure(&loads).await;
    }
    if loads.iter().any(|load| load.name() == "sandbox-pools") {
        if is_wanted(Part::Sizing) {
            sandbox_sizing::measure().await;
        }
        if is_wanted(Part::Scale) {
            sandbox_scale::measure().await;
        }
    }
}
