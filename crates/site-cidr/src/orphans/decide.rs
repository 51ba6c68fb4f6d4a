//! Which slices may have lost their Site.

use std::collections::HashSet;

use kube::Resource;
use kube_utils::meta::name;

use crate::api::SiteNodeSlice;

/// The slices that name none of `live_sites`, which must come from a list that has just succeeded.
///
/// One of them may be deleted if its `siteName` is empty, or if reading that Site gives 404 in the
/// current API group and in the former one.
pub(super) fn orphans<'a>(
    slices: impl IntoIterator<Item = &'a SiteNodeSlice>,
    live_sites: &[impl Resource],
) -> Vec<&'a SiteNodeSlice> {
    // With no Site at all, they may all be on their way from the former group.
    if live_sites.is_empty() {
        return Vec::new();
    }
    let names: HashSet<&str> = live_sites.iter().map(name).collect();
    slices
        .into_iter()
        .filter(|slice| !names.contains(slice.spec.site_name.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::Site,
        fixtures::{east, patched, slices},
    };

    #[test]
    fn orphans_are_sought_only_while_some_site_exists() {
        let stored = ["east", "gone", ""].map(|site| patched(&slices(0..1)[0], &json!({"siteName": site})));
        assert_eq!(orphans(&stored, &[east()]), [&stored[1], &stored[2]]);
        assert!(orphans(&stored, &Vec::<Site>::new()).is_empty());
    }
}
