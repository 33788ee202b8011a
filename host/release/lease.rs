//! An expiring lock. Expiry is judged by the server's own stamps or by time that we saw pass, so a
//! wrong clock, here or in a proxy, cannot steal a Lease.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::ObjectMeta;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    base::{
        error::{CallResult, Error, Fault, reason},
        format::json,
    },
    gate::{Fence, HostGate, LeaseState},
    k8s::{CREATE_ONLY, Op, Request, Target},
};

pub(crate) const DEFAULT_DURATION: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(200);
/// A Lease that claims to last longer counts as lasting this long.
const LONGEST_SECONDS: i32 = 3600;
/// Writes are held back while renewals fail, so an outage is safe to sit out for this long.
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

/// The Leases of one run. Dropping this stops renewing them.
pub(crate) struct Leases {
    gate: HostGate,
    held: Vec<Held>,
    pub fence: Fence,
    renewal: Option<AbortOnDropHandle<()>>,
}

/// A Lease as it was last read.
#[derive(Clone)]
struct Held {
    target: Target,
    lease: Lease,
}

/// Who wants a Lease, and for how long at a time.
#[derive(Clone)]
struct Claimant {
    gate: HostGate,
    identity: String,
    duration: Duration,
}

impl Leases {
    /// Takes the Leases in the order given, and says whom it waits for.
    pub async fn take(gate: &HostGate, names: &[String], duration: Duration) -> CallResult<Self> {
        let claimant = Claimant {
            gate: gate.clone(),
            identity: own_identity(),
            duration,
        };
        let (state, receiver) = watch::channel(LeaseState::HeldUntil(Instant::now()));
        let mut leases = Self {
            gate: gate.clone(),
            held: Vec::new(),
            fence: Fence(receiver),
            renewal: None,
        };
        for name in names {
            let target = Target::kind(
                "coordination.k8s.io/v1",
                "Lease",
                Some(&gate.context().namespace),
            )
            .named(name);
            // The first Lease is kept alive while the second is awaited.
            let (held, since) = claimant.take(target).await?;
            leases.held.push(held);
            leases.renewal = None;
            claimant.extend(&state, since);
            let renewal = claimant.clone().keep(leases.held.clone(), state.clone());
            leases.renewal = Some(AbortOnDropHandle::new(tokio::spawn(renewal)));
        }
        Ok(leases)
    }

    /// Deletes the Leases, unless they may have passed to someone else.
    pub async fn give_up(&self) {
        if self.fence.pass().await.is_err() {
            return;
        }
        if let Some(renewal) = &self.renewal {
            renewal.abort();
        }
        for held in &self.held {
            // One that stays behind expires.
            let _ = self.gate.send(held.deletion()).await;
        }
    }
}

/// `USER@MACHINE/PROCESS/RANDOM`, so that a person can tell whom they wait for.
fn own_identity() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let user = variable("USER").map_or(String::new(), |user| format!("{user}@"));
    let machine = variable("HOSTNAME")
        .or_else(|| std::fs::read_to_string("/etc/hostname").ok())
        .unwrap_or_default();
    format!(
        "{user}{}/{}/{:08x}",
        machine.trim(),
        std::process::id(),
        rand::random::<u32>()
    )
}

async fn pause() {
    tokio::time::sleep(POLL.mul_f64(rand::random_range(0.5..1.5))).await;
}

/// Whether a write failed only because someone else got to the Lease first.
fn was_overtaken(fault: &Fault) -> bool {
    fault.is(reason::CONFLICT) || fault.is_absence()
}

impl Held {
    fn parse(target: &Target, object: Value) -> CallResult<Self> {
        match serde_json::from_value(object) {
            Ok(lease) => Ok(Self {
                target: target.clone(),
                lease,
            }),
            Err(error) => Err(Error::failed(format!("cannot read {target}"))
                .because(error)
                .into()),
        }
    }

    fn holder(&self) -> &str {
        self.lease
            .spec
            .as_ref()
            .and_then(|spec| spec.holder_identity.as_deref())
            .unwrap_or_default()
    }

    fn seconds(&self) -> i64 {
        let claimed = self
            .lease
            .spec
            .as_ref()
            .and_then(|spec| spec.lease_duration_seconds);
        claimed.unwrap_or(0).clamp(0, LONGEST_SECONDS).into()
    }

    /// When the server last saw it written, in the whole seconds of its stamps.
    fn last_written(&self) -> Option<i64> {
        let entries = self.lease.metadata.managed_fields.iter().flatten();
        entries
            .filter_map(|entry| Some(entry.time.as_ref()?.0.as_second()))
            .max()
    }

    /// A change to this very version.
    fn patch(&self, spec: LeaseSpec) -> Request {
        let metadata = ObjectMeta {
            resource_version: self.lease.metadata.resource_version.clone(),
            ..ObjectMeta::default()
        };
        Request::patch(
            self.target.clone(),
            json::value_of(Lease {
                metadata,
                spec: Some(spec),
            }),
        )
    }

    fn renewal(&self) -> Request {
        self.patch(LeaseSpec {
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        })
    }

    fn deletion(&self) -> Request {
        Request::new(
            Op::delete(self.lease.metadata.uid.as_deref()),
            self.target.clone(),
        )
    }
}

impl Claimant {
    /// Writes stop a little before others may take over, to leave time for those under way.
    fn extend(&self, state: &watch::Sender<LeaseState>, since: Instant) {
        state.send_modify(|state| {
            if let LeaseState::HeldUntil(end) = state {
                *end = since + self.duration.mul_f64(0.8);
            }
        });
    }

