# Shared by the scripts in this folder.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export SEXTET_CACHE="${SEXTET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sextet}"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$SEXTET_CACHE/target}"

# Checkouts share that folder, and cargo goes by file times: it would take another's build, with its
# code and paths, for ours. Every crate depends on one of these two.
if [[ ! $SEXTET_CACHE/checkout -ef . ]]; then
  [[ ! -L $SEXTET_CACHE/checkout ]] || touch crates/{kube-utils,testkit}/src/lib.rs
  mkdir -p "$SEXTET_CACHE"
  ln -sfn "$PWD" "$SEXTET_CACHE/checkout"
fi

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

need() { have "$1" || die "$1 is needed: $2"; }

# Prints the name of each controller.
controllers() {
  local values
  for values in charts/*/values.yaml; do
    basename "${values%/values.yaml}"
  done
}

# Without testkit's default feature, tokio's pausable clock, which must not end up in the product.
build_release() { cargo build --workspace --exclude sextet-testkit --locked --release "$@"; }

# build_controllers [NAME...]: builds them, or all, as they are shipped, and exports the folder as
# SEXTET_BINARIES. SEXTET_PROFILE=dev is quicker, and much larger.
build_controllers() {
  local name targets=() names=("$@")
  need cargo "see https://rustup.rs"
  (($#)) || mapfile -t names < <(controllers)
  for name in "${names[@]}"; do
    [[ -f charts/$name/values.yaml ]] || die "no such controller: $name; there are $(controllers | xargs)"
    targets+=(--bin "$name")
  done
  say "building ${names[*]}"
  if [[ ${SEXTET_PROFILE:-release} == dev ]]; then
    cargo build --workspace --locked "${targets[@]}"
    export SEXTET_BINARIES="$CARGO_TARGET_DIR/debug"
  else
    build_release "${targets[@]}"
    export SEXTET_BINARIES="$CARGO_TARGET_DIR/release"
  fi
}

# Prints those arguments that are not flags.
operands() {
  local arg
  for arg in "$@"; do
    [[ $arg == -* ]] || echo "$arg"
  done
}

need_root() {
  ((EUID == 0)) || die "a real node needs root, for namespaces, mounts and cgroups; docs/testing.md shows how to use sudo or another cluster"
}
