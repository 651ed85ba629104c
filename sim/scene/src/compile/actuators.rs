//! Actuators.

use super::Compiler;
use crate::Error;
use crate::model::{Actuator, Transmission};
use crate::scene::{self, Entity, Kind};

impl Compiler<'_> {
    pub(super) fn actuators(&mut self) -> Result<(), Error> {
        for (number, (entity, actuator)) in self.scene.all::<scene::Actuator>().enumerate() {
            let place = self.find(&actuator.target, entity)?;
            let transmission = match actuator.target.0 {
                Kind::Joint => Transmission::Joint(place),
                Kind::Tendon => Transmission::Tendon(place),
                Kind::Site => Transmission::Site(place),
                _ => return self.require(entity, false, || "it must drive a joint, a tendon or a site"),
            };
            let mut compiled = Actuator {
                name: self.place(Kind::Actuator, entity, number..number + 1)?,
                transmission,
                gear: actuator.gear,
                gain: actuator.gain,
                bias: actuator.bias,
                control_range: actuator.control_range,
                force_range: actuator.force_range,
                activation: actuator.activation,
                curve: actuator.curve,
            };
            self.check_finite(
                entity,
                "gear, gain and bias",
                &[&compiled.gear[..], &compiled.gain, &compiled.bias].concat(),
            )?;
            self.check_range(entity, "range of control", compiled.control_range)?;
            self.check_range(entity, "range of force", compiled.force_range)?;
            let time_constant = compiled.activation.and_then(|state| state.time_constant);
            self.require(
                entity,
                time_constant.is_none_or(|time| time > 0.0),
                || "its time constant must be positive",
            )?;
            if let Some(share) = actuator.inherit_range {
                self.inherit_range(entity, &mut compiled, share)?;
            }
            self.reflect(entity, actuator, transmission)?;
            self.model.actuators.push(compiled);
            self.actuators.push(entity);
        }
        Ok(())
    }

    fn inherit_range(&self, entity: Entity, actuator: &mut Actuator, share: f64) -> Result<(), Error> {
        let limit = match actuator.transmission {
            Transmission::Joint(joint) => Some(&self.model.joints[joint])
                .filter(|joint| joint.kind.dofs() == 1)
                .and_then(|joint| joint.limit),
            Transmission::Tendon(tendon) => self.model.tendons[tendon].limit,
            Transmission::Site(_) => None,
        };
        let Some([low, high]) = limit.map(|limit| limit.range) else {
            return self.require(
                entity,
                false,
                || "`inheritrange` needs a hinge, slide or tendon that is limited",
            );
        };
        let (middle, radius) = ((high + low) / 2.0, (high - low) / 2.0 * share);
        let range = match &mut actuator.activation {
            Some(state) if state.time_constant.is_none() => &mut state.range,
            _ => &mut actuator.control_range,
        };
        *range = Some([middle - radius, middle + radius]);
        Ok(())
    }

    /// Adds an actuator's own damping and armature to what it drives.
    fn reflect(
        &mut self,
        entity: Entity,
        actuator: &scene::Actuator,
        transmission: Transmission,
    ) -> Result<(), Error> {
        self.check_not_negative(entity, "armature and damping", &[actuator.armature, actuator.damping])?;
        let [damping, armature] =
            [actuator.damping, actuator.armature].map(|own| own * actuator.gear[0].powi(2));
        match transmission {
            Transmission::Joint(joint) => {
                self.model.joints[joint].damping += damping;
                self.model.joints[joint].armature += armature;
            }
            Transmission::Tendon(tendon) if armature == 0.0 => self.model.tendons[tendon].damping += damping,
            Transmission::Tendon(_) => {
                self.require(entity, false, || "`armature` is not supported on a tendon")?
            }
            Transmission::Site(_) => self.require(
                entity,
                actuator.damping == 0.0 && actuator.armature == 0.0,
                || "on a site, it cannot have `armature` or `damping`",
            )?,
        }
        Ok(())
    }
}
