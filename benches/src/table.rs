//! The figures, and their Markdown table.

use std::fmt;

/// The work, and who did it.
pub type Key = (&'static str, &'static str);

/// One repeat. Times are in milliseconds, and memory in MiB.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub time: Option<f64>,
    pub memory: Option<f64>,
    /// The contender's processor time.
    pub client: Option<f64>,
    /// That of the API server and etcd.
    pub server: Option<f64>,
}

pub type Figure = fn(&Sample) -> Option<f64>;

impl Sample {
    /// Of runs that followed one another.
    pub fn total(runs: &[Self]) -> Self {
        let sum = |figure: Figure| runs.iter().map(figure).sum();
        Self {
            time: sum(|run| run.time),
            memory: runs.iter().filter_map(|run| run.memory).reduce(f64::max),
            client: sum(|run| run.client),
            server: None,
        }
    }

    pub fn p99(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        Self {
            time: Some(times[(times.len() * 99).div_ceil(100) - 1]),
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct Table(Vec<(Key, Vec<Sample>)>);

impl Table {
    pub fn add(&mut self, key: Key, sample: Sample) {
        let figures = [sample.time, sample.memory, sample.client, sample.server];
        eprintln!(
            "  {}, {}: {}",
            key.0,
            key.1,
            figures
                .map(|figure| figure.map_or("-".into(), show))
                .join(" ")
        );
        match self.0.iter_mut().find(|(known, _)| *known == key) {
            Some((_, samples)) => samples.push(sample),
            None => {
                let after = self.0.iter().rposition(|((work, _), _)| *work == key.0);
                self.0.insert(
                    after.map_or(self.0.len(), |index| index + 1),
                    (key, vec![sample]),
                );
            }
        }
    }

    /// The least, the median and the greatest.
    pub fn spread(&self, key: Key, figure: Figure) -> Option<[f64; 3]> {
        let (_, samples) = self.0.iter().find(|(known, _)| *known == key)?;
        let mut values = samples.iter().map(figure).collect::<Option<Vec<_>>>()?;
        values.sort_by(f64::total_cmp);
        Some([0, values.len() / 2, values.len() - 1].map(|index| values[index]))
    }
}

pub fn show(value: f64) -> String {
    format!("{value:.*}", usize::from(value.abs() < 20.0))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| Work | Who | Time, ms | Memory, MiB | Its CPU, ms | Server CPU, ms |\n|---|---|---|---|---|---|"
        )?;
        let mut last = "";
        for (key, _) in &self.0 {
            let spread = |figure| self.spread(*key, figure).map(|values| values.map(show));
            let wide = |figure| {
                spread(figure).map(|[least, median, most]| format!("{median} ({least}–{most})"))
            };
            let narrow = |figure| spread(figure).map(|[_, median, _]| median);
            let cells = [
                wide(|s| s.time),
                wide(|s| s.memory),
                narrow(|s| s.client),
                narrow(|s| s.server),
            ];
            let work = if std::mem::replace(&mut last, key.0) == key.0 {
                ""
            } else {
                key.0
            };
            writeln!(
                f,
                "| {work} | {} | {} |",
                key.1,
                cells.map(Option::unwrap_or_default).join(" | ")
            )?;
        }
        Ok(())
    }
}
