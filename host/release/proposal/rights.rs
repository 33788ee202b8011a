//! Asks the server whether RBAC will let the caller write a proposal.
//!
//! One review lists the caller's rules in a namespace. What they do not cover is asked about by
//! itself, since another authoriser may allow it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Candidate, Standing,
    powers::Judged,
    refusals::{Ground, Refusals},
};
use crate::{
    base::{
        concurrent,
        error::{CallResult, Fault},
        format::json,
        remedy::Remedy,
        text::first_few,
    },
    gate::HostGate,
    k8s::{
        Op, Request, Target,
        powers::{self, Handout, Rule, Scope},
    },
    release::Release,
};

/// What the host sends in order to apply an object that may be absent.
pub(crate) const APPLY_NEEDS: &[&str] = &["get", "create", "patch"];
/// No binding lies here, so a review in it gives the rules that hold cluster-wide.
const NO_NAMESPACE: &str = "kubehost-no-such-namespace";

pub(super) struct Rights<'a> {
    host: &'a HostGate,
    pub is_unlimited: bool,
    /// `None` where the server would not say.
    rules: BTreeMap<Scope, Option<Vec<Rule>>>,
}

/// The verbs that one object needs.
struct Need<'a> {
    origin: &'a str,
    target: &'a Target,
    plural: &'a str,
    verbs: &'a [&'a str],
}

fn scope_of(target: &Target) -> Scope {
    target
        .namespace
        .clone()
        .map_or(Scope::Cluster, Scope::Namespace)
}

impl<'a> Rights<'a> {
    pub async fn of_caller(host: &'a HostGate) -> CallResult<Self> {
        let mut rights = Self {
            host,
            is_unlimited: false,
            rules: BTreeMap::new(),
        };
        let anything = Rule::one("*", "*", "*", None);
        rights.is_unlimited = rights.ask(&Scope::Cluster, &anything).await? == Some(true);
        Ok(rights)
    }

