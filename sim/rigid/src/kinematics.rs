//! Where the bodies are, and how they move.

use rollcage_scene::model::{Body, JointKind};

use crate::linear::Sparse;
use crate::math::{Mat3, Quat, Real, Transform, Vec3, is_zero, matrix, quaternion, vector};
use crate::parameters::World;
use crate::rotation;
use crate::spatial::{Spatial, cross_add};
use crate::state::Coordinates;

/// One body's place and motion.
#[derive(Clone, Copy)]
pub(crate) struct Moving {
    /// The origin of its tree, in the world. That of a body without joints above it is the world's.
    pub(crate) origin: Vec3,
    /// Its frame, from that origin.
    pub(crate) frame: Transform,
    pub(crate) orientation: Quat,
    pub(crate) velocity: Spatial,
    /// The acceleration that it has when no joint accelerates.
    pub(crate) drift: Spatial,
}

impl Moving {
    /// Its frame in the world.
    pub(crate) fn transform(&self) -> Transform {
        Transform { position: self.origin + self.frame.position, rotation: self.frame.rotation }
    }

    /// The acceleration of one of its points, given its spatial acceleration.
    pub(crate) fn point_acceleration(&self, acceleration: Spatial, point: Vec3) -> Vec3 {
        cross_add(self.velocity.angular, self.velocity.at(point), acceleration.at(point))
    }

    fn turn(&mut self, anchor: Vec3, rotation: Mat3, orientation: Quat) {
        let pivot = self.frame.point(anchor);
        self.frame = Transform { position: pivot, rotation: self.frame.rotation * rotation };
        self.frame.position = self.frame.point(-anchor);
        self.orientation = self.orientation * orientation;
    }

    fn place(&mut self, pose: &[Real]) {
        self.orientation = rotation::read(&pose[3..]);
        self.frame =
            Transform { position: Vec3::from_fn(|axis| pose[axis]), rotation: self.orientation.to_matrix() };
    }
}

/// The direction of one degree of freedom, and the point that it turns about if it is not a slide.
type Axis = (Vec3, Option<Vec3>);

pub(crate) struct Kinematics {
    pub(crate) bodies: Vec<Moving>,
    /// The motion that a unit of each degree of freedom's velocity gives.
    pub(crate) axes: Vec<Spatial>,
}

impl Kinematics {
    pub(crate) fn new(world: World<'_>, at: &Coordinates) -> Self {
        let (model, tree) = (world.model(), &world.physics.tree);
        let ground = Moving {
            origin: Vec3::zero(),
            frame: Transform { position: Vec3::zero(), rotation: matrix(&Default::default()) },
            orientation: quaternion(&Default::default()),
            velocity: Spatial::zero(),
            drift: Spatial::zero(),
        };
        let mut all = Self { bodies: vec![ground], axes: Vec::new() };
        for body in &model.bodies[1..] {
            let mut moving = all.bodies[body.parent];
            let mut axes = pose(world, body, at, &mut moving);
            if !body.joints.is_empty() && !tree.moves(body.parent) {
                moving.origin = std::mem::replace(&mut moving.frame.position, Vec3::zero());
                // A free joint turns about the new origin, and this way that is known to be zero.
                let is_free = model.joints[body.joints.start].kind == JointKind::Free;
                for pivot in axes.iter_mut().filter_map(|(_, pivot)| pivot.as_mut()) {
                    *pivot = if is_free { Vec3::zero() } else { *pivot - moving.origin };
                }
            }
            all.axes.extend(axes.into_iter().map(|(direction, pivot)| match pivot {
                Some(pivot) => Spatial { angular: direction, linear: pivot.cross(direction) },
                None => Spatial { angular: Vec3::zero(), linear: direction },
            }));

            // The three axes of a rotation are carried together, by all that comes before them.
            for joint in &model.joints[body.joints.clone()] {
                for first in (joint.dof..joint.dof + joint.kind.dofs()).step_by(3) {
                    let dofs = first..first + joint.kind.dofs().min(3);
                    let own = dofs.fold(Spatial::zero(), |sum, dof| all.axes[dof].mul_add(at.qvel[dof], sum));
                    moving.drift = moving.velocity.carry_motion(own, moving.drift);
                    moving.velocity = moving.velocity + own;
                }
            }
            all.bodies.push(moving);
        }
        all
    }

    /// How a body's motion depends on the joints' velocities, as measured by `wrench`.
    pub(crate) fn jacobian(&self, world: World<'_>, body: usize, wrench: Spatial) -> Sparse {
        let entries = world.physics.tree.movers(body).map(|dof| (dof, self.axes[dof].dot(wrench)));
        entries.filter(|(_, value)| !is_zero(*value)).collect()
    }
}

/// The motion of each body that `rates` give, such as the joints' velocities.
pub(crate) fn propagate(world: World<'_>, axes: &[Spatial], rates: &[Real]) -> Vec<Spatial> {
    let mut motions = vec![Spatial::zero()];
    for (body, dofs) in world.model().bodies.iter().zip(&world.physics.tree.of_body).skip(1) {
        motions.push(dofs.clone().fold(motions[body.parent], |sum, dof| axes[dof].mul_add(rates[dof], sum)));
    }
    motions
}

/// Moves from the parent's frame to the body's. Returns the axes of its joints.
fn pose(world: World<'_>, body: &Body, at: &Coordinates, moving: &mut Moving) -> Vec<Axis> {
    let model = world.model();
    moving.frame = moving.frame.then(&body.pose);
    moving.orientation = moving.orientation * quaternion(&body.pose.rotation);
    if let Some(mocap) = body.mocap {
        moving.place(&at.mocap[7 * mocap..]);
    }

    let mut axes = Vec::new();
    for joint in &model.joints[body.joints.clone()] {
        let (qpos, anchor) = (&at.qpos[joint.qpos..], vector(&joint.anchor));
        let (direction, pivot) = (moving.frame.rotation * vector(&joint.axis), moving.frame.point(anchor));
        let moved = qpos[0] - model.drawn.qpos[joint.qpos];
        match joint.kind {
            JointKind::Free => {
                moving.place(qpos);
                axes.extend(matrix(&Default::default()).rows.map(|direction| (direction, None)));
                axes.extend(
                    moving.frame.rotation.transpose().rows.map(|axis| (axis, Some(moving.frame.position))),
                );
            }
            JointKind::Ball => {
                let turned = rotation::read(qpos);
                moving.turn(anchor, turned.to_matrix(), turned);
                axes.extend(moving.frame.rotation.transpose().rows.map(|axis| (axis, Some(pivot))));
            }
            JointKind::Slide => {
                moving.frame.position = direction.mul_add(moved, moving.frame.position);
                axes.push((direction, None));
            }
            JointKind::Hinge => {
                let turned = Quat::from_axis_angle(vector(&joint.axis), moved);
                moving.turn(anchor, rotation::about(&joint.axis, moved), turned);
                axes.push((direction, Some(pivot)));
            }
        }
    }
    axes
}
