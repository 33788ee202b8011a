//! The order in which the objects of a batch are written.

use std::{collections::BTreeMap, time::Duration};

use super::batch::Item;
use crate::{
    base::error::CallResult,
    gate::Entered,
    k8s::{
        Resource, Target,
        kinds::{self, Stage},
    },
};

/// What is left to write of a batch.
pub(super) struct Stages {
    items: BTreeMap<Stage, Vec<Item>>,
    /// The kinds that the batch both defines and uses.
    awaited: Vec<AwaitedKind>,
}

struct AwaitedKind {
    /// One object of that kind.
    target: Target,
    patience: Duration,
}

impl Stages {
    pub fn of(items: Vec<Item>) -> Self {
        let mut used = BTreeMap::new();
        for item in &items {
            let target = &item.request.target;
            used.entry((target.api_version.clone(), target.kind.clone()))
                .or_insert_with(|| (target.clone(), item.request.patience));
        }
        let mut stages = Self {
            items: BTreeMap::new(),
            awaited: Vec::new(),
        };
        for item in items {
            let mut stage = Stage::of(&item.request.target);
            if item.request.target.group_kind() == kinds::CRD {
                // The server takes new CRDs into service one by one, and a large one keeps it busy
                // for long. So those that the batch has no use for come as late as they can.
                stage = Stage::Referring;
                for (target, patience) in used.values() {
                    let definition = item.request.body();
                    if Resource::defined_by(definition, target.group(), &target.kind).is_some() {
                        stage = Stage::Foundation;
                        stages.awaited.push(AwaitedKind {
                            target: target.clone(),
                            patience: *patience,
                        });
                    }
                }
            }
            stages.items.entry(stage).or_default().push(item);
        }
        stages
    }

    /// The objects of the next stage, once its turn has come.
    pub async fn next(&mut self, entered: Entered<'_>) -> CallResult<Option<Vec<Item>>> {
        let Some((stage, items)) = self.items.pop_first() else {
            return Ok(None);
        };
        // Some operators look for their kinds only once, as they start.
        if stage >= Stage::Running {
            for kind in std::mem::take(&mut self.awaited) {
                entered.resolve(&kind.target, kind.patience).await?;
            }
        }
        Ok(Some(items))
    }
}
