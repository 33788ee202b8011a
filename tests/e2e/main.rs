//! The `host` binary against a real kube-apiserver. One test binary, since linking is slow.

mod authoring;
mod cli;
mod compiling;
mod controllers;
mod crashes;
mod dry_run;
mod faults;
mod fulfillment;
mod hypervisor_sync;
mod installers;
mod limits;
mod permissions;
mod powervs;
mod recordings;
mod registry;
mod releases;
mod secrets;
mod serve;
mod stand_in_kubelet;
mod support;
mod waits;
