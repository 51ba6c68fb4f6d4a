use crate::protojson::{Fault, Field};

/// The name in a policy's reference to its target, if that is a Service.
pub(super) fn service(target: &Field<'_>) -> Result<Option<String>, Fault> {
    let [group, kind, name] = target.fields(["group", "kind", "name"])?;
    let [group, kind, name] = [group.text()?, kind.text()?, name.text()?];
    Ok((kind == "Service" && matches!(group.as_str(), "" | "core")).then_some(name))
}