    async fn read(&self, target: &Target) -> CallResult<Option<Held>> {
        let found = self.gate.find(Request::get(target.clone())).await?;
        found.map(|object| Held::parse(target, object)).transpose()
    }

    /// Gives the Lease, and a moment before the server granted it.
    async fn take(&self, target: Target) -> CallResult<(Held, Instant)> {
        let mut has_lost_a_race = false;
        loop {
            let since = Instant::now();
            match self.gate.send(self.creation(&target)).await {
                Ok(reply) => return Ok((Held::parse(&target, reply.object)?, since)),
                Err(fault) if fault.is_clash() => {}
                Err(fault) => return Err(fault),
            }
            if let Some(ours) = self.outwait(&target).await? {
                return Ok((ours, since));
            }
            // Others may be racing for it too.
            if std::mem::replace(&mut has_lost_a_race, true) {
                pause().await;
            }
        }
    }

    fn creation(&self, target: &Target) -> Request {
        let now = MicroTime(Timestamp::now());
        let lease = Lease {
            metadata: ObjectMeta {
                name: target.name.clone(),
                namespace: target.namespace.clone(),
                resource_version: Some(CREATE_ONLY.into()),
                ..ObjectMeta::default()
            },
            spec: Some(LeaseSpec {
                holder_identity: Some(self.identity.clone()),
                lease_duration_seconds: Some(
                    self.duration.as_secs().clamp(1, LONGEST_SECONDS as u64) as i32,
                ),
                acquire_time: Some(now.clone()),
                renew_time: Some(now),
                ..LeaseSpec::default()
            }),
        };
        Request::apply(json::value_of(lease), false)
    }

    /// Ends when the Lease is gone. Gives it if it is already ours, as it is after a lost reply.
    async fn outwait(&self, target: &Target) -> CallResult<Option<Held>> {
        let mut version = None;
        let mut expires = Instant::now();
        let mut announced = String::new();
        while let Some(held) = self.read(target).await? {
            if held.holder() == self.identity {
                return Ok(Some(held));
            }
            if version != held.lease.metadata.resource_version {
                // Only the first version that we see can be much older than our sight of it.
                let age = if version.is_none() {
                    self.age(&held).await?
                } else {
                    0
                };
                let left = (held.seconds() - age).max(0);
                expires = Instant::now() + Duration::from_secs(left.unsigned_abs());
                version.clone_from(&held.lease.metadata.resource_version);
            }
            if Instant::now() >= expires {
                match self.revoke(&held).await {
                    Ok(()) => return Ok(None),
                    Err(fault) if was_overtaken(&fault) => {}
                    Err(fault) => return Err(fault),
                }
            } else if announced != held.holder() && !held.holder().is_empty() {
                announced = held.holder().into();
                self.gate
                    .context()
                    .reporter
                    .info(format!("waiting for {announced}, who holds {target}"));
            }
            pause().await;
        }
        Ok(None)
    }

    /// How many seconds ago, at least, the Lease was last written.
    ///
    /// The server stamps a dry run as it does a write, and so tells its own time. A `Date` header
    /// may be a proxy's.
    async fn age(&self, held: &Held) -> CallResult<i64> {
        let stamped = match self.gate.send(held.renewal().dry_run()).await {
            Ok(reply) => Held::parse(&held.target, reply.object)?,
            Err(fault) if was_overtaken(&fault) => return Ok(0),
            Err(fault) => return Err(fault),
        };
        Ok(match (stamped.last_written(), held.last_written()) {
            (Some(now), Some(written)) => (now - written - 1).max(0),
            _ => 0,
        })
    }

    /// Deletes the Lease and does not take it over, so that the old holder's own delete can never
    /// match the new one.
    async fn revoke(&self, held: &Held) -> CallResult<()> {
        let emptied = LeaseSpec {
            holder_identity: Some(String::new()),
            lease_duration_seconds: Some(1),
            ..LeaseSpec::default()
        };
        self.gate.send(held.patch(emptied)).await?;
        self.gate.send(held.deletion()).await?;
        Ok(())
    }

    /// Renews the Leases until one is lost.
    async fn keep(self, mut leases: Vec<Held>, state: watch::Sender<LeaseState>) {
        let patience = self.duration.max(Duration::from_secs(3));
        let mut renewed = Instant::now();
        'renew: loop {
            tokio::time::sleep(self.duration / 4).await;
            let since = Instant::now();
            for held in &mut leases {
                let why = match tokio::time::timeout(patience, self.renew(held)).await {
                    Ok(Ok(None)) => continue,
                    Ok(Ok(Some(why))) => why,
                    _ if renewed.elapsed() < LONGEST_OUTAGE => continue 'renew,
                    _ => "it could not be renewed for 5m".into(),
                };
                let error = Error::failed(format!("lost {}: {why}", held.target))
                    .hint("this run has stopped writing");
                state.send_replace(LeaseState::Lost(error));
                return;
            }
            renewed = since;
            self.extend(&state, since);
        }
    }

    /// Gives why the Lease is lost, if it is.
    async fn renew(&self, held: &mut Held) -> CallResult<Option<String>> {
        loop {
            match self.gate.send(held.renewal()).await {
                Ok(reply) => {
                    *held = Held::parse(&held.target, reply.object)?;
                    return Ok(None);
                }
                Err(fault) if was_overtaken(&fault) => {}
                Err(fault) => return Err(fault),
            }
            match self.read(&held.target).await? {
                Some(current) if current.holder() == self.identity => *held = current,
                Some(current) => {
                    return Ok(Some(format!("it is now held by {:?}", current.holder())));
                }
                None => return Ok(Some("it was deleted".into())),
            }
        }
    }
}
