//! Reading the meshes that the physics needs, and centring each on its principal axes.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::geoms::Piece;
use super::solid::Solid;
use crate::mesh;
use crate::model::{Hull, Mesh, Pose, Shape, Vector};
use crate::scene::{
    Body, Entity, Form, Geom, Joint, Kind, Mass, MeshAsset, MeshData, MeshInertia, Pair, Sensor,
};
use crate::{Error, Model, Scene};

/// What a geom does with its mesh.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    /// It is only seen, and its file is missing.
    Dropped,
    /// It is only seen.
    Seen,
    /// It takes a mass, a size or a frame from it.
    Measured,
    Hull,
    Parts,
    Triangles,
}

/// A mesh that is ready for the model. Each of its meshes is in the frame that is beside it.
struct Prepared {
    solid: Solid,
    whole: Mesh,
    parts: Vec<(Mesh, Pose)>,
}

pub(super) struct Meshes {
    uses: HashMap<Entity, Use>,
    prepared: HashMap<*const MeshAsset, Prepared>,
    /// The place in the model of each mesh, or of one of its parts.
    places: HashMap<(*const MeshAsset, Option<usize>), usize>,
}

impl Meshes {
    pub(super) fn prepare(scene: &Scene, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let paired: HashSet<&str> =
            scene.all::<Pair>().flat_map(|(_, pair)| &pair.geoms).map(String::as_str).collect();
        let sensed = scene.all::<Sensor>().flat_map(|(_, sensor)| sensor.object.iter().chain(&sensor.other));
        let sensed: HashSet<&str> =
            sensed.filter(|named| named.0 == Kind::Geom).map(|named| named.1.as_str()).collect();
        let (mut uses, mut needed, mut missing) = (HashMap::new(), IndexMap::new(), IndexMap::new());
        let mut moving = HashSet::new();
        for (entity, body) in scene.all::<Body>() {
            if moving.contains(&scene.parent(entity)) || scene.parts::<Joint>(entity).next().is_some() {
                moving.insert(entity);
            }
            let needs_mass = entity != scene.root() && body.inertial.is_none();
            for (part, geom) in scene.parts::<Geom>(entity) {
                let Some(asset) = geom.form.mesh() else { continue };
                let (name, is_fitted) = (scene.name_of(part), matches!(geom.form, Form::Fitted { .. }));
                let collides = geom.contype | geom.conaffinity != 0 || paired.contains(name);
                let gives_mass = needs_mass && !matches!(geom.mass, Mass::Density(0.0) | Mass::Total(0.0));
                let role = match &asset.data {
                    _ if collides && is_fitted => Use::Measured,
                    _ if collides && asset.collider.concave && !moving.contains(&entity) => Use::Triangles,
                    _ if collides && asset.collider.decompose => Use::Parts,
                    _ if collides => Use::Hull,
                    _ if gives_mass || sensed.contains(name) => Use::Measured,
                    MeshData::File(file) if !file.exists() => {
                        missing.entry(&file.path).or_insert(&asset.origin);
                        Use::Dropped
                    }
                    _ if is_fitted => Use::Measured,
                    _ => Use::Seen,
                };
                uses.insert(part, role);
                if !matches!(role, Use::Seen | Use::Dropped) {
                    needed.entry(Arc::as_ptr(asset)).or_insert((&**asset, HashSet::new())).1.insert(role);
                }
            }
        }
        if let Some((path, origin)) = missing.first() {
            let more = if missing.len() > 1 {
                format!(", as are {} more", missing.len() - 1)
            } else {
                String::new()
            };
            warnings.push(format!(
                "{origin}the visual mesh {} is missing{more}; the physics is the same",
                path.display()
            ));
        }
        let jobs: Vec<_> = needed.values().collect();
        let prepared = in_parallel(&jobs, |(asset, uses)| prepare(asset, uses));
        let prepared = needed.keys().zip(prepared).map(|(asset, prepared)| Ok((*asset, prepared?)));
        Ok(Self { uses, prepared: prepared.collect::<Result<_, Error>>()?, places: HashMap::new() })
    }

    pub(super) fn is_dropped(&self, geom: Entity) -> bool {
        self.uses.get(&geom) == Some(&Use::Dropped)
    }

