//! The parts of an install-config that matter here, with the installer's defaults and validation.

use kubehost_sdk::{manifest::Schema, prelude::*};

const LONGEST_CLUSTER_ID: usize = 27;
/// Far more than any control plane has; it only stops a slip from exhausting memory.
const MOST_REPLICAS: i64 = 1000;
const KNOWN_SYSTEMS: [&str; 4] = ["s922", "e880", "e980", "s1022"];

#[derive(Input)]
#[input(open)]
pub struct InstallConfig {
    /// The infrastructure ID that every name starts with.
    #[input(rename = "clusterID")]
    pub cluster_id: String,
    /// The workspace's name, where no GUID is given. Default: CLUSTERID-iaas.
    pub service_instance_name: Option<String>,
    /// Also apply the manifests.
    #[input(default = false)]
    pub apply: bool,
    platform: Platform,
    control_plane: Option<ControlPlane>,
    /// Never reaches the plugin.
    #[expect(dead_code, reason = "declaring it is what keeps it out")]
    pull_secret: secret::Unused,
}

#[derive(Input)]
#[input(open)]
struct Platform {
    powervs: PowerVs,
}

#[derive(Input)]
#[input(open)]
struct PowerVs {
    region: Option<String>,
    /// The workspace's UUID.
    #[input(rename = "serviceInstanceGUID")]
    guid: Option<String>,
    /// Its name up to OpenShift 4.14.
    #[input(rename = "serviceInstanceID")]
    old_guid: Option<String>,
    default_machine_platform: Option<Size>,
}

#[derive(Input)]
#[input(open)]
struct ControlPlane {
    /// Default: 3.
    replicas: Option<i64>,
    platform: Option<PoolPlatform>,
}

struct PoolPlatform {
    powervs: Option<Size>,
    other: Option<String>,
}

impl Input for PoolPlatform {
    const SCHEMA: Schema = Schema::Object {
        fields: &[kubehost_sdk::manifest::Field::of::<Option<Size>>(
            "powervs", "", "",
        )],
        open: true,
    };

    fn decode(value: Value) -> Result<Self> {
        let mut platforms = Map::decode(value)?;
        let powervs = Input::decode(platforms.remove("powervs").unwrap_or_default())?;
        Ok(Self {
            powervs,
            other: platforms
                .into_iter()
                .find(|(_, settings)| !settings.is_null())
                .map(|(name, _)| name),
        })
    }
}

#[derive(Input)]
#[input(open)]
struct Size {
    /// Default: s922, or s1022 in the region mad.
    sys_type: Option<String>,
    /// Shared (the default), Capped or Dedicated.
    proc_type: Option<String>,
    /// In steps of 0.25. Default: 0.5.
    processors: Option<Value>,
    /// Default: 32.
    #[input(rename = "memoryGiB")]
    memory_gib: Option<i64>,
}

/// The control plane, merged and valid.
#[derive(Debug, PartialEq)]
pub struct Pool {
    pub replicas: i64,
    pub system: String,
    pub processor_type: String,
    /// An integer or a string, as given.
    pub processors: Value,
    pub memory_gib: i64,
    pub guid: Option<String>,
}

fn demand(holds: bool, problem: impl Into<String>) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::invalid_input(problem))
    }
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

