//! Stiffness and damping that are given relative to the inertia of the model as it is drawn.

use nalgebra::{DMatrix, DVector};

use super::Compiler;
use crate::model::{Actuator, JointKind, Pose, Transmission, Vector};
use crate::scene;
use crate::{Error, Model};

impl Compiler<'_> {
    /// Resolves `springdamper` and `dampratio`.
    pub(super) fn tune(&mut self) -> Result<(), Error> {
        let scene = self.scene;
        let springs = self.joints.iter().enumerate();
        let springs = springs.filter_map(|(number, entity)| {
            Some((number, scene.get::<scene::Joint>(*entity)?.spring_damper?))
        });
        let servos = self.actuators.iter().enumerate();
        let servos = servos.filter_map(|(number, entity)| {
            Some((number, scene.get::<scene::Actuator>(*entity)?.damping_ratio?))
        });
        let first = springs.clone().map(|(joint, _)| self.joints[joint]);
        let Some(first) = first.chain(servos.clone().map(|(actuator, _)| self.actuators[actuator])).next()
        else {
            return Ok(());
        };
        let drawn = Drawn::new(&self.model);
        let Some(factor) = drawn.mass_matrix(&self.model).cholesky() else {
            return self.require(
                first,
                false,
                || "its damping cannot be found, because two joints move their body alike",
            );
        };
        // The acceleration that a unit force gives, along a direction in the joints' space.
        let mobility = |direction: DVector<f64>| direction.dot(&factor.solve(&direction));

        let nv = self.model.nv();
        for (number, [time, ratio]) in springs {
            let joint = &mut self.model.joints[number];
            let dofs = joint.dof..joint.dof + joint.kind.dofs();
            let sum: f64 =
                dofs.clone().map(|dof| mobility(DVector::from_fn(nv, |row, _| f64::from(row == dof)))).sum();
            let inertia = dofs.len() as f64 / sum;
            let own = scene.get::<scene::Joint>(self.joints[number]).map_or(0.0, |joint| joint.damping);
            joint.stiffness = inertia / (time * ratio).powi(2);
            joint.damping += 2.0 * inertia / time - own;
            let found = [joint.stiffness, joint.damping];
            self.check_finite(self.joints[number], "stiffness and damping", &found)?;
        }
        for (number, ratio) in servos {
            let mobility = mobility(drawn.moment(&self.model, &self.model.actuators[number]));
            let actuator = &mut self.model.actuators[number];
            actuator.bias[2] =
                if mobility > 1e-15 { -2.0 * ratio * (actuator.gain[0] / mobility).sqrt() } else { 0.0 };
            let damping = actuator.bias[2];
            self.check_finite(self.actuators[number], "damping", &[damping])?;
        }
        Ok(())
    }
}

/// The model in the world, as it is drawn.
struct Drawn {
    poses: Vec<Pose>,
    /// For each degree of freedom, its angular velocity and the velocity that it gives the world's origin.
    twists: Vec<[Vector; 2]>,
}

impl Drawn {
    fn new(model: &Model) -> Self {
        let (poses, mut twists) = (model.drawn_poses(), Vec::new());
        for joint in &model.joints {
            let pose = &poses[joint.body];
            let anchor = pose.transform_point(&joint.anchor.into()).coords;
            let turn = |axis: Vector| [pose * axis, anchor.cross(&(pose * axis))];
            let axes = [Vector::x(), Vector::y(), Vector::z()];
            match joint.kind {
                JointKind::Free => {
                    twists.extend(axes.map(|axis| [Vector::zeros(), axis]).into_iter().chain(axes.map(turn)))
                }
                JointKind::Ball => twists.extend(axes.map(turn)),
                JointKind::Slide => twists.push([Vector::zeros(), pose * joint.axis]),
                JointKind::Hinge => twists.push(turn(joint.axis)),
            }
        }
        Self { poses, twists }
    }

    /// Each degree of freedom that moves a frame on a body, with the velocity and the angular velocity
    /// that it gives, in that frame.
    fn jacobian(&self, model: &Model, body: usize, frame: &Pose) -> Vec<(usize, [Vector; 2])> {
        let frame = self.poses[body] * frame;
        let joints = model.lineage(body).flat_map(|body| &model.joints[model.bodies[body].joints.clone()]);
        let column = |dof: usize| {
            let [angular, linear] = self.twists[dof];
            let motion = [linear + angular.cross(&frame.translation.vector), angular];
            (dof, motion.map(|vector| frame.inverse_transform_vector(&vector)))
        };
        joints.flat_map(|joint| joint.dof..joint.dof + joint.kind.dofs()).map(column).collect()
    }

    fn mass_matrix(&self, model: &Model) -> DMatrix<f64> {
        let armatures = model.joints.iter().flat_map(|joint| vec![joint.armature; joint.kind.dofs()]);
        let mut matrix = DMatrix::from_diagonal(&DVector::from_iterator(model.nv(), armatures));
        for (number, body) in model.bodies.iter().enumerate() {
            let columns = self.jacobian(model, number, &body.inertial.pose);
            for (column, [linear, angular]) in &columns {
                let momenta = [linear * body.inertial.mass, angular.component_mul(&body.inertial.moments)];
                for (row, [linear, angular]) in &columns {
                    matrix[(*row, *column)] += linear.dot(&momenta[0]) + angular.dot(&momenta[1]);
                }
            }
        }
        matrix
    }

    /// The force in the joints for a unit force of an actuator.
    fn moment(&self, model: &Model, actuator: &Actuator) -> DVector<f64> {
        let (mut moment, gear) = (DVector::zeros(model.nv()), &actuator.gear);
        match actuator.transmission {
            Transmission::Joint(joint) => {
                let (first, count) = (model.joints[joint].dof, model.joints[joint].kind.dofs());
                moment.rows_mut(first, count).copy_from_slice(&gear[..count]);
            }
            Transmission::Tendon(tendon) => {
                for (joint, weight) in &model.tendons[tendon].joints {
                    moment[model.joints[*joint].dof] += weight * gear[0];
                }
            }
            Transmission::Site(site) => {
                for (dof, motion) in self.jacobian(model, model.sites[site].body, &model.sites[site].pose) {
                    moment[dof] = motion.iter().flatten().zip(gear).map(|(speed, gear)| speed * gear).sum();
                }
            }
        }
        moment
    }
}
