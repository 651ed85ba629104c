//! Writing a model as MJCF.

mod drive;
mod looks;
mod names;
mod tag;
mod tree;

use self::looks::Looks;
use self::names::Names;
use self::tag::Tag;
use crate::model::{Cone, Integrator, Keyframe, Options, Site, pose_numbers};
use crate::{Model, Scene};

/// A model, with what MJCF needs beyond it.
struct Writer<'a> {
    model: &'a Model,
    names: Names,
    /// The model's sites, and then those that only its equalities need.
    sites: Vec<Site>,
}

impl Scene {
    /// [The MJCF](Model::to_mjcf) of what it compiled to, with its colours, materials, built-in textures, cameras
    /// and lights.
    pub fn to_mjcf(&self, model: &Model) -> String {
        model.write(Looks::of(self, model))
    }
}

impl Model {
    /// One self-contained MJCF text that MuJoCo loads to the same model.
    ///
    /// Where MJCF has no way to say a thing, a comment tells what stands in its place: for a concave
    /// mesh, a body's alternatives, a motor's curve, and a contact force on some geoms of several bodies.
    pub fn to_mjcf(&self) -> String {
        self.write(Looks::default())
    }

    fn write(&self, mut looks: Looks) -> String {
        let mut writer = Writer { model: self, names: Names::default(), sites: self.sites.clone() };
        // What refers to other things goes first, and gives names to those that have none.
        let referring =
            [writer.contacts(), writer.tendons(), writer.equalities(), writer.actuators(), writer.sensors()];
        let (assets, world) = writer.tree(&mut looks);
        let visual = Tag::new("visual").children(looks.headlight);
        Tag::new("mujoco")
            .text("model", &self.name)
            .children([
                Tag::new("compiler").text("angle", "radian"),
                options(&self.options),
                visual,
                assets,
                world,
            ])
            .children(referring)
            .children([Tag::new("keyframe").children(self.keyframes.iter().map(key))])
            .to_string()
    }
}

fn options(options: &Options) -> Tag {
    let mut flags = options.flags;
    let off = flags.named().into_iter().filter(|(_, on)| !**on);
    let integrator = match options.integrator {
        Integrator::Euler => "Euler",
        Integrator::ImplicitFast => "implicitfast",
        Integrator::Rk4 => "RK4",
    };
    Tag::new("option")
        .number("timestep", options.timestep)
        .numbers("gravity", &options.gravity)
        .numbers("wind", &options.wind)
        .numbers("magnetic", &options.magnetic)
        .number("density", options.density)
        .number("viscosity", options.viscosity)
        .number("impratio", options.impratio)
        .number("tolerance", options.tolerance)
        .text("integrator", integrator)
        .text("cone", if options.cone == Cone::Elliptic { "elliptic" } else { "pyramidal" })
        .text("solver", &options.file_solver)
        .text("iterations", options.file_iterations)
        .children([off.fold(Tag::new("flag"), |tag, (name, _)| tag.text(name, "disable"))])
}

fn key(key: &Keyframe) -> Tag {
    let poses: Vec<[f64; 7]> = key.mocap.iter().map(pose_numbers).collect();
    Tag::new("key")
        .text("name", &key.name)
        .number("time", key.time)
        .numbers("qpos", &key.qpos)
        .numbers("qvel", &key.qvel)
        .numbers("act", &key.act)
        .numbers("ctrl", &key.ctrl)
        .numbers("mpos", poses.iter().flat_map(|pose| &pose[..3]))
        .numbers("mquat", poses.iter().flat_map(|pose| &pose[3..]))
}
