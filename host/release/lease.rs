//! An expiring lock. Expiry is judged by the server's clock alone, so a client's wrong clock cannot steal a Lease.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::CREATE_ONLY;
use crate::{
    error::{CallResult, Error, reason},
    gate::{Fence, Gate, Op, Request, Target, Tenure},
    text::json::Fields,
};

pub(crate) const DEFAULT_DURATION: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(200);

/// The Leases of one run. Dropping this stops renewing them.
pub(crate) struct Leases {
    gate: Gate,
    held: Vec<(Target, String)>,
    pub fence: Fence,
    renewal: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Claim {
    gate: Gate,
    holder: String,
    duration: Duration,
}

impl Leases {
    /// Takes the Leases in the order given, and says whom it waits for.
    pub async fn take(gate: &Gate, names: &[String], duration: Duration) -> CallResult<Self> {
        let from = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let user = from("USER").map_or(String::new(), |user| format!("{user}@"));
        let machine = from("HOSTNAME")
            .or_else(|| Some(std::fs::read_to_string("/etc/hostname").ok()?.trim().into()));
        let holder = format!(
            "{user}{}/{}/{:08x}",
            machine.unwrap_or_default(),
            std::process::id(),
            rand::random::<u32>()
        );
        let claim = Claim {
            gate: gate.clone(),
            holder,
            duration,
        };

        let (tenure, fence) = watch::channel(Tenure::Until(Instant::now()));
        let (mut held, mut kept) = (Vec::new(), Vec::new());
        let mut renewal = AbortOnDropHandle::new(tokio::spawn(async {}));
        for name in names {
            let target =
                Target::kind("coordination.k8s.io/v1", "Lease", Some(gate.namespace())).named(name);
            let (lease, since) = claim.take(&target).await?;
            held.push((target.clone(), lease.meta("uid").to_owned()));
            kept.push((target, lease));
            // The first Lease is kept alive while the second is awaited.
            drop(renewal);
            tenure.send_if_modified(|tenure| {
                *tenure = if let Tenure::Until(_) = tenure {
                    claim.tenure(since)
                } else {
                    tenure.clone()
                };
                true
            });
            renewal = AbortOnDropHandle::new(tokio::spawn(
                claim.clone().keep(kept.clone(), tenure.clone()),
            ));
        }
        Ok(Self {
            gate: gate.clone(),
            held,
            fence: Fence(fence),
            renewal,
        })
    }

    /// Deletes the Leases, unless they may have passed to someone else. One that stays behind expires.
    pub async fn give_up(&self) {
        if self.fence.pass().await.is_ok() {
            self.renewal.abort();
            for (target, uid) in &self.held {
                let _ = self
                    .gate
                    .send(Request::new(Op::delete(uid), target.clone()))
                    .await;
            }
        }
    }
}

fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

impl Claim {
    /// Writes stop a little before others may take over, to leave time for those under way.
    fn tenure(&self, since: Instant) -> Tenure {
        Tenure::Until(since + self.duration.mul_f64(0.8))
    }

    fn spec(&self) -> Value {
        let (seconds, now) = (self.duration.as_secs().max(1), micro_time());
        json!({"holderIdentity": self.holder, "leaseDurationSeconds": seconds, "acquireTime": now, "renewTime": now})
    }

