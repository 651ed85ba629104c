//! "Put the OBJECT in the RECEPTACLE": scenes and instructions that each episode draws from a catalogue.
//! `docs/tabletop.md` describes the settings.

mod bodies;
mod config;
mod places;

use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::Text;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Int, Ints, Layout, Real, Stream, Trace, Vec3, purpose};
use rollcage_render::World;
use rollcage_sim::articulated::Articulated;
use rollcage_sim::rigid::Varied;
use rollcage_sim::scene::scenery::{Texture, Wrap, linear};
use rollcage_sim::scene::{Model, Scenery};
use rollcage_sim::{Clock, Names};

use self::bodies::{Bodies, Stagehand};
pub(crate) use self::config::TabletopConfig;
use self::config::{Object, Pools, Receptacle};
use crate::quantity::Quantities;
use crate::{Quantity, Value};

const TEXT: &str = "instruction";
/// The texels along a side of a checked background, which covers 1 m, and along one of its checks.
const SIDE: usize = 128;
const CHECK: usize = 8;

pub(crate) struct Tabletop {
    config: TabletopConfig,
    pools: Pools,
    bodies: Bodies,
    /// The table's geoms.
    table: Vec<usize>,
    /// This episode's entries, by their places in the catalogue. Objects and receptacles are by their roles.
    objects: Ints,
    receptacles: Ints,
    background: Ints,
    phrasing: Ints,
    clock: Clock,
}

/// Some numbers of the entry that a world has.
fn pick<T, const N: usize>(
    number: Int<Trace>,
    entries: &IndexMap<String, T>,
    numbers: impl Fn(&T) -> [f64; N],
) -> [Real<Trace>; N] {
    let mut values = numbers(&entries[0]).map(Real::from);
    for (at, entry) in (0..).zip(entries.values()) {
        values
            .iter_mut()
            .zip(numbers(entry))
            .for_each(|(value, own)| *value = number.eq(at).select(own, *value));
    }
    values
}

/// Some different entries of a pool, in a random order.
fn draw(stream: Stream<Trace>, what: &str, pool: &[usize], count: usize) -> Vec<Int<Trace>> {
    let mut drawn: Vec<Int<Trace>> = Vec::new();
    // Each is drawn from a pool that is one larger than the last, and those before it make way for it.
    for left in pool.len() + 1 - count..=pool.len() {
        let new = (stream.uniform(0, purpose(what), drawn.len()) * left as f64).to_int().min(left as i32 - 1);
        drawn.iter_mut().for_each(|old| *old = old.ge(new).select_int(*old + 1, *old));
        drawn.push(new);
    }
    let entry = |drawn: Int<Trace>| {
        (0..).zip(pool).fold(Int::from(0), |entry, (at, own)| drawn.eq(at).select_int(*own as i32, entry))
    };
    drawn.into_iter().map(entry).collect()
}

fn texture_name(background: &str) -> String {
    format!("tabletop.backgrounds.{background}")
}

impl Tabletop {
    /// `model` is of a scene that `config` has furnished.
    pub(crate) fn new(
        config: &TabletopConfig,
        model: &Model,
        clock: Clock,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let bodies = Bodies::new(config, model);
        let config = config.measured(model, bodies.objects[0])?;
        let pools = config.pools()?;
        config.check_room(&pools)?;
        Ok(Self {
            table: Names::surfaces(model).matching(&config.table).map_err(|fault| fault.within("table"))?,
            bodies,
            objects: state.ints("tabletop.objects", config.count.objects),
            receptacles: state.ints("tabletop.receptacles", config.count.receptacles),
            background: state.ints("tabletop.background", 1),
            phrasing: state.ints("tabletop.phrasing", 1),
            config,
            pools,
            clock,
        })
    }

    /// What physics must let each world have its own of.
    pub(crate) fn varied(&self, model: &Model) -> Vec<Varied> {
        self.bodies.varied(&self.config, model)
    }

    /// Whether it says where a body starts.
    pub(crate) fn places(&self, body: usize) -> bool {
        self.bodies.objects.contains(&body) || self.bodies.receptacles.as_flattened().contains(&body)
    }

    pub(crate) fn text(&self) -> Text {
        Text::new(TEXT, self.config.sentences())
    }

