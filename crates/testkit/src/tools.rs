use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Where `hack/tools` installs things.
pub(crate) fn cache() -> PathBuf {
    let from = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || from("XDG_CACHE_HOME").or_else(|| Some(from("HOME")?.join(".cache")));
    from("SEXTET_CACHE")
        .or_else(|| Some(user_cache()?.join("sextet")))
        .expect("set SEXTET_CACHE or HOME")
}

/// The path of a program from `KUBEBUILDER_ASSETS` or `hack/tools`. Panics if it is in neither.
pub fn tool(name: &str) -> PathBuf {
    let folders = env::var_os("KUBEBUILDER_ASSETS")
        .map(PathBuf::from)
        .into_iter()
        .chain([cache().join("bin")]);
    let found = folders.map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not installed; run hack/tools"))
}

/// Python, with the packages that `hack/tools` installs.
pub fn python() -> Command {
    let packages = cache().join("python");
    assert!(
        packages.is_dir(),
        "the Python packages are not installed; run hack/tools"
    );
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", packages).env("no_proxy", "*");
    command
}

/// The name and text of each file in `$SEXTET_SAMPLES/<controller>/samples`: manifests from the
/// project that the controller stands in for, which are not part of this one.
pub fn samples(controller: &str) -> Vec<(String, String)> {
    let folder = PathBuf::from(env::var_os("SEXTET_SAMPLES").expect("set SEXTET_SAMPLES"))
        .join(controller)
        .join("samples");
    let read = |file: fs::DirEntry| {
        (
            file.file_name().into_string().unwrap(),
            fs::read_to_string(file.path()).unwrap(),
        )
    };
    let mut samples: Vec<(String, String)> = fs::read_dir(&folder).unwrap().flatten().map(read).collect();
    assert!(!samples.is_empty(), "{} is empty", folder.display());
    samples.sort();
    samples
}

/// A command that runs one of the workspace's examples, which is built first if need be.
/// `SEXTET_EXAMPLES` names a folder to take it from instead.
pub fn example(name: &str) -> Command {
    if let Some(folder) = env::var_os("SEXTET_EXAMPLES") {
        return Command::new(PathBuf::from(folder).join(name));
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--workspace", "--quiet", "--example", name])
        .current_dir(repository());
    // Some build scripts would run again on seeing what cargo has set for this test.
    for (variable, _) in
        env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(variable);
    }
    assert!(cargo.status().unwrap().success(), "cannot build the example {name}");
    Command::new(
        env::current_exe()
            .unwrap()
            .ancestors()
            .nth(2)
            .unwrap()
            .join("examples")
            .join(name),
    )
}
