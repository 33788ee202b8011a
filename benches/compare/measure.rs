//! Times commands, and prints the figures as a Markdown table.

use testbed::Shell;

/// The name of work that is not reported.
pub const WARM_UP: &str = "";

/// Prints the seconds and the peak KiB of a command and its children.
const TIMER: &str = "import os, sys, time; t = time.perf_counter(); \
    _, status, use = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0); \
    print(time.perf_counter() - t, use.ru_maxrss); sys.exit(os.waitstatus_to_exitcode(status))";

struct Row {
    work: &'static str,
    who: &'static str,
    /// Seconds and MiB.
    samples: Vec<[f64; 2]>,
}

impl Row {
    /// The least, the median and the greatest.
    fn spread(&self, figure: usize) -> [f64; 3] {
        let mut values: Vec<_> = self.samples.iter().map(|sample| sample[figure]).collect();
        values.sort_by(f64::total_cmp);
        [0, values.len() / 2, values.len() - 1].map(|index| values[index])
    }
}

#[derive(Default)]
pub struct Table(Vec<Row>);

impl Table {
    pub fn time(&mut self, shell: &Shell, (work, who): (&'static str, &'static str), command: &str) {
        let words: Vec<_> = ["-S", "-c", TIMER].into_iter().chain(command.split_whitespace()).collect();
        let output = shell.program("python3").start_with(&words, "").finish().ok().stdout;
        let (seconds, kib) = output.lines().last().unwrap().split_once(' ').unwrap();
        let sample = [seconds.parse().unwrap(), kib.parse::<f64>().unwrap() / 1024.0];
        match self.0.iter_mut().find(|row| (row.work, row.who) == (work, who)) {
            Some(row) => row.samples.push(sample),
            None => self.0.push(Row { work, who, samples: vec![sample] }),
        }
    }

    pub fn print(&self) {
        println!(
            "| Work | Who | Median ms (least to most) | Peak MiB | Host's time, as a ratio |\n|---|---|---|---|---|"
        );
        for ours in self.0.iter().filter(|row| row.who == "host" && row.work != WARM_UP) {
            for row in self.0.iter().filter(|row| row.work == ours.work) {
                let [least, median, most] = row.spread(0).map(|seconds| seconds * 1000.0);
                let ratio = if row.who == ours.who {
                    String::new()
                } else {
                    format!("{:.2}", ours.spread(0)[1] * 1000.0 / median)
                };
                println!(
                    "| {} | {} | {median:.0} ({least:.0} to {most:.0}) | {:.0} | {ratio} |",
                    row.work,
                    row.who,
                    row.spread(1)[1]
                );
            }
        }
    }
}
