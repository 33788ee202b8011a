//! Bounds the memories and tables of one instance.

use wasmtime::ResourceLimiter;

use crate::base::{
    limits::{Limit, Limits},
    share::{Charge, Share},
};

/// How many core instances, memories or tables a component may be made of.
const MOST_CORE_PARTS: usize = 100;

/// Sums over all the memories and tables of a component. Going past a limit traps, since a failed
/// growth would only end in an abort that names no cause.
pub(super) struct Growth {
    limits: Limits,
    memory: usize,
    elements: usize,
    charge: Charge,
}

impl Growth {
    pub fn new(limits: Limits, share: Option<&Share>) -> Self {
        Self {
            limits,
            memory: 0,
            elements: 0,
            charge: Charge::new(share),
        }
    }
}

impl ResourceLimiter for Growth {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(desired.saturating_sub(current));
        self.limits.check(Limit::Memory, self.memory)?;
        self.charge.set(self.memory)?;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.elements = self
            .elements
            .saturating_add(desired.saturating_sub(current));
        self.limits.check(Limit::TableElements, self.elements)?;
        Ok(true)
    }

    fn instances(&self) -> usize {
        MOST_CORE_PARTS
    }

    fn tables(&self) -> usize {
        MOST_CORE_PARTS
    }

    fn memories(&self) -> usize {
        MOST_CORE_PARTS
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::share::{Allowance, Pool};

    fn limited(name: &str, amount: &str) -> Growth {
        let mut limits = Limits::default();
        limits.set(name, amount).unwrap();
        Growth::new(limits, None)
    }

    #[test]
    fn memories_count_together() {
        let mut growth = limited("memory", "1Mi");
        assert!(growth.memory_growing(0, 600 << 10, None).unwrap());
        let error = growth.memory_growing(0, 600 << 10, None).unwrap_err();
        assert!(error.to_string().contains("memory limit of 1Mi"), "{error}");
    }

    #[test]
    fn growth_counts_only_what_is_added() {
        let mut growth = limited("memory", "1Mi");
        growth.memory_growing(0, 600 << 10, None).unwrap();
        assert!(growth.memory_growing(600 << 10, 1 << 20, None).unwrap());
    }

    #[test]
    fn absurd_table_does_not_overflow_the_count() {
        let mut growth = limited("tableElements", "10");
        growth.table_growing(0, 10, None).unwrap();
        assert!(growth.table_growing(0, usize::MAX, None).is_err());
    }

    #[test]
    fn tenant_gets_its_memory_back_when_the_instance_ends() {
        let pool = Pool::new(1, 1000);
        let share = pool.share(
            "a",
            Allowance {
                memory: 100,
                ..Allowance::of_turns(1)
            },
        );
        let mut growth = Growth::new(Limits::default(), Some(&share));
        growth.memory_growing(0, 100, None).unwrap();
        assert_eq!(pool.memory_in_use(), 100);
        drop(growth);
        assert_eq!(pool.memory_in_use(), 0);
    }
}
