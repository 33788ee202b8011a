//! The parts of a Node that its Hypervisor depends on.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    pub uid: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    addresses: Vec<Address>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    #[serde(rename = "type")]
    kind: String,
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    pub reason: String,
    pub message: String,
}

impl Node {
    pub fn internal_ip(&self) -> Option<&str> {
        let mut addresses = self.status.addresses.iter();
        let internal = addresses.find(|address| address.kind == "InternalIP")?;
        Some(&internal.address)
    }

    /// The first condition `Terminating`, if it is true.
    pub fn termination(&self) -> Option<&Condition> {
        let mut conditions = self.status.conditions.iter();
        let first = conditions.find(|condition| condition.kind == "Terminating");
        first.filter(|condition| condition.status == "True")
    }
}
