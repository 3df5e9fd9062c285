//! tickwire beside GGRS, renet and plain `gns`, in one run. `scripts/bench` runs it, and
//! docs/performance.md gives the method.

mod big_world;
mod chart;
mod clock;
mod dice;
mod home;
mod links;
mod lockstep;
mod mesh;
mod migration;
mod pairs;
mod prediction;
mod relay;
mod rooms;
mod rows;
mod scale;
mod sockets;
mod trays;
mod workloads;

#[path = "../../tests/processes/arena.rs"]
#[expect(unused, reason = "only the tests replay, and run scenarios together")]
mod arena;
#[path = "../../tests/allocations/heap.rs"]
pub mod heap;
#[path = "../../tests/allocations/player.rs"]
pub mod player;
#[path = "../../tests/support/process.rs"]
pub mod process;
#[path = "../../tests/support/proxy.rs"]
#[allow(clippy::duplicate_mod, reason = "`links` has the same model of a link")]
pub mod proxy;
#[path = "../../tests/allocations/star.rs"]
pub mod star;
#[path = "../../tests/support/table/mod.rs"]
pub mod table;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use rows::Row;

type Benchmark = (&'static str, fn() -> Vec<Row>);

const BENCHMARKS: [Benchmark; 21] = [
    ("traffic-8", lockstep::traffic_8),
    ("traffic-32", lockstep::traffic_32),
    ("cost", lockstep::cost),
    ("allocations", lockstep::allocations),
    ("delay", lockstep::delay),
    ("prediction", prediction::rows),
    ("wifi", workloads::wifi),
    ("upload", workloads::upload),
    ("migration", migration::rows),
    ("scaling", scale::host_cost),
    ("real-256", scale::real_256),
    ("simulated-1024", scale::simulated_1024),
    ("rooms-1000", rooms::simulated),
    ("rooms-64", rooms::real),
    ("big-world", big_world::rows),
    ("messages", sockets::messages),
    ("bulk", sockets::bulk),
    ("latency", sockets::latency),
    ("home-play", home::play),
    ("home-join", home::late_join),
    ("home-narrowing", home::narrowing),
];

/// Measures tickwire beside its peers. Exits with 1 if a target is missed.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// What to measure; everything, if neither a name nor --chart is given.
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.map(|(name, _)| name)))]
    names: Vec<String>,
    /// Prints the rows as a JSON array.
    #[arg(long)]
    json: bool,
    /// Draws smoothness and delay against the worst player's ping into this SVG file.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    if std::env::var_os(rooms::RELAY_VARIABLE).is_some() {
        rooms::be_the_relay();
        return ExitCode::SUCCESS;
    }
    let options = Options::parse();
    if let Some(file) = &options.chart
        && let Err(error) = fs::write(file, chart::svg(&lockstep::sweep()))
    {
        eprintln!("error: could not write {}: {error}", file.display());
        return ExitCode::from(2);
    }
    let wants_all = options.names.is_empty() && options.chart.is_none();
    let (start, mut rows) = (Instant::now(), Vec::new());
    for (name, measure) in BENCHMARKS {
        if wants_all || options.names.iter().any(|wanted| wanted == name) {
            eprintln!("==> [{} s] {name}", start.elapsed().as_secs());
            for mut row in measure() {
                row.name = name;
                rows.push(row);
            }
        }
    }
    if options.json {
        println!("{}", serde_json::to_string_pretty(&rows).unwrap());
    } else if !rows.is_empty() {
        print!("{}", rows::table(&rows));
    }
    ExitCode::from(u8::from(rows.iter().any(|row| row.met == Some(false))))
}
