//! Puts things after those that they need: steps, and the values of a point.

use petgraph::algo::astar;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

/// Orders `0..needs.len()` so that each comes after its needs and otherwise stays as listed.
///
/// The error is a shortest cycle through some edge, each member needing the next, with the first repeated at the end.
pub fn needed_first(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<NodeIndex<usize>> = needs.iter().map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(needs.iter().enumerate().flat_map(|(item, needs)| needs.iter().map(move |&to| (item, to))));
    let (mut order, mut placed) = (Vec::with_capacity(needs.len()), vec![false; needs.len()]);
    let mut search = DfsPostOrder::empty(&graph);
    for &start in &nodes {
        search.move_to(start);
        while let Some(node) = search.next(&graph) {
            // A need that is not yet placed is still on the search's path, so it leads back here.
            if let Some(&need) = needs[node.index()].iter().find(|&&need| !placed[need]) {
                let path = astar(&graph, nodes[need], |other| other == node, |_| 1, |_| 0).unwrap_or_default().1;
                return Err(path.iter().map(|member| member.index()).chain([need]).collect());
            }
            placed[node.index()] = true;
            order.push(node.index());
        }
    }
    Ok(order)
}

/// A cycle in words: "a -> b -> a".
pub fn spell<'a>(cycle: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    cycle.iter().map(|&member| name(member)).collect::<Vec<_>>().join(" -> ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_needs_disturb_the_listed_order() {
        assert_eq!(needed_first(&[vec![], vec![0], vec![]]), Ok(vec![0, 1, 2]));
        assert_eq!(needed_first(&[vec![2, 3], vec![], vec![], vec![2]]), Ok(vec![2, 3, 0, 1]));
    }

    #[test]
    fn a_cycle_is_given_without_what_leads_to_it() {
        assert_eq!(needed_first(&[vec![1], vec![2], vec![3], vec![1]]), Err(vec![1, 2, 3, 1]));
        assert_eq!(needed_first(&[vec![], vec![1]]), Err(vec![1, 1]));
    }
}
