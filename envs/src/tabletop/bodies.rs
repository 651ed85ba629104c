//! The few bodies that stand for a whole catalogue. Each world gives them its own shapes, sizes and masses.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Int, Quat, Real, Trace, Vec3};
use rollcage_sim::Names;
use rollcage_sim::articulated::{Articulated, Shelf, centered_mesh};
use rollcage_sim::rigid::{Property, Varied};
use rollcage_sim::scene::model::{Inertial, Pose, Shape, Vector};
use rollcage_sim::scene::scene::{Body, Form, Geom, Joint};
use rollcage_sim::scene::{Model, Scene};

use super::config::{Object, Solid, TabletopConfig};
use super::pick;

/// The thickness of a receptacle's walls, and the height of its floor above the table, in m.
pub(super) const WALL: f64 = 0.008;
const FLOOR: f64 = 0.004;
/// Half the thickness of that floor, in m. Most of it is within the table, so that nothing is pushed through it.
const DEPTH: f64 = 0.02;
/// The mass in kg, and the moments in kg·m², that an object's own take the place of.
const MASS: f64 = 0.05;
const MOMENT: f64 = 1e-5;
/// It stops a ball of 50 g and 2 cm from rolling within about a second, in N·m·s/rad.
const DAMPING: f64 = 1e-4;
/// The lengths that are believed of a mesh with no `size`, in m.
const LENGTHS: RangeInclusive<f64> = 0.002..=0.9;

/// The first is the one that the instruction names.
fn name(noun: &str, role: usize) -> String {
    if role == 0 { noun.to_owned() } else { format!("other_{noun}_{role}") }
}

/// Those of a receptacle's floor and walls.
fn part_names(role: usize) -> [String; 5] {
    let whole = name("receptacle", role);
    std::array::from_fn(|part| if part == 0 { whole.clone() } else { format!("{whole}_wall_{part}") })
}

/// Each part's origin from the middle of the floor's surface, and its half widths, given the receptacle's `size`.
fn parts([x, y, height]: [f64; 3]) -> [[[f64; 3]; 2]; 5] {
    let (half, z) = (0.5 * WALL, 0.5 * height);
    let [front, back] = [1.0, -1.0].map(|side| [[side * (x + half), 0.0, z], [half, y + WALL, z]]);
    let [left, right] = [1.0, -1.0].map(|side| [[0.0, side * (y + half), z], [x, half, z]]);
    [[[0.0; 3], [x + WALL, y + WALL, DEPTH]], front, back, left, right]
}

/// One of the geoms that an object's body can have. Entries of one solid share it, each with its own sizes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Alternative<'a> {
    Solid(Solid),
    /// With the bits of its `rpy` and its `size`.
    Mesh(Option<&'a PathBuf>, Option<[u64; 3]>, Option<u64>),
}

impl Object {
    fn alternative(&self) -> Alternative<'_> {
        let (turn, size) =
            (self.rpy.map(|rpy| rpy.map(f64::to_bits)), self.size.first().map(|size| size.to_bits()));
        self.shape.map_or(Alternative::Mesh(self.file.as_ref(), turn, size), Alternative::Solid)
    }

    fn geom(&self, shelves: &[Shelf]) -> Result<Geom, Invalid> {
        match (self.shape, &self.file) {
            (Some(solid), _) => Ok(Geom::new(Form::Primitive(solid.shape(), self.sizes().into()))),
            (None, Some(file)) => centered_mesh(file, self.rpy, self.size.first().copied(), shelves),
            (None, None) => unreachable!("it was checked"),
        }
    }

    /// As a geom has them.
    fn sizes(&self) -> [f64; 3] {
        std::array::from_fn(|at| self.size.get(at).copied().unwrap_or(0.0))
    }
}

