//! A spec that has been decoded: its ranges, its layers and its file.

mod decode;
mod file;
mod settings;

pub use self::{
    decode::DecodeError,
    file::LoadError,
    settings::{Proxy, Spec, ValidationError, Violation},
};
