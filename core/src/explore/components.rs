//! A directed graph that can be split into its strongly connected components, again and again.

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) to: u32,
    pub(super) label: u32,
}

#[derive(Default)]
pub(super) struct Graph {
    /// Those of each vertex in turn. One that was removed leads to [`NONE`].
    edges: Vec<Edge>,
    vertices: Vec<Vertex>,
}

struct Vertex {
    edges: std::ops::Range<usize>,
    /// Tarjan's index and low link.
    index: u32,
    low: u32,
    /// The first vertex of its component, once that is known.
    component: u32,
}

impl Graph {
    /// Adds the next vertex, and returns how many edges there are now.
    pub(super) fn push(&mut self, edges: Vec<Edge>) -> usize {
        let first = self.edges.len();
        self.edges.extend(edges);
        let edges = first..self.edges.len();
        self.vertices.push(Vertex { edges, index: NONE, low: NONE, component: NONE });
        self.edges.len()
    }

    pub(super) fn edges(&self, vertex: u32) -> impl Iterator<Item = Edge> {
        let edges = &self.edges[self.vertices[vertex as usize].edges.clone()];
        edges.iter().copied().filter(|edge| edge.to != NONE)
    }

    pub(super) fn remove(&mut self, vertices: &[u32], is_unwanted: impl Fn(&Edge) -> bool) {
        for &vertex in vertices {
            let edges = &mut self.edges[self.vertices[vertex as usize].edges.clone()];
            edges.iter_mut().filter(|edge| is_unwanted(edge)).for_each(|edge| edge.to = NONE);
        }
    }

    /// Splits vertices that no edge leaves into components, each in order, and removes the edges
    /// between those. This is Tarjan's algorithm, with a stack of its own.
    pub(super) fn split(&mut self, vertices: Vec<u32>) -> Vec<Vec<u32>> {
        for &vertex in &vertices {
            let vertex = &mut self.vertices[vertex as usize];
            (vertex.index, vertex.component) = (NONE, NONE);
        }
        let (mut components, mut open, mut calls, mut count) = (vec![], vec![], vec![], 0);
        for root in vertices {
            calls.extend((self.vertices[root as usize].index == NONE).then_some((root, 0)));
            while let Some((at, taken)) = calls.pop() {
                let vertex = &mut self.vertices[at as usize];
                if vertex.index == NONE {
                    (vertex.index, vertex.low, count) = (count, count, count + 1);
                    open.push(at);
                }
                let Some(place) = vertex.edges.clone().nth(taken) else {
                    if vertex.low == vertex.index {
                        let first = open.iter().rposition(|&it| it == at).expect("it is open");
                        components.push(self.close(open.split_off(first)));
                    }
                    continue;
                };
                let to = self.edges[place].to;
                match self.vertices.get(to as usize) {
                    // This edge is looked at again once its end has been searched.
                    Some(Vertex { index: NONE, .. }) => {
                        calls.extend([(at, taken), (to, 0)]);
                        continue;
                    }
                    Some(&Vertex { component: NONE, low, .. }) => {
                        let own = &mut self.vertices[at as usize].low;
                        *own = low.min(*own);
                    }
                    _ => self.edges[place].to = NONE,
                }
                calls.push((at, taken + 1));
            }
        }
        components
    }

    fn close(&mut self, mut component: Vec<u32>) -> Vec<u32> {
        component.sort_unstable();
        for &vertex in &component {
            self.vertices[vertex as usize].component = component[0];
        }
        component
    }
}
