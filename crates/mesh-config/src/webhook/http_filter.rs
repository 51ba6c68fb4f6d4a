//! An `HTTPFilter` adds one of Envoy's filters to routes or Services: in one of three forms that Aether
//! defines, or as Envoy's own configuration.

use std::collections::BTreeSet;

use super::target;
use crate::protojson::{Fault, Field};

pub(super) const KIND: &str = "HTTPFilter";

const SCOPES: [&str; 4] = ["SCOPE_UNSPECIFIED", "SCOPE_ROUTE", "SCOPE_CHAIN", "SCOPE_INBOUND"];
/// Those that may have a `typedConfig`. With one, `ext_authz` could send requests to any cluster.
const OPEN_FILTERS: [&str; 3] = [
    "envoy.filters.http.header_mutation",
    "envoy.filters.http.header_to_metadata",
    "envoy.filters.http.rbac",
];

/// What a spec that is valid as far as it can be judged alone leaves open.
pub(super) struct Filter {
    /// Whether it has a `typedConfig`, which only Envoy's schemas could check.
    pub(super) is_opaque: bool,
    /// The Services for which it is the one filter that is always on.
    pub(super) chained: BTreeSet<String>,
}

pub(super) fn read(spec: &Field<'_>) -> Result<Filter, Fault> {
    let [scope, targets, name, config, metadata, authorizer, rbac] = spec.fields([
        "scope",
        "targetRefs",
        "filter",
        "typedConfig",
        "headerToMetadata",
        "extAuthz",
        "rbac",
    ])?;
    let is_opaque = !name.text()?.is_empty() || config.is_set();
    let forms = [is_opaque, metadata.is_set(), authorizer.is_set(), rbac.is_set()];
    spec.require(
        forms.into_iter().filter(|is_used| *is_used).count() == 1,
        "just one of headerToMetadata, extAuthz, rbac, and filter with typedConfig",
    )?;
    if is_opaque {
        check_opaque(&name, &config)?;
    } else if rbac.is_set() {
        check_rbac(&rbac)?;
    } else {
        check_metadata(&metadata)?;
        check_authorizer(&authorizer)?;
    }

    let mut services = BTreeSet::new();
    targets.items(|target| target::service(target).map(|name| services.extend(name)))?;
    let scope_name = scope.variant(&SCOPES)?.map(|number| SCOPES[number]);
    let [is_chain, is_inbound] = ["SCOPE_CHAIN", "SCOPE_INBOUND"].map(|it| scope_name == Some(it));
    targets.require(
        !(is_chain || is_inbound) || !services.is_empty(),
        "a Service, which this scope needs",
    )?;
    scope.require(
        !is_inbound || authorizer.is_set() || rbac.is_set(),
        "another scope, as this is for extAuthz and rbac",
    )?;
    let chained = if is_chain { services } else { BTreeSet::new() };
    Ok(Filter { is_opaque, chained })
}

fn check_opaque(name: &Field<'_>, config: &Field<'_>) -> Result<(), Fault> {
    name.require(
        OPEN_FILTERS.contains(&name.text()?.as_str()),
        &format!("one of {}", OPEN_FILTERS.join(", ")),
    )?;
    let mut has_type = false;
    config.values(|key, value| {
        has_type |= key == "@type" && !value.text()?.is_empty();
        Ok(())
    })?;
    config.require(has_type, "an object with an @type")
}

fn check_metadata(metadata: &Field<'_>) -> Result<(), Fault> {
    let [rules] = metadata.fields(["rules"])?;
    let count = rules.items(|rule| {
        let [header, key, namespace] = rule.fields(["header", "metadataKey", "metadataNamespace"])?;
        header
            .required_text()
            .and(key.required_text())
            .and(namespace.text())
            .map(drop)
    });
    count.map(drop)
}

fn check_authorizer(authorizer: &Field<'_>) -> Result<(), Fault> {
    let [context, unbuffered, disabled] =
        authorizer.fields(["contextExtensions", "disableRequestBodyBuffering", "disabled"])?;
    unbuffered.switch()?;
    let entries = context.values(|_, value| value.require(value.is_string(), "a string"))?;
    context.require(
        disabled.switch()? != Some(true) || entries == 0,
        "nothing while disabled is true",
    )
}

fn check_rbac(rbac: &Field<'_>) -> Result<(), Fault> {
    let [mode, action, policies] = rbac.fields(["mode", "action", "policies"])?;
    mode.variant(&["MODE_UNSPECIFIED", "MODE_ENFORCE", "MODE_AUDIT"])?;
    // The agent takes any other for ALLOW, so `DENY` would let in just those whom it names.
    let known = action.variant(&["ACTION_UNSPECIFIED", "ACTION_ALLOW", "ACTION_DENY"])?;
    action.require(known.is_some(), "ACTION_ALLOW or ACTION_DENY")?;
    let count = policies.items(|policy| {
        let [name, principals, permissions] = policy.fields(["name", "principals", "permissions"])?;
        name.required_text()?;
        permissions.items(|permission| either(permission, "pathPrefix", "method"))?;
        let count = principals.items(|principal| either(principal, "spiffeId", "namespace"))?;
        principals.require(count > 0, "at least one")
    })?;
    policies.require(count > 0, "at least one")
}

fn either(object: &Field<'_>, first: &str, second: &str) -> Result<(), Fault> {
    let [one, other] = object.fields([first, second])?;
    object.require(
        one.text()?.is_empty() != other.text()?.is_empty(),
        &format!("either {first} or {second}"),
    )
}
