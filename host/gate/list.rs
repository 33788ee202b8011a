//! Lists, page by page.

use serde_json::Value;

use super::pipeline::Pipeline;
use crate::{
    base::{
        error::{CallResult, Fault, optional},
        format::json::Fields,
    },
    k8s::{Op, Request, Selectors, Target},
};

const MOST_RESTARTS: usize = 3;
/// Metadata is small, so a page can hold many.
const METADATA_PAGE: u32 = 2000;

pub(crate) struct Page {
    pub items: Vec<Value>,
    /// The token for the next page.
    pub next: Option<String>,
}

impl Page {
    /// Gives each item its `apiVersion` and `kind`, which those of a built-in kind come without.
    pub fn of(mut reply: Value, target: &Target) -> Self {
        let next = Some(reply.meta("continue").to_owned()).filter(|token| !token.is_empty());
        let mut items = reply["items"]
            .as_array_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        items.retain(Value::is_object);
        for item in &mut items {
            item["apiVersion"] = target.api_version.as_str().into();
            item["kind"] = target.kind.as_str().into();
        }
        Self { items, next }
    }
}

impl Pipeline {
    /// The metadata of all objects with these labels. A kind that is not served has none.
    pub async fn list_metadata(&self, target: Target, labels: &str) -> CallResult<Vec<Value>> {
        let op = Op::list(Selectors::labels(labels), METADATA_PAGE);
        let request = Request::new(op, target).metadata_only();
        Ok(optional(self.list_all(request, |item| item).await)?.unwrap_or_default())
    }

    /// Sends a list and follows it to its end. Only what `keep` makes of each item stays in
    /// memory.
    pub async fn list_all<T>(
        &self,
        mut request: Request,
        keep: impl Fn(Value) -> T,
    ) -> CallResult<Vec<T>> {
        let first_page = request.clone();
        let mut kept = Vec::new();
        let mut restarts = 0;
        loop {
            let page = match self.send(request.clone()).await {
                // The list took so long that the server has forgotten where it was.
                Err(Fault::Api(error)) if error.code() == 410 && restarts < MOST_RESTARTS => {
                    restarts += 1;
                    kept.clear();
                    request = first_page.clone();
                    continue;
                }
                reply => Page::of(reply?.object, &request.target),
            };
            kept.extend(page.items.into_iter().map(&keep));
            match &mut request.op {
                Op::List { from, .. } if page.next.is_some() => *from = page.next,
                _ => return Ok(kept),
            }
        }
    }
}
