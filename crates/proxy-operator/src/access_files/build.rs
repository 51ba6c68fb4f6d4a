use kube_utils::children::{Adoption, Child};

use crate::{
    access::{Access, Selectors},
    api::{MIXED_ROUTERS_ANNOTATION, SELECTORS_ANNOTATION},
    formats::json,
    installation::Installation,
};

pub(super) fn config_map(
    installation: &Installation,
    access: &Access,
    selectors: &Selectors,
    are_routers_mixed: bool,
) -> Child {
    Child::new(&installation.access_config_map(access))
        .annotation(SELECTORS_ANNOTATION, json(selectors).as_str())
        .annotation(MIXED_ROUTERS_ANNOTATION, are_routers_mixed.then_some("true"))
        .adopting(Adoption::Orphan)
        .repaired_until_gone()
        .unrecorded()
}
