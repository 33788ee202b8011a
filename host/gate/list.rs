//! Lists, page by page.

use serde_json::Value;

use super::{Gate, Op, Request, Selectors, Target};
use crate::{
    error::{CallResult, optional},
    text::json::Fields,
};

pub(crate) struct Page {
    pub items: Vec<Value>,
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
            (item["apiVersion"], item["kind"]) = (
                target.api_version.as_str().into(),
                target.kind.as_str().into(),
            );
        }
        Self { items, next }
    }
}

impl Gate {
    /// Sends a list and follows it to its end. Only what `keep` makes of each item stays in memory.
    pub async fn list_all<T>(
        &self,
        mut request: Request,
        keep: impl Fn(Value) -> T,
    ) -> CallResult<Vec<T>> {
        let mut kept = Vec::new();
        loop {
            let Page { items, next } =
                Page::of(self.send(request.clone()).await?.object, &request.target);
            kept.extend(items.into_iter().map(&keep));
            match &mut request.op {
                Op::List { from, .. } if next.is_some() => *from = next,
                _ => return Ok(kept),
            }
        }
    }

    /// The metadata of all objects with these labels. A kind that is not served has none.
    pub async fn list_metadata(&self, target: Target, labels: &str) -> CallResult<Vec<Value>> {
        let request =
            Request::new(Op::list(Selectors::labels(labels), 2000), target).metadata_only();
        Ok(optional(self.list_all(request, |item| item).await)?.unwrap_or_default())
    }
}
