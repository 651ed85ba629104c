//! The parameters of an articulated scene that each episode draws anew.

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Layout, Real, Reals, Stream, Trace};
use rollcage_rigid::{Property, State, Varied};
use rollcage_scene::Model;
use rollcage_scene::model::{Geom, Shape, Transmission};

use super::{Composed, hidden_friction};
use crate::draw::Drawn;
use crate::{Names, Randomization};

/// Each parameter's name, its unit and what it is.
pub const PARAMETERS: [(&str, &str, &str); 15] = [
    ("mass", "kg", "A body's mass. Its inertia follows."),
    ("inertia", "kg·m²", "A body's three principal moments, at its nominal mass."),
    ("center_of_mass", "m", "A body's centre of mass, in its own frame."),
    ("friction", "1", "A geom's sliding friction."),
    ("spin_friction", "m", "A geom's friction against spinning. It needs a `condim` of 4 or 6."),
    ("roll_friction", "m", "A geom's friction against rolling. It needs a `condim` of 6."),
    ("size", "m", "A primitive geom's radii, half lengths or half widths. Its body's mass stays."),
    ("damping", "N·m·s/rad", "A joint's damping."),
    ("armature", "kg·m²", "A joint's armature."),
    ("dry_friction", "N·m", "A joint's dry friction: MJCF's `frictionloss`."),
    ("stiffness", "N·m/rad", "A joint's spring."),
    ("kp", "N·m/rad", "A position servo's stiffness."),
    ("kd", "N·m·s/rad", "A servo's damping."),
    ("gain", "1", "A factor on an actuator's force, before its limits."),
    ("gravity", "m/s²", "The acceleration of gravity."),
];

/// One drawn number: its nominal value, and each component of a property that is a multiple of it.
struct Component {
    nominal: f64,
    effects: Vec<(Property, usize, f64)>,
}

/// One table of `randomize`.
#[derive(Clone, Debug)]
pub struct Draw {
    /// The table's name.
    pub name: String,
    /// The unit of its values.
    pub unit: &'static str,
    /// This episode's values: part by part, in the order of the table's patterns.
    pub field: Reals,
    drawn: Drawn,
    /// For each value, what it sets: an entry of [`Randomizer::varied`], its component, and a factor.
    pub(super) effects: Vec<Vec<(usize, usize, f64)>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Randomizer {
    pub(super) draws: Vec<Draw>,
    pub(super) varied: Vec<Varied>,
    pub(super) warnings: Vec<String>,
}

impl Randomizer {
    /// No table may draw what is `taken`.
    pub(super) fn new(
        tables: &IndexMap<String, Randomization>,
        taken: &[Varied],
        scene: &Composed,
        layout: &mut Layout,
    ) -> Result<Self, Invalid> {
        let mut all = Self::default();
        for (name, how) in tables {
            all.add(name, how, scene, layout).map_err(|fault| fault.within(name))?;
            if all.varied.iter().any(|drawn| taken.iter().any(|taken| taken.property == drawn.property)) {
                return Err(Invalid::new(name, "the catalogue of `tabletop` gives these values already"));
            }
        }
        all.warnings = hidden_friction::warnings(scene, |geom, row| all.least_friction(geom, row));
        Ok(all)
    }

    fn add(
        &mut self,
        name: &str,
        how: &Randomization,
        scene: &Composed,
        layout: &mut Layout,
    ) -> Result<(), Invalid> {
        let parameter = how.parameter.as_deref().unwrap_or(name);
        let Some((_, unit, _)) = PARAMETERS.iter().find(|known| known.0 == parameter) else {
            let key = if how.parameter.is_some() { "parameter" } else { "" };
            return Err(Invalid::unknown(key, "parameter", parameter, PARAMETERS.map(|known| known.0)));
        };
        let (components, bound) = components(parameter, how, scene)?;
        check_choices(how, &components, &scene.model)?;
        let nominal: Vec<f64> = components.iter().map(|component| component.nominal).collect();
        let drawn = Drawn::new(how, &nominal, bound, &format!("the `{parameter}` of all that it names"))?;

        let mut effects = Vec::new();
        for (number, component) in components.into_iter().enumerate() {
            let mut resolved = Vec::new();
            for (property, row, factor) in component.effects {
                let at = self
                    .varied
                    .iter()
                    .position(|varied| varied.property == property)
                    .unwrap_or(self.varied.len());
                if at == self.varied.len() {
                    self.varied.push(Varied { property, greatest: property.nominal(&scene.model) });
                }
                if let Some((other, _)) = self.source(at, row) {
                    return Err(Invalid::new(
                        "",
                        format!("`randomize.{}` draws some of the same values already", other.name),
                    )
                    .help("give each table its own `names`"));
                }
                let [low, high] = drawn.range(number).map(|value| value * factor);
                self.varied[at].greatest[row] = low.max(high);
                resolved.push((at, row, factor));
            }
            effects.push(resolved);
        }
        let field = layout.reals(&format!("robot.{name}"), nominal.len());
        self.draws.push(Draw { name: name.to_owned(), unit, field, drawn, effects });
        Ok(())
    }

