//! The waste and the failures of learned reservations, against regression with doubling.

use std::collections::HashMap;

use anyhow::{Context, Result};
use sweepstake::behaviour::{Description, Feature, Run, Strategy};
use sweepstake::facts::Usage;
use sweepstake::spec::table::Table;

use super::numbers;

/// A step's first rows are not charged, since the regression needs them.
const FREE_ROWS: usize = 3;

#[derive(Clone, Copy, Default)]
struct Bill {
    gigabyte_hours: f64,
    failures: u32,
}

impl Bill {
    /// An attempt that runs out wastes all that it reserved, for its whole time.
    fn charge(&mut self, peak: f64, seconds: f64, mut next: impl FnMut(Option<f64>) -> f64) {
        let mut tried = next(None);
        let mut reserved = tried;
        while tried < peak {
            tried = next(Some(tried));
            reserved += tried;
            self.failures += 1;
        }
        self.gigabyte_hours += (reserved - peak) * seconds / 3.6e12;
    }
}

pub fn measure(tables: &[(String, Table)]) -> Result<()> {
    println!("\nMemory wasted, and attempts that ran out: learned against regression with doubling");
    for order in ["as recorded", "shuffled"] {
        let mut bills = [Bill::default(); 2];
        for (name, table) in tables {
            let mut rows: Vec<usize> = (0..table.len()).collect();
            if order == "shuffled" {
                fastrand::Rng::with_seed(1000).shuffle(&mut rows);
            }
            replay(table, &rows, &mut bills).with_context(|| name.clone())?;
        }
        let [learned, regression] = bills;
        println!(
            "{order:12} {:.2} against {:.2} GBh ({:.2} of it); {} against {} ({:.2} of them)",
            learned.gigabyte_hours,
            regression.gigabyte_hours,
            learned.gigabyte_hours / regression.gigabyte_hours,
            learned.failures,
            regression.failures,
            f64::from(learned.failures) / f64::from(regression.failures),
        );
    }
    Ok(())
}

fn replay(table: &Table, rows: &[usize], [learned, regression]: &mut [Bill; 2]) -> Result<()> {
    let (sizes, times) = (numbers(table, "input_bytes")?, numbers(table, "seconds")?);
    let (peaks, step) = (numbers(table, "peak_rss_bytes")?, table.column("step").context("there is no column `step`")?);
    let mut steps = HashMap::new();
    for &row in rows.iter().filter(|&&row| peaks[row] >= 1.0) {
        let blank = || (Description::new(vec!["input_bytes".into()], Strategy::Mutating), Vec::new());
        let (description, past) = steps.entry(table.cell(row, step)).or_insert_with(blank);
        let (features, peak, seconds) = (vec![Feature::Number(sizes[row])], peaks[row], times[row]);
        if past.len() >= FREE_ROWS {
            let reserve = |above: Option<f64>| description.memory(&features, above.map(|bytes| bytes as u64));
            learned.charge(peak, seconds, |above| reserve(above).expect("peaks have been measured") as f64);
            regression.charge(peak, seconds, |above| above.map_or_else(|| line(past, sizes[row]), |bytes| 2.0 * bytes));
        }
        past.push((sizes[row], peak));
        let usage = Some(Usage { peak_memory: peak as u64, ..Usage::default() });
        description.learn(&[Run { key: row as u64, features, seconds, finished: true, usage, ..Run::default() }]);
    }
    Ok(())
}

/// A line through input size, plus one deviation of its residuals, and at least the smallest peak seen.
fn line(past: &[(f64, f64)], size: f64) -> f64 {
    let sum = |term: &dyn Fn(f64, f64) -> f64| past.iter().map(|&(x, y)| term(x, y)).sum::<f64>();
    let count = past.len() as f64;
    let (mean_x, mean_y) = (sum(&|x, _| x) / count, sum(&|_, y| y) / count);
    let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / sum(&|x, _| (x - mean_x).powi(2)).max(f64::MIN_POSITIVE);
    let at = |x: f64| mean_y + slope * (x - mean_x);
    let deviation = (sum(&|x, y| (y - at(x)).powi(2)) / (count - 1.0)).sqrt();
    (at(size) + deviation).max(past.iter().map(|&(_, peak)| peak).fold(f64::INFINITY, f64::min))
}
