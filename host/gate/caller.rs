//! Who a run acts as, and on which cluster.

use std::{sync::OnceLock, time::Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::OnceCell;

use super::{Cleared, audit::Outcome, pipeline::Pipeline};
use crate::k8s::{Op, Request, Target};

/// Each is absent if it could not be learnt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Caller {
    /// As the server knows them, whatever the kubeconfig calls them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The server's address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

/// The answer is set before its own request is audited, so that this line has it too.
#[derive(Default)]
pub(super) struct KnownCaller {
    asked: OnceCell<()>,
    pub answer: OnceLock<Caller>,
}

impl Pipeline {
    /// Asks once in a run. A failure is left to the run's next request to report.
    pub async fn caller(&self) -> Caller {
        let known = &self.shared.caller;
        known.asked.get_or_init(|| self.ask_for_caller()).await;
        known.answer.get().cloned().unwrap_or_default()
    }

    async fn ask_for_caller(&self) {
        let Ok(address) = self.backend().address().await else {
            return;
        };
        let target = Target::kind("authentication.k8s.io/v1", "SelfSubjectReview", None);
        let question = json!({"apiVersion": target.api_version, "kind": target.kind});
        let request = Request::new(Op::Review { question }, target);
        let began = Instant::now();
        let cleared = Cleared::new(self, &request, None);
        let result = self.backend().send(&cleared).await;
        let user = result.as_ref().ok().and_then(|reply| {
            let name = reply.object.pointer("/status/userInfo/username")?;
            name.as_str().map(String::from)
        });
        self.shared.caller.answer.get_or_init(|| Caller {
            user,
            cluster: Some(address.into()),
        });
        // A log that cannot be written stops the run's next write.
        let _ = self.audit(&request, Outcome::of(&result), began);
    }
}
