//! The `context` interface.

use super::Capabilities;

impl Capabilities {
    pub fn namespace(&self) -> String {
        self.gate.namespace().into()
    }

    pub fn dry_run(&self) -> bool {
        self.gate.is_dry_run()
    }

    pub fn now(&self) -> u64 {
        jiff::Timestamp::now()
            .as_millisecond()
            .try_into()
            .unwrap_or(0)
    }
}
