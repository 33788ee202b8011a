//! The Pod Security Standards, as version 1.34 of the API server enforces them.
//!
//! A field that fails at both levels is reported once, under the baseline check.

use std::{collections::BTreeSet, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Claim, Report, Unknown, field::Field, templates::Template};
use crate::base::format::json::{self, Fields};

/// A level of the Pod Security Standards. Each admits all that those before it admit.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Restricted,
    Baseline,
    Privileged,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(json::value_of(self).as_str().unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Check {
    AppArmor,
    BaselineCapabilities,
    BaselineSeccomp,
    HostNamespaces,
    HostPathVolumes,
    HostPorts,
    HostProbes,
    HostProcess,
    Privileged,
    ProcMount,
    SeLinux,
    Sysctls,
    PrivilegeEscalation,
    RestrictedCapabilities,
    RestrictedSeccomp,
    RunAsNonRoot,
    RunAsUser,
    VolumeTypes,
}

impl Check {
    /// The lowest level that admits a Pod which fails this check.
    pub fn needs(self) -> Level {
        match self {
            Self::PrivilegeEscalation
            | Self::RestrictedCapabilities
            | Self::RestrictedSeccomp
            | Self::RunAsNonRoot
            | Self::RunAsUser
            | Self::VolumeTypes => Level::Baseline,
            _ => Level::Privileged,
        }
    }

    /// What the API server calls a failure of it, so that one search finds both.
    pub fn name(self) -> &'static str {
        match self {
            Self::AppArmor => "forbidden AppArmor profile",
            Self::BaselineCapabilities => "non-default capabilities",
            Self::BaselineSeccomp | Self::RestrictedSeccomp => "seccompProfile",
            Self::HostNamespaces => "host namespaces",
            Self::HostPathVolumes => "hostPath volumes",
            Self::HostPorts => "hostPort",
            Self::HostProbes => "probe or lifecycle host",
            Self::HostProcess => "hostProcess",
            Self::Privileged => "privileged",
            Self::ProcMount => "procMount",
            Self::SeLinux => "seLinuxOptions",
            Self::Sysctls => "forbidden sysctls",
            Self::PrivilegeEscalation => "allowPrivilegeEscalation != false",
            Self::RestrictedCapabilities => "unrestricted capabilities",
            Self::RunAsNonRoot => "runAsNonRoot != true",
            Self::RunAsUser => "runAsUser=0",
            Self::VolumeTypes => "restricted volume types",
        }
    }
}

const DEFAULT_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const SAFE_SYSCTLS: &[&str] = &[
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];
const SELINUX_TYPES: &[&str] = &[
    "",
    "container_t",
    "container_engine_t",
    "container_init_t",
    "container_kvm_t",
];
const RESTRICTED_VOLUMES: &[&str] = &[
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
const HANDLERS: [&[&str]; 5] = [
    &["livenessProbe"],
    &["readinessProbe"],
    &["startupProbe"],
    &["lifecycle", "postStart"],
    &["lifecycle", "preStop"],
];
/// The seccomp annotations have no counterpart here: kubelets since 1.27 and the server's own
/// checks ignore them, so they neither confine a Pod nor free it.
const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

pub(super) fn judge(template: &Template<'_>, report: &mut Report) {
    if template.is_unread() {
        report.add(&template.spec.path, Claim::Unknown(Unknown::Content));
        return;
    }
    let mut checker = Checker {
        spec: &template.spec,
        pod_context: template.spec.get("securityContext"),
        report,
    };
    let annotated = checker.apparmor_annotations(&template.metadata);
    checker.pod();
    checker.volumes();
    for container in &template.containers {
        let context = container.get("securityContext");
        // The server copies the annotation to the field, and that is no second failure.
        if !annotated.contains(container.value.text("name")) {
            checker.profile(&context.get("appArmorProfile"), Check::AppArmor);
        }
        checker.shared_settings(&context);
        checker.container_settings(&context);
        checker.hardening(&context);
        checker.ports(container);
        checker.handlers(container);
    }
}

struct Checker<'a> {
    spec: &'a Field<'a>,
    pod_context: Field<'a>,
    report: &'a mut Report,
}

