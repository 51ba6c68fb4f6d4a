//! The webhook's own certificate, for when neither files nor SPIRE provide one.

use std::sync::Arc;

use kube_utils::{
    Clock, Key, Runtime,
    certificate::{self, Registration, Served},
};

use crate::{InjectorOptions, api::FIELD_MANAGER};

/// Keeps a certificate for `service`, and its authorities in the configurations that `targets` names.
pub(super) fn install(runtime: &mut Runtime, service: Key, targets: InjectorOptions) -> Arc<Served> {
    let named = |name: String| Some(name).filter(|name| !name.is_empty());
    let validating = named(targets.validating).map(Registration::Validating);
    let mutating = named(targets.mutating).map(Registration::Mutating);
    let options = certificate::Options {
        name: "webhook-certificate",
        secret: format!("{}-serving-cert", service.name()),
        service,
        is_foreign: false,
        config_map: None,
        registrations: mutating.into_iter().chain(validating).collect(),
        clock: Clock::default(),
    };
    certificate::install(runtime, FIELD_MANAGER, options)
}
