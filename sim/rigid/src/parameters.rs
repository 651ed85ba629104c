//! A model's numbers as a world has them: constants, or rows of its state.

use rollcage_scene::Model;
use rollcage_scene::model::{Inertial, Vector};

use crate::Physics;
use crate::math::{K, Mat3, Real, Vec3, load, matrix};
use crate::spatial::symmetric;

/// Something about a model that can differ between worlds. Each holds a place in one of its lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Property {
    /// A body's mass, in kg. Its inertia scales with it.
    Mass(usize),
    /// A body's three principal moments at its nominal mass, in kg·m².
    Inertia(usize),
    /// A body's centre of mass in its own frame, in m.
    CenterOfMass(usize),
    /// A geom's sliding, spinning and rolling friction.
    Friction(usize),
    /// A geom's three sizes, in m.
    Size(usize),
    /// A joint's damping.
    Damping(usize),
    /// A joint's armature.
    Armature(usize),
    /// A joint's dry friction.
    FrictionLoss(usize),
    /// The stiffness of a joint's spring.
    Stiffness(usize),
    /// The three terms of an actuator's gain.
    Gain(usize),
    /// The three terms of an actuator's bias.
    Bias(usize),
    /// Gravity, in m/s².
    Gravity,
}

impl Property {
    /// Its value in the model.
    pub fn nominal(self, model: &Model) -> Vec<f64> {
        let of = |vector: &Vector| vector.as_slice().to_vec();
        match self {
            Self::Mass(body) => vec![model.bodies[body].inertial.mass],
            Self::Inertia(body) => of(&model.bodies[body].inertial.moments),
            Self::CenterOfMass(body) => of(&model.bodies[body].inertial.pose.translation.vector),
            Self::Friction(geom) => [0, 2, 3].map(|kind| model.geoms[geom].surface.friction[kind]).to_vec(),
            Self::Size(geom) => of(&model.geoms[geom].size),
            Self::Damping(joint) => vec![model.joints[joint].damping],
            Self::Armature(joint) => vec![model.joints[joint].armature],
            Self::FrictionLoss(joint) => vec![model.joints[joint].friction_loss],
            Self::Stiffness(joint) => vec![model.joints[joint].stiffness],
            Self::Gain(actuator) => model.actuators[actuator].gain.to_vec(),
            Self::Bias(actuator) => model.actuators[actuator].bias.to_vec(),
            Self::Gravity => of(&model.options.gravity),
        }
    }

    pub(crate) fn changes_inertia(self) -> bool {
        matches!(self, Self::Mass(_) | Self::Inertia(_) | Self::CenterOfMass(_) | Self::Armature(_))
    }
}

/// A property that each world has its own value of.
#[derive(Clone, Debug)]
pub struct Varied {
    /// The property.
    pub property: Property,
    /// The most that each of its components will be. Collision detection relies on it for a size.
    pub greatest: Vec<f64>,
}

/// How a body's mass is spread in one world, in the body's frame.
#[derive(Clone, Copy)]
pub(crate) struct Mass {
    pub(crate) mass: Real,
    pub(crate) center: Vec3,
    /// The principal axes are the columns.
    pub(crate) axes: Mat3,
    pub(crate) moments: Vec3,
}

impl Mass {
    fn constant(inertial: &Inertial) -> Self {
        let exact = |vector: &Vector| Vec3::new(vector.x, vector.y, vector.z);
        Self {
            mass: inertial.mass.into(),
            center: exact(&inertial.pose.translation.vector),
            axes: matrix(&inertial.pose.rotation),
            moments: exact(&inertial.moments),
        }
    }

    /// The one moment of a body that is known to turn as easily about every axis.
    pub(crate) fn isotropic(&self) -> Option<Real> {
        let [x, y, z] = self.moments.to_array().map(Real::constant);
        (x.is_some() && x == y && y == z).then_some(self.moments.x)
    }

    /// The rotational inertia about the centre, when the body is turned by `rotation`.
    pub(crate) fn central(&self, rotation: Mat3) -> Mat3 {
        if let Some(moment) = self.isotropic() {
            return symmetric(|row, column| if row == column { moment } else { 0.0.into() });
        }
        let own = symmetric(|i, j| self.axes.rows[i].component_mul(self.moments).dot(self.axes.rows[j]));
        symmetric(|i, j| (own * rotation.rows[i]).dot(rotation.rows[j]))
    }
}

/// One world's model, while something is being recorded.
#[derive(Clone, Copy)]
pub(crate) struct World<'a> {
    pub(crate) k: &'a K,
    pub(crate) physics: &'a Physics,
}

impl<'a> World<'a> {
    pub(crate) fn model(self) -> &'a Model {
        self.physics.model()
    }

    pub(crate) fn values(self, property: Property) -> Vec<Real> {
        match self.physics.field(property) {
            Some(field) => load(self.k, field),
            None => property.nominal(self.model()).into_iter().map(Real::from).collect(),
        }
    }

    pub(crate) fn value(self, property: Property) -> Real {
        self.values(property)[0]
    }

    fn vector(self, property: Property) -> Vec3 {
        let values = self.values(property);
        Vec3::from_fn(|axis| values[axis])
    }

    pub(crate) fn gravity(self) -> Vec3 {
        if self.model().options.flags.gravity { self.vector(Property::Gravity) } else { Vec3::zero() }
    }

    /// A body's mass: that of its alternative, changed as far as the world's properties differ from the model's.
    pub(crate) fn mass(self, body: usize) -> Mass {
        let nominal = &self.model().bodies[body].inertial;
        let mut mass = self.alternative(body).unwrap_or(Mass::constant(nominal));
        let is_varied = |property: Property| self.physics.field(property).is_some();
        if is_varied(Property::Inertia(body)) {
            let shares = self.vector(Property::Inertia(body)).to_array();
            let shares = Vec3::from_fn(|axis| shares[axis] * (1.0 / nominal.moments[axis].max(1e-30)));
            mass.moments = mass.moments.component_mul(shares);
        }
        if is_varied(Property::Mass(body)) {
            let (drawn, inverse) = (self.value(Property::Mass(body)), 1.0 / nominal.mass);
            mass.mass = if nominal.mass > 0.0 { drawn * (mass.mass * inverse) } else { drawn };
            mass.moments = if nominal.mass > 0.0 { mass.moments * (drawn * inverse) } else { mass.moments };
        }
        if is_varied(Property::CenterOfMass(body)) {
            mass.center =
                self.vector(Property::CenterOfMass(body)) + (mass.center - Mass::constant(nominal).center);
        }
        mass
    }

    fn alternative(self, body: usize) -> Option<Mass> {
        let mut choices = self.model().choices.iter().zip(&self.physics.state().choices);
        let (choice, field) = choices.find(|(choice, _)| choice.body == body)?;
        let chosen = self.k.get(*field, 0);
        let alternatives = choice.inertials.iter().map(Mass::constant).zip(0..);
        let select = |(other, _): (Mass, i32), (this, number): (Mass, i32)| {
            let is = chosen.eq(number);
            let mass = Mass {
                mass: is.select(this.mass, other.mass),
                center: is.select_vec3(this.center, other.center),
                axes: Mat3 {
                    rows: [0, 1, 2].map(|row| is.select_vec3(this.axes.rows[row], other.axes.rows[row])),
                },
                moments: is.select_vec3(this.moments, other.moments),
            };
            (mass, number)
        };
        alternatives.reduce(select).map(|(mass, _)| mass)
    }
}