    /// Draws a scene, after the robot has been reset. What the instruction names decides only which body is which.
    pub(crate) fn reset(&self, k: &Context<Trace>, robot: &Articulated) {
        let (config, pools, stream) =
            (&self.config, &self.pools, self.clock.stream(k).derive(0, purpose("tabletop")));
        k.set(self.background, 0, draw(stream, "background", &pools.backgrounds, 1)[0]);
        k.set(self.phrasing, 0, draw(stream, "phrasing", &pools.phrasings, 1)[0]);
        let objects = draw(stream, "objects", &pools.objects, config.count.objects);
        let receptacles = draw(stream, "receptacles", &pools.receptacles, config.count.receptacles);
        let footprints: Vec<_> = (objects
            .iter()
            .map(|number| pick(*number, &config.objects, Object::footprint)))
        .chain(receptacles.iter().map(|number| pick(*number, &config.receptacles, Receptacle::footprint)))
        .collect();
        let spots = config.place(k, stream.derive(0, purpose("places")), &footprints);

        let hand = Stagehand { k, config, robot };
        for (role, body) in self.bodies.objects.iter().enumerate() {
            let at = (role + config.target) % objects.len();
            let yaw = stream.uniform(0, purpose("yaw"), at).mul_add(2.0, -1.0) * config.yaw_range;
            k.set(self.objects, role, objects[at]);
            hand.object(*body, objects[at], spots[at], yaw);
        }
        for (role, bodies) in self.bodies.receptacles.iter().enumerate() {
            let at = (role + config.destination) % receptacles.len();
            k.set(self.receptacles, role, receptacles[at]);
            hand.receptacle(*bodies, receptacles[at], spots[objects.len() + at]);
        }
    }

    pub(crate) fn add_quantities(self: &Arc<Self>, quantities: &mut Quantities) {
        let mut add = |name: &str, meaning: &str, unit, compute: fn(&Self, &Context<Trace>) -> Value| {
            let own = Arc::clone(self);
            quantities.insert(
                name.to_owned(),
                Quantity::new(meaning, unit, move |k| compute(&own, k)).privileged(),
            );
        };
        add("tabletop.object_size", "Half the extent of `object` along its axes.", "m", |own, k| {
            pick(k.get(own.objects, 0), &own.config.objects, Object::extent).into_iter().collect()
        });
        add("tabletop.receptacle_size", "The `size` of `receptacle`.", "m", |own, k| {
            pick(k.get(own.receptacles, 0), &own.config.receptacles, |one| one.size).into_iter().collect()
        });
        add(
            "tabletop.entries",
            "The numbers of the objects, receptacles, background and phrasing.",
            "1",
            |own, k| {
                let fields = [own.objects, own.receptacles, own.background, own.phrasing].into_iter();
                fields
                    .flat_map(|field| (0..field.len()).map(move |row| k.get(field, row).to_real()))
                    .collect()
            },
        );
        add(&format!("texts.{TEXT}"), "The number of its sentence.", "1", |own, k| {
            let half = k.get(own.phrasing, 0) * own.config.objects.len() as i32 + k.get(own.objects, 0);
            (half * own.config.receptacles.len() as i32 + k.get(own.receptacles, 0)).to_real().into()
        });
    }

    pub(crate) fn add_textures(&self, scenery: &mut Scenery) {
        for (name, background) in &self.config.backgrounds {
            let Some(second) = background.checks else { continue };
            let texel = |at: usize| {
                let color = [background.color, second][(at % SIDE / CHECK + at / SIDE / CHECK) % 2];
                std::array::from_fn(|channel| (255.0 * color.get(channel).unwrap_or(&1.0)).round() as u8)
            };
            let (name, texels) = (texture_name(name), (0..SIDE * SIDE).map(texel).collect());
            scenery.textures.push(
                Texture { name, size: [SIDE; 2], texels, wrap: [Wrap::Repeat; 2], smooth: false }.into(),
            );
        }
    }

    /// Gives a world this episode's colours.
    pub(crate) fn paint(&self, k: &Context<Trace>, scenery: &Scenery, world: &mut World) {
        let (config, background) = (&self.config, k.get(self.background, 0));
        for (visual, look) in scenery.visuals.iter().zip(&mut world.visuals) {
            let object = self.bodies.objects.iter().position(|body| *body == visual.frame);
            let receptacle = self.bodies.receptacles.iter().position(|parts| parts.contains(&visual.frame));
            let mut recolor = Real::from(1.0);
            let [red, green, blue] = if let Some(role) = object {
                let number = k.get(self.objects, role);
                [recolor] = pick(number, &config.objects, |one| [one.color.is_some().into()]);
                pick(number, &config.objects, |one| one.color.unwrap_or_default().map(linear))
            } else if let Some(role) = receptacle {
                pick(k.get(self.receptacles, role), &config.receptacles, |one| one.color.map(linear))
            } else if visual.geom.is_some_and(|geom| self.table.contains(&geom)) {
                for (at, name) in (0..).zip(config.backgrounds.keys().map(|name| texture_name(name))) {
                    if let Some(texture) = scenery.textures.iter().position(|texture| texture.name == name) {
                        look.texture = background.eq(at).select_int(texture as i32, look.texture);
                    }
                }
                pick(background, &config.backgrounds, |one| {
                    one.checks.map_or(one.color.map(linear), |_| [1.0; 3])
                })
            } else {
                continue;
            };
            (look.recolor, look.color) = (recolor, Vec3::new(red, green, blue));
        }
    }
}
