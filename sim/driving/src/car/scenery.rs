//! How the maps, the cars, the pedestrians and a car's next light look.

use std::sync::Arc;

use rollcage_kernels::{Context, Mask, Real, Trace, Vec3};
use rollcage_scene::Scenery;
use rollcage_scene::model::{Pose, Vector};
use rollcage_scene::scenery::{Figure, Light, Material, Skin, Visual, linear};

use super::Car;
use crate::network::nodes::Node;
use crate::plane::Body;
use crate::street::place::HALF_PERSON;

/// In sRGB.
const GRASS: [f64; 3] = [0.47, 0.6, 0.36];
const OWN: [f64; 3] = [0.95, 0.35, 0.08];
const FELLOW: [f64; 3] = [0.98, 0.78, 0.2];
const TRAFFIC: [[f64; 3]; 4] =
    [[0.2, 0.45, 0.85], [0.88, 0.89, 0.92], [0.25, 0.68, 0.72], [0.55, 0.58, 0.85]];
const GLASS: [f64; 3] = [0.12, 0.15, 0.2];
const PERSON: [f64; 3] = [0.9, 0.2, 0.65];
const WALL: [f64; 3] = [0.85, 0.85, 0.83];
const LIGHTS: [[f64; 3]; 3] = [[1.0, 0.1, 0.08], [1.0, 0.8, 0.1], [0.1, 0.95, 0.3]];

/// Where a frame of the scenery is in one column.
pub struct Placed {
    /// Its number.
    pub frame: usize,
    /// In m.
    pub position: Vec3<Trace>,
    /// In rad.
    pub heading: Real<Trace>,
    /// Whether its visuals are there.
    pub is_shown: Mask<Trace>,
    /// A factor on their length.
    pub stretch: Real<Trace>,
}

/// A figure with its size, its middle and its colour.
type Part = (Figure, [f64; 3], [f64; 3], [f64; 3]);

/// Adds a frame that carries one or two parts.
fn add_thing(scenery: &mut Scenery, name: &str, parts: &[Part], unlit: bool) {
    scenery.frames.push(Pose::identity());
    for (at, (figure, size, [x, y, z], color)) in parts.iter().copied().enumerate() {
        let name = if at == 0 { name.to_owned() } else { format!("{name}/top") };
        let visual =
            Visual::new(&name, scenery.frames.len() - 1, figure, size.into(), scenery.materials.len());
        scenery.visuals.push(Visual { pose: Pose::translation(x, y, z), ..visual });
        scenery.materials.push(Material { unlit, roughness: 0.5, ..Material::colored(color.map(linear)) });
    }
}

/// Its body is its whole box up to the windows, so that a lidar at that height sees what collides.
fn add_car(scenery: &mut Scenery, name: &str, [length, width, height]: [f64; 3], color: [f64; 3]) {
    let body = (Figure::Box, [0.5 * length, 0.5 * width, 0.33 * height], [0.0, 0.0, 0.37 * height], color);
    let cabin = (
        Figure::Box,
        [0.24 * length, 0.43 * width, 0.15 * height],
        [-0.09 * length, 0.0, 0.85 * height],
        GLASS,
    );
    add_thing(scenery, name, &[body, cabin], false);
}

impl Car {
    /// The frame of the scenery that is the car's own. Those of the street's actors follow, and then three of lights.
    pub const FRAME: usize = 1;

