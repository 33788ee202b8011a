//! What `host manifests` prints: the CRDs, the roles and the Deployment.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec},
        core::v1::{
            Capabilities, Container, ContainerPort, EmptyDirVolumeSource, EnvVar, HTTPGetAction,
            Namespace, PodSecurityContext, PodSpec, PodTemplateSpec, Probe, ResourceRequirements,
            SeccompProfile, SecurityContext, ServiceAccount, Volume, VolumeMount,
        },
        rbac::v1::{
            ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject,
        },
    },
    apimachinery::pkg::{
        api::resource::Quantity, apis::meta::v1::LabelSelector, util::intstr::IntOrString,
    },
};
use kube::api::ObjectMeta;
use serde_json::Value;

use super::resources::{self, GROUP};
use crate::base::format::json::value_of;

const HOME: &str = "kubehost-system";
const RBAC: &str = "rbac.authorization.k8s.io";
const PORT: i32 = 8080;

/// One set of replicas.
struct Installation<'a> {
    /// The one namespace that it serves, runs in and has rights in.
    only: Option<&'a str>,
    selector: Option<&'a str>,
    /// Of its Deployment and its service account.
    name: String,
}

pub(crate) fn objects(image: &str, only: Option<&str>, selector: Option<&str>) -> Vec<Value> {
    let name = match selector {
        Some(selector) => format!("kubehost-{}", super::shard_id(selector)),
        None => "kubehost".into(),
    };
    let installation = Installation {
        only,
        selector,
        name,
    };
    let mut objects = Vec::from(resources::definitions().map(value_of));
    objects.push(value_of(tenant_role()));
    if only.is_none() {
        objects.push(value_of(Namespace {
            metadata: named(HOME, None),
            ..Default::default()
        }));
    }
    objects.push(value_of(ServiceAccount {
        metadata: installation.metadata(),
        ..Default::default()
    }));
    objects.extend(installation.roles());
    objects.push(value_of(installation.deployment(image)));
    objects
}

fn named(name: &str, namespace: Option<&str>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: namespace.map(String::from),
        ..ObjectMeta::default()
    }
}

fn rule(group: &str, resource: &str, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        verbs: verbs.iter().map(ToString::to_string).collect(),
        ..PolicyRule::default()
    }
}

/// Lets the admins of a namespace manage its Automations.
fn tenant_role() -> ClusterRole {
    let verbs = [
        "get",
        "list",
        "watch",
        "create",
        "update",
        "patch",
        "delete",
        "deletecollection",
    ];
    let labels = [(format!("{RBAC}/aggregate-to-admin"), "true".into())];
    ClusterRole {
        metadata: ObjectMeta {
            labels: Some(labels.into()),
            ..named("kubehost-tenant", None)
        },
        rules: Some(vec![rule(GROUP, "automations", &verbs)]),
        aggregation_rule: None,
    }
}

