//! `podSecurity` against the server's PodSecurity admission, on generated Pods.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use super::{api, post};
use crate::{
    base::format::json::Fields,
    k8s::powers::{
        Claim, Finding, Level, of,
        pod_security::Check,
        tests::{facts, object},
    },
};

/// The names of the checks that fail at each of the two levels, which settles the Pod's level too.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Verdict {
    pub baseline: BTreeSet<String>,
    pub restricted: BTreeSet<String>,
}

impl Verdict {
    pub fn ours(object: &Value) -> Self {
        let mut verdict = Self::default();
        for check in failed_checks(&of(object, &facts(&[]))) {
            if check.needs() == Level::Privileged {
                verdict.baseline.insert(check.name().into());
            }
            // At `restricted`, the server runs these stricter checks in place of the others.
            let stricter = match check {
                Check::BaselineCapabilities => Check::RestrictedCapabilities,
                Check::HostPathVolumes => Check::VolumeTypes,
                other => other,
            };
            verdict.restricted.insert(stricter.name().into());
        }
        verdict
    }

    /// Fails with the server's reply if it refuses the Pod for another reason.
    pub fn servers(pod: &Value) -> Result<Self, Value> {
        Ok(Self {
            baseline: refusals(dry_run("baseline", pod))?,
            restricted: refusals(dry_run("restricted", pod))?,
        })
    }
}

fn failed_checks(findings: &[Finding]) -> Vec<Check> {
    let mut checks = Vec::new();
    for finding in findings {
        if let Claim::PodSecurity { check, .. } = finding.claim {
            checks.push(check);
        }
    }
    checks
}

fn dry_run(namespace: &str, pod: &Value) -> (u16, Value) {
    post(
        &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"),
        pod,
    )
}

/// The server lists them as `CHECK (DETAILS), CHECK (DETAILS)`.
fn refusals((code, reply): (u16, Value)) -> Result<BTreeSet<String>, Value> {
    if matches!(code, 200 | 201) {
        return Ok(BTreeSet::new());
    }
    let Some((_, list)) = reply.text("message").split_once(":latest\": ") else {
        return Err(reply);
    };
    let mut names = BTreeSet::new();
    for entry in list.split("), ") {
        let name = entry.split(" (").next().unwrap();
        names.insert(name.replace("AppArmor profiles", "AppArmor profile"));
    }
    Ok(names)
}

/// Merge patches for the spec of a restricted Pod. Some are harmless, to catch false alarms.
const SPEC_CHANGES: &str = "
- hostNetwork: true
- hostPID: true
- hostIPC: true
- {hostPID: false, hostUsers: false}
- volumes: [{name: v, hostPath: {path: /etc}}]
- volumes: [{name: v, nfs: {server: nfs.example, path: /}}, {name: w}]
- volumes: [{name: v, image: {reference: data}}, {name: w, emptyDir: {}}]
- volumes: [{name: v, csi: {driver: d}}, {name: w, secret: {secretName: s}}]
- volumes: [{name: v, persistentVolumeClaim: {claimName: c}}, {name: w, configMap: {name: c}}]
- securityContext: null
- securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}
- securityContext: {sysctls: [{name: net/ipv4/tcp_syncookies, value: '1'}]}
- securityContext:
    sysctls:
      - {name: kernel.shm_rmid_forced, value: '1'}
      - {name: net.ipv4.ip_local_port_range, value: '1'}
      - {name: net.ipv4.ip_local_reserved_ports, value: '1'}
      - {name: net.ipv4.ip_unprivileged_port_start, value: '1'}
      - {name: net.ipv4.ping_group_range, value: '1'}
      - {name: net.ipv4.tcp_fin_timeout, value: '1'}
      - {name: net.ipv4.tcp_keepalive_intvl, value: '1'}
      - {name: net.ipv4.tcp_keepalive_probes, value: '1'}
      - {name: net.ipv4.tcp_keepalive_time, value: '1'}
      - {name: net.ipv4.tcp_rmem, value: '1'}
      - {name: net.ipv4.tcp_syncookies, value: '1'}
      - {name: net.ipv4.tcp_wmem, value: '1'}
- {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}
- os: {name: windows}
  securityContext: {seccompProfile: null}
  initContainers: null
  containers: [{name: a, image: app}]
- {hostUsers: false, containers: [{name: a, image: app, securityContext: {procMount: Unmasked}}]}
- hostNetwork: true
  containers: [{name: a, image: app, ports: [{containerPort: 80}]}]
";

/// For the security context of the Pod, or of a container.
const CONTEXT_CHANGES: &str = "
- runAsNonRoot: false
- runAsNonRoot: true
- runAsNonRoot: null
- runAsUser: 0
- runAsUser: 1000
- seccompProfile: null
- seccompProfile: {type: Unconfined}
- seccompProfile: {type: Localhost, localhostProfile: p}
- appArmorProfile: {type: Unconfined}
- appArmorProfile: {type: RuntimeDefault}
- seLinuxOptions: {type: spc_t}
- seLinuxOptions: {type: container_engine_t, level: s0}
- seLinuxOptions: {type: container_kvm_t}
- seLinuxOptions: {user: root}
- seLinuxOptions: {role: sysadm_r}
- windowsOptions: {hostProcess: false}
";

