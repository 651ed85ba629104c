//! A model, laid out for many worlds.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rollcage_kernels::{Layout, Reals, Routine};
use rollcage_scene::Model;
use rollcage_scene::model::JointKind;

use crate::contact::{Link, Pairs};
use crate::parameters::World;
use crate::tree::Tree;
use crate::{Property, State, Varied, collision, weights};

/// The most degrees of freedom that a model can have. The code of a step grows with their number.
const MOST_DOFS: usize = 1024;
/// The longest chain of them. The code grows with the cube of its length.
const MOST_DEPTH: usize = 192;
/// The most contacts that a world can have room for.
const MOST_CONTACTS: usize = 16_384;

/// How a model is run, beyond what it says itself.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The most iterations of Newton's method in a step.
    pub iterations: usize,
    /// The most contacts that a world can have. Without it there is ample room for the model's bodies.
    pub contacts: Option<usize>,
    /// What each world has its own value of.
    pub varied: Vec<Varied>,
    /// The bodies that can be pushed from outside.
    pub pushes: Vec<Push>,
    /// How many contacts are listed in [`State::touches`].
    pub listed_contacts: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { iterations: 100, contacts: None, varied: Vec::new(), pushes: Vec::new(), listed_contacts: 0 }
    }
}

/// A force and a torque on a body, at its centre of mass.
#[derive(Clone, Copy, Debug)]
pub struct Push {
    /// The body.
    pub body: usize,
    /// Whether they turn with the body, instead of being in the world's axes.
    pub in_body_frame: bool,
}

/// Why a model cannot be run.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is too large.
    #[error("the model has {0} degrees of freedom, and the most is {MOST_DOFS}")]
    TooManyDofs(usize),
    /// Its tree is too deep.
    #[error(
        "the body `{0}` hangs from too long a chain of joints: the most is one of {MOST_DEPTH} degrees of freedom, or its equal in shorter ones"
    )]
    TooDeep(String),
    /// Its mass matrix cannot be inverted.
    #[error(
        "nothing resists the joint `{joint}` of the body `{body}`: it moves no mass, or only as other joints do; \
         give the body mass and inertia, or the joint an armature"
    )]
    Singular {
        /// The joint's name.
        joint: String,
        /// Its body's name.
        body: String,
    },
    /// The room for contacts is out of range.
    #[error("the room for contacts must be from 1 to {MOST_CONTACTS}, not {0}")]
    Capacity(usize),
    /// The solver could do nothing.
    #[error("the solver needs at least one iteration")]
    NoIterations,
}

/// The physics of one model. It is constant: all that changes is in the rows of its [`State`].
#[derive(Clone, Debug)]
pub struct Physics {
    model: Arc<Model>,
    state: State,
    varied: HashMap<Property, Reals>,
    pub(crate) settings: Settings,
    pub(crate) tree: Tree,
    pub(crate) pairs: Pairs,
    /// The contacts that a world has room for, and the most that its candidates could give.
    pub(crate) capacity: usize,
    pub(crate) most_contacts: usize,
    /// The model's own [`Weights`](weights::Weights).
    pub(crate) weights: Vec<f64>,
    /// The trace of the mass matrix as drawn, by which the solver's tolerance is scaled.
    pub(crate) inertia_scale: f64,
}

impl Physics {
    /// Checks that the model can be run, and adds its rows to the layout of the `state`.
    pub fn new(model: Arc<Model>, settings: &Settings, state: &mut Layout) -> Result<Self, Error> {
        if model.nv() > MOST_DOFS {
            return Err(Error::TooManyDofs(model.nv()));
        }
        if settings.iterations == 0 {
            return Err(Error::NoIterations);
        }
        if let Some(capacity) = settings.contacts.filter(|capacity| !(1..=MOST_CONTACTS).contains(capacity)) {
            return Err(Error::Capacity(capacity));
        }
        let (tree, mut work) = (Tree::new(&model), 0);
        for (number, dof) in tree.dofs.iter().enumerate() {
            work += tree.lineage(number).count().pow(2);
            if work > (1..=MOST_DEPTH).map(|depth| depth * depth).sum() {
                return Err(Error::TooDeep(model.bodies[dof.body].name.clone()));
            }
        }
        let (state, pairs) = (State::new(&model, settings, state), Pairs::new(&model));
        let most_contacts =
            pairs.candidates.iter().map(|candidate| collision::most_points(&model, candidate)).sum();
        let mut physics = Self {
            varied: HashMap::new(),
            settings: settings.clone(),
            tree,
            capacity: settings.contacts.unwrap_or_else(|| ample_capacity(&model, &pairs)).min(most_contacts),
            most_contacts,
            weights: Vec::new(),
            inertia_scale: 0.0,
            state: State { choices: Vec::new(), ..state.clone() },
            pairs,
            model,
        };
        // Until it has its per-world rows, all that is recorded of it folds to the model's own numbers.
        physics.weigh()?;
        physics.varied =
            settings.varied.iter().map(|varied| varied.property).zip(state.varied.iter().copied()).collect();
        physics.state = state;
        Ok(physics)
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// How it is run.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The rows of a world's state.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The most contacts that a world can have at once.
    pub fn contact_capacity(&self) -> usize {
        self.capacity
    }

    /// How many pairs of geoms may touch.
    pub fn candidate_pairs(&self) -> usize {
        self.pairs.candidates.len()
    }

    /// Where each world's value of a property is, if it is varied.
    pub(crate) fn field(&self, property: Property) -> Option<Reals> {
        self.varied.get(&property).copied()
    }

    fn weigh(&mut self) -> Result<(), Error> {
        let mut found = None;
        Routine::new().record("weights", |k| found = Some(weights::nominal(World { k, physics: self })));
        match found.expect("recording runs its body") {
            Ok((weights, trace)) => (self.weights, self.inertia_scale) = (weights, trace),
            Err(dof) => {
                let dof = self.tree.dofs[dof];
                let (joint, body) = (&self.model.joints[dof.joint].name, &self.model.bodies[dof.body].name);
                return Err(Error::Singular { joint: joint.clone(), body: body.clone() });
            }
        }
        Ok(())
    }
}

/// Room for each free body to lie in a pile, for the links of a robot to lie on the ground, and for any two
/// bodies to meet with all their geoms, as a gripper's pads do.
fn ample_capacity(model: &Model, pairs: &Pairs) -> usize {
    let geoms: BTreeSet<usize> = pairs.candidates.iter().flat_map(|candidate| candidate.geoms).collect();
    let moving = geoms.iter().filter(|geom| model.weld(model.geoms[**geom].body) != 0).count();
    let free = model.joints.iter().filter(|joint| joint.kind == JointKind::Free).count();
    let of_link = |link: &Link| {
        pairs.candidates[link.candidates.clone()].iter().map(|one| collision::most_points(model, one)).sum()
    };
    let fullest: usize = pairs.links.iter().map(of_link).max().unwrap_or(0);
    (16 + 20 * free + 4 * moving + fullest.min(192)).min(MOST_CONTACTS)
}