impl InstallConfig {
    pub fn pool(&self) -> Result<Pool> {
        let id = &self.cluster_id;
        let powervs = &self.platform.powervs;
        let plane = self.control_plane.as_ref();
        let is_name = id
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && id.trim_matches('-') == id;
        let rule = format!(
            "clusterID must be 1 to {LONGEST_CLUSTER_ID} lower-case letters, digits and inner \
             hyphens"
        );
        demand(
            is_name && (1..=LONGEST_CLUSTER_ID).contains(&id.len()),
            rule,
        )?;
        let platform = plane.and_then(|plane| plane.platform.as_ref());
        if let Some(other) = platform.and_then(|platform| platform.other.as_ref()) {
            return Err(Error::invalid_input(format!(
                "non-Power VS machine-pool: {other:?}"
            )));
        }
        let guid = given(&powervs.guid);
        let old_guid = given(&powervs.old_guid);
        demand(
            guid.is_none() || old_guid.is_none() || guid == old_guid,
            "serviceInstanceGUID and serviceInstanceID differ; give one",
        )?;

        let sizes = || {
            platform
                .and_then(|platform| platform.powervs.as_ref())
                .into_iter()
                .chain(&powervs.default_machine_platform)
        };
        let is_set = |value: &Value| value.as_f64() != Some(0.0) && value != "";
        let usual_system = if powervs.region.as_deref() == Some("mad") {
            "s1022"
        } else {
            "s922"
        };
        let pool = Pool {
            replicas: plane.and_then(|plane| plane.replicas).unwrap_or(3),
            system: sizes()
                .find_map(|size| given(&size.sys_type))
                .unwrap_or(usual_system.into()),
            processor_type: sizes()
                .find_map(|size| given(&size.proc_type))
                .unwrap_or("Shared".into()),
            processors: match sizes().find_map(|size| size.processors.clone().filter(is_set)) {
                // Kubernetes takes an integer or a string here, and no other number.
                Some(Value::Number(number)) if number.is_f64() => number.to_string().into(),
                other => other.unwrap_or("0.5".into()),
            },
            memory_gib: sizes()
                .find_map(|size| size.memory_gib.filter(|memory| *memory != 0))
                .unwrap_or(32),
            guid: guid.or(old_guid),
        };
        pool.validate().map(|()| pool)
    }
}

impl Pool {
    fn validate(&self) -> Result<()> {
        let system = self.system.as_str();
        let kind = self.processor_type.as_str();
        let (most_processors, most_memory) = match system {
            "s922" => (15, 942),
            "e980" => (143, 15307),
            _ => (i64::from(i32::MAX), i64::from(i32::MAX)),
        };
        demand(
            (1..=MOST_REPLICAS).contains(&self.replicas),
            format!("controlPlane.replicas must be 1 to {MOST_REPLICAS}"),
        )?;
        demand(
            matches!(kind, "Shared" | "Capped" | "Dedicated"),
            format!("procType must be Shared, Capped or Dedicated, not {kind:?}"),
        )?;
        demand(
            (4..=most_memory).contains(&self.memory_gib),
            format!("memoryGiB must be 4 to {most_memory} on {system}"),
        )?;
        let quarters = quarters(&self.processors)
            .ok_or_else(|| Error::invalid_input("processors must be a number in steps of 0.25"))?;
        let (least, fewest) = if kind == "Dedicated" {
            ("1", 4)
        } else {
            ("0.5", 2)
        };
        let range = format!(
            "processors must be {least} to {most_processors} for {kind} on {system}, not {}",
            self.processors
        );
        demand((fewest..=most_processors * 4).contains(&quarters), range)?;
        let is_uuid = |guid: &String| {
            guid.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && guid
                    .bytes()
                    .all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
        };
        demand(
            self.guid.iter().all(is_uuid),
            "serviceInstanceGUID must be a UUID",
        )
    }

    pub fn warning(&self) -> Option<String> {
        let is_new = !KNOWN_SYSTEMS.contains(&self.system.as_str());
        is_new.then(|| {
            format!(
                "sysType {} is not one of {}; an older IBMPowerVSMachine CRD refuses it",
                self.system,
                KNOWN_SYSTEMS.join(", ")
            )
        })
    }
}

/// Exact, where floating point would not be.
fn quarters(processors: &Value) -> Option<i64> {
    let Some(text) = processors.as_str() else {
        return processors.as_i64()?.checked_mul(4);
    };
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = ["", "25", "5", "75"]
        .iter()
        .position(|quarter| *quarter == fraction.trim_end_matches('0'))?;
    let whole = if whole.is_empty() {
        0
    } else {
        whole
            .parse::<u32>()
            .ok()
            .filter(|_| !whole.starts_with('+'))?
    };
    Some(i64::from(whole) * 4 + fraction as i64)
}