impl Installation<'_> {
    fn home(&self) -> &str {
        self.only.unwrap_or(HOME)
    }

    fn metadata(&self) -> ObjectMeta {
        named(&self.name, Some(self.home()))
    }

    /// A ClusterRole and a Role, each with its binding.
    fn roles(&self) -> [Value; 4] {
        let mut cluster_wide = vec![
            PolicyRule {
                resource_names: self.only.map(|namespace| vec![namespace.into()]),
                ..rule("", "namespaces", &["list", "watch"])
            },
            rule(GROUP, "automationpolicies", &["list", "watch"]),
            rule(GROUP, "automationpolicies/status", &["patch"]),
        ];
        let mut at_home = vec![PolicyRule {
            resource_names: Some(vec![super::lease_name(self.selector)]),
            ..rule(
                "coordination.k8s.io",
                "leases",
                &["create", "delete", "get", "patch"],
            )
        }];
        let where_served = [
            rule("", "events", &["create"]),
            rule("", "serviceaccounts", &["impersonate"]),
            rule(GROUP, "automations", &["get", "list", "patch", "watch"]),
            rule(GROUP, "automations/status", &["patch"]),
        ];
        let mut name = self.name.clone();
        if let Some(namespace) = self.only {
            name = format!("{name}:{namespace}");
            at_home.extend(where_served);
        } else {
            cluster_wide.extend(where_served);
        }

        let subjects = Some(vec![Subject {
            kind: "ServiceAccount".into(),
            name: self.name.clone(),
            namespace: Some(self.home().into()),
            api_group: None,
        }]);
        let role_ref = |kind: &str| RoleRef {
            api_group: RBAC.into(),
            kind: kind.into(),
            name: name.clone(),
        };
        [
            value_of(ClusterRole {
                metadata: named(&name, None),
                rules: Some(cluster_wide),
                aggregation_rule: None,
            }),
            value_of(ClusterRoleBinding {
                metadata: named(&name, None),
                role_ref: role_ref("ClusterRole"),
                subjects: subjects.clone(),
            }),
            value_of(Role {
                metadata: named(&name, Some(self.home())),
                rules: Some(at_home),
            }),
            value_of(RoleBinding {
                metadata: named(&name, Some(self.home())),
                role_ref: role_ref("Role"),
                subjects,
            }),
        ]
    }

    fn deployment(&self, image: &str) -> Deployment {
        let labels = Some(BTreeMap::from([(
            "app.kubernetes.io/name".into(),
            self.name.clone(),
        )]));
        // No `run_as_user`: OpenShift assigns one, and refuses a Pod that names its own.
        let security = PodSecurityContext {
            run_as_non_root: Some(true),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..Default::default()
        };
        let cache = Volume {
            name: "cache".into(),
            empty_dir: Some(EmptyDirVolumeSource::default()),
            ..Default::default()
        };
        let pod = PodSpec {
            service_account_name: Some(self.name.clone()),
            security_context: Some(security),
            containers: vec![self.container(image)],
            volumes: Some(vec![cache]),
            ..Default::default()
        };
        let spec = DeploymentSpec {
            replicas: Some(2),
            selector: LabelSelector {
                match_labels: labels.clone(),
                match_expressions: None,
            },
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta {
                    labels,
                    ..Default::default()
                }),
                spec: Some(pod),
            },
            ..Default::default()
        };
        Deployment {
            metadata: self.metadata(),
            spec: Some(spec),
            status: None,
        }
    }

    fn container(&self, image: &str) -> Container {
        let mut args = vec!["serve".into(), format!("--listen=0.0.0.0:{PORT}")];
        if let Some(namespace) = self.only {
            args.push(format!("--namespace={namespace}"));
        }
        if let Some(selector) = self.selector {
            args.push(format!("--selector={selector}"));
        }
        let amount = |resource: &str, amount: &str| (resource.into(), Quantity(amount.into()));
        Container {
            name: "host".into(),
            image: Some(image.into()),
            args: Some(args),
            env: Some(vec![EnvVar {
                name: "KUBEHOST_CACHE_DIR".into(),
                value: Some("/cache".into()),
                value_from: None,
            }]),
            ports: Some(vec![ContainerPort {
                name: Some("http".into()),
                container_port: PORT,
                ..Default::default()
            }]),
            liveness_probe: Some(probe("/healthz")),
            readiness_probe: Some(probe("/readyz")),
            resources: Some(ResourceRequirements {
                requests: Some([amount("cpu", "100m"), amount("memory", "256Mi")].into()),
                limits: Some([amount("memory", "4Gi")].into()),
                claims: None,
            }),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                read_only_root_filesystem: Some(true),
                capabilities: Some(Capabilities {
                    drop: Some(vec!["ALL".into()]),
                    add: None,
                }),
                ..Default::default()
            }),
            volume_mounts: Some(vec![VolumeMount {
                name: "cache".into(),
                mount_path: "/cache".into(),
                ..Default::default()
            }]),
            ..Default::default()
        }
    }
}

fn probe(path: &str) -> Probe {
    let request = HTTPGetAction {
        path: Some(path.into()),
        port: IntOrString::String("http".into()),
        ..Default::default()
    };
    Probe {
        http_get: Some(request),
        ..Default::default()
    }
}
