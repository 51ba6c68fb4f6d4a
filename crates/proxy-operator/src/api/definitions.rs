//! The custom resource definitions.

use std::marker::PhantomData;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceDefinitionNames,
    CustomResourceDefinitionSpec, CustomResourceDefinitionVersion, CustomResourceSubresourceStatus,
    CustomResourceSubresources, CustomResourceValidation, JSONSchemaProps,
};
use kube::{
    CustomResourceExt,
    core::{
        ApiResource, GroupVersionKind, ObjectMeta,
        schema::{OptionalIntOrString, StructuralSchemaRewriter},
    },
};
use kube_utils::crd;
use schemars::{JsonSchema, generate::SchemaSettings, transform::AddNullable};
use serde_json::{Map, Value};

use super::{Backend, Proxy, Role, RoleBinding, RpcPermission, rules};

/// The definitions of the five kinds.
///
/// They do not list `v1alpha1`. So the API server refuses them while an object may be stored at that version, which
/// would otherwise be read without conversion, and lose fields.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let all = [
        crd::of::<Defined<Proxy>>(),
        crd::of::<Defined<Backend>>(),
        crd::of::<Defined<Role>>(),
        crd::of::<Defined<RoleBinding>>(),
        crd::of::<Defined<RpcPermission>>(),
    ];
    all.map(crd::with_status).map(rules::add).into()
}

fn proxy_columns() -> Vec<CustomResourceColumnDefinition> {
    let column = |name: &str, type_: &str, path: &str| CustomResourceColumnDefinition {
        name: name.into(),
        type_: type_.into(),
        json_path: path.into(),
        ..Default::default()
    };
    vec![
        column("ready", "string", ".status.ready"),
        column("phase", "string", ".status.phase"),
        column("backends", "string", ".status.numberOfBackends"),
        column("age", "date", ".metadata.creationTimestamp"),
    ]
}

#[expect(clippy::expect_used, reason = "it depends on no input, and every test installs it")]
fn schema<K: JsonSchema>() -> JSONSchemaProps {
    let settings = SchemaSettings::openapi3()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(AddNullable::default())
        .with_transform(StructuralSchemaRewriter)
        .with_transform(OptionalIntOrString);
    let schema = settings.into_generator().into_root_schema_for::<K>();
    serde_json::from_value(schema.to_value()).expect("a derived schema fits a definition")
}

struct Defined<K>(PhantomData<K>);

impl<K: k8s_openapi::Resource + JsonSchema> CustomResourceExt for Defined<K> {
    fn crd() -> CustomResourceDefinition {
        let schema = schema::<K>();
        let has_status = schema.properties.as_ref().is_some_and(|it| it.contains_key("status"));
        let version = CustomResourceDefinitionVersion {
            name: K::VERSION.into(),
            served: true,
            storage: true,
            subresources: has_status.then(|| CustomResourceSubresources {
                status: Some(CustomResourceSubresourceStatus(Value::Object(Map::new()))),
                scale: None,
            }),
            schema: Some(CustomResourceValidation {
                open_api_v3_schema: Some(schema),
            }),
            additional_printer_columns: (K::KIND == "Proxy").then(proxy_columns),
            ..Default::default()
        };
        CustomResourceDefinition {
            metadata: ObjectMeta {
                name: Some(format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP)),
                ..Default::default()
            },
            spec: CustomResourceDefinitionSpec {
                group: K::GROUP.into(),
                scope: "Namespaced".into(),
                names: CustomResourceDefinitionNames {
                    kind: K::KIND.into(),
                    plural: K::URL_PATH_SEGMENT.into(),
                    singular: Some(K::KIND.to_lowercase()),
                    ..Default::default()
                },
                versions: vec![version],
                ..Default::default()
            },
            status: None,
        }
    }

    fn crd_name() -> &'static str {
        K::URL_PATH_SEGMENT
    }

    fn api_resource() -> ApiResource {
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(K::GROUP, K::VERSION, K::KIND),
            K::URL_PATH_SEGMENT,
        )
    }

    fn shortnames() -> &'static [&'static str] {
        &[]
    }
}
