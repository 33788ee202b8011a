//! Asks before a CRD is changed in a way that loses what stored objects hold.

use super::{Candidate, Standing};
use crate::{
    base::{
        concurrent,
        error::{CallResult, Error, optional},
        format::json::Fields,
        remedy::Remedy,
        text::{count, first_few},
    },
    k8s::{Op, Request, Selectors, Target, definition, kinds},
    release::Release,
};

const PAGE: u32 = 200;

impl Release {
    pub(super) async fn check_data_loss(&self, candidates: &[Candidate]) -> CallResult<()> {
        let mut checks = Vec::new();
        for candidate in candidates {
            let exists = matches!(candidate.standing, Standing::Own | Standing::Adopted);
            if exists && candidate.target.group_kind() == kinds::CRD {
                checks.push(self.losses_by(candidate));
            }
        }
        let mut losses: Vec<String> = concurrent::all(checks)
            .await?
            .into_iter()
            .flatten()
            .collect();
        if losses.is_empty() {
            return Ok(());
        }
        losses.sort();
        let facts = losses.join("\n");
        let is_preview = self.options.proposal.is_preview;
        let question = format!("this loses data:\n{facts}\nGo ahead?");
        if !is_preview && !self.options.consent.obtain(question).await {
            let error = Error::denied("nothing was written, as this would lose data");
            return Err(error.hint(facts).remedy(Remedy::ConsentToLoss).into());
        }
        for loss in losses {
            self.reporter().warn(format!("data loss: {loss}"));
        }
        Ok(())
    }

    async fn losses_by(&self, candidate: &Candidate) -> CallResult<Vec<String>> {
        let crd = &candidate.target;
        let Some(live) = self.host.find(Request::get(crd.clone())).await? else {
            return Ok(Vec::new());
        };
        let dropped = definition::dropped(&live, &candidate.object);
        let version = definition::readable_version(&live);
        let Some(version) = version.filter(|_| dropped != definition::Dropped::default()) else {
            return Ok(Vec::new());
        };
        let api_version = format!("{}/{}", live["spec"].text("group"), version.text("name"));
        let all = Target {
            all_namespaces: true,
            ..Target::kind(&api_version, live["spec"]["names"].text("kind"), None)
        };
        let list = Request::new(Op::list(Selectors::default(), PAGE), all);
        let uses = |object| {
            let is_set = dropped.fields.iter().map(|field| field.is_set_in(&object));
            (Target::of(&object), is_set.collect::<Vec<bool>>())
        };
        let stored = match optional(self.host.list_all(list, uses).await) {
            Err(fault) if fault.is_rbac() => {
                let fields = dropped.fields.iter().map(ToString::to_string);
                let what = first_few(dropped.versions.iter().cloned().chain(fields), 5);
                return Ok(vec![format!(
                    "{crd} drops {what}, and its objects may not be read"
                )]);
            }
            listed => listed?.unwrap_or_default(),
        };

        let mut losses = Vec::new();
        for version in dropped.versions.iter().filter(|_| !stored.is_empty()) {
            let objects = count(stored.len(), "object");
            losses.push(format!(
                "{crd} drops the version {version}, in which {objects} may be stored"
            ));
        }
        for (index, field) in dropped.fields.iter().enumerate() {
            let users = stored.iter().filter(|(_, is_set)| is_set[index]);
            let users = first_few(users.map(|(target, _)| target), 3);
            if !users.is_empty() {
                losses.push(format!(
                    "{crd} drops the field {field}, which is set in {users}"
                ));
            }
        }
        Ok(losses)
    }
}
