//! Which geoms may touch, and what their contacts are like.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use rollcage_scene::Model;
use rollcage_scene::model::{Geom, Shape, Softness, Surface};

/// Two geoms that may touch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// In the order of [`Shape`], as MuJoCo has them. A contact's normal points from the first to the second.
    pub geoms: [usize; 2],
    /// Whether the first geom is on the second of its link's bodies.
    pub(crate) flipped: bool,
    /// A contact acts while the distance is below the `margin`. The `gap` beyond it has no effect on physics.
    pub surface: Surface,
    pub(crate) friction_solref: Option<[f64; 2]>,
    /// The two geoms, or one of them twice, of whose frictions the greater counts. None for an explicit pair.
    pub friction_from: Option<[usize; 2]>,
}

/// The candidates between two sets of bodies that each move as one.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    /// The [`Model::weld`] of each, the lesser first. So only the first can be the world, which mocap bodies
    /// count as.
    pub(crate) bodies: [usize; 2],
    pub(crate) candidates: Range<usize>,
}

/// All of a model's candidates, link by link.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pairs {
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) links: Vec<Link>,
}

impl Pairs {
    pub(crate) fn new(model: &Model) -> Self {
        let mut pairs = Self::default();
        if !(model.options.flags.constraint && model.options.flags.contact) {
            return pairs;
        }
        let welds: Vec<usize> = (0..model.bodies.len()).map(|body| model.weld(body)).collect();
        let mut links: BTreeMap<[usize; 2], Vec<Candidate>> = BTreeMap::new();
        for mut candidate in explicit(model).chain(filtered(model, &welds)) {
            if rank(model.geoms[candidate.geoms[0]].shape) > rank(model.geoms[candidate.geoms[1]].shape) {
                candidate.geoms.reverse();
            }
            let geoms = candidate.geoms.map(|geom| &model.geoms[geom]);
            let bodies = geoms.map(|geom| welds[geom.body]);
            // Two grounds have no contact between them, in MuJoCo either.
            if bodies[0] != bodies[1] && geoms[1].shape >= Shape::Sphere {
                candidate.flipped = bodies[0] > bodies[1];
                links.entry(sorted(bodies)).or_default().push(candidate);
            }
        }
        for (bodies, candidates) in links {
            let first = pairs.candidates.len();
            pairs.candidates.extend(candidates);
            pairs.links.push(Link { bodies, candidates: first..pairs.candidates.len() });
        }
        pairs
    }
}

/// Every two geoms of a model that may touch.
pub fn candidates(model: &Model) -> Vec<Candidate> {
    Pairs::new(model).candidates
}

/// The place of a shape's kind in the order, whichever mesh it has.
fn rank(shape: Shape) -> Shape {
    if let Shape::Convex(_) = shape { Shape::Convex(0) } else { shape }
}

fn sorted([first, second]: [usize; 2]) -> [usize; 2] {
    [first.min(second), first.max(second)]
}

fn explicit(model: &Model) -> impl Iterator<Item = Candidate> + '_ {
    model.pairs.iter().map(|pair| Candidate {
        geoms: pair.geoms,
        flipped: false,
        surface: pair.surface,
        friction_solref: pair.friction_solref,
        friction_from: None,
    })
}

/// The pairs that pass MuJoCo's filters.
fn filtered(model: &Model, welds: &[usize]) -> Vec<Candidate> {
    let listed: HashSet<[usize; 2]> = model.pairs.iter().map(|pair| sorted(pair.geoms)).collect();
    let excluded: HashSet<[usize; 2]> = model.excludes.iter().copied().map(sorted).collect();
    // A mocap body is a parent like any other, though it is part of the ground.
    let group = |body: usize| {
        model
            .lineage(body)
            .find(|body| !model.bodies[*body].joints.is_empty() || model.bodies[*body].mocap.is_some())
    };
    let groups: Vec<Option<usize>> = (0..model.bodies.len()).map(group).collect();
    let is_parent = |parent: usize, child: usize| {
        groups[parent].is_some()
            && groups[child].is_some_and(|child| groups[model.bodies[child].parent] == groups[parent])
    };
    let solid: Vec<(usize, &Geom)> =
        model.geoms.iter().enumerate().filter(|(_, geom)| geom.contype | geom.conaffinity != 0).collect();

    let mut candidates = Vec::new();
    for (place, &(first, a)) in solid.iter().enumerate() {
        for &(second, b) in &solid[place + 1..] {
            let skipped = welds[a.body] == welds[b.body]
                || (a.contype & b.conaffinity) | (b.contype & a.conaffinity) == 0
                || model.options.flags.filterparent
                    && (is_parent(a.body, b.body) || is_parent(b.body, a.body))
                || excluded.contains(&sorted([a.body, b.body]))
                || listed.contains(&[first, second]);
            if !skipped {
                candidates.push(mixed([first, second], [a, b]));
            }
        }
    }
    candidates
}

fn mixed(numbers: [usize; 2], [a, b]: [&Geom; 2]) -> Candidate {
    let (surface, friction_from) = match a.priority.cmp(&b.priority) {
        std::cmp::Ordering::Greater => (a.surface, [numbers[0]; 2]),
        std::cmp::Ordering::Less => (b.surface, [numbers[1]; 2]),
        std::cmp::Ordering::Equal => (between_equals(a, b), numbers),
    };
    Candidate {
        geoms: numbers,
        flipped: false,
        surface: Surface { margin: a.surface.margin + b.surface.margin, ..surface },
        friction_solref: None,
        friction_from: Some(friction_from),
    }
}

fn between_equals(a: &Geom, b: &Geom) -> Surface {
    let (a, b) = (&a.surface, &b.surface);
    let (first, second) = (a.softness, b.softness);
    let by_time = first.solref[0] > 0.0 && second.solref[0] > 0.0;
    let solref = [0, 1].map(|i| {
        if by_time {
            f64::midpoint(first.solref[i], second.solref[i])
        } else {
            first.solref[i].min(second.solref[i])
        }
    });
    Surface {
        condim: a.condim.max(b.condim),
        friction: std::array::from_fn(|i| a.friction[i].max(b.friction[i])),
        softness: Softness {
            solref,
            solimp: std::array::from_fn(|i| f64::midpoint(first.solimp[i], second.solimp[i])),
        },
        ..*a
    }
}