    /// The table, and the number of its value, that sets one component of a varied property.
    fn source(&self, varied: usize, row: usize) -> Option<(&Draw, usize)> {
        let sets = |effects: &Vec<(usize, usize, f64)>| {
            effects.iter().any(|effect| (effect.0, effect.1) == (varied, row))
        };
        self.draws.iter().find_map(|draw| Some((draw, draw.effects.iter().position(sets)?)))
    }

    /// The table that draws one of a geom's three frictions, and the least that it draws.
    fn least_friction(&self, geom: usize, row: usize) -> Option<(&str, f64)> {
        let varied = self.varied.iter().position(|varied| varied.property == Property::Friction(geom))?;
        self.source(varied, row).map(|(draw, number)| (draw.name.as_str(), draw.drawn.range(number)[0]))
    }

    /// Draws every table, after physics has put back the nominal values.
    pub(super) fn draw(
        &self,
        k: &Context<Trace>,
        state: &State,
        stream: Stream<Trace>,
        strength: &dyn Fn(&str) -> Real<Trace>,
    ) {
        for draw in &self.draws {
            let key = format!("randomize.{}", draw.name);
            draw.drawn.draw(k, stream, &key, strength(&key), draw.field);
            for (number, effects) in draw.effects.iter().enumerate() {
                for (varied, row, factor) in effects {
                    k.set(state.varied[*varied], *row, k.get(draw.field, number) * *factor);
                }
            }
        }
    }
}

/// The numbers that a table draws, and their bound.
fn components(
    parameter: &str,
    how: &Randomization,
    scene: &Composed,
) -> Result<(Vec<Component>, Bound), Invalid> {
    let model = &scene.model;
    let rows = |property: Property, rows: std::ops::Range<usize>| -> Vec<Component> {
        rows.map(|row| Component {
            nominal: property.nominal(model)[row],
            effects: vec![(property, row, 1.0)],
        })
        .collect()
    };
    // Without patterns, a table is for the robot's parts that have the parameter.
    let each = |names: Names<'_>, usual: &dyn Fn(usize) -> bool, part: &dyn Fn(usize) -> Vec<Component>| {
        let noun = format!("{} that has a `{parameter}` to draw", names.noun());
        let names = names.only(&noun, |at| !part(at).is_empty());
        let found = match &how.names {
            Some(patterns) => names.find(patterns).map_err(|fault| fault.within("names"))?,
            None => names
                .only(&noun, usual)
                .matching("*")
                .map_err(|_| Invalid::new("", format!("the robot has no {noun}")))?,
        };
        Ok::<_, Invalid>(found.into_iter().flat_map(part).collect::<Vec<_>>())
    };
    let body = |property: fn(usize) -> Property, count: usize| {
        let moves = |body: usize| model.weld(body) != 0 && model.bodies[body].inertial.mass > 0.0;
        each(Names::bodies(model), &|body| scene.owns(body), &|body| {
            let mut components = rows(property(body), 0..count * usize::from(moves(body)));
            // Each of a body's shapes has its own mass, so what is drawn is a factor on it.
            if parameter != "center_of_mass" && model.choices.iter().any(|choice| choice.body == body) {
                for component in &mut components {
                    component.effects[0].2 = std::mem::replace(&mut component.nominal, 1.0);
                }
            }
            components
        })
    };
    let geom = |property: fn(usize) -> Property, range: &dyn Fn(&Geom) -> std::ops::Range<usize>| {
        let collides = |at: usize| {
            model.geoms[at].contype | model.geoms[at].conaffinity != 0
                || (parameter == "size" && model.pairs.iter().any(|pair| pair.geoms.contains(&at)))
        };
        let part = |at: usize| rows(property(at), if collides(at) { range(&model.geoms[at]) } else { 0..0 });
        each(Names::surfaces(model), &|at| scene.owns(model.geoms[at].body), &part)
    };
    let joint = |property: fn(usize) -> Property| {
        let part = |joint: usize| rows(property(joint), 0..usize::from(model.joints[joint].kind.dofs() < 6));
        each(Names::joints(model), &|joint| scene.owns(model.joints[joint].body), &part)
    };
    let condim = model.geoms.iter().map(|geom| geom.surface.condim).max().unwrap_or(0);
    let friction =
        |row: usize, least: usize| geom(Property::Friction, &|_| row..row + usize::from(condim >= least));
    Ok(match parameter {
        "mass" => (body(Property::Mass, 1)?, Bound::Positive),
        "inertia" => (body(Property::Inertia, 3)?, Bound::Positive),
        "center_of_mass" => (body(Property::CenterOfMass, 3)?, Bound::Any),
        "friction" => (friction(0, 3)?, Bound::NonNegative),
        "spin_friction" => (friction(1, 4)?, Bound::NonNegative),
        "roll_friction" => (friction(2, 6)?, Bound::NonNegative),
        "size" => (geom(Property::Size, &|geom| 0..dimensions(geom.shape))?, Bound::Positive),
        "damping" => (joint(Property::Damping)?, Bound::NonNegative),
        "armature" => (joint(Property::Armature)?, Bound::NonNegative),
        "dry_friction" => (joint(Property::FrictionLoss)?, Bound::NonNegative),
        "stiffness" => (joint(Property::Stiffness)?, Bound::NonNegative),
        "gravity" if how.names.is_some() => {
            return Err(Invalid::new("names", "would do nothing for `gravity`"));
        }
        "gravity" => (rows(Property::Gravity, 0..3), Bound::Any),
        _ => {
            let names = model.actuators.iter().enumerate().flat_map(|(at, actuator)| {
                let joint = if let Transmission::Joint(joint) = actuator.transmission {
                    &model.joints[joint].name
                } else {
                    ""
                };
                [(at, actuator.name.as_str()), (at, joint)]
            });
            let part = |at: usize| gain(parameter, model, at).into_iter().collect();
            (
                each(Names::new("actuator or its joint", names), &|at| scene.owns_actuator(at), &part)?,
                Bound::NonNegative,
            )
        }
    })
}

