//! Finds this machine's GPUs and deals them to pools. Their ids are opaque text.

use std::process::{Command, Stdio};

use super::Error;
use crate::protocol::GPU_VARIABLE;
use crate::spec::PoolSpec;

/// More than any one machine has.
const MOST_BELIEVED: usize = 1024;

/// `None` where nothing says what the machine has.
pub fn find() -> Option<Vec<String>> {
    if let Some(list) = std::env::var_os(GPU_VARIABLE) {
        return Some(ids_in(&list.to_string_lossy()));
    }
    let query = ["--query-gpu=index", "--format=csv,noheader"];
    let output = Command::new("nvidia-smi").args(query).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| ids_in(&String::from_utf8_lossy(&output.stdout)))
}

/// As for CUDA, the list ends at `-1`. `NoDevFiles` is Slurm's word for none.
pub(super) fn ids_in(list: &str) -> Vec<String> {
    let mut ids = Vec::new();
    for id in list.split([',', '\n']).map(str::trim).take_while(|id| !["", "-1", "NoDevFiles"].contains(id)) {
        if !ids.iter().any(|earlier| earlier == id) {
            ids.push(id.to_owned());
        }
    }
    ids
}

/// Gives each pool its GPUs: those that its own environment lists, or as many as it asks for, or else its turn at what
/// is left over.
pub fn deal(
    specs: &[PoolSpec],
    wanted: bool,
    find: impl FnOnce() -> Option<Vec<String>>,
) -> Result<Vec<Vec<String>>, Error> {
    let mut hands = vec![Vec::new(); specs.len()];
    if !wanted && specs.iter().all(|spec| spec.gpus.unwrap_or(0) == 0) {
        return Ok(hands);
    }
    let (mut counted, mut open) = (Vec::new(), Vec::new());
    for (pool, spec) in specs.iter().enumerate() {
        let Some((_, list)) = spec.env.iter().find(|(name, _)| name == GPU_VARIABLE) else {
            match spec.gpus {
                Some(count) => counted.push((pool, count)),
                None => open.push(pool),
            }
            continue;
        };
        let mut listed = ids_in(list);
        let hand = match spec.gpus {
            Some(count) => draw(&mut listed, count, spec)?,
            None => listed,
        };
        for id in &hand {
            if let Some(holder) = hands.iter().position(|hand| hand.contains(id)) {
                let (first, second) = (specs[holder].name.clone(), spec.name.clone());
                return Err(Error::SharedGpu { first, second, id: id.clone() });
            }
        }
        hands[pool] = hand;
    }
    let found = find();
    if found.is_none() {
        open.clear();
    }
    // With no way to check a stated count, it is believed, as `cores` is.
    let mut deck = found.unwrap_or_else(|| (0..MOST_BELIEVED).map(|id| id.to_string()).collect());
    deck.retain(|id| !hands.iter().any(|hand| hand.contains(id)));
    for (pool, count) in counted {
        hands[pool] = draw(&mut deck, count, &specs[pool])?;
    }
    for (id, &pool) in deck.into_iter().zip(open.iter().cycle()) {
        hands[pool].push(id);
    }
    Ok(hands)
}

fn draw(deck: &mut Vec<String>, wanted: u32, spec: &PoolSpec) -> Result<Vec<String>, Error> {
    if deck.len() < wanted as usize {
        return Err(Error::TooFewGpus { pool: spec.name.clone(), wanted, left: deck.len() });
    }
    Ok(deck.drain(..wanted as usize).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resource::pool::unsized_pool;

    fn listing(name: &str, ids: &str) -> PoolSpec {
        PoolSpec { env: vec![(GPU_VARIABLE.into(), ids.into())], ..unsized_pool(name) }
    }

    fn asking(name: &str, gpus: u32) -> PoolSpec {
        PoolSpec { gpus: Some(gpus), ..unsized_pool(name) }
    }

    #[test]
    fn no_gpu_goes_to_two_pools() {
        let specs = [unsized_pool("rest"), asking("two", 2), listing("own", "GPU-b"), asking("none", 0)];
        let hands = deal(&specs, true, || Some(ids_in("GPU-a, GPU-b,MIG-c,7,7"))).unwrap();
        assert_eq!(hands, [vec!["7"], vec!["GPU-a", "MIG-c"], vec!["GPU-b"], vec![]]);
        let clash = deal(&[listing("a", "0,1"), listing("b", "1")], true, || None);
        assert!(matches!(clash, Err(Error::SharedGpu { id, .. }) if id == "1"));
    }

    #[test]
    fn a_count_is_checked_where_it_can_be_and_believed_elsewhere() {
        let specs = [asking("a", 2), unsized_pool("b")];
        assert!(matches!(deal(&specs, true, || Some(ids_in("0,-1,1"))), Err(Error::TooFewGpus { left: 1, .. })));
        assert_eq!(deal(&specs, true, || None).unwrap(), [vec!["0", "1"], vec![]]);
    }

    #[test]
    fn nobody_looks_for_gpus_that_nobody_wants() {
        let hands = deal(&[listing("a", "0"), listing("b", "0")], false, || panic!("looked")).unwrap();
        assert!(hands.iter().all(Vec::is_empty));
    }
}
