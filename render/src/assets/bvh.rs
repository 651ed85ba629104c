//! A tree of boxes over a mesh's triangles, split by the surface area heuristic.

/// No leaf is further from the root, so a walk's stack needs one place more.
pub(crate) const DEPTH: usize = 31;

const BINS: usize = 16;
/// A leaf has at most this many times the triangles that a step costs, above the greatest depth.
const LEAF: usize = 3;

/// The least and the greatest corner.
#[derive(Clone, Copy)]
pub(super) struct Extent(pub(super) [f32; 3], pub(super) [f32; 3]);

impl Extent {
    const EMPTY: Self = Self([f32::MAX; 3], [f32::MIN; 3]);

    fn join(self, other: Self) -> Self {
        let pick = |a: [f32; 3], b: [f32; 3], pick: fn(f32, f32) -> f32| {
            [0, 1, 2].map(|axis| pick(a[axis], b[axis]))
        };
        Self(
            pick(self.0, other.0, |a, b| if a < b { a } else { b }),
            pick(self.1, other.1, |a, b| if a > b { a } else { b }),
        )
    }

    fn centre(self) -> [f32; 3] {
        [0, 1, 2].map(|axis| 0.5 * (self.0[axis] + self.1[axis]))
    }

    fn area(self) -> f32 {
        let [x, y, z] = [0, 1, 2].map(|axis| (self.1[axis] - self.0[axis]).max(0.0));
        x * y + y * z + z * x
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) extent: Extent,
    /// A leaf's first triangle, or else the first of two children.
    pub(super) first: usize,
    /// A leaf's triangles. Other nodes have none.
    pub(super) count: usize,
    /// The axis along which the second child lies beyond the first.
    pub(super) axis: usize,
}

/// The nodes from the root on, and the triangles in the order that the leaves have them. There must be one.
/// A `step` down the tree costs as much as that many tests of a triangle.
pub(super) fn build(positions: &[[f32; 3]], triangles: &[[u32; 3]], step: usize) -> (Vec<Node>, Vec<usize>) {
    let extent = |corners: &[u32; 3]| {
        let points = corners.map(|corner| positions[corner as usize]);
        points.into_iter().map(|point| Extent(point, point)).fold(Extent::EMPTY, Extent::join)
    };
    let mut items: Vec<(Extent, usize)> = triangles.iter().map(extent).zip(0..).collect();
    let leaf = |items: &[(Extent, usize)], first: usize| {
        let extent = items.iter().fold(Extent::EMPTY, |all, item| all.join(item.0));
        Node { extent, first, count: items.len(), axis: 0 }
    };
    let (mut nodes, mut waiting) = (vec![leaf(&items, 0)], vec![(0, 0)]);
    while let Some((number, depth)) = waiting.pop() {
        let Node { extent, first, count, .. } = nodes[number];
        let own = &mut items[first..first + count];
        if let Some((axis, middle)) = split(own, extent, DEPTH - depth, step) {
            nodes[number] = Node { extent, first: nodes.len(), count: 0, axis };
            waiting.extend([(nodes.len() + 1, depth + 1), (nodes.len(), depth + 1)]);
            nodes.extend([leaf(&own[..middle], first), leaf(&own[middle..], first + middle)]);
        }
    }
    (nodes, items.into_iter().map(|item| item.1).collect())
}

/// Orders the items into two parts along an axis, unless they make a good leaf. Returns the axis and the
/// length of the first part. There is `room` for this many more levels.
fn split(items: &mut [(Extent, usize)], extent: Extent, room: usize, step: usize) -> Option<(usize, usize)> {
    if items.len() <= step || room == 0 {
        return None;
    }
    let centres =
        items.iter().map(|item| item.0.centre()).fold(Extent::EMPTY, |all, at| all.join(Extent(at, at)));
    let widths = [0, 1, 2].map(|axis| centres.1[axis] - centres.0[axis]);
    let factors = widths.map(|width| BINS as f32 / width.max(f32::MIN_POSITIVE * BINS as f32));
    let bin = |item: Extent, axis: usize| {
        (((item.centre()[axis] - centres.0[axis]) * factors[axis]) as usize).min(BINS - 1)
    };

    let mut bins = [[(Extent::EMPTY, 0); BINS]; 3];
    for (item, _) in items.iter() {
        for (axis, bins) in bins.iter_mut().enumerate() {
            let (extent, count) = &mut bins[bin(*item, axis)];
            (*extent, *count) = (extent.join(*item), *count + 1);
        }
    }
    let mut best = (f32::MAX, 0, 0);
    for (axis, bins) in bins.iter().enumerate() {
        let (mut after, mut all) = ([0.0; BINS], (Extent::EMPTY, 0));
        for (cost, bin) in after.iter_mut().zip(bins).rev() {
            all = (all.0.join(bin.0), all.1 + bin.1);
            *cost = all.0.area() * all.1 as f32;
        }
        all = (Extent::EMPTY, 0);
        for cut in 1..BINS {
            all = (all.0.join(bins[cut - 1].0), all.1 + bins[cut - 1].1);
            let cost = all.0.area() * all.1 as f32 + after[cut];
            if cost < best.0 && (1..items.len()).contains(&all.1) {
                best = (cost, axis, cut);
            }
        }
    }

    let (cost, axis, cut) = best;
    if items.len() <= LEAF * step && cost >= extent.area() * (items.len() - step) as f32 {
        return None;
    }
    // Halving always ends in time, and parts triangles that lie in one place.
    let (axis, middle) = if cut == 0 || items.len().ilog2() as usize >= room {
        ((0..3).max_by(|a, b| widths[*a].total_cmp(&widths[*b]))?, items.len() / 2)
    } else {
        (axis, bins[axis][..cut].iter().map(|bin| bin.1).sum())
    };
    items.select_nth_unstable_by(middle, |a, b| a.0.centre()[axis].total_cmp(&b.0.centre()[axis]));
    Some((axis, middle))
}
