use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::core::ObjectMeta;

pub(crate) fn entry<'a>(secret: &'a Secret, name: &str) -> &'a [u8] {
    secret
        .data
        .as_ref()
        .and_then(|data| data.get(name))
        .map_or(&[], |bytes| &bytes.0)
}

pub(super) fn encoded(pem: String) -> ByteString {
    ByteString(pem.into_bytes())
}

pub(super) fn secret(metadata: ObjectMeta, entries: Vec<(&str, String)>) -> Secret {
    let data = entries.into_iter().map(|(file, pem)| (file.to_owned(), encoded(pem)));
    Secret {
        metadata,
        type_: Some("Opaque".to_owned()),
        data: Some(data.collect()),
        ..Secret::default()
    }
}
