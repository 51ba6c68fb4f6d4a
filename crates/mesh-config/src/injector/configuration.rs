//! Webhook configurations, and the bundle that belongs in them.

use std::collections::HashSet;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube_utils::Object;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;

/// One of the two kinds of configuration.
pub(super) trait Kind: Object {
    /// Its value of the label `kind`.
    const LABEL: &'static str;
    /// What is logged after a write.
    const INJECTED: &'static str;
}

impl Kind for ValidatingWebhookConfiguration {
    const INJECTED: &str = "injected SPIRE trust bundle into webhook caBundle";
    const LABEL: &str = "validating";
}

impl Kind for MutatingWebhookConfiguration {
    const INJECTED: &str = "injected SPIRE trust bundle into mutating webhook caBundle";
    const LABEL: &str = "mutating";
}

/// The authorities in PEM, each once. `None` if there are none.
pub(super) fn ca_bundle(authorities: &[CertificateDer<'_>]) -> Option<String> {
    let mut seen = HashSet::new();
    let distinct = authorities.iter().filter(|authority| seen.insert(*authority));
    let blocks = distinct.map(|authority| Pem::new("CERTIFICATE", authority.to_vec()));
    // `encode_many` would put an empty line between the blocks.
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let text: String = blocks.map(|block| pem::encode_config(&block, config)).collect();
    (!text.is_empty()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundle_keeps_its_order_and_drops_duplicates() {
        let long = CertificateDer::from(vec![0; 51]);
        let short = CertificateDer::from(vec![255]);
        let pem = ca_bundle(&[short.clone(), long, short]).unwrap();
        let block = |lines: &str| format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n");
        assert_eq!(pem, block("/w==") + &block(&format!("{}\nAAAA", "A".repeat(64))));
        assert_eq!(ca_bundle(&[]), None);
    }
}
