//! The service accounts, Secrets and claims that an object gets at by naming them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Claim, Facts, Name, Question, Report, Unknown,
    claim::AccountUse,
    field::Field,
    subject::{Subject, subjects},
    templates::Template,
};
use crate::{
    base::format::json::Fields,
    k8s::{Target, kinds},
};

/// Where the Pods of a cluster-scoped resource run is up to its operator.
const ANY_NAMESPACE: &str = "*";
const DEFAULT_ACCOUNT: &str = "default";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Account,
    /// An account, of which the object is a token.
    Token,
    Secret,
    Claim,
}

pub(super) struct Reference {
    kind: Kind,
    name: Name,
    field: String,
}

impl Reference {
    /// The object named, if it matters who made it.
    fn target(&self) -> Option<Target> {
        let kind = match self.kind {
            _ if self.name.namespace == ANY_NAMESPACE => return None,
            Kind::Account if self.name.name != DEFAULT_ACCOUNT => "ServiceAccount",
            Kind::Secret if !self.name.is_revision() => "Secret",
            Kind::Claim => "PersistentVolumeClaim",
            _ => return None,
        };
        Some(Target::kind("v1", kind, Some(&self.name.namespace)).named(&self.name.name))
    }
}

pub(super) fn find(target: &Target, root: &Field<'_>, pods: &[Template<'_>]) -> Vec<Reference> {
    let mut finder = Finder {
        namespace: target.namespace.as_deref().unwrap_or(ANY_NAMESPACE),
        found: Vec::new(),
    };
    for template in pods {
        finder.template(template);
    }
    let spec = root.get("spec");
    match target.group_kind() {
        // The server gives these to each Pod of the account that has none of its own.
        ("", "ServiceAccount") => finder.pull_secrets(root),
        ("", "Secret") if root.value.text("type") == "kubernetes.io/service-account-token" => {
            let path = [
                "metadata",
                "annotations",
                "kubernetes.io/service-account.name",
            ];
            finder.add(Kind::Token, &root.at(&path));
        }
        ("", "PersistentVolumeClaim") => finder.cloned_claim(&spec),
        ("", "PersistentVolume") => finder.persistent_volume(&spec),
        ("apps", "StatefulSet") => {
            for claim in spec.list("volumeClaimTemplates") {
                finder.cloned_claim(&claim.get("spec"));
            }
        }
        ("apps.openshift.io", "DeploymentConfig") => finder.strategy(&spec.get("strategy")),
        _ => {}
    }
    finder.found
}

struct Finder<'a> {
    namespace: &'a str,
    found: Vec<Reference>,
}

impl Finder<'_> {
    fn add(&mut self, kind: Kind, name: &Field<'_>) {
        self.add_in(kind, "", name.text(), &name.path);
    }

    /// An empty namespace is the object's own.
    fn add_in(&mut self, kind: Kind, namespace: &str, name: &str, field: &str) {
        if name.is_empty() {
            return;
        }
        let namespace = if namespace.is_empty() {
            self.namespace
        } else {
            namespace
        };
        self.found.push(Reference {
            kind,
            name: Name {
                namespace: namespace.into(),
                name: name.into(),
            },
            field: field.into(),
        });
    }

    fn template(&mut self, template: &Template<'_>) {
        let spec = &template.spec;
        // The server fills in each spelling from the other, so the finding always has the new one.
        let field = spec.get("serviceAccountName");
        let spellings = [field.text(), spec.value.text("serviceAccount")];
        let account = spellings.into_iter().find(|name| !name.is_empty());
        self.add_in(
            Kind::Account,
            "",
            account.unwrap_or(DEFAULT_ACCOUNT),
            &field.path,
        );

        self.pull_secrets(spec);
        for container in &template.containers {
            self.variables(container, "env");
            for source in container.list("envFrom") {
                self.add(Kind::Secret, &source.at(&["secretRef", "name"]));
            }
        }
        for volume in spec.list("volumes") {
            for (kind, source) in volume.entries() {
                self.volume_source(kind, &source);
            }
        }
    }

    fn pull_secrets(&mut self, holder: &Field<'_>) {
        for secret in holder.list("imagePullSecrets") {
            self.add(Kind::Secret, &secret.get("name"));
        }
    }

    fn variables(&mut self, holder: &Field<'_>, key: &str) {
        for variable in holder.list(key) {
            self.add(
                Kind::Secret,
                &variable.at(&["valueFrom", "secretKeyRef", "name"]),
            );
        }
    }

    fn volume_source(&mut self, kind: &str, source: &Field<'_>) {
        match kind {
            "secret" | "azureFile" => self.add(Kind::Secret, &source.get("secretName")),
            "csi" => self.add(Kind::Secret, &source.at(&["nodePublishSecretRef", "name"])),
            "projected" => {
                for part in source.list("sources") {
                    self.add(Kind::Secret, &part.at(&["secret", "name"]));
                }
            }
            "persistentVolumeClaim" => self.add(Kind::Claim, &source.get("claimName")),
            "ephemeral" => self.cloned_claim(&source.at(&["volumeClaimTemplate", "spec"])),
            // All the other plugins that log in to their storage spell it alike.
            _ => self.add(Kind::Secret, &source.at(&["secretRef", "name"])),
        }
    }

    /// A clone has all the data of the claim that it is made from.
    fn cloned_claim(&mut self, spec: &Field<'_>) {
        // The server fills in each of the two from the other.
        let field = spec.get("dataSource");
        let sources = [&spec.value["dataSourceRef"], field.value];
        let is_claim = |source: &&serde_json::Value| source.text("kind") == "PersistentVolumeClaim";
        if let Some(source) = sources.into_iter().find(is_claim) {
            self.add_in(
                Kind::Claim,
                source.text("namespace"),
                source.text("name"),
                &field.path,
            );
        }
    }

    /// Its driver is handed Secrets from any namespace.
    fn persistent_volume(&mut self, spec: &Field<'_>) {
        for (_, source) in spec.entries() {
            for (key, field) in source.entries() {
                if key == "secretName" {
                    let namespace = source.value.text("secretNamespace");
                    self.add_in(Kind::Secret, namespace, field.text(), &field.path);
                } else if key == "secretRef" || key.ends_with("SecretRef") {
                    let namespace = field.value.text("namespace");
                    self.add_in(
                        Kind::Secret,
                        namespace,
                        field.value.text("name"),
                        &field.path,
                    );
                }
            }
        }
    }

    /// The Pods that roll out a DeploymentConfig.
    fn strategy(&mut self, strategy: &Field<'_>) {
        let custom = strategy.get("customParams");
        if custom.is_set() {
            self.add_in(Kind::Account, "", "deployer", &custom.path);
            self.variables(&custom, "environment");
        }
        for parameters in ["recreateParams", "rollingParams"] {
            for hook in ["pre", "mid", "post"] {
                self.variables(&strategy.at(&[parameters, hook, "execNewPod"]), "env");
            }
        }
    }
}

