//! How large an object may be. Past a limit nothing is made for it, and what it has stays.

/// The members of one pool.
pub(crate) const MOST_REPLICAS: usize = 10_000;
/// The specs of one pool's members together, which etcd and our cache have to hold.
pub(crate) const MOST_POOL_MIB: usize = 64;
/// The volumes of one Sandbox.
pub(crate) const MOST_VOLUMES: usize = 256;
/// The variables that one claim adds.
pub(crate) const MOST_VARIABLES: usize = 1_000;
/// The fields and list items in the spec of a template or a claim.
pub(crate) const MOST_VALUES: usize = 5_000;
/// The same for a Sandbox, which has to hold what a template and a claim have together.
pub(crate) const MOST_SANDBOX_VALUES: usize = 12_000;
/// The files of one claim.
pub(crate) const MOST_FILES: usize = 256;
/// Their bytes together, which is all that a Secret holds.
pub(crate) const MOST_FILE_BYTES: usize = 1 << 20;
/// The Secrets that they come from, each of which is a read.
pub(crate) const MOST_SECRETS: usize = 16;
