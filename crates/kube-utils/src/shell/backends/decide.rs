use super::observe::{Destination, Registration};
use crate::plan::Weight;

pub(super) fn remark(registration: &Registration) -> Option<(Weight, String)> {
    let Registration { service, webhook, .. } = registration;
    let (what, harm, removal) = match registration.kind {
        "APIService" => ("it".to_owned(), "no namespace can be deleted", "delete it"),
        "CustomResourceDefinition" => (
            "its conversion webhook".to_owned(),
            "a request for another version than the stored one fails",
            "apply our CRD, or remove `spec.conversion`",
        ),
        _ if registration.fails_open => (format!("webhook {webhook}"), "requests pass it by", "delete it"),
        _ => (format!("webhook {webhook}"), "requests are refused", "delete it"),
    };
    Some(match (registration.destination, registration.is_served) {
        (Destination::Nothing, is_served) => {
            let remedy = if is_served { "give that a ready Pod, or " } else { "" };
            let text = format!("{what} has no backend behind Service {service}, so {harm}; {remedy}{removal}");
            (Weight::Problem, text)
        }
        (Destination::OurChart, _) => return None,
        (Destination::Other, false) => (
            Weight::Problem,
            format!("{what} will have no backend once upstream stops, and then {harm}; first {removal}"),
        ),
        (Destination::Other, true) => (
            Weight::Note,
            format!("{what} needs Service {service} to lead to a running controller, upstream's or ours; else {harm}"),
        ),
    })
}