impl Checker<'_> {
    fn fail(&mut self, check: Check, field: &Field<'_>, value: impl Into<String>) {
        let value = value.into();
        self.report
            .add(&field.path, Claim::PodSecurity { check, value });
    }

    /// Gives the names of the containers whose annotation fails.
    fn apparmor_annotations<'m>(&mut self, metadata: &Field<'m>) -> BTreeSet<&'m str> {
        let mut failed = BTreeSet::new();
        for (key, annotation) in metadata.get("annotations").entries() {
            let Some(container) = key.strip_prefix(APPARMOR_ANNOTATION) else {
                continue;
            };
            let profile = annotation.text();
            if !matches!(profile, "" | "runtime/default") && !profile.starts_with("localhost/") {
                self.fail(Check::AppArmor, &annotation, profile);
                failed.insert(container);
            }
        }
        failed
    }

    fn pod(&mut self) {
        for key in ["hostNetwork", "hostPID", "hostIPC"] {
            let flag = self.spec.get(key);
            if flag.is_on() {
                self.fail(Check::HostNamespaces, &flag, key);
            }
        }
        let context = self.pod_context.clone();
        for sysctl in context.list("sysctls") {
            let name = sysctl.get("name");
            if !SAFE_SYSCTLS.contains(&name.text()) {
                self.fail(Check::Sysctls, &name, name.text());
            }
        }
        self.profile(&context.get("appArmorProfile"), Check::AppArmor);
        self.shared_settings(&context);
    }

    fn volumes(&mut self) {
        for volume in self.spec.list("volumes") {
            for (kind, source) in volume.entries() {
                if kind == "hostPath" {
                    self.fail(Check::HostPathVolumes, &source, source.value.text("path"));
                } else if kind != "name" && !RESTRICTED_VOLUMES.contains(&kind) {
                    self.fail(Check::VolumeTypes, &source, kind);
                }
            }
        }
    }

    /// An AppArmor or a seccomp profile.
    fn profile(&mut self, profile: &Field<'_>, check: Check) {
        let kind = profile.get("type");
        if profile.is_set() && !matches!(kind.text(), "RuntimeDefault" | "Localhost") {
            self.fail(check, &kind, kind.text());
        }
    }

    /// What the security contexts of Pods and of containers both have.
    fn shared_settings(&mut self, context: &Field<'_>) {
        self.profile(&context.get("seccompProfile"), Check::BaselineSeccomp);
        for (key, allowed) in [("type", SELINUX_TYPES), ("user", &[""]), ("role", &[""])] {
            let option = context.at(&["seLinuxOptions", key]);
            if !allowed.contains(&option.text()) {
                self.fail(Check::SeLinux, &option, format!("{key} {}", option.text()));
            }
        }
        let host_process = context.at(&["windowsOptions", "hostProcess"]);
        if host_process.is_on() {
            self.fail(Check::HostProcess, &host_process, "true");
        }
        let non_root = context.get("runAsNonRoot");
        if non_root.is_set() && *non_root.value != true {
            self.fail(Check::RunAsNonRoot, &non_root, "false");
        }
        let user = context.get("runAsUser");
        if user.value.as_f64() == Some(0.0) || user.text() == "0" {
            self.fail(Check::RunAsUser, &user, "root");
        }
    }

    fn container_settings(&mut self, context: &Field<'_>) {
        let privileged = context.get("privileged");
        if privileged.is_on() {
            self.fail(Check::Privileged, &privileged, "true");
        }
        let proc_mount = context.get("procMount");
        if proc_mount.is_set() && proc_mount.text() != "Default" {
            self.fail(Check::ProcMount, &proc_mount, proc_mount.text());
        }
        for capability in context.get("capabilities").list("add") {
            let name = capability.text();
            if !DEFAULT_CAPABILITIES.contains(&name) {
                self.fail(Check::BaselineCapabilities, &capability, name);
            } else if name != "NET_BIND_SERVICE" && !self.is_windows() {
                self.fail(Check::RestrictedCapabilities, &capability, name);
            }
        }
    }

    /// What a restricted container must say, or inherit from its Pod.
    fn hardening(&mut self, context: &Field<'_>) {
        let non_root = context.get("runAsNonRoot");
        if !non_root.is_set() && self.pod_context.value["runAsNonRoot"].is_null() {
            self.fail(Check::RunAsNonRoot, &non_root, "not set");
        }
        if self.is_windows() {
            return;
        }
        let escalation = context.get("allowPrivilegeEscalation");
        if *escalation.value != false {
            let value = if escalation.is_set() {
                "true"
            } else {
                "not set"
            };
            self.fail(Check::PrivilegeEscalation, &escalation, value);
        }
        let capabilities = context.get("capabilities");
        if !capabilities
            .value
            .items("drop")
            .iter()
            .any(|name| name == "ALL")
        {
            let drop = capabilities.get("drop");
            self.fail(Check::RestrictedCapabilities, &drop, "ALL is not dropped");
        }
        let seccomp = context.get("seccompProfile");
        if !seccomp.is_set() && self.pod_context.value["seccompProfile"].is_null() {
            self.fail(Check::RestrictedSeccomp, &seccomp, "not set");
        }
    }

    fn ports(&mut self, container: &Field<'_>) {
        let is_port = |field: &Field<'_>| field.is_set() && *field.value != 0;
        for port in container.list("ports") {
            let host_port = port.get("hostPort");
            let container_port = port.get("containerPort");
            if is_port(&host_port) {
                self.fail(Check::HostPorts, &host_port, host_port.value.to_string());
            } else if is_port(&container_port) && self.spec.get("hostNetwork").is_on() {
                // On the host's network, the server gives each port of a Pod the same host port.
                self.fail(
                    Check::HostPorts,
                    &host_port,
                    container_port.value.to_string(),
                );
            }
        }
    }

    fn handlers(&mut self, container: &Field<'_>) {
        for path in HANDLERS {
            let handler = container.at(path);
            for action in ["httpGet", "tcpSocket"] {
                let host = handler.value[action].text("host");
                if !host.is_empty() {
                    self.fail(Check::HostProbes, &handler.at(&[action, "host"]), host);
                }
            }
        }
    }

    fn is_windows(&self) -> bool {
        self.spec.value["os"].text("name") == "windows"
    }
}
