//! Gets one page of a list, although it is too large or its token has expired.

use super::Cluster;
use crate::{
    base::{
        error::{CallResult, Fault},
        limits::Limit,
    },
    gate::{Cleared, Reply},
    k8s::Op,
};

/// By how much a page shrinks. Each attempt may download as much as the limit allows.
const SHRINK: u32 = 8;
/// What a list without a limit counts as asking for.
const UNLIMITED: u32 = 4096;

impl Cluster {
    pub(super) async fn list(&self, cleared: &Cleared<'_>) -> CallResult<Reply> {
        let mut request = cleared.request().clone();
        let mut may_continue = true;
        loop {
            let result = self.send(&cleared.with(&request)).await;
            let Op::List { limit, from, .. } = &mut request.op else {
                return result;
            };
            match &result {
                Err(Fault::Abort(error))
                    if *limit != 1
                        && [Limit::ValueSize, Limit::Memory]
                            .iter()
                            .any(|size| error.limit == Some(size.name())) =>
                {
                    *limit = (if *limit == 0 { UNLIMITED } else { *limit } / SHRINK).max(1);
                }
                Err(Fault::Api(error))
                    if may_continue && error.details.contains_key("continue") =>
                {
                    may_continue = false;
                    *from = error.details["continue"].as_str().map(Into::into);
                }
                _ => return result,
            }
        }
    }
}
