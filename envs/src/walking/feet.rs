//! A robot's feet: when they touch, how long and how high they swing, and the rhythm that they are asked to keep.

use std::f64::consts::PI;
use std::sync::Arc;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Layout, Real, Reals, Trace, Vec3};
use rollcage_sim::articulated::collides;
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{Frame, Shape};
use rollcage_sim::{Clock, Names, Patterns, link_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::terrain::Terrain;
use crate::config::one;
use crate::quantity::Quantities;
use crate::robot::Parts;
use crate::{Quantity, Scope, Value};

/// The values of a foot, by the number of its geom.
type OfFoot = Box<dyn Fn(&Scope<'_>, usize) -> Vec<Real<Trace>> + Send + Sync>;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FeetConfig {
    /// Patterns for the feet's geoms or bodies. Of a body's geoms, the foot is the farthest from its origin.
    names: Patterns,
    /// The force above which a foot is in contact, in N.
    #[serde(default = "one::<f64>")]
    threshold: f64,
    /// A rhythm, which gives `feet.phase` and `feet.swing`.
    gait: Option<Gait>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Gait {
    /// Strides a second.
    frequency: f64,
    /// Each foot's phase when an episode begins, from 0 to 1.
    offsets: Vec<f64>,
    /// The share of a stride that a foot is on the ground, at the stride's start.
    #[serde(default = "half")]
    stance: f64,
}

fn half() -> f64 {
    0.5
}

pub(crate) struct Feet {
    pub(crate) geoms: Vec<usize>,
    config: FeetConfig,
    /// For each foot: the time and the greatest height of its swing so far, and those of one that has just ended.
    swing: [Reals; 2],
    landing: [Reals; 2],
    dt: f64,
}

/// One geom for each link that the patterns name.
fn find(model: &Model, patterns: &Patterns) -> Result<Vec<usize>, Invalid> {
    let named = Names::surfaces(model).only("geom or body that collides", |geom| collides(model, geom));
    let (mut feet, reach) =
        (Vec::<usize>::new(), |geom: usize| model.geoms[geom].pose.translation.vector.norm());
    for geom in named.find(patterns)? {
        let link = |geom: usize| (model.geoms[geom].body, link_of(model, geom));
        match feet.iter_mut().find(|foot| link(**foot) == link(geom)) {
            Some(foot) if reach(geom) > reach(*foot) => *foot = geom,
            Some(_) => {}
            None => feet.push(geom),
        }
    }
    Ok(feet)
}

impl Feet {
    pub(super) fn new(
        config: &FeetConfig,
        model: &Model,
        dt: f64,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let geoms = find(model, &config.names).map_err(|fault| fault.within("names"))?;
        Bound::NonNegative.check("threshold", config.threshold)?;
        if let Some(gait) = &config.gait {
            Bound::Between(1e-3, 0.5 / dt).check("gait.frequency", gait.frequency)?;
            Bound::Between(0.0, 0.99).check("gait.stance", gait.stance)?;
            Bound::Between(0.0, 1.0).check_all("gait.offsets", &gait.offsets)?;
            if gait.offsets.len() != geoms.len() {
                let message =
                    format!("has {} entries, and there are {} feet", gait.offsets.len(), geoms.len());
                return Err(Invalid::new("gait.offsets", message));
            }
        }
        let mut fields =
            |names: [&str; 2]| names.map(|name| state.reals(&format!("feet.{name}"), geoms.len()));
        let (swing, landing) = (fields(["air_time", "peak"]), fields(["swing_time", "swing_height"]));
        Ok(Self { geoms, config: config.clone(), swing, landing, dt })
    }

    /// Whether feet that change places as `partners` says keep their rhythm, but for a shift in time.
    pub(crate) fn keeps_rhythm(&self, partners: &[usize]) -> bool {
        self.config.gait.as_ref().is_none_or(|gait| {
            let shift = |foot: usize| gait.offsets[partners[foot]] - gait.offsets[foot];
            (0..partners.len()).map(|foot| shift(foot) - shift(0)).all(|gap| (gap - gap.round()).abs() < 1e-6)
        })
    }

    pub(super) fn add_quantities(
        &self,
        parts: &Parts,
        terrain: Option<&Arc<Terrain>>,
        clock: Clock,
        quantities: &mut Quantities,
    ) -> Result<(), Invalid> {
        let each = |meaning, unit, of: OfFoot| {
            let geoms = self.geoms.clone();
            Quantity::in_scope(meaning, unit, move |scope| {
                geoms.iter().flat_map(|geom| of(scope, *geom)).collect()
            })
        };
        let (threshold, terrain, model) = (self.config.threshold, terrain.cloned(), parts.physics().model());
        let radius = |geom: &rollcage_sim::scene::model::Geom| match geom.shape {
            Shape::Sphere | Shape::Capsule | Shape::Cylinder => geom.size.x,
            _ => geom.size.min(),
        };
        let radii: Vec<f64> = model.geoms.iter().map(radius).collect();
        let height = move |scope: &Scope<'_>, geom: usize| {
            let center = scope.snapshot().frame(Frame::Geom(geom)).position;
            let ground =
                terrain.as_ref().map_or(0.0.into(), |terrain| terrain.height(scope.context(), center));
            vec![center.z - ground - radii[geom]]
        };
        let velocity = |scope: &Scope<'_>, geom: usize| scope.snapshot().velocity(Frame::Geom(geom));
        let speed = move |scope: &Scope<'_>, geom: usize| {
            vec![Vec3 { z: 0.0.into(), ..velocity(scope, geom) }.norm()]
        };
        let force = parts.contact_forces(self.geoms.iter().map(|geom| vec![*geom]).collect())?;
        let contact = Quantity::in_scope("Whether each is in contact.", "1", move |scope| {
            let forces = read(scope, "feet.force").numbers();
            forces.chunks(3).map(|force| Vec3::from_fn(|axis| force[axis]).norm().gt(threshold)).collect()
        });
        let known = [
            ("force", Quantity { meaning: "The contact force on each.".to_owned(), ..force }),
            ("contact", contact),
            (
                "height",
                each("How far each is above the terrain, or else above z = 0.", "m", Box::new(height)),
            ),
            ("speed", each("The level speed of each.", "m/s", Box::new(speed))),
            ("air_time", Quantity::stored("How long each has been in the air.", "s", self.swing[0])),
            (
                "swing_time",
                Quantity::stored(
                    "How long one that has just landed was in the air; else 0.",
                    "s",
                    self.landing[0],
                ),
            ),
            (
                "swing_height",
                Quantity::stored("How high one that has just landed came; else 0.", "m", self.landing[1]),
            ),
        ];
        quantities.extend(known.map(|(name, quantity)| (format!("feet.{name}"), quantity.privileged())));

        let Some(gait) = self.config.gait.clone() else { return Ok(()) };
        let (pace, stance) = (gait.frequency * self.dt, gait.stance);
        let phase = Quantity::new("How far each is through its stride, from 0 to 1.", "1", move |k| {
            let strides = gait.offsets.iter().map(|offset| clock.steps(k).to_real().mul_add(pace, *offset));
            strides.map(|strides| strides - strides.floor()).collect()
        });
        let swing = Quantity::in_scope(
            "0 while each should stand, and an arch up to 1 while it should swing.",
            "1",
            move |scope| {
                let phases = read(scope, "feet.phase").numbers().into_iter();
                phases.map(|phase| ((phase - stance).max(0.0) * (PI / (1.0 - stance))).sin()).collect()
            },
        );
        quantities.extend([("feet.phase".to_owned(), phase), ("feet.swing".to_owned(), swing)]);
        Ok(())
    }

    pub(super) fn reset(&self, k: &Context<Trace>) {
        for field in self.swing.iter().chain(&self.landing) {
            (0..field.len()).for_each(|foot| k.set(*field, foot, 0.0));
        }
    }

    /// Takes in the step that physics has just made.
    pub(super) fn follow(&self, scope: &Scope<'_>) {
        let (k, heights) = (scope.context(), read(scope, "feet.height").numbers());
        for (foot, contact) in read(scope, "feet.contact").numbers().into_iter().enumerate() {
            let (touches, [time, peak]) = (contact.gt(0.0), self.swing.map(|field| k.get(field, foot)));
            let next = [time + self.dt, peak.max(heights[foot])];
            for (part, so_far) in [time, peak].into_iter().enumerate() {
                k.set(self.landing[part], foot, touches.select(so_far, 0.0));
                k.set(self.swing[part], foot, touches.select(0.0, next[part]));
            }
        }
    }
}

fn read(scope: &Scope<'_>, name: &str) -> Value {
    scope.lookup(name).ok().flatten().expect("the feet have added this quantity")
}
