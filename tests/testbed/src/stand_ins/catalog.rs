//! What the stand-in OLM can install. Every package has the same channels: `stable` holds version
//! 1, and a channel that is not named here holds version 2 as well.

use crate::crds;

/// Leads on to version 4, one version at a time.
pub const THREE_STEPS: &str = "three-steps";
/// The bundle of its version 2 is never done unpacking.
pub const SLOW_BUNDLE: &str = "slow-bundle";
/// The bundle of its version 2 fails to unpack.
pub const BROKEN_BUNDLE: &str = "broken-bundle";
/// The CSV of its version 2 stays in `Installing`.
pub const NEVER_READY: &str = "never-ready";
/// OLM v1 gives up on it.
pub const BLOCKED: &str = "blocked";
/// Does not exist.
pub const MISSING: &str = "missing";

pub(super) struct Package {
    name: &'static str,
    csv_prefix: &'static str,
    /// The API group of its CRDs.
    pub group: &'static str,
    pub needs_all_namespaces: bool,
}

const PACKAGES: &[Package] = &[
    Package {
        name: "servicemeshoperator3",
        csv_prefix: "servicemeshoperator3",
        group: crds::SAIL,
        needs_all_namespaces: true,
    },
    Package {
        name: "kiali-ossm",
        csv_prefix: "kiali-operator",
        group: crds::KIALI,
        needs_all_namespaces: true,
    },
    Package {
        name: "kubevirt-hyperconverged",
        csv_prefix: "kubevirt-hyperconverged-operator",
        group: crds::HYPER_CONVERGED,
        needs_all_namespaces: false,
    },
];

pub(super) fn find(name: &str) -> Option<&'static Package> {
    PACKAGES.iter().find(|package| package.name == name)
}

impl Package {
    /// The CSV that follows `installed` in a channel, or the channel's head if none is installed.
    pub fn next_csv(&self, channel: &str, installed: &str) -> Option<String> {
        let head = match channel {
            "stable" => 1,
            THREE_STEPS => 4,
            _ => 2,
        };
        let next = match installed.split_once(".v") {
            Some((_, version)) => version.split('.').next()?.parse::<u32>().ok()? + 1,
            None => head,
        };
        (next <= head).then(|| format!("{}.v{next}.0.0", self.csv_prefix))
    }
}
