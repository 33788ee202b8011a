//! Does one job for each release, as soon as the jobs that come before it have succeeded.

use std::collections::{HashMap, VecDeque};

use tokio::task::JoinSet;

use crate::base::error::{Error, Result};

/// How a job ended.
pub(crate) enum End<T> {
    Done(T),
    Failed(Error),
    /// It has no job, and that holds back what comes after it.
    Suspended,
    /// It never began, because of the one at this place, which failed or is suspended.
    Skipped {
        cause: usize,
    },
}

/// For each place, those that list it.
pub(super) fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        for to in targets {
            reversed[*to].push(from);
        }
    }
    reversed
}

/// Tells which places have nothing left to wait for.
struct Frontier {
    later: Vec<Vec<usize>>,
    waiting_for: Vec<usize>,
    ready: VecDeque<usize>,
}

impl Frontier {
    fn new(earlier: &[Vec<usize>]) -> Self {
        let waiting_for: Vec<usize> = earlier.iter().map(Vec::len).collect();
        let places = 0..earlier.len();
        Self {
            later: reversed(earlier),
            ready: places.filter(|place| waiting_for[*place] == 0).collect(),
            waiting_for,
        }
    }

    fn pass(&mut self, place: usize) {
        for next in &self.later[place] {
            self.waiting_for[*next] -= 1;
            if self.waiting_for[*next] == 0 {
                self.ready.push_back(*next);
            }
        }
    }
}

/// The places that lie in a cycle, or after one.
pub(super) fn never_reached(earlier: &[Vec<usize>]) -> Vec<usize> {
    let mut frontier = Frontier::new(earlier);
    while let Some(place) = frontier.ready.pop_front() {
        frontier.pass(place);
    }
    let places = 0..earlier.len();
    places
        .filter(|place| frontier.waiting_for[*place] > 0)
        .collect()
}

/// `earlier` lists what comes before each place, and has no cycle. `begin` is given a place and the
/// results of those, and gives its job, or `None` if it is suspended.
pub(crate) async fn run<T, F>(
    earlier: &[Vec<usize>],
    most_at_once: usize,
    begin: impl Fn(usize, Vec<(usize, &T)>) -> Option<F>,
) -> Vec<End<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let mut frontier = Frontier::new(earlier);
    let mut ends: Vec<End<T>> = earlier.iter().map(|_| End::Suspended).collect();
    let mut running = JoinSet::new();
    let mut places = HashMap::new();
    loop {
        while running.len() < most_at_once
            && let Some(place) = frontier.ready.pop_front()
        {
            match results_of(&earlier[place], &ends).map(|results| begin(place, results)) {
                Ok(Some(job)) => {
                    places.insert(running.spawn(job).id(), place);
                    continue;
                }
                Ok(None) => {}
                Err(cause) => ends[place] = End::Skipped { cause },
            }
            frontier.pass(place);
        }
        let (id, end) = match running.join_next_with_id().await {
            None => return ends,
            Some(Ok((id, result))) => (id, result.map_or_else(End::Failed, End::Done)),
            Some(Err(crash)) => (crash.id(), End::Failed(Error::failed("its run crashed"))),
        };
        ends[places[&id]] = end;
        frontier.pass(places[&id]);
    }
}

/// Fails with the place that is to blame, if any of these has not succeeded.
fn results_of<'a, T>(places: &[usize], ends: &'a [End<T>]) -> Result<Vec<(usize, &'a T)>, usize> {
    let mut results = Vec::new();
    for place in places.iter().copied() {
        match &ends[place] {
            End::Done(result) => results.push((place, result)),
            End::Failed(_) | End::Suspended => return Err(place),
            End::Skipped { cause } => return Err(*cause),
        }
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{Instant, sleep};

    use super::*;

    /// The second at which each job of one second ended. That at `failing` fails.
    async fn ends(earlier: &[&[usize]], most: usize, failing: usize) -> Vec<String> {
        let earlier: Vec<Vec<usize>> = earlier.iter().map(|places| places.to_vec()).collect();
        let began = Instant::now();
        let job = |place, _: Vec<(usize, &u64)>| {
            Some(async move {
                sleep(Duration::from_secs(1)).await;
                if place == failing {
                    return Err(Error::failed("no"));
                }
                Ok(began.elapsed().as_secs())
            })
        };
        let describe = |end| match end {
            End::Done(second) => format!("{second}s"),
            End::Skipped { cause } => format!("after {cause}"),
            End::Failed(_) | End::Suspended => "failed".into(),
        };
        let ends = run(&earlier, most, job).await;
        ends.into_iter().map(describe).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn job_begins_as_soon_as_its_own_predecessors_end() {
        let ends = ends(&[&[1, 2], &[], &[1], &[]], 8, 9).await;
        assert_eq!(ends, ["3s", "1s", "2s", "1s"]);
    }

    #[tokio::test(start_paused = true)]
    async fn failure_is_blamed_all_the_way_down() {
        let ends = ends(&[&[], &[0], &[1], &[]], 8, 0).await;
        assert_eq!(ends, ["failed", "after 0", "after 0", "1s"]);
    }

    #[tokio::test(start_paused = true)]
    async fn no_more_than_the_most_run_at_once() {
        assert_eq!(ends(&[&[], &[], &[]], 2, 9).await, ["1s", "1s", "2s"]);
    }

    #[test]
    fn cycle_and_what_follows_it_are_never_reached() {
        let earlier = [vec![], vec![0, 2], vec![1], vec![2]];
        assert_eq!(never_reached(&earlier), [1, 2, 3]);
    }
}
