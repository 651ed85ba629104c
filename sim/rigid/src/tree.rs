//! How a model's degrees of freedom hang from one another.

use std::ops::Range;

use rollcage_scene::Model;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dof {
    pub(crate) body: usize,
    pub(crate) joint: usize,
    /// The one before it on the way to the world.
    parent: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Tree {
    pub(crate) dofs: Vec<Dof>,
    /// Each body's own degrees of freedom.
    pub(crate) of_body: Vec<Range<usize>>,
    /// The last degree of freedom that moves each body.
    last: Vec<Option<usize>>,
}

impl Tree {
    pub(crate) fn new(model: &Model) -> Self {
        let mut tree = Self { dofs: Vec::new(), of_body: Vec::new(), last: Vec::new() };
        for (number, body) in model.bodies.iter().enumerate() {
            let (first, mut parent) = (tree.dofs.len(), tree.last.get(body.parent).copied().flatten());
            for joint in body.joints.clone() {
                for _ in 0..model.joints[joint].kind.dofs() {
                    tree.dofs.push(Dof { body: number, joint, parent });
                    parent = Some(tree.dofs.len() - 1);
                }
            }
            tree.of_body.push(first..tree.dofs.len());
            tree.last.push(parent);
        }
        tree
    }

    /// Whether any joint moves the body.
    pub(crate) fn moves(&self, body: usize) -> bool {
        self.last[body].is_some()
    }

    /// A degree of freedom and all those that carry it, in falling order.
    pub(crate) fn lineage(&self, dof: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(dof), |dof| self.dofs[*dof].parent)
    }

    /// The degrees of freedom that move a body, in falling order.
    pub(crate) fn movers(&self, body: usize) -> impl Iterator<Item = usize> + '_ {
        self.last[body].into_iter().flat_map(|last| self.lineage(last))
    }

    /// Whether the mass matrix has an entry for `dof` and an `earlier` one.
    pub(crate) fn couples(&self, dof: usize, earlier: usize) -> bool {
        self.lineage(dof).any(|carrier| carrier == earlier)
    }

    /// Whether the degrees of freedom of a row are all on one way to the world. MuJoCo takes a force
    /// implicitly only then.
    pub(crate) fn is_chain<T>(&self, row: &[(usize, T)]) -> bool {
        let last = row.iter().map(|(dof, _)| *dof).max();
        last.is_none_or(|last| row.iter().all(|(dof, _)| self.couples(last, *dof)))
    }

    /// Adds each moving body's value to its parent's, so that each has that of all it carries.
    pub(crate) fn gather<T: Copy + std::ops::Add<Output = T>>(&self, model: &Model, values: &mut [T]) {
        for (number, body) in
            model.bodies.iter().enumerate().rev().filter(|(_, body)| self.moves(body.parent))
        {
            values[body.parent] = values[body.parent] + values[number];
        }
    }
}
