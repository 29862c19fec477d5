//! Reads the notations of Slurm's output and variables.

use crate::spec::units;
pub use crate::spec::units::slurm_duration as seconds;

/// In bytes. Without a unit it is in mebibytes, and 0 stands for all that the node has.
pub fn memory(text: &str) -> Option<u64> {
    let bytes = text.parse::<u32>().map_or_else(|_| units::memory(text).ok(), |mib| Some(u64::from(mib) << 20));
    bytes.filter(|bytes| *bytes > 0)
}

/// The GPUs in a list of generic resources, such as `gpu:a100:2(S:0,1),mps:100`.
pub fn gpus(list: &str) -> u32 {
    let count = |item: &str| {
        let mut parts = item.trim_start_matches("gres/").trim_start_matches("gres:").split('(').next()?.split(':');
        (parts.next()? == "gpu").then(|| parts.next_back().and_then(|last| last.parse().ok()).unwrap_or(1))
    };
    list.split(',').filter_map(count).fold(0, u32::saturating_add)
}

/// One count for each node, from a list such as `72(x2),36`.
pub fn counts(list: &str) -> Option<Vec<u32>> {
    let run = |item: &str| {
        let (count, times) = item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        Some(vec![count.parse().ok()?; times.parse::<u16>().ok()?.into()])
    };
    list.split(',').map(run).collect::<Option<Vec<_>>>().map(|runs| runs.concat())
}

/// The end of what a command or a job printed, on one line.
pub fn last_lines(text: &str) -> Option<String> {
    const KEPT: usize = 4;
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(KEPT)..].join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_counted_among_other_resources() {
        let lists = ["(null)", "gpu", "gpu:4", "gpu:a100", "gpu:a100:2(S:0,1),gpu:t4:1(S:1),mps:100", "gpumem:8"];
        assert_eq!(lists.map(gpus), [0, 1, 4, 1, 3, 0]);
    }

    #[test]
    fn repeated_counts_are_spelled_out() {
        assert_eq!((counts("72(x2),36"), counts("4"), counts("")), (Some(vec![72, 72, 36]), Some(vec![4]), None));
    }

    #[test]
    fn memory_is_in_mebibytes_unless_it_says() {
        assert_eq!(["512", "2G", "0"].map(memory), [Some(512 << 20), Some(2 << 30), None]);
    }
}
