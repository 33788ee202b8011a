//! Records a plugin's calls, or answers them from a recording.

use std::collections::VecDeque;

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Ambient, Exchange, InjectedFault};
use crate::base::{
    error::{CallResult, Error, Fault},
    format::{diff, json, yaml},
};
use crate::{base::error::ErrorKind, runtime::capability};

/// Keeps a recording within what can be read back, and the host's memory bounded.
const MOST_BYTES: usize = yaml::MAX_BYTES;
const MOST_READINGS: usize = 50_000;

#[derive(Default)]
pub(crate) struct Tape {
    replaying: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: VecDeque<Exchange>,
    faults: Vec<InjectedFault>,
    played: usize,
    bytes: usize,
    wall_clock: VecDeque<u64>,
    monotonic: VecDeque<u64>,
    random: VecDeque<u8>,
}

/// JSON text as the value that it spells, so that spacing and key order do not count.
pub(crate) fn argument(text: &str) -> Value {
    serde_json::from_str(if text.is_empty() { "{}" } else { text }).unwrap_or_else(|_| text.into())
}

impl Tape {
    pub(super) fn replaying(calls: Vec<Exchange>, wasi: Ambient) -> Self {
        let state = State {
            calls: calls.into(),
            wall_clock: wasi.wall_clock_micros.into(),
            monotonic: wasi.monotonic_nanos.into(),
            random: STANDARD.decode(wasi.random).unwrap_or_default().into(),
            ..State::default()
        };
        Self {
            replaying: true,
            state: Mutex::new(state),
        }
    }

    /// A tape that takes down the calls, and fails some.
    pub(super) fn injecting(faults: Vec<InjectedFault>) -> Self {
        let tape = Self::default();
        tape.state.lock().faults = faults;
        tape
    }

    pub fn faults(&self) -> Vec<InjectedFault> {
        self.state.lock().faults.clone()
    }

    /// The calls on the tape: those recorded, or those not yet replayed.
    pub fn calls(&self) -> Vec<Exchange> {
        self.state.lock().calls.clone().into()
    }

    pub(super) fn ambient(&self) -> Ambient {
        let state = self.state.lock();
        let mut ambient = Ambient {
            wall_clock_micros: state.wall_clock.clone().into(),
            monotonic_nanos: state.monotonic.clone().into(),
            random: String::new(),
        };
        // A secret that the plugin made itself may have come from its random bytes.
        if !state
            .calls
            .iter()
            .any(|exchange| capability::takes_secret(&exchange.call))
        {
            ambient.random = STANDARD.encode(Vec::from(state.random.clone()));
        }
        ambient
    }

    pub fn record<T: Serialize>(
        &self,
        call: &str,
        arguments: Value,
        result: CallResult<T>,
    ) -> CallResult<T> {
        let (reply, error) = match &result {
            Ok(reply) => (json::value_of(reply), None),
            Err(Fault::Api(error)) => (Value::Null, Some(error.clone())),
            Err(Fault::Abort(_)) => return result,
        };
        let mut state = self.state.lock();
        state.bytes += 64 + arguments.to_string().len() + reply.to_string().len();
        if state.bytes > MOST_BYTES {
            return Err(Error::new(
                ErrorKind::Limit,
                "the recording would be larger than 16 MiB",
            )
            .into());
        }
        state.calls.push_back(Exchange {
            call: call.into(),
            arguments,
            reply,
            error,
        });
        result
    }

    /// `None` if the call is to be made.
    pub fn replay<T: DeserializeOwned>(
        &self,
        call: &str,
        arguments: &Value,
    ) -> Option<CallResult<T>> {
        let mut state = self.state.lock();
        if !self.replaying {
            let mut faults = state.faults.iter_mut();
            return Some(Err(faults
                .find_map(|fault| fault.strike(call, arguments))?
                .into()));
        }
        state.played += 1;
        let number = state.played;
        let made = json!({"call": call, "arguments": arguments});
        Some(match state.calls.pop_front() {
            Some(Exchange {
                call: recorded,
                arguments: given,
                reply,
                error,
            }) if recorded == call && given == *arguments => match error {
                Some(error) => Err(error.into()),
                None => serde_json::from_value(reply).map_err(|error| {
                    Error::usage(format!("call {number} has a bad reply: {error}")).into()
                }),
            },
            other => {
                let recorded = other.map(
                    |exchange| json!({"call": exchange.call, "arguments": exchange.arguments}),
                );
                let difference =
                    diff::unified(("recorded", recorded.as_ref()), ("made", Some(&made)));
                Err(
                    Error::failed(format!("call {number} differs from the recording"))
                        .hint(difference)
                        .into(),
                )
            }
        })
    }

    fn reading(&self, readings: &mut VecDeque<u64>, live: u64) -> u64 {
        if self.replaying {
            // Time stands still at the end of the tape.
            return if readings.len() > 1 {
                readings.pop_front()
            } else {
                readings.front().copied()
            }
            .unwrap_or(0);
        }
        readings.extend((readings.len() < MOST_READINGS).then_some(live));
        live
    }

    pub fn wall_clock(&self, live: u64) -> u64 {
        self.reading(&mut self.state.lock().wall_clock, live)
    }

    pub fn monotonic_clock(&self, live: u64) -> u64 {
        self.reading(&mut self.state.lock().monotonic, live)
    }

    /// Records the bytes, or replaces them with the recorded ones.
    pub fn random(&self, bytes: &mut [u8]) {
        let random = &mut self.state.lock().random;
        if self.replaying {
            bytes.fill_with(|| random.pop_front().unwrap_or(0));
        } else if random.len() < MOST_READINGS {
            random.extend(bytes.iter());
        }
    }
}