impl TabletopConfig {
    /// Each with the first entry that has it, and that entry's name.
    fn alternatives(&self) -> IndexMap<Alternative<'_>, (&String, &Object)> {
        let mut all = IndexMap::new();
        for entry in &self.objects {
            all.entry(entry.1.alternative()).or_insert(entry);
        }
        all
    }

    /// What tells which of its body's geoms an entry has.
    fn chooser(&self) -> impl Fn(&Object) -> usize {
        let all = self.alternatives();
        move |object| all.get_index_of(&object.alternative()).expect("the entry is the catalogue's")
    }

    /// The geoms of an object's body that are solids, with their shapes.
    fn solids(&self, model: &Model, body: usize) -> impl Iterator<Item = (usize, Solid)> {
        let all = model.geoms_of(body, false).into_iter().zip(self.alternatives().into_keys());
        all.filter_map(
            |(geom, one)| if let Alternative::Solid(solid) = one { Some((geom, solid)) } else { None },
        )
    }

    /// The same with the boxes of its meshes, as an object's `body` has them.
    pub(super) fn measured(&self, model: &Model, body: usize) -> Result<Self, Invalid> {
        let (mut measured, geoms, choose) = (self.clone(), model.geoms_of(body, false), self.chooser());
        for ((name, object), own) in self.objects.iter().zip(measured.objects.values_mut()) {
            let geom = &model.geoms[geoms[choose(object)]];
            if let Shape::Convex(mesh) = geom.shape {
                let corners =
                    model.meshes[mesh].vertices.iter().map(|at| geom.pose.transform_point(&(*at).into()));
                own.measured = corners.fold(Vector::zeros(), |most, at| most.sup(&at.coords.abs())).into();
                let length = 2.0 * Vector::from(own.measured).max();
                if object.size.is_empty() && !LENGTHS.contains(&length) {
                    return Err(Invalid::new(
                        &format!("objects.{name}.file"),
                        format!("the mesh is {length:.4} m long"),
                    )
                    .help("its file may have other units than metres; give it a `size`"));
                }
            }
        }
        Ok(measured)
    }

    /// Checks the settings, and adds the bodies, in rows until an episode places them. Returns the meshes' files.
    pub(crate) fn furnish(&self, scene: &mut Scene, shelves: &[Shelf]) -> Result<Vec<PathBuf>, Invalid> {
        self.pools().map_err(|fault| fault.within("tabletop"))?;
        let mut geoms = Vec::new();
        for (name, object) in self.alternatives().into_values() {
            geoms.push(
                object.geom(shelves).map_err(|fault| fault.within(&format!("tabletop.objects.{name}")))?,
            );
        }
        let mut add = |name: &str, place: Vector, geoms: Vec<Geom>, is_free: bool| {
            if scene.find::<Body>(name).is_some() || scene.find::<Geom>(name).is_some() {
                return Err(Invalid::new(
                    "tabletop",
                    format!("the scene has a body or geom called `{name}` already"),
                ));
            }
            let entity = scene.add_object(name, (Vector::from(self.position) + place).into(), false, geoms);
            if is_free {
                scene.add(entity, name, Joint { damping: DAMPING, ..Joint::free() });
            }
            let inertial = Inertial { mass: MASS, pose: Pose::identity(), moments: Vector::repeat(MOMENT) };
            if let Some(mut body) = scene.entities.get_mut::<Body>(entity) {
                (body.mocap, body.inertial) = (!is_free, is_free.then_some(inertial));
            }
            Ok(())
        };
        let in_row = |side: f64, role: usize, count: usize| {
            let [x, y] = self.position_range;
            Vector::new(side * x, y * ((2 * role + 1) as f64 / count as f64 - 1.0), 0.0)
        };
        for role in 0..self.count.objects {
            let place = in_row(-1.0, role, self.count.objects) + Vector::z() * self.objects[0].extent()[2];
            add(&name("object", role), place, geoms.clone(), true)?;
        }
        for role in 0..self.count.receptacles {
            let floor = in_row(1.0, role, self.count.receptacles) + Vector::z() * FLOOR;
            for (part, (name, [origin, size])) in
                part_names(role).iter().zip(parts(self.receptacles[0].size)).enumerate()
            {
                let pose = Pose::translation(0.0, 0.0, if part == 0 { -DEPTH } else { 0.0 });
                let geom = Geom { pose, ..Geom::new(Form::Primitive(Shape::Box, size.into())) };
                add(name, floor + Vector::from(origin), vec![geom], false)?;
            }
        }
        Ok(self.objects.values().filter_map(|object| object.file.clone()).collect())
    }
}

/// Where those bodies are in the model, by their roles.
pub(super) struct Bodies {
    pub(super) objects: Vec<usize>,
    pub(super) receptacles: Vec<[usize; 5]>,
}

