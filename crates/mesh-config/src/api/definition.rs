use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceDefinitionNames,
        CustomResourceDefinitionSpec, CustomResourceDefinitionVersion, CustomResourceSubresourceStatus,
        CustomResourceSubresources, CustomResourceValidation, JSONSchemaProps,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde_json::json;

use super::{
    names::{GROUP, KIND, PLURAL, VERSION},
    rules,
};

const DESCRIPTION: &str = "Proxy settings for the Aether mesh. The object named `default` is written to a ConfigMap in \
    its namespace, layered over the mesh-wide one in the control plane's namespace. Other names have no effect.";
const SPEC_DESCRIPTION: &str = "Has one key, `proxy`, an object whose fields are all optional: `accessLogsEnabled` \
    (boolean), `accessLogSuccessSampleRate` (whole percent, 0 to 100), `tracingEnabled` (boolean), `traceSampleRate` \
    (0 to 1) and `emitStatsPod` (boolean). A field that is absent or null is inherited. Unknown keys are ignored.";
const STATUS_DESCRIPTION: &str =
    "The conditions `Ready` and `Projected` say whether the ConfigMap is current, and if not, why.";

/// The definition of the resource.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![kube_utils::crd::with_status(crd())]
}

/// It is not derived, since a derived one would require a spec.
fn crd() -> CustomResourceDefinition {
    let object = |description: &str| JSONSchemaProps {
        type_: Some("object".to_owned()),
        description: Some(description.to_owned()),
        ..JSONSchemaProps::default()
    };
    let open = |description| JSONSchemaProps {
        x_kubernetes_preserve_unknown_fields: Some(true),
        ..object(description)
    };
    let column = |name: &str, type_: &str, path: &str| CustomResourceColumnDefinition {
        name: name.to_owned(),
        type_: type_.to_owned(),
        json_path: path.to_owned(),
        ..CustomResourceColumnDefinition::default()
    };
    let generation = JSONSchemaProps {
        type_: Some("integer".to_owned()),
        ..object("The generation that this status speaks of.")
    };
    let status = JSONSchemaProps {
        properties: Some([("observedGeneration".to_owned(), generation)].into()),
        ..open(STATUS_DESCRIPTION)
    };
    let spec = JSONSchemaProps {
        properties: Some([("proxy".to_owned(), rules::proxy())].into()),
        ..open(SPEC_DESCRIPTION)
    };
    let properties = [("spec".to_owned(), spec), ("status".to_owned(), status)];
    let schema = JSONSchemaProps {
        properties: Some(properties.into()),
        ..object(DESCRIPTION)
    };
    let version = CustomResourceDefinitionVersion {
        name: VERSION.to_owned(),
        served: true,
        storage: true,
        schema: Some(CustomResourceValidation {
            open_api_v3_schema: Some(schema),
        }),
        subresources: Some(CustomResourceSubresources {
            status: Some(CustomResourceSubresourceStatus(json!({}))),
            scale: None,
        }),
        additional_printer_columns: Some(vec![
            column(
                "Projected",
                "string",
                r#".status.conditions[?(@.type=="Projected")].status"#,
            ),
            column("Age", "date", ".metadata.creationTimestamp"),
        ]),
        ..CustomResourceDefinitionVersion::default()
    };
    CustomResourceDefinition {
        metadata: ObjectMeta {
            name: Some(format!("{PLURAL}.{GROUP}")),
            annotations: Some([("helm.sh/resource-policy".to_owned(), "keep".to_owned())].into()),
            ..ObjectMeta::default()
        },
        spec: CustomResourceDefinitionSpec {
            group: GROUP.to_owned(),
            scope: "Namespaced".to_owned(),
            names: CustomResourceDefinitionNames {
                kind: KIND.to_owned(),
                list_kind: Some(format!("{KIND}List")),
                plural: PLURAL.to_owned(),
                singular: Some(KIND.to_lowercase()),
                short_names: Some(vec!["mc".to_owned()]),
                categories: None,
            },
            versions: vec![version],
            ..CustomResourceDefinitionSpec::default()
        },
        status: None,
    }
}
