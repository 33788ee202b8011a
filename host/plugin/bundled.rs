//! The plugins that ship in the binary.

macro_rules! bundle {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../guests/", $name, ".wasm")))),*]
    };
}

pub(super) static ALL: &[(&str, &[u8])] = bundle!(
    "fulfillment",
    "hypervisor-sync",
    "powervs-machines",
    "servicemesh",
    "virtualization"
);