/// Refuses a draw that would not follow the shape which each world has of a body.
fn check_choices(how: &Randomization, components: &[Component], model: &Model) -> Result<(), Invalid> {
    for (property, ..) in components.iter().flat_map(|component| &component.effects) {
        let (body, follows, keys) = match *property {
            Property::Mass(body) | Property::Inertia(body) => (body, how.scale.is_some(), "`scale`"),
            Property::CenterOfMass(body) => {
                (body, how.offset.is_some() || how.std.is_some(), "`offset` or `std`")
            }
            _ => continue,
        };
        if !follows && model.choices.iter().any(|choice| choice.body == body) {
            let message = format!("each of the `files` of `{}` has its own value", model.bodies[body].name);
            return Err(Invalid::new("", message).help(format!("draw it with {keys}")));
        }
    }
    Ok(())
}

/// How many of a geom's sizes can differ between worlds.
fn dimensions(shape: Shape) -> usize {
    match shape {
        Shape::Sphere => 1,
        Shape::Capsule | Shape::Cylinder => 2,
        Shape::Box | Shape::Ellipsoid => 3,
        _ => 0,
    }
}

/// An actuator's `kp`, `kd` or `gain`. What a control commands stays the same.
fn gain(parameter: &str, model: &Model, at: usize) -> Option<Component> {
    let actuator = &model.actuators[at];
    let (gain, bias, leverage) = (actuator.gain, actuator.bias, actuator.gear[0].powi(2));
    let (nominal, gains, biases): (f64, &[usize], &[usize]) = match parameter {
        "kp" => (-bias[1] * leverage, &[0], &[0, 1]),
        "kd" if bias[1] == 0.0 => (-bias[2] * leverage, &[0], &[0, 2]),
        "kd" if bias[2] == 0.0 && leverage > 0.0 => {
            return Some(Component { nominal: 0.0, effects: vec![(Property::Bias(at), 2, -1.0 / leverage)] });
        }
        "kd" => (-bias[2] * leverage, &[], &[2]),
        _ => (1.0, &[0, 1, 2], &[0, 1, 2]),
    };
    let effects = (gains.iter().map(|row| (Property::Gain(at), *row, gain[*row] / nominal)))
        .chain(biases.iter().map(|row| (Property::Bias(at), *row, bias[*row] / nominal)));
    (nominal > 0.0)
        .then(|| Component { nominal, effects: effects.filter(|effect| effect.2 != 0.0).collect() })
}