    /// Gives the review's status, or `None` if the server does not answer such questions.
    async fn review(&self, kind: &str, spec: Value) -> CallResult<Option<Value>> {
        let target = Target::kind("authorization.k8s.io/v1", kind, None);
        let question = json!({"apiVersion": target.api_version, "kind": kind, "spec": spec});
        match self
            .host
            .send(Request::new(Op::Review { question }, target))
            .await
        {
            Ok(mut reply) => Ok(Some(reply.object["status"].take())),
            Err(Fault::Api(error)) if matches!(error.code(), 403..=405) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    /// `rule` is about one verb on one resource.
    async fn ask(&self, scope: &Scope, rule: &Rule) -> CallResult<Option<bool>> {
        let attributes = json!({
            "namespace": if let Scope::Namespace(name) = scope { name } else { "" },
            "verb": rule.verbs.first(),
            "group": rule.groups.first(),
            "resource": rule.resources.first(),
            "name": rule.names.first(),
        });
        let spec = json!({"resourceAttributes": attributes});
        let status = self.review("SelfSubjectAccessReview", spec).await?;
        Ok(status.map(|status| status["allowed"] == true))
    }

    async fn rules_in(&self, scope: Scope) -> CallResult<(Scope, Option<Vec<Rule>>)> {
        let namespace = match &scope {
            Scope::Cluster => NO_NAMESPACE,
            Scope::Namespace(name) => name,
        };
        let spec = json!({"namespace": namespace});
        let Some(status) = self.review("SelfSubjectRulesReview", spec).await? else {
            return Ok((scope, None));
        };
        let mut rules = powers::own_rules(&json!({"rules": status["resourceRules"]}));
        rules.extend(powers::own_rules(
            &json!({"rules": status["nonResourceRules"]}),
        ));
        Ok((scope, Some(rules)))
    }

    async fn allows(&self, scope: &Scope, rule: &Rule) -> CallResult<Option<bool>> {
        match self.rules.get(scope) {
            Some(Some(held)) if rule.is_covered_by(held) => Ok(Some(true)),
            _ => self.ask(scope, rule).await,
        }
    }

    /// Refuses what RBAC would. Gives what could not be checked.
    pub async fn check(
        &mut self,
        release: &Release,
        candidates: &[Candidate],
        judged: &Judged,
        pruned: &[(Target, String)],
        refusals: &mut Refusals,
    ) -> CallResult<Vec<String>> {
        if self.is_unlimited {
            return Ok(Vec::new());
        }
        let needs = needs_of(candidates, pruned);
        for need in &needs {
            self.rules.insert(scope_of(need.target), None);
        }
        let reviews = self.rules.keys().map(|scope| self.rules_in(scope.clone()));
        self.rules = concurrent::all(reviews.collect())
            .await?
            .into_iter()
            .collect();

        let this = &*self;
        let mut answers = Vec::new();
        let checks = needs.iter().enumerate().map(async |(index, need)| {
            CallResult::Ok((index, need.origin, this.check_verbs(need).await?))
        });
        answers.extend(concurrent::all(checks.collect()).await?);
        answers.sort_by_key(|(index, ..)| *index);
        for (index, handout) in &judged.handouts {
            let candidate = &candidates[*index];
            answers.push((
                0,
                &candidate.origin,
                this.check_handout(candidate, handout).await?,
            ));
        }

        let mut unchecked = Vec::new();
        for (_, origin, answer) in answers {
            match answer {
                Answer::Allowed => {}
                Answer::Unknown(what) => unchecked.push(what),
                // A preview is often made by an account that may only read.
                Answer::Refused(why) if release.options.proposal.is_preview => {
                    unchecked.push(format!("a run by this account would stop: {why}"));
                }
                Answer::Refused(why) => {
                    refusals.add(Ground::Denial, origin, why);
                    refusals.advise(Remedy::GrantRoles);
                }
            }
        }
        Ok(unchecked)
    }

    async fn check_verbs(&self, need: &Need<'_>) -> CallResult<Answer> {
        let target = need.target;
        let mut missing = Vec::new();
        for verb in need.verbs {
            let rule = Rule::one(verb, target.group(), need.plural, target.name.as_deref());
            match self.allows(&scope_of(target), &rule).await? {
                Some(true) => {}
                Some(false) => missing.push(*verb),
                None => return Ok(Answer::Unknown(format!("whether RBAC allows {target}"))),
            }
        }
        if missing.is_empty() {
            return Ok(Answer::Allowed);
        }
        Ok(Answer::Refused(format!(
            "RBAC does not allow {} on {target}",
            missing.join(", ")
        )))
    }

    /// An access review misses this: nobody may grant rights that they do not hold.
    async fn check_handout(&self, candidate: &Candidate, handout: &Handout) -> CallResult<Answer> {
        let target = &candidate.target;
        let held = self.rules.get(&handout.scope).and_then(Option::as_ref);
        let mut missing = None;
        if let (Some(held), Some(granted)) = (held, &handout.rules) {
            let beyond = granted.iter().filter(|rule| !rule.is_covered_by(held));
            missing = Some(beyond.collect::<Vec<_>>());
        }
        if missing.as_ref().is_some_and(Vec::is_empty)
            || self.allows(&handout.scope, &handout.bypass).await? == Some(true)
            || self.changes_nothing(candidate).await?
        {
            return Ok(Answer::Allowed);
        }
        Ok(match missing {
            None => Answer::Unknown(format!("whether RBAC takes {target} for an escalation")),
            Some(missing) => Answer::Refused(format!(
                "RBAC does not allow {target}, as it grants rights that this account lacks: {}",
                first_few(missing, 3)
            )),
        })
    }

    /// The server does not check a write that changes nothing.
    async fn changes_nothing(&self, candidate: &Candidate) -> CallResult<bool> {
        if candidate.standing != Standing::Own {
            return Ok(false);
        }
        let live = self
            .host
            .find(Request::get(candidate.target.clone()))
            .await?;
        Ok(live.is_some_and(|live| json::contains(&live, &candidate.object)))
    }
}

enum Answer {
    Allowed,
    Refused(String),
    Unknown(String),
}

fn needs_of<'a>(candidates: &'a [Candidate], pruned: &'a [(Target, String)]) -> Vec<Need<'a>> {
    let mut needs = Vec::new();
    for candidate in candidates.iter().filter(|candidate| candidate.is_served) {
        let verbs: &[&str] = match candidate.standing {
            Standing::Shared => continue,
            _ if candidate.target.name.is_none() => &["create"],
            Standing::Absent | Standing::Unknown => APPLY_NEEDS,
            Standing::Own | Standing::Adopted => &["patch"],
        };
        needs.push(Need {
            origin: &candidate.origin,
            target: &candidate.target,
            plural: &candidate.resource.plural,
            verbs,
        });
    }
    for (target, plural) in pruned {
        needs.push(Need {
            origin: "",
            target,
            plural,
            verbs: &["delete"],
        });
    }
    needs
}
