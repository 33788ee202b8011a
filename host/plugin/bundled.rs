//! The plugins that ship in the binary, and the builds of them that earlier releases shipped.

macro_rules! bundle {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../guests/", $name, ".wasm")))),*]
    };
}

pub(super) static ALL: &[(&str, &[u8])] = bundle!(
    "fulfillment",
    "helm",
    "hypervisor-sync",
    "manifests",
    "operator",
    "powervs-machines",
    "servicemesh",
    "virtualization"
);

/// The tasks behind `host install`. A file or folder may well have such a name, and then it is meant.
pub(crate) const INSTALLERS: [&str; 3] = ["helm", "manifests", "operator"];

/// Names and SHA-256 digests. A build that was released stays trusted, so lines are only added.
const RELEASED: &[(&str, &str)] = &[
    (
        "fulfillment",
        "9ca3159a47267bb3172a239d563b3d92449ad87ab8e46590c4c332297568fe0d",
    ),
    (
        "hypervisor-sync",
        "e8f23de3963b5848bd096a158f536604a8c28b254f2827bb4c1238b45b6addb4",
    ),
    (
        "powervs-machines",
        "f19626ba11792ecbb264da10bdf0ec218518b4ae32ee70ba41423bf37894d165",
    ),
    (
        "servicemesh",
        "5800489de64d58ae2f52e3b3617ceb0abb5888e8d7e584b09c96981168247692",
    ),
    (
        "virtualization",
        "a9f03debe5aee7d0ecec75038866784d1c6d303bf159461630cdc7655d2010f1",
    ),
];

/// Whether a release shipped the component with this digest under this name.
pub(super) fn was_released(name: &str, digest: &str) -> bool {
    digest
        .strip_prefix("sha256:")
        .is_some_and(|hex| RELEASED.contains(&(name, hex)))
}