    /// All that can be seen.
    pub fn scenery(&self) -> Scenery {
        let (config, unit, mut scenery) = (&self.roads.config, self.chart.unit(), Scenery::default());
        (scenery.ambient, scenery.headlight) = ([0.45; 3], [0.1; 3]);
        scenery.lights.push(Light::sun([0.7, 0.68, 0.62]));
        scenery.visuals.push(Visual::new("grass", 0, Figure::Plane, Vector::zeros(), 0));
        scenery.materials.push(Material {
            roughness: 1.0,
            specular: 0.0,
            ..Material::colored(GRASS.map(linear))
        });
        self.roads.network.atlas.maps.iter().for_each(|(map, offset)| map.draw(*offset, &mut scenery));
        config.map.walls.into_iter().for_each(|height| self.add_walls(&mut scenery, height));

        add_car(&mut scenery, "car", config.robot.size, OWN);
        (0..self.count())
            .for_each(|at| add_car(&mut scenery, &format!("cars/{at}"), config.robot.size, FELLOW));
        for at in 0..config.traffic.cars {
            add_car(&mut scenery, &format!("traffic/{at}"), config.traffic.size, TRAFFIC[at % TRAFFIC.len()]);
        }
        for at in 0..config.traffic.pedestrians {
            let person =
                (Figure::Capsule, [HALF_PERSON * unit, 0.6 * unit, 0.0], [0.0, 0.0, 0.85 * unit], PERSON);
            add_thing(&mut scenery, &format!("pedestrians/{at}"), &[person], false);
        }
        for (name, color) in ["red", "yellow", "green"].into_iter().zip(LIGHTS) {
            let scaled = |lengths: [f64; 3]| lengths.map(|length| length * unit);
            let line = (Figure::Box, scaled([0.3, 1.7, 0.02]), scaled([-0.25, 0.0, 0.03]), color);
            let lamp = (Figure::Sphere, scaled([0.45, 0.0, 0.0]), scaled([6.0, 0.0, 4.5]), color);
            add_thing(&mut scenery, &format!("lights/{name}"), &[line, lamp], true);
        }
        scenery
    }

    fn add_walls(&self, scenery: &mut Scenery, height: f64) {
        let mut skin = Skin { name: "walls".to_owned(), ..Skin::default() };
        let pairs = self.roads.network.nodes.windows(2).filter(|pair| pair[0].lane == pair[1].lane);
        for (pair, side) in pairs.flat_map(|pair| [(pair, 0), (pair, 1)]) {
            if pair.iter().all(|node| node.edges[side] <= node.half_width) {
                let ends = |node: &Node| {
                    let foot = node.place + node.left() * ([1.0, -1.0][side] * node.half_width);
                    [0.0, height].map(|rise| [foot.x, foot.y, node.height + rise].map(|value| value as f32))
                };
                let first = skin.positions.len() as u32;
                skin.positions.extend(pair.iter().flat_map(ends));
                skin.triangles.extend([[first, first + 2, first + 1], [first + 1, first + 2, first + 3]]);
            }
        }
        let figure = Figure::Mesh(scenery.meshes.len());
        scenery.visuals.push(Visual::new("walls", 0, figure, Vector::repeat(1.0), scenery.materials.len()));
        scenery.materials.push(Material { two_sided: true, ..Material::colored(WALL.map(linear)) });
        scenery.meshes.push(Arc::new(skin));
    }

    /// Where each frame that moves is. Unless the car is sensed, this reads the street.
    pub fn placements(&self, k: &Context<Trace>) -> Vec<Placed> {
        let (own, line, traffic) = (self.body(k), self.stop_line(k), self.street.traffic());
        let actor = |who: usize| {
            let body = self.mirror.map_or_else(
                || self.actor(k, (who as i32).into()),
                |mirror| Body::of_values(std::array::from_fn(|row| k.get(mirror, who * Body::SIZE + row))),
            );
            let usual = 0.5 * self.roads.config.traffic.size[0];
            let stretch =
                if traffic.contains(&who) { (body.half.x * (1.0 / usual)).max(0.5) } else { 1.0.into() };
            (body, body.half.x.gt(0.0) & !self.seat(k)[1].eq(who as i32), stretch)
        };
        let lights = self.light(k).map(|is_lit| (line, is_lit, 1.0.into()));
        let all = [(own, true.into(), 1.0.into())]
            .into_iter()
            .chain((0..self.street.of.x.len()).map(actor))
            .chain(lights);
        let place = |(frame, (body, is_shown, stretch)): (usize, (Body, Mask<Trace>, Real<Trace>))| {
            let [at, near] = [body, own].map(|body| Vec3::new(body.center.x, body.center.y, body.height));
            Placed {
                frame,
                position: is_shown.select_vec3(at, near),
                heading: body.ahead.angle(),
                is_shown,
                stretch,
            }
        };
        (Self::FRAME..).zip(all).map(place).collect()
    }
}
