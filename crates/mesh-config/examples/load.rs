//! Reads a `mesh-config.yaml` as an agent would, and prints the settings that it would get.
//!
//! Usage: `load-mesh-config FILE`

use mesh_config::{Spec, api::CONFIG_FILE};

fn main() -> Result<(), String> {
    let path = std::env::args_os().nth(1).ok_or("usage: load-mesh-config FILE")?;
    print!(
        "{}",
        Spec::load(path).map_err(|error| error.to_string())?.render()[CONFIG_FILE]
    );
    Ok(())
}
