//! Continuous backup: a watch of all keys, whose changes go to the store within seconds.

mod collector;
mod follower;
mod stream;

pub(crate) use self::stream::{Course, Gauges, Progress, Stream};
