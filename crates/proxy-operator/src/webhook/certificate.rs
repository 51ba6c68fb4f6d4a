//! The webhook's own certificate. Until the CRDs trust it, no kind that has an old object can be listed.

use std::sync::Arc;

use kube_utils::{
    Clock, Key, Runtime, Watch,
    certificate::{self, Registration, Served},
};

use crate::{
    access::Service,
    api::{DEFINITIONS, PROXY_MANAGER},
};

pub(crate) fn install(runtime: &mut Runtime, service: Key) -> Arc<Served> {
    let options = certificate::Options {
        name: "webhook-certificate",
        is_foreign: false,
        secret: format!("{}-serving-cert", service.name()),
        service,
        config_map: None,
        registrations: DEFINITIONS
            .iter()
            .map(|name| Registration::Conversion((*name).to_owned()))
            .collect(),
        clock: Clock::default(),
    };
    runtime.controller(|runtime| {
        // A replica stands for election once some loop has its caches, and this one needs no conversion.
        runtime.cache::<Service>(Watch::all());
        certificate::install(runtime, PROXY_MANAGER, options)
    })
}