pub(super) fn questions(references: &[Reference]) -> Vec<Question> {
    let mut questions = Vec::new();
    let mut asked = BTreeSet::new();
    let mut has_account = false;
    for reference in references {
        if let Some(target) = reference.target()
            && asked.insert((reference.kind, &reference.name))
        {
            has_account |= reference.kind == Kind::Account;
            questions.push(Question::Made(target));
        }
    }
    if has_account {
        // A RoleBinding in any namespace can name it.
        questions.push(Question::RoleBindings { namespace: None });
        questions.push(Question::ClusterRoleBindings);
    }
    questions
}

pub(super) fn judge(references: &[Reference], facts: &Facts, report: &mut Report) {
    let mut bound = None;
    for reference in references {
        let name = reference.name.clone();
        let is_made = reference
            .target()
            .is_some_and(|target| facts.made.contains(&target.identity()));
        let claim = match reference.kind {
            Kind::Token => Some(Claim::ServiceAccount {
                account: name,
                why: AccountUse::Token,
            }),
            Kind::Secret => (!is_made).then_some(Claim::Secret(name)),
            Kind::Claim => (!is_made).then_some(Claim::Volume(name)),
            Kind::Account => {
                let bound = bound.get_or_insert_with(|| bound_by_others(facts));
                account_claim(name, is_made, bound, facts)
            }
        };
        if let Some(claim) = claim {
            report.add(&reference.field, claim);
        }
    }
}

fn account_claim(
    account: Name,
    is_made: bool,
    bound: &BTreeMap<Subject, Target>,
    facts: &Facts,
) -> Option<Claim> {
    let is_default = account.name == DEFAULT_ACCOUNT;
    if !is_made && !is_default {
        return Some(Claim::ServiceAccount {
            account,
            why: AccountUse::NotMade,
        });
    }
    let mut binding = bound.get(&Subject::Account(account.clone()));
    if !is_default {
        let group = Subject::Group(format!("system:serviceaccounts:{}", account.namespace));
        binding = binding.or(bound.get(&group));
    }
    if let Some(binding) = binding {
        let why = AccountUse::Bound(binding.clone());
        return Some(Claim::ServiceAccount { account, why });
    }
    // No bindings are asked for on behalf of `default`, so none are missing.
    (!is_default && !facts.all_bindings).then_some(Claim::Unknown(Unknown::Bindings(account)))
}

/// Each subject of a binding that the release did not make, with the first such binding.
fn bound_by_others(facts: &Facts) -> BTreeMap<Subject, Target> {
    let mut bound = BTreeMap::new();
    for binding in &facts.bindings {
        let target = Target::of(binding);
        let mut identity = target.identity();
        let mut is_made = facts.made.contains(&identity);
        if let Some((group, _)) = kinds::twin(&identity.group, &identity.kind) {
            identity.group = group.into();
            is_made |= facts.made.contains(&identity);
        }
        if is_made {
            continue;
        }
        for subject in subjects(binding) {
            bound.entry(subject).or_insert_with(|| target.clone());
        }
    }
    bound
}