const CONTAINER_CHANGES: &str = "
- securityContext: null
- securityContext: {privileged: true, allowPrivilegeEscalation: null}
- securityContext: {privileged: false, procMount: Default}
- securityContext: {allowPrivilegeEscalation: true}
- securityContext: {capabilities: {add: [NET_ADMIN]}}
- securityContext: {capabilities: {add: [CAP_CHOWN]}}
- securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}
- securityContext: {capabilities: {add: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL]}}
- securityContext: {capabilities: {add: [MKNOD, SETFCAP, SETGID, SETPCAP, SETUID, SYS_CHROOT]}}
- securityContext: {capabilities: {drop: [all]}}
- ports: [{containerPort: 80, hostPort: 80}]
- ports: [{containerPort: 81, hostPort: 0}]
- livenessProbe: {httpGet: {port: 80, host: a.example}}
- readinessProbe: {tcpSocket: {port: 80, host: a.example}}
- startupProbe: {httpGet: {port: 80, host: a.example}}
- startupProbe: {httpGet: {port: 80, host: ''}}
- lifecycle: {postStart: {httpGet: {port: 80, host: a.example}}}
- lifecycle: {preStop: {tcpSocket: {port: 80, host: a.example}}}
";

const ANNOTATION_CHANGES: &str = "
- container.apparmor.security.beta.kubernetes.io/a: unconfined
- container.apparmor.security.beta.kubernetes.io/a: runtime/default
- container.apparmor.security.beta.kubernetes.io/a: localhost/p
- container.seccomp.security.alpha.kubernetes.io/a: unconfined
- seccomp.security.alpha.kubernetes.io/pod: runtime/default
";

fn hardened(name: &str) -> Value {
    json!({
        "name": name,
        "image": "app",
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    })
}

fn restricted_pod() -> Value {
    // Only an init container that keeps running may have probes.
    let mut sidecar = hardened("b");
    sidecar["restartPolicy"] = "Always".into();
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "it", "annotations": {}},
        "spec": {
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [hardened("a")],
            "initContainers": [sidecar],
        },
    })
}

/// Each change by itself, then seeded mixtures. The server finds some of the mixtures invalid.
fn generated_pods() -> (Vec<Value>, Vec<Value>) {
    let mut changes = Vec::new();
    for (pointer, list) in [
        ("/spec", SPEC_CHANGES),
        ("/spec/securityContext", CONTEXT_CHANGES),
        ("/spec/containers/0/securityContext", CONTEXT_CHANGES),
        ("/spec/initContainers/0/securityContext", CONTEXT_CHANGES),
        ("/spec/containers/0", CONTAINER_CHANGES),
        ("/spec/initContainers/0", CONTAINER_CHANGES),
        ("/metadata/annotations", ANNOTATION_CHANGES),
    ] {
        for patch in object(list).as_array().unwrap() {
            changes.push((pointer, patch.clone()));
        }
    }
    let apply = |pod: &mut Value, index: usize| {
        let (pointer, patch) = &changes[index];
        if let Some(part) = pod.pointer_mut(pointer) {
            json_patch::merge(part, patch);
        }
    };
    let mut singles = vec![restricted_pod(); changes.len()];
    for (index, pod) in singles.iter_mut().enumerate() {
        apply(pod, index);
    }
    let mut random = StdRng::seed_from_u64(1);
    let mut mixtures = vec![restricted_pod(); 300];
    for pod in &mut mixtures {
        for _ in 0..random.random_range(2..7) {
            apply(pod, random.random_range(0..changes.len()));
        }
    }
    (singles, mixtures)
}

#[test]
fn each_check_agrees_with_the_servers() {
    let mut tripped = BTreeSet::new();
    for pod in generated_pods().0 {
        assert_eq!(Ok(Verdict::ours(&pod)), Verdict::servers(&pod), "{pod}");
        tripped.extend(failed_checks(&of(&pod, &facts(&[]))));
    }
    assert_eq!(tripped.len(), 18, "{tripped:?}");
}

#[test]
fn mixtures_of_settings_agree_with_the_server() {
    let mut compared = 0;
    for pod in generated_pods().1 {
        match Verdict::servers(&pod) {
            Ok(verdict) => {
                assert_eq!(Verdict::ours(&pod), verdict, "{pod}");
                compared += 1;
            }
            Err(reply) => assert_eq!(reply["reason"], "Invalid", "{reply}"),
        }
    }
    println!("{compared} valid mixtures");
    assert!(compared >= 250, "only {compared} Pods were valid");
}

#[test]
fn pod_has_the_same_powers_once_the_server_has_filled_it_in() {
    for mut pod in generated_pods().0 {
        pod["metadata"]["namespace"] = "privileged".into();
        let (code, stored) = dry_run("privileged", &pod);
        assert_eq!(code, 201, "{stored}");
        assert_eq!(of(&pod, &facts(&[])), of(&stored, &facts(&[])), "{pod}");
    }
}

#[test]
fn ephemeral_container_agrees_with_the_server() {
    let mut pod = restricted_pod();
    pod["metadata"] = json!({"name": "debugged", "namespace": "restricted"});
    api().apply(&pod);
    let debugger = json!({"name": "c", "image": "app", "securityContext": {"privileged": true}});
    let patch = json!({"spec": {"ephemeralContainers": [debugger]}});
    let path = format!("{}/ephemeralcontainers?dryRun=All", testbed::path_of(&pod));
    let reply = api().request("PATCH", &path, "application/merge-patch+json", &patch);
    json_patch::merge(&mut pod, &patch);
    let ours = Verdict::ours(&pod).restricted;
    assert!(ours.contains("privileged"));
    assert_eq!(Ok(ours), refusals(reply));
}