fn greatest(sizes: impl Iterator<Item = [f64; 3]>) -> Vec<f64> {
    sizes.fold(Vector::zeros(), |most, size| most.sup(&size.into())).as_slice().to_vec()
}

impl Bodies {
    pub(super) fn new(config: &TabletopConfig, model: &Model) -> Self {
        let find = |name: String| Names::bodies(model).one(&name).expect("the scene was furnished");
        Self {
            objects: (0..config.count.objects).map(|role| find(name("object", role))).collect(),
            receptacles: (0..config.count.receptacles).map(|role| part_names(role).map(find)).collect(),
        }
    }

    /// All that differs between worlds in physics.
    pub(super) fn varied(&self, config: &TabletopConfig, model: &Model) -> Vec<Varied> {
        let mut all = Vec::new();
        for body in self.objects.iter().copied() {
            let masses = [Property::Mass(body), Property::Inertia(body)];
            all.extend(masses.map(|property| Varied { property, greatest: property.nominal(model) }));
            for (geom, shape) in config.solids(model, body) {
                let sizes = config.objects.values().filter(|one| one.shape == Some(shape)).map(Object::sizes);
                all.push(Varied { property: Property::Size(geom), greatest: greatest(sizes) });
            }
        }
        for (part, body) in self.receptacles.iter().flat_map(|parts| parts.iter().enumerate()) {
            let sizes = config.receptacles.values().map(|one| parts(one.size)[part][1]);
            all.push(Varied {
                property: Property::Size(model.geoms_of(*body, false)[0]),
                greatest: greatest(sizes),
            });
        }
        all
    }
}

/// A world whose episode is beginning.
pub(super) struct Stagehand<'a> {
    pub(super) k: &'a Context<Trace>,
    pub(super) config: &'a TabletopConfig,
    pub(super) robot: &'a Articulated,
}

impl Stagehand<'_> {
    fn set(&self, property: Property, values: &[Real<Trace>]) {
        let field = self.robot.varied(property).expect("physics was told what varies");
        values.iter().enumerate().for_each(|(row, value)| self.k.set(field, row, *value));
    }

    /// Makes a body the object of this number, standing on `spot`.
    pub(super) fn object(&self, body: usize, number: Int<Trace>, spot: Vec3<Trace>, yaw: Real<Trace>) {
        let (model, state, objects) =
            (&self.robot.scene.model, self.robot.physics.state(), &self.config.objects);
        self.set(Property::Mass(body), &pick(number, objects, |one| [one.mass]));
        self.set(
            Property::Inertia(body),
            &pick(number, objects, |one| one.gyration().map(|share| share * MASS)),
        );
        for (geom, shape) in self.config.solids(model, body) {
            let sizes = |one: &Object| {
                if one.shape == Some(shape) { one.sizes() } else { model.geoms[geom].size.into() }
            };
            self.set(Property::Size(geom), &pick(number, objects, sizes));
        }
        if let Some(choice) = model.choices.iter().position(|choice| choice.body == body) {
            let choose = self.config.chooser();
            let [shape] = pick(number, objects, |one| [choose(one) as f64]);
            self.k.set(state.choices[choice], 0, shape.to_int());
        }
        let qpos = state.qpos.slice(model.joints[model.bodies[body].joints.start].qpos, 7);
        self.k.set_vec3(qpos, spot + Vec3::new(0.0, 0.0, pick(number, objects, Object::extent)[2]));
        self.k.set_quat(qpos.slice(3, 4), Quat::from_axis_angle(Vec3::new(0.0, 0.0, 1.0), yaw));
    }

    /// Makes five bodies the receptacle of this number, standing on `spot`.
    pub(super) fn receptacle(&self, bodies: [usize; 5], number: Int<Trace>, spot: Vec3<Trace>) {
        let (model, mocap) = (&self.robot.scene.model, self.robot.physics.state().mocap);
        for (part, body) in bodies.into_iter().enumerate() {
            let [[x, y, z], size] =
                [0, 1].map(|at| pick(number, &self.config.receptacles, |one| parts(one.size)[part][at]));
            self.set(Property::Size(model.geoms_of(body, false)[0]), &size);
            let first = 7 * model.bodies[body].mocap.expect("a receptacle's parts are mocap bodies");
            self.k.set_vec3(mocap.slice(first, 3), spot + Vec3::new(x, y, z + FLOOR));
        }
    }
}
