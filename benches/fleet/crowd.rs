//! Several processes that make calls as fast as they can, beside one that does.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use hearsaydb::Scope;

use crate::data::{CLAIMS_PER_RUN, Data};
use crate::harness::{Harness, is_selected};
use crate::ours;
use crate::server::Address;

const STORE: &str = "HEARSAY_BENCH_HOST";

/// For each line of its input, it works so many milliseconds and prints its count of calls.
pub fn be_a_host() -> bool {
    let Ok(url) = env::var(STORE) else { return false };
    let (store, mut data) = (ours::open(Path::new(&url)), Data::new(std::process::id().into()));
    for line in io::stdin().lines() {
        let end = Instant::now() + Duration::from_millis(line.unwrap().parse().unwrap());
        let mut calls = 0;
        while Instant::now() < end {
            let run = store.begin(Scope::new()).unwrap();
            calls += 1;
            for item in data.items(CLAIMS_PER_RUN).iter().take_while(|_| Instant::now() < end) {
                run.claim(ours::claim(item, run.observe(ours::observation(item)).unwrap().id))
                    .unwrap();
                calls += 2;
            }
        }
        println!("{calls}");
    }
    true
}

/// The time for each call, and each host's count.
fn work(hosts: &mut [Child], millis: u64) -> (f64, Vec<u32>) {
    let start = Instant::now();
    hosts.iter_mut().for_each(|host| writeln!(host.stdin.as_mut().unwrap(), "{millis}").unwrap());
    let count = |host: &mut Child| {
        BufReader::new(host.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap().parse()
    };
    let counts: Vec<u32> = hosts.iter_mut().map(|host| count(host).unwrap()).collect();
    (start.elapsed().as_secs_f64() / f64::from(counts.iter().sum::<u32>()), counts)
}

pub fn compare(harness: &mut Harness, name: &str, target: Option<f64>, addresses: &[Address]) {
    if !is_selected(name) {
        return;
    }
    let start = |address: &Address| {
        let mut host = Command::new(env::current_exe().unwrap());
        host.env(STORE, address.url()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    };
    let mut hosts = Vec::from_iter(addresses.iter().map(start));
    let (pairs, millis) = if harness.timed { (7, 1000) } else { (1, 50) };
    work(&mut hosts, millis);
    let (mut samples, mut least) = (Vec::new(), 1.0f64);
    for _ in 0..pairs {
        let (together, counts) = work(&mut hosts, millis);
        samples.push([together, work(&mut hosts[..1], millis).0]);
        let [fewest, most] =
            [counts.iter().min(), counts.iter().max()].map(|n| f64::from(*n.unwrap()));
        least = least.min(fewest / most);
    }
    harness.timed_row(name, "one process", target, &samples);
    println!("{name}: in the least fair round, the slowest made {least:.2} of the fastest's calls");
    hosts.into_iter().for_each(|host| _ = host.wait_with_output().unwrap());
}