    async fn take(&self, target: &Target) -> CallResult<(Value, Instant)> {
        let (mut watched, mut announced) = (None::<(String, Instant)>, String::new());
        let mut has_tried = false;
        loop {
            if std::mem::replace(&mut has_tried, true) {
                tokio::time::sleep(POLL.mul_f64(rand::random_range(0.5..1.5))).await;
            }
            let since = Instant::now();
            if watched.is_none() {
                let metadata = json!({"name": target.name, "namespace": target.namespace, "resourceVersion": CREATE_ONLY});
                let object = json!({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata, "spec": self.spec()});
                match self.gate.send(Request::apply(object, false)).await {
                    Err(fault)
                        if fault.is(reason::CONFLICT) || fault.is(reason::ALREADY_EXISTS) => {}
                    taken => return Ok((taken?.object, since)),
                }
            }
            let Some(lease) = self
                .gate
                .find(Request::new(Op::Get, target.clone()))
                .await?
            else {
                watched = None;
                continue;
            };
            let (holder, version) = (
                lease["spec"].text("holderIdentity"),
                lease.meta("resourceVersion"),
            );
            let unchanged_since = watched
                .take()
                .filter(|(seen, _)| seen == version)
                .map_or_else(Instant::now, |(_, at)| at);
            let seconds = lease["spec"]["leaseDurationSeconds"]
                .as_u64()
                .unwrap_or(0)
                .min(3600);
            // The server stamps each write in whole seconds.
            let stamps = lease["metadata"]
                .items("managedFields")
                .iter()
                .filter_map(|entry| entry.text("time").parse().ok());
            let (written, now) = (
                stamps.map(jiff::Timestamp::as_second).max(),
                self.gate.server().await?.1,
            );
            let expired = unchanged_since.elapsed().as_secs() >= seconds
                || written.is_some_and(|written| now > written + seconds as i64);
            // It is already ours if a reply was lost.
            if holder == self.holder {
                return Ok((lease, since));
            }
            if expired {
                // Deleted, not taken over, so that the old holder's own delete can never match the new Lease.
                let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"holderIdentity": "", "leaseDurationSeconds": 1}});
                let revoked = self
                    .gate
                    .send(Request::new(Op::Patch { patch }, target.clone()))
                    .await;
                let removed = match revoked {
                    Ok(_) => {
                        self.gate
                            .send(Request::new(Op::delete(lease.meta("uid")), target.clone()))
                            .await
                    }
                    failed => failed,
                };
                match removed {
                    Err(fault) if !fault.is(reason::CONFLICT) && !fault.is_absence() => {
                        return Err(fault);
                    }
                    _ => continue,
                }
            }
            if announced != holder && !holder.is_empty() {
                self.gate
                    .reporter()
                    .info(format!("waiting for {holder}, who holds {target}"));
                announced = holder.into();
            }
            watched = Some((version.into(), unchanged_since));
        }
    }

    async fn keep(self, mut leases: Vec<(Target, Value)>, tenure: watch::Sender<Tenure>) {
        let mut renewed = Instant::now();
        'renew: loop {
            tokio::time::sleep(self.duration / 4).await;
            let since = Instant::now();
            for (target, lease) in &mut leases {
                let why = match tokio::time::timeout(
                    self.duration.max(Duration::from_secs(3)),
                    self.renew(target, lease),
                )
                .await
                {
                    Ok(Ok(None)) => continue,
                    Ok(Ok(Some(why))) => why,
                    // Writes are held back meanwhile, so an outage is safe to sit out.
                    _ if renewed.elapsed() < Duration::from_secs(300) => continue 'renew,
                    _ => "it could not be renewed for 5m".into(),
                };
                tenure.send_replace(Tenure::Lost(
                    Error::failed(format!("lost {target}: {why}"))
                        .hint("this run has stopped writing"),
                ));
                return;
            }
            renewed = since;
            tenure.send_if_modified(|tenure| {
                *tenure = if let Tenure::Until(_) = tenure {
                    self.tenure(since)
                } else {
                    tenure.clone()
                };
                true
            });
        }
    }

    /// Gives why the Lease is lost, if it is.
    async fn renew(&self, target: &Target, lease: &mut Value) -> CallResult<Option<String>> {
        loop {
            let patch = json!({"metadata": {"resourceVersion": lease.meta("resourceVersion")}, "spec": {"renewTime": micro_time()}});
            match self
                .gate
                .send(Request::new(Op::Patch { patch }, target.clone()))
                .await
            {
                Err(fault) if fault.is(reason::CONFLICT) || fault.is_absence() => {}
                renewed => {
                    *lease = renewed?.object;
                    return Ok(None);
                }
            }
            match self
                .gate
                .find(Request::new(Op::Get, target.clone()))
                .await?
            {
                Some(current) if current["spec"]["holderIdentity"] == *self.holder => {
                    *lease = current
                }
                Some(current) => {
                    return Ok(Some(format!(
                        "it is now held by {:?}",
                        current["spec"].text("holderIdentity")
                    )));
                }
                None => return Ok(Some("it was deleted".into())),
            }
        }
    }
}
