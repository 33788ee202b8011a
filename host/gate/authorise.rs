//! Holds a request against the grants: once before anything is sent, and again when its kind's scope is known.

use std::time::Instant;

use serde_json::Value;

use super::{Actor, Gate, Op, Request, Resource, Target, validate};
use crate::{
    error::{ApiError, CallResult, Fault, reason},
    limits::Limit,
    permissions::{Access, Action, Extent, KubeVerb, Place, SecretVerb},
    text::{clip, json::Fields, names},
};

pub(super) fn is_reveal(request: &Request) -> bool {
    matches!(
        request.action,
        Some(Action::RevealInput | Action::Secret(SecretVerb::Reveal))
    )
}

impl Gate {
    fn access<'a>(
        &'a self,
        request: &'a Request,
        plural: Option<&'a str>,
        namespaced: bool,
    ) -> Access<'a> {
        let target = &request.target;
        let place = match (namespaced, target.all_namespaces) {
            (false, _) => Place::Cluster,
            (true, true) => Place::AllNamespaces,
            (true, false) => {
                Place::Namespace(target.namespace.as_deref().unwrap_or(self.namespace()))
            }
        };
        Access {
            plural,
            place,
            ..target.access(request.action())
        }
    }

    /// Without a resource, it is enough that the request would be allowed under either scope.
    fn verdict(&self, request: &Request, resource: Option<&Resource>) -> Result<(), &'static str> {
        if request.action == Some(Action::RevealInput) {
            return self.grants().check(&self.access(request, None, false));
        }
        validate::path(request)?;
        if self.actor != Actor::Plugin {
            return Ok(());
        }
        validate::content(request)?;
        let (grants, target) = (self.grants(), &request.target);
        if request.op.is_discovery() {
            let all = [
                Some(&grants.asked),
                grants.policy.as_ref().map(|policy| &policy.allow),
            ];
            let any_kind = matches!(request.op, Op::Version);
            let mentioned = |rules: &crate::permissions::Rules| {
                rules
                    .kube
                    .iter()
                    .any(|rule| any_kind || rule.is_about(target.group(), &target.kind))
            };
            return if all.into_iter().flatten().all(mentioned) {
                Ok(())
            } else {
                Err("it has no kube rule for this")
            };
        }
        let built_in = Resource::built_in(&target.api_version, &target.kind);
        match resource.or(built_in.as_ref()) {
            Some(resource) => {
                grants.check(&self.access(request, Some(&resource.plural), resource.namespaced))
            }
            None if self.asks_cluster_wide(request) => Ok(()),
            None => grants.check(&self.access(request, None, true)),
        }?;
        self.check_blocking_owners(request)
    }

    fn asks_cluster_wide(&self, request: &Request) -> bool {
        self.grants()
            .check(&self.access(request, None, false))
            .is_ok()
    }

    fn check_blocking_owners(&self, request: &Request) -> Result<(), &'static str> {
        let owners = request
            .op
            .body()
            .map_or(&[][..], |body| body["metadata"].items("ownerReferences"));
        let allowed = |owner: &Value| {
            let access = |namespaced| Access {
                action: Action::Kube(KubeVerb::Update),
                group: names::group_of(owner.text("apiVersion")),
                kind: owner.text("kind"),
                subresource: Some("finalizers"),
                name: Extent::One(owner.text("name")),
                ..self.access(request, None, namespaced)
            };
            [true, false]
                .into_iter()
                .any(|namespaced| self.grants().check(&access(namespaced)).is_ok())
        };
        if owners
            .iter()
            .filter(|owner| owner["blockOwnerDeletion"] == true)
            .all(allowed)
        {
            return Ok(());
        }
        Err("blockOwnerDeletion needs `update` on the owner's finalizers")
    }

    /// Whether the request would pass. Leaves no trace.
    pub fn permits(&self, request: &Request, resource: Option<&Resource>) -> bool {
        self.verdict(request, resource).is_ok()
    }

    /// Whether a deny rule stands against a request for a namespaced object.
    pub fn policy_forbids(&self, request: &Request) -> bool {
        self.grants()
            .policy
            .as_ref()
            .is_some_and(|policy| policy.deny.forbids(&self.access(request, None, true)))
    }

    /// Refuses a request, without asking the server anything.
    pub fn check(&self, request: &Request, resource: Option<&Resource>) -> CallResult<()> {
        self.verdict(request, resource)
            .map_err(|why| self.refuse(request, why))
    }

    /// Audits and words a refusal.
    pub fn refuse(&self, request: &Request, why: &str) -> Fault {
        // Its parts may have any length, and are about to be logged.
        let short = |text: &Option<String>| text.as_deref().map(|text| clip(text, 300));
        let given = &request.target;
        let target = Target {
            api_version: clip(&given.api_version, 300),
            kind: clip(&given.kind, 300),
            namespace: short(&given.namespace),
            name: short(&given.name),
            subresource: short(&given.subresource),
            all_namespaces: given.all_namespaces,
        };
        let request = Request {
            target,
            action: request.action,
            ..Request::new(request.op.without_body(), Target::default())
        };
        let what = match (request.action, &request.target.name) {
            (Some(Action::RevealInput), Some(pointer)) => {
                format!("reveal the secret input {pointer}")
            }
            _ => request.to_string(),
        };
        let fault = ApiError::new(
            reason::DENIED,
            format!("{} may not {what}\n{why}", self.setup().plugin),
        )
        .into();
        self.reporter().emit(crate::progress::Event::Denied);
        let noted = self.record(&request, Err(&fault), Instant::now());
        noted
            .and_then(|()| self.count(&self.meter.requests, Limit::Requests, 1))
            .map_or_else(Fault::Abort, |()| fault)
    }

    /// Checks and audits a call that the host answers itself.
    pub fn pass_locally(
        &self,
        request: &Request,
        resource: Option<&Resource>,
        outcome: &str,
    ) -> CallResult<()> {
        self.check(request, resource)?;
        self.count(&self.meter.requests, Limit::Requests, 1)?;
        Ok(self.record(request, Ok(outcome), Instant::now())?)
    }

    /// Authorises a request in full, and settles its namespace. The resource is `None` if the kind is not served.
    pub async fn admit(&self, request: Request) -> CallResult<(Request, Option<Resource>)> {
        self.check(&request, None)?;
        if request.op.is_discovery() {
            return Ok((request, None));
        }
        let resource = self.resolve(&request.target, request.patience).await?;
        let defined = || self.pretence()?.defined_resource(&request.target);
        let assumed = resource.clone().or_else(defined);
        Ok((self.settle(request, assumed.as_ref())?, resource))
    }

    /// The second half of [`Gate::admit`].
    pub fn settle(&self, mut request: Request, resource: Option<&Resource>) -> CallResult<Request> {
        self.check(&request, resource)?;
        let guess = || {
            request.target.namespace.is_some()
                || request.target.all_namespaces
                || !self.asks_cluster_wide(&request)
        };
        let namespaced = resource.map_or_else(guess, |resource| resource.namespaced);
        let target = &mut request.target;
        target.all_namespaces &= namespaced;
        let given = target.namespace.take();
        target.namespace = (namespaced && !target.all_namespaces)
            .then(|| given.unwrap_or_else(|| self.namespace().into()));
        if let Op::Create { object } | Op::Apply { object, .. } = &mut request.op {
            match &target.namespace {
                Some(namespace) => object.set_meta("namespace", namespace.as_str()),
                None => drop(object.take_meta("namespace")),
            }
        }
        Ok(request)
    }
}
