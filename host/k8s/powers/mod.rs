//! What written objects can do, whoever wrote them, worked out from their content.
//!
//! [`questions`] says what must be looked up to judge an object, and [`of`] judges it by the
//! answers. Both take an object as it is sent or as the server gives it back.

mod admission;
mod claim;
mod claim_templates;
mod default_roles;
mod exposure;
mod facts;
mod field;
mod handout;
mod held;
mod image;
mod namespace;
mod pod_security;
mod rbac;
mod references;
mod roles;
mod rule;
mod storage;
mod subject;
mod summary;
mod templates;
#[cfg(test)]
pub(crate) mod tests;

use serde::{Serialize, Serializer};
use serde_json::Value;

pub(crate) use claim::{Claim, Name, Unknown};
pub(crate) use claim_templates::{has_claim_templates, inherited_claims};
pub(crate) use exposure::{ServiceExposure, host_fits};
pub(crate) use facts::{Facts, Question};
use field::Field;
pub(crate) use handout::{Handout, bound_role, handout, own_rules};
pub(crate) use held::Held;
pub(crate) use image::{Image, ImagePattern};
pub(crate) use namespace::relaxation;
pub(crate) use pod_security::Level;
pub(crate) use rule::{Rule, Scope};
pub(crate) use summary::summary;

use super::Target;
use crate::base::format::json::Fields;

/// A kind of thing that objects can do. The worst come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Power {
    ClusterAdmin,
    AllSecrets,
    PodSecurity,
    HostStorage,
    Admission,
    Foreign,
    ServiceAccounts,
    Secrets,
    Volumes,
    Namespaces,
    Rbac,
    Exposure,
    Other,
    Images,
}

/// One thing that one object can do, and the field that makes it so.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub object: Target,
    pub field: String,
    pub claim: Claim,
}

impl Finding {
    pub fn power(&self) -> Power {
        self.claim.power()
    }

    /// The claim in words, on one line.
    pub fn detail(&self) -> String {
        summary::one_line(&self.claim.to_string())
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Entry<'a> {
            power: Power,
            object: &'a Target,
            field: &'a str,
            detail: String,
            #[serde(skip_serializing_if = "Option::is_none")]
            level: Option<Level>,
        }
        let entry = Entry {
            power: self.power(),
            object: &self.object,
            field: &self.field,
            detail: self.detail(),
            level: self.claim.level(),
        };
        entry.serialize(serializer)
    }
}

/// The findings on one object, as they are gathered.
struct Report {
    object: Target,
    findings: Vec<Finding>,
}

impl Report {
    fn add(&mut self, field: &str, claim: Claim) {
        self.findings.push(Finding {
            object: self.object.clone(),
            field: field.into(),
            claim,
        });
    }
}

/// What must be looked up to judge an object. Nothing is asked twice.
pub(crate) fn questions(object: &Value) -> Vec<Question> {
    let target = Target::of(object);
    let root = Field::root(object);
    let templates = templates::find(&target, &root);
    let mut questions = references::questions(&references::find(&target, &root, &templates));
    questions.extend(rbac::questions(&target, object));
    questions.extend(admission::bound_policy(&target, object).map(Question::Made));
    questions
}

/// All the powers of an object whose `metadata.namespace` is settled.
pub(crate) fn of(object: &Value, facts: &Facts) -> Vec<Finding> {
    let target = Target::of(object);
    let root = Field::root(object);
    let mut report = Report {
        object: target.clone(),
        findings: Vec::new(),
    };

    let templates = templates::find(&target, &root);
    for template in &templates {
        pod_security::judge(template, &mut report);
        image::judge(template, &mut report);
    }
    image::judge_openshift(&target, &root, &mut report);
    let references = references::find(&target, &root, &templates);
    references::judge(&references, facts, &mut report);

    let from_pods = report.findings.len();
    rbac::judge(&target, object, facts, &mut report);
    admission::judge(&target, &root, facts, &mut report);
    exposure::judge(&target, &root, &mut report);
    storage::judge(&target, &root, &mut report);
    namespace::judge_labels(&target, &root, &mut report);
    // A Pod template does not say all that an operator does with a custom resource.
    let is_described = report.findings.len() > from_pods;
    if !is_described && !is_ordinary(&target, object) {
        report.add("kind", Claim::Other(claim::OtherKind::of(&target)));
    }
    namespace::judge_place(&target, facts, &mut report);
    report.findings
}

/// The finding that an object is changed which the release did not make.
pub(crate) fn foreign(target: &Target) -> Finding {
    Finding {
        object: target.clone(),
        field: "metadata.name".into(),
        claim: Claim::Foreign,
    }
}

/// Whether no content of this kind can have a power that a key of a ceiling bounds.
pub(crate) fn is_inert(target: &Target) -> bool {
    target.is_scale()
        || matches!(
            target.group_kind(),
            (
                "",
                "ConfigMap" | "Endpoints" | "LimitRange" | "ResourceQuota"
            ) | ("" | "events.k8s.io", "Event")
                | ("autoscaling", "HorizontalPodAutoscaler" | "Scale")
                | ("coordination.k8s.io", "Lease")
                | ("discovery.k8s.io", "EndpointSlice")
                | ("networking.k8s.io", "NetworkPolicy" | "IngressClass")
                | ("policy", "PodDisruptionBudget")
                | ("scheduling.k8s.io", "PriorityClass")
        )
}

/// Whether this is of the kinds that any application has, and that do no more than they say.
fn is_ordinary(target: &Target, object: &Value) -> bool {
    match target.group_kind() {
        // With one of these, a machine joins the cluster as a node.
        ("", "Secret") => object.text("type") != "bootstrap.kubernetes.io/token",
        ("", "Service" | "ConfigMap" | "PersistentVolumeClaim" | "ServiceAccount")
        | ("autoscaling", "HorizontalPodAutoscaler" | "Scale")
        | ("policy", "PodDisruptionBudget") => true,
        _ => templates::template_path(target).is_some(),
    }
}
