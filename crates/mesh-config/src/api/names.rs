/// The API group.
pub const GROUP: &str = "config.aether.io";
/// The API version within the group.
pub const VERSION: &str = "v1";
/// The `apiVersion` of the resource.
pub const API_VERSION: &str = "config.aether.io/v1";
/// The `kind` of the resource.
pub const KIND: &str = "MeshConfig";
/// The resource's name in URLs and RBAC.
pub const PLURAL: &str = "meshconfigs";
/// The name of the one object in a namespace that counts.
pub const DEFAULT_NAME: &str = "default";
/// The default name of the ConfigMaps.
pub const CONFIG_MAP_NAME: &str = "aether-mesh-config";
/// The ConfigMap's entry that agents read.
pub const CONFIG_FILE: &str = "mesh-config.yaml";
/// The type of the condition that says whether the ConfigMap is current.
pub const PROJECTED_CONDITION: &str = "Projected";
/// Where the API server sends admission requests.
pub const VALIDATE_PATH: &str = "/validate";
/// Where it sends new Pods.
pub const MUTATE_PATH: &str = "/mutate";
/// The label that, with the value `true`, puts a Pod in the mesh.
pub const MANAGED_LABEL: &str = "aether.io/managed";
/// The key of the taint that keeps Pods off a Node until its agent is ready.
pub const NOT_READY_TAINT: &str = "aether.io/agent-not-ready";

/// The same as that of Aether's own controller, so that the two never contend for a field.
pub(crate) const FIELD_MANAGER: &str = "aether-controller";