    /// The model's geoms for a mesh geom, whose meshes are added to the model if they are new.
    pub(super) fn pieces(
        &mut self,
        geom: Entity,
        asset: &Arc<MeshAsset>,
        model: &mut Model,
    ) -> (Vec<Piece>, Solid) {
        let (key, role) = (Arc::as_ptr(asset), self.uses[&geom]);
        let mut piece = |part: Option<usize>, mesh: &Mesh, pose: Pose| {
            let place = *self.places.entry((key, part)).or_insert_with(|| {
                let name = part.map_or_else(|| asset.name.clone(), |part| format!("{}#{part}", asset.name));
                model.meshes.push(Mesh { name, ..mesh.clone() });
                model.meshes.len() - 1
            });
            let size = mesh.vertices.iter().fold(Vector::zeros(), |size, vertex| size.sup(&vertex.abs()));
            (if role == Use::Triangles { Shape::Concave(place) } else { Shape::Convex(place) }, size, pose)
        };
        match self.prepared.get(&key) {
            None => (vec![piece(None, &Mesh::default(), Pose::identity())], Solid::default()),
            Some(Prepared { solid, parts, .. }) if role == Use::Parts => (
                parts.iter().enumerate().map(|(part, (mesh, pose))| piece(Some(part), mesh, *pose)).collect(),
                *solid,
            ),
            Some(Prepared { solid, whole, .. }) => (vec![piece(None, whole, solid.pose)], *solid),
        }
    }

    /// The size and pose of a primitive that stands for a mesh, by MuJoCo's rules.
    pub(super) fn fit(&self, asset: &Arc<MeshAsset>, shape: Shape, bounding: bool) -> (Vector, Pose) {
        let Prepared { solid, whole, .. } = &self.prepared[&Arc::as_ptr(asset)];
        let (mut half, mut pose) = (solid.spread.map(|square| (3.0 * square).sqrt()), solid.pose);
        if bounding {
            let low = whole.vertices.iter().fold(Vector::repeat(f64::MAX), |low, vertex| low.inf(vertex));
            let high = whole.vertices.iter().fold(Vector::repeat(f64::MIN), |high, vertex| high.sup(vertex));
            half = (high - low) / 2.0;
            pose *= nalgebra::Translation::from((high + low) / 2.0);
        }
        let radius = if bounding { half.xy().max() } else { half.xy().mean() };
        let size = match shape {
            Shape::Sphere => Vector::new(if bounding { half.max() } else { half.mean() }, 0.0, 0.0),
            Shape::Capsule => Vector::new(radius, half.z - if bounding { radius } else { radius / 2.0 }, 0.0),
            Shape::Cylinder => Vector::new(radius, half.z, 0.0),
            _ => half,
        };
        (size, pose)
    }
}

