//! An `EndpointPolicy` names the Unix socket at which a Service's Pods take their requests.

use super::{target, verdict::SpecValidator};
use crate::protojson::{Fault, Field};

pub(super) const VALIDATOR: SpecValidator = SpecValidator {
    kind: "EndpointPolicy",
    check,
};

/// The proxy reaches the socket through this folder of the kubelet.
const FOLDER: &str = "/var/lib/kubelet/pods/00000000-0000-0000-0000-000000000000/volumes/kubernetes.io~empty-dir/";
/// The address of a socket holds 108 bytes, the last of which is a NUL.
const ROOM: usize = 107 - FOLDER.len();

fn check(spec: &Field<'_>) -> Result<(), Fault> {
    let [target, socket] = spec.fields(["targetRef", "udsSocket"])?;
    let is_service = target::service(&target)?.is_some_and(|name| !name.is_empty());
    target.require(is_service, "the name of a Service, with that kind and the core group")?;

    let path = socket.text()?;
    let is_name = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']);
    let is_in_volume = path
        .split_once('/')
        .is_some_and(|(volume, file)| is_name(volume) && is_name(file));
    socket.require(is_in_volume, "the name of a volume, a slash, and the name of a file")?;
    socket.require(
        path.len() <= ROOM,
        &format!("at most {ROOM} bytes, or the socket's path on the node is too long"),
    )
}
