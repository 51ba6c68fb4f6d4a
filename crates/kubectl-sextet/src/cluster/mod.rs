//! Calls to the API server, each with a deadline, and with an error that names the right that it needs.

mod access;
mod object;
mod survey;

use std::time::Duration;

use http::Request;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroupList;
use kube::{
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    core::{self, ListMeta},
};
use kube_utils::{
    ApiError, GoDuration, Key, connect, load_context,
    names::{is_dns_label, is_subdomain},
    text::json_fault,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tokio::time::{sleep, timeout};

pub(crate) use self::{
    access::{Access, CallError},
    object::Object,
    survey::{Gap, Need, Survey},
};
use crate::{cli::Connection, error::Error, kind::Kind};

const PROGRAM: &str = "kubectl-sextet";
const DEADLINE: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 500;
/// How often a request is sent while the server answers 429.
const THROTTLED_ATTEMPTS: u32 = 5;
/// How many reads are on their way at once, where each object needs its own.
pub(crate) const CALLS_AT_ONCE: usize = 8;

pub(crate) struct Cluster {
    client: kube::Client,
    /// The one that the user works in.
    pub(crate) namespace: String,
    /// The API server's host.
    pub(crate) host: String,
}

/// Which objects of a kind to list.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub(crate) namespace: Option<String>,
    pub(crate) labels: Option<String>,
    pub(crate) fields: Option<String>,
}

impl Filter {
    pub(crate) fn within(namespace: Option<&str>) -> Self {
        Self {
            namespace: namespace.map(str::to_owned),
            ..Self::default()
        }
    }
}

/// How much of an object to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    Metadata,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

type Built = Result<Request<Vec<u8>>, core::request::Error>;

impl Cluster {
    pub(crate) async fn connect(connection: &Connection) -> Result<Self, Error> {
        let config = load_context(connection.kubeconfig.as_deref(), connection.context.as_deref()).await?;
        let own = || config.default_namespace.trim().to_owned();
        Ok(Self {
            namespace: connection.namespace.clone().unwrap_or_else(own),
            host: config.cluster_url.host().unwrap_or_default().to_owned(),
            client: connect(config, &format!("{PROGRAM}/{}", env!("CARGO_PKG_VERSION")))?,
        })
    }

    pub(crate) async fn groups(&self) -> Result<APIGroupList, CallError> {
        let access = Access::discovery();
        let request = Request::get("/apis").body(Vec::new());
        let reply = self
            .send(&access, request.map_err(core::request::Error::BuildRequest))
            .await?;
        decode(&access, &reply)
    }

    /// `None` if there is no such object.
    pub(crate) async fn get<T: DeserializeOwned>(&self, kind: &Kind, key: &Key) -> Result<Option<T>, CallError> {
        let access = Access::to("get", kind, key);
        let request = match extent(kind, Extent::Whole) {
            Extent::Whole => collection(kind, &access)?.get(key.name(), &GetParams::default()),
            Extent::Metadata => collection(kind, &access)?.get_metadata(key.name(), &GetParams::default()),
        };
        match self.send(&access, request).await {
            Err(error) if error.cause.is_not_found() => Ok(None),
            reply => decode(&access, &reply?).map(Some),
        }
    }

    /// Each object is decoded by itself, so that one which does not hides no other.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        filter: &Filter,
        wanted: Extent,
    ) -> Result<Vec<Result<T, CallError>>, CallError> {
        let access = Access::within("list", kind, filter.namespace.as_deref());
        let collection = collection(kind, &access)?;
        let mut params = ListParams {
            label_selector: filter.labels.clone(),
            field_selector: filter.fields.clone(),
            limit: Some(PAGE_SIZE),
            ..ListParams::default()
        };
        let mut objects = Vec::new();
        loop {
            let request = match extent(kind, wanted) {
                Extent::Whole => collection.list(&params),
                Extent::Metadata => collection.list_metadata(&params),
            };
            let reply = self.send(&access, request).await?;
            let page: Page<'_> = decode(&access, &reply)?;
            objects.extend(page.items.into_iter().flatten().map(|item| decode(&access, item.get())));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// Sets an annotation, or removes it. Returns `false` if there is no such object.
    pub(crate) async fn annotate(
        &self,
        kind: &Kind,
        key: &Key,
        name: &str,
        value: Option<&str>,
    ) -> Result<bool, CallError> {
        let access = Access::to("patch", kind, key);
        let params = PatchParams {
            field_manager: Some(PROGRAM.into()),
            ..PatchParams::default()
        };
        let patch = Patch::Merge(serde_json::json!({"metadata": {"annotations": {name: value}}}));
        match self
            .send(
                &access,
                collection(kind, &access)?.patch_metadata(key.name(), &params, &patch),
            )
            .await
        {
            Err(error) if error.cause.is_not_found() => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// Creates an object in the user's namespace.
    pub(crate) async fn create(&self, kind: &Kind, object: &Value) -> Result<Object, CallError> {
        let access = Access::within("create", kind, Some(&self.namespace));
        let params = PostParams {
            field_manager: Some(PROGRAM.into()),
            ..PostParams::default()
        };
        let request = collection(kind, &access)?.create(&params, object.to_string().into());
        decode(&access, &self.send(&access, request).await?)
    }

    /// Deletes `object`, but no later namesake.
    pub(crate) async fn delete(&self, kind: &Kind, object: &Object) -> Result<(), CallError> {
        let access = Access::to("delete", kind, &object.key());
        let preconditions = Preconditions {
            uid: Some(object.metadata.uid.clone()),
            resource_version: None,
        };
        let params = DeleteParams::default().preconditions(preconditions);
        let request = collection(kind, &access)?.delete(&object.metadata.name, &params);
        self.send(&access, request).await.map(drop)
    }

    async fn send(&self, access: &Access, request: Built) -> Result<String, CallError> {
        let request = request.map_err(|error| access.failed(ApiError::Malformed(error.to_string())))?;
        let mut attempts = 1;
        loop {
            let cause = match timeout(DEADLINE, self.client.request_text(request.clone())).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(kube::Error::Api(status))) => ApiError::from(*status),
                Ok(Err(error)) => ApiError::unreachable(&error),
                Err(_) => ApiError::Unreachable(format!("timed out after {}", GoDuration::from(DEADLINE))),
            };
            if cause.code() != Some(429) || attempts == THROTTLED_ATTEMPTS {
                return Err(access.failed(cause));
            }
            sleep(Duration::from_secs(1)).await;
            attempts += 1;
        }
    }
}

/// Whatever a caller asks for, a Secret's values stay on the server.
fn extent(kind: &Kind, wanted: Extent) -> Extent {
    if kind.is::<k8s_openapi::api::core::v1::Secret>() {
        Extent::Metadata
    } else {
        wanted
    }
}

/// kube puts names into the URL as they are, and some come from objects that a tenant can write.
fn collection(kind: &Kind, access: &Access) -> Result<core::Request, CallError> {
    let namespace = access.namespace.as_deref();
    if namespace.is_none_or(is_dns_label) && access.name.as_deref().is_none_or(is_subdomain) {
        Ok(core::Request::new(kind.path(namespace)))
    } else {
        Err(access.failed(ApiError::Malformed("no object can have that name".into())))
    }
}

fn decode<'a, T: Deserialize<'a>>(access: &Access, json: &'a str) -> Result<T, CallError> {
    serde_json::from_str(json).map_err(|error| access.failed(ApiError::Undecodable(json_fault(&error))))
}
