//! cert-manager's HTTP-01 challenges, which Heimdallr cannot pass on.

/// Why, and what to do.
pub(crate) const NO_HTTP01: &str =
    "Heimdallr cannot serve cert-manager's HTTP-01 challenges; give the Issuer a DNS-01 solver instead";

/// Whether a Service is one that cert-manager makes for such a challenge. It routes to that with an Ingress or a
/// route of its own, or by adding a path to the user's Ingress.
pub(crate) fn is_solver(service: &str) -> bool {
    service.starts_with("cm-acme-http-solver-")
}