/// Maps on threads of its own, which leaves the program's pool free to be set up later.
fn in_parallel<T: Sync, R: Send + Sync>(jobs: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), jobs.iter().map(|_| OnceLock::new()).collect::<Vec<_>>());
    let worker = || {
        while let Some((job, result)) = jobs.iter().zip(&results).nth(next.fetch_add(1, Ordering::Relaxed)) {
            result.get_or_init(|| work(job));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..std::thread::available_parallelism().map_or(1, NonZero::get).min(jobs.len()).min(8) {
            // If a thread cannot start, the others do its share.
            drop(std::thread::Builder::new().spawn_scoped(scope, worker));
        }
        worker();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

fn prepare(asset: &MeshAsset, uses: &HashSet<Use>) -> Result<Prepared, Error> {
    if matches!(&asset.data, MeshData::File(file) if !file.exists()) {
        let help = "it collides or gives its body mass, so it is needed; correct its path";
        return Err(asset.fault("there is no such file").help(help));
    }
    let mut whole = asset.load()?;
    move_into(&mut whole, &asset.reference);
    mesh::scale(&mut whole, asset.scale);
    if !whole.is_finite() {
        return Err(asset.fault("once it is scaled, a vertex is not finite"));
    }

    let is_convex = asset.inertia == MeshInertia::Convex;
    if uses.contains(&Use::Hull) || is_convex || whole.triangles.is_empty() {
        let hull = mesh::hull(&whole.vertices).and_then(|hull| simplify(hull, asset.most_hull_vertices));
        whole.hull = Some(hull.map_err(|cause| asset.fault(cause))?);
    }
    if let Some(hull) = whole.hull.as_ref().filter(|_| whole.triangles.is_empty()) {
        whole = Mesh { hull: Some(hull.clone()), ..hull.to_mesh() };
    }
    let wrapped = whole.hull.as_ref().filter(|_| is_convex).map(Hull::to_mesh);
    let solid =
        measure(wrapped.as_ref().unwrap_or(&whole), asset.inertia).map_err(|cause| asset.fault(cause))?;

    let mut parts = Vec::new();
    if uses.contains(&Use::Parts) {
        for mut part in mesh::decompose(&whole).map_err(|cause| asset.fault(cause))? {
            let pose = measure(&part, MeshInertia::Legacy).map_err(|cause| asset.fault(cause))?.pose;
            move_into(&mut part, &pose);
            parts.push((part, pose));
        }
    }
    move_into(&mut whole, &solid.pose);
    Ok(Prepared { solid, whole, parts })
}

/// A mesh with no volume is a sheet: a density gives it no mass, and a mass lies on its triangles.
fn measure(mesh: &Mesh, mode: MeshInertia) -> Result<Solid, &'static str> {
    if mode == MeshInertia::Exact {
        let mut edges = HashSet::new();
        let is_new =
            |[a, b, c]: &[u32; 3]| [(*a, *b), (*b, *c), (*c, *a)].into_iter().all(|edge| edges.insert(edge));
        let has_area = |corners: &&[u32; 3]| {
            let [a, b, c] = corners.map(|corner| mesh.vertices[corner as usize]);
            (b - a).cross(&(c - a)).norm() > 0.0
        };
        let solid =
            mesh.triangles.iter().filter(has_area).all(is_new).then(|| Solid::of_mesh(mesh, mode)).flatten();
        return solid.ok_or(
            "its triangles do not all face outward, which exact inertia needs; use inertia=\"convex\"",
        );
    }
    let sheet = || Some(Solid { measure: 0.0, ..Solid::of_mesh(mesh, MeshInertia::Shell)? });
    Solid::of_mesh(mesh, mode).or_else(sheet).ok_or("it has no area; check its scale")
}

/// Expresses a mesh in another frame.
fn move_into(mesh: &mut Mesh, frame: &Pose) {
    let turn = frame.rotation.inverse().to_rotation_matrix();
    let hull = mesh.hull.iter_mut().flat_map(|hull| &mut hull.vertices);
    mesh.vertices
        .iter_mut()
        .chain(hull)
        .for_each(|vertex| *vertex = turn * (*vertex - frame.translation.vector));
    mesh.hull.iter_mut().flat_map(|hull| &mut hull.faces).for_each(|(normal, _)| *normal = turn * *normal);
}

/// A hull of at most `most` of a hull's corners: a large tetrahedron, and then the farthest from it in turn.
fn simplify(full: Hull, most: Option<usize>) -> Result<Hull, mesh::Error> {
    let Some(most) = most.filter(|most| full.vertices.len() > *most) else {
        return Ok(full);
    };
    let best = |score: &dyn Fn(&Vector) -> f64| {
        full.vertices.iter().copied().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap_or_default()
    };
    let (a, b) = (best(&|point| -point.x), best(&|point| point.x));
    let c = best(&|point| (b - a).cross(&(point - a)).norm());
    let d = best(&|point| (b - a).cross(&(c - a)).dot(&(point - a)).abs());
    let mut kept = vec![a, b, c, d];
    let mut outside: Vec<(f64, Vector)> = full.vertices.iter().map(|vertex| (0.0, *vertex)).collect();
    loop {
        let hull = mesh::hull(&kept)?;
        let planes: Vec<_> = hull.planes().collect();
        for (distance, point) in &mut outside {
            *distance = planes.iter().map(|(normal, offset)| normal.dot(point) - offset).fold(0.0, f64::max);
        }
        outside.retain(|(distance, _)| *distance > 0.0);
        if kept.len() >= most || outside.is_empty() {
            return Ok(hull);
        }
        // Large hulls grow by several corners a round, so that the rounds stay few.
        outside.sort_by(|a, b| b.0.total_cmp(&a.0));
        let count = (kept.len() / 64).clamp(1, most - kept.len()).min(outside.len());
        kept.extend(outside.drain(..count).map(|(_, point)| point));
    }
}
