//! The quantities that physics measures: contact forces, and the sensors of a model's file.

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Reals, Vec3};
use rollcage_sim::articulated::collides;
use rollcage_sim::scene::model::{Frame, SensorKind};

use super::Parts;
use super::parts::{Entry, Numbers, OF_CONTACT};
use crate::{Quantity, Scope};

impl Parts {
    /// The contact force on each set of geoms, from anything.
    pub(crate) fn contact_forces(&self, sets: Vec<Vec<usize>>) -> Result<Quantity, Invalid> {
        self.contacts(&OF_CONTACT[0], sets, None)
    }

    /// The contact force on each set of geoms.
    pub(super) fn contacts(
        &self,
        entry: &Entry,
        sets: Vec<Vec<usize>>,
        from: Option<Vec<usize>>,
    ) -> Result<Quantity, Invalid> {
        let model = &self.0.scene.model;
        // Geoms that are on both sides press on one another, which adds up to nothing.
        let from = from.map(|from| {
            from.into_iter().filter(|geom| !sets.iter().any(|on| on.contains(geom))).collect::<Vec<_>>()
        });
        let collides = |geom: &usize| collides(model, *geom);
        if !sets.iter().flatten().any(collides)
            || from.as_ref().is_some_and(|from| !from.iter().any(collides))
        {
            return Err(Invalid::new("", "this would always be zero, since it names no geom that collides"));
        }
        let needs: Vec<SensorKind> =
            sets.into_iter().map(|on| SensorKind::ContactForce { on, from: from.clone() }).collect();
        let (kinds, is_norm) = (needs.clone(), entry.0 == "contact_norm");
        let quantity = self.quantity(entry, move |parts, scope| {
            let forces = kinds.iter().map(|kind| parts.reading(scope, kind));
            forces
                .flat_map(
                    |force| if is_norm { vec![Vec3::from_fn(|axis| force[axis]).norm()] } else { force },
                )
                .collect()
        });
        Ok(Quantity { needs, ..quantity })
    }

    /// Some of the files' sensors.
    pub(super) fn sensors(&self, sensors: &[usize]) -> Quantity {
        let sensors = sensors.iter().map(|at| &self.0.scene.model.sensors[*at]);
        self.measured(
            "A sensor of the model's file.",
            sensors.map(|sensor| (sensor.kind.clone(), sensor.cutoff)).collect(),
        )
    }

    /// What some sensors read, each with its cutoff. Those that need no forces read the present state.
    pub(super) fn measured(
        &self,
        meaning: &'static str,
        sensors: Vec<(SensorKind, Option<f64>)>,
    ) -> Quantity {
        let kinds = || sensors.iter().map(|sensor| &sensor.0);
        let mut needs = Vec::new();
        rollcage_kernels::Stage::recorded("sensors", |k| {
            let snapshot = self.physics().snapshot(k);
            needs.extend(kinds().filter(|kind| snapshot.sense(kind).is_none()).cloned());
        });
        let (unit, frame, _) = kinds()
            .map(about)
            .reduce(|a, b| if a == b { a } else { ("mixed", None, false) })
            .unwrap_or_default();
        let (privileged, quaternion) =
            (kinds().any(|kind| !about(kind).2), kinds().all(|kind| kind.size() == 4));
        let quantity = self.quantity(&("", unit, frame, meaning), move |parts, scope| {
            let read = |(kind, cutoff): &(SensorKind, Option<f64>)| {
                let values = scope.snapshot().sense(kind).unwrap_or_else(|| parts.reading(scope, kind));
                let cutoff = *cutoff;
                values
                    .into_iter()
                    .map(move |value| cutoff.map_or(value, |cutoff| value.clamp(-cutoff, cutoff)))
            };
            sensors.iter().flat_map(read).collect()
        });
        Quantity { needs, privileged, quaternion, ..quantity }
    }

    /// Where physics puts a sensor's values, if it has that sensor.
    pub(crate) fn field(&self, kind: &SensorKind) -> Option<Reals> {
        let sensors = &self.physics().model().sensors;
        let at = sensors.iter().position(|sensor| sensor.kind == *kind)?;
        Some(
            self.physics()
                .state()
                .readings
                .slice(sensors[..at].iter().map(|sensor| sensor.kind.size()).sum(), kind.size()),
        )
    }

    /// Until physics has the sensor, the world's number stands in, so that terms can be checked. It never runs.
    fn reading(&self, scope: &Scope<'_>, kind: &SensorKind) -> Numbers {
        let (k, field) = (scope.context(), self.field(kind));
        (0..kind.size())
            .map(|row| field.map_or_else(|| k.world().to_real(), |field| k.get(field, row)))
            .collect()
    }
}

/// A sensor's unit and frame, and whether a real robot can have it.
fn about(kind: &SensorKind) -> (&'static str, Option<&'static str>, bool) {
    use SensorKind::*;
    let seen_from = |other: &Option<Frame>| Some(if other.is_some() { "reference" } else { "world" });
    match kind {
        Touch(_) => ("N", None, true),
        Accelerometer(_) => ("m/s²", Some("site"), true),
        Velocimeter(_) => ("m/s", Some("site"), false),
        Gyro(_) => ("rad/s", Some("site"), true),
        Force(_) => ("N", Some("site"), true),
        Torque(_) => ("N·m", Some("site"), true),
        Magnetometer(_) => ("T", Some("site"), true),
        JointPosition(_) | TendonPosition(_) | ActuatorPosition(_) => ("rad or m", None, true),
        JointVelocity(_) | TendonVelocity(_) | ActuatorVelocity(_) => ("rad/s or m/s", None, true),
        JointActuatorForce(_) | ActuatorForce(_) => ("N·m or N", None, true),
        BallQuaternion(_) => ("1", None, true),
        BallAngularVelocity(_) => ("rad/s", Some("body"), true),
        Clock => ("s", None, true),
        FramePosition(_, other) => ("m", seen_from(other), false),
        FrameQuaternion(..) => ("1", None, false),
        FrameAxis(_, _, other) => ("1", seen_from(other), false),
        FrameVelocity(_, other) => ("m/s", seen_from(other), false),
        FrameAngularVelocity(_, other) => ("rad/s", seen_from(other), false),
        FrameAcceleration(_) => ("m/s²", Some("world"), false),
        FrameAngularAcceleration(_) => ("rad/s²", Some("world"), false),
        SubtreeCenter(_) => ("m", Some("world"), false),
        SubtreeVelocity(_) => ("m/s", Some("world"), false),
        SubtreeAngularMomentum(_) => ("kg·m²/s", Some("world"), false),
        ContactForce { .. } => ("N", Some("world"), false),
    }
}
