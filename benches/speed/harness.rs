//! Paired measurements under criterion, and the table of their ratios.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

const SAMPLES: usize = 20;

pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    std::hint::black_box(work());
    start.elapsed()
}

pub struct Harness {
    criterion: Criterion,
    /// Without `--bench`, as under `cargo test`, each benchmark runs once on a tiny store.
    pub timed: bool,
    rows: Vec<String>,
}

impl Harness {
    pub fn new() -> Self {
        let criterion = Criterion::default().warm_up_time(Duration::from_secs(1));
        let criterion = criterion.measurement_time(Duration::from_secs(4)).sample_size(SAMPLES);
        let timed = std::env::args().any(|arg| arg == "--bench");
        Self { criterion: criterion.configure_from_args(), timed, rows: Vec::new() }
    }

    /// `setup` runs only if the benchmark is selected. What it gives does a number of iterations
    /// on our side and then on the other, and returns both times. The ratio is the median over
    /// such pairs, so whatever else slows the machine slows both sides alike.
    pub fn compare<F>(
        &mut self,
        name: &str,
        against: &str,
        target: Option<f64>,
        setup: impl Fn() -> F,
    ) where
        F: FnMut(u64) -> [Duration; 2],
    {
        let (mut pair, mut samples) = (None, Vec::new());
        let mut group = self.criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat).bench_function(against, |bencher| {
            let pair = pair.get_or_insert_with(&setup);
            bencher.iter_custom(|iterations| {
                let times = pair(iterations);
                samples.push(times.map(|time| time.as_secs_f64() / iterations as f64));
                times[0]
            });
        });
        group.finish();
        // The first samples are criterion's warm-up.
        self.timed_row(name, against, target, &samples[samples.len().saturating_sub(SAMPLES)..]);
    }

    /// For work that can be done once on what took far longer to set up, which criterion's
    /// choice of iterations does not allow for.
    pub fn compare_single<F>(
        &mut self,
        name: &str,
        against: &str,
        target: f64,
        setup: impl FnOnce() -> F,
    ) where
        F: FnMut() -> [Duration; 2],
    {
        if is_selected(name) {
            let pairs = std::iter::repeat_with(setup()).take(if self.timed { 7 } else { 1 });
            let samples: Vec<_> = pairs.map(|times| times.map(|time| time.as_secs_f64())).collect();
            self.timed_row(name, against, Some(target), &samples);
        }
    }

    pub fn timed_row(
        &mut self,
        name: &str,
        against: &str,
        target: Option<f64>,
        samples: &[[f64; 2]],
    ) {
        if !samples.is_empty() {
            let median = |of: fn(&[f64; 2]) -> f64| {
                let mut values: Vec<f64> = samples.iter().map(of).collect();
                values.sort_by(f64::total_cmp);
                values[values.len() / 2]
            };
            let [ours, theirs] = [median(|s| s[0]), median(|s| s[1])].map(seconds);
            self.row(name, against, [ours, theirs], median(|s| s[0] / s[1]), target);
        }
    }

    /// For a figure that is not a time.
    pub fn compare_bytes(
        &mut self,
        name: &str,
        against: &str,
        target: f64,
        measure: impl FnOnce() -> Option<[u64; 2]>,
    ) {
        if is_selected(name)
            && let Some([ours, theirs]) = measure()
        {
            let mib =
                [ours, theirs].map(|bytes| format!("{:.0} MiB", bytes as f64 / f64::from(1 << 20)));
            self.row(name, against, mib, ours as f64 / theirs as f64, Some(target));
        }
    }

    fn row(
        &mut self,
        name: &str,
        against: &str,
        [ours, theirs]: [String; 2],
        ratio: f64,
        target: Option<f64>,
    ) {
        let verdict = match target {
            Some(target) => format!("{target}: {}", if ratio <= target { "met" } else { "missed" }),
            None => "none".into(),
        };
        self.rows
            .push(format!("| `{name}` | {ours} | {against} | {theirs} | {ratio:.2} | {verdict} |"));
    }

    pub fn finish(self) {
        if self.timed {
            println!(
                "\n| Name | HearsayDB | Against | Its figure | Ratio | Target |\n|---|---|---|---|---|---|"
            );
            println!("{}", self.rows.join("\n"));
        } else {
            println!("ran {} benchmarks once, untimed", self.rows.len());
        }
    }
}

pub fn is_selected(name: &str) -> bool {
    let filter = std::env::args().skip(1).find(|arg| !arg.starts_with('-'));
    filter.is_none_or(|filter| {
        filter.split('|').any(|part| name.contains(part.trim_start_matches('^')))
    })
}

fn seconds(seconds: f64) -> String {
    format!("{:.1?}", Duration::from_secs_f64(seconds))
}
