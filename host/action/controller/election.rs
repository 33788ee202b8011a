//! Lets one of several `host run`s of a controller act, while the others stand by.

use std::time::Duration;

use crate::{
    base::error::{Fault, Result},
    gate::Gates,
    release::lease::Leases,
};

/// Ends once this run leads. Gives `None` if it cannot have a Lease, and so acts without one.
pub(crate) async fn elect(
    gates: &Gates,
    lease: String,
    duration: Duration,
) -> Result<Option<Leases>> {
    let context = gates.context();
    match Leases::take(&gates.lease_keeper(), &[lease], duration).await {
        Ok(leases) => {
            context.leader.get_or_init(|| leases.fence.clone());
            Ok(Some(leases))
        }
        Err(Fault::Api(error)) if !error.retryable => {
            context.reporter.warn(format!(
                "running without leader election, so start no second copy: {}; \
                 `host inspect -o rbac` prints a role that allows the Lease",
                error.message
            ));
            Ok(None)
        }
        Err(fault) => Err(fault.into()),
    }
}
