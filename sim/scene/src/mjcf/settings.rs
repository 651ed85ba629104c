//! `<compiler>` and `<option>`, and the ways of reading that depend on them.

use std::path::PathBuf;
use std::sync::Arc;

use super::defaults::Layers;
use super::{Reader, written_path};
use crate::Error;
use crate::model::{Cone, Integrator};
use crate::scene::MassRules;
use crate::xml::Element;

/// All the `<compiler>` elements together, wherever they stand.
pub(super) struct Compiler {
    /// The file's unit of angle, in rad.
    pub(super) angle: f64,
    pub(super) euler_sequence: [u8; 3],
    pub(super) automatic_limits: bool,
    /// Always, never, or where a body states no inertia.
    pub(super) inertia_from_geoms: Option<bool>,
    pub(super) inertia_groups: [f64; 2],
    pub(super) rules: MassRules,
    pub(super) fit_bounding_box: bool,
    pub(super) strip_paths: bool,
    pub(super) mesh_folder: PathBuf,
    pub(super) texture_folder: PathBuf,
}

impl Compiler {
    pub(super) fn read(root: &Element) -> Result<Self, Error> {
        // The root has none of these attributes, and keeps the list from being empty.
        let all = Layers([root].into_iter().chain(root.all("compiler")).collect());
        let sequence = all.text("eulerseq").unwrap_or("xyz").as_bytes().try_into().ok();
        let sequence = sequence.filter(|axes: &[u8; 3]| axes.iter().all(|axis| b"xyzXYZ".contains(axis)));
        let folder = |name| {
            let text = all.0.iter().rev().find_map(|layer| layer.get(name).or(layer.get("assetdir")));
            written_path(text.unwrap_or(""))
        };
        let (degree, total) = (1f64.to_radians(), all.number("settotalmass", 0.0)?);
        Ok(Self {
            angle: all.keyword("angle", degree, &[("degree", degree), ("radian", 1.0)])?,
            euler_sequence: sequence
                .ok_or_else(|| all.fault("eulerseq", "`eulerseq` must be three of x, y, z, X, Y and Z"))?,
            automatic_limits: all.flag("autolimits", true)?,
            inertia_from_geoms: all.flag_or_auto("inertiafromgeom")?,
            inertia_groups: all.numbers("inertiagrouprange")?.unwrap_or([0.0, 5.0]),
            rules: MassRules {
                least_mass: all.number("boundmass", 0.0)?,
                least_moment: all.number("boundinertia", 0.0)?,
                balance: all.flag("balanceinertia", false)?,
                total: (total > 0.0).then(|| Arc::new(total)),
                ..MassRules::default()
            },
            fit_bounding_box: all.flag("fitaabb", false)?,
            strip_paths: all.flag("strippath", false)?,
            mesh_folder: folder("meshdir"),
            texture_folder: folder("texturedir"),
        })
    }
}

impl Reader<'_> {
    pub(super) fn option(&mut self, element: &Element) -> Result<(), Error> {
        let option = Layers::of(element);
        let integrators = [
            ("Euler", Integrator::Euler),
            ("RK4", Integrator::Rk4),
            ("implicitfast", Integrator::ImplicitFast),
            ("implicit", Integrator::ImplicitFast),
            ("discrete", Integrator::ImplicitFast),
        ];
        self.refuse_values(&option, "integrator", &["implicit", "discrete"])?;
        let options = &mut self.scene.options;
        for (name, value) in [
            ("timestep", &mut options.timestep),
            ("density", &mut options.density),
            ("viscosity", &mut options.viscosity),
            ("impratio", &mut options.impratio),
            ("tolerance", &mut options.tolerance),
        ] {
            *value = option.number(name, *value)?;
        }
        for (name, value) in [
            ("gravity", &mut options.gravity),
            ("wind", &mut options.wind),
            ("magnetic", &mut options.magnetic),
        ] {
            *value = option.vector(name, *value)?;
        }
        options.integrator = option.keyword("integrator", options.integrator, &integrators)?;
        let cones = [("pyramidal", Cone::Pyramidal), ("elliptic", Cone::Elliptic)];
        options.cone = option.keyword("cone", options.cone, &cones)?;
        let solvers = ["PGS", "CG", "Newton"].map(|name| (name, name));
        options.file_solver = option.keyword("solver", options.file_solver.as_str(), &solvers)?.to_owned();
        options.file_iterations =
            option.integer("iterations", options.file_iterations as i32)?.max(0) as usize;
        for flags in element.all("flag") {
            for (name, on) in options.flags.named() {
                *on = Layers::of(flags).keyword(name, *on, &[("enable", true), ("disable", false)])?;
            }
        }
        options.check().map_err(|message| element.origin.error(message))
    }

    /// Refuses some values of an attribute, each under its own name. Says whether one was waived.
    pub(super) fn refuse_values(
        &mut self,
        layers: &Layers,
        name: &str,
        values: &[&str],
    ) -> Result<bool, Error> {
        match layers.text(name).map(str::trim).filter(|value| values.contains(value)) {
            Some(value) => self.scene.unsupported(value, layers.origin_of(name), self.import).map(|()| true),
            None => Ok(false),
        }
    }

    /// The range `{prefix}range`, if `{prefix}limited` puts it in force.
    pub(super) fn range(&mut self, layers: &Layers, prefix: &str) -> Result<Option<[f64; 2]>, Error> {
        let (name, switch) = (format!("{prefix}range"), format!("{prefix}limited"));
        let range @ [low, high] = layers.numbers(&name)?.unwrap_or_default();
        match layers.flag_or_auto(&switch)? {
            Some(false) => Ok(None),
            Some(true) if low < high => Ok(Some(range)),
            Some(true) => {
                let error =
                    layers.origin().error(format!("`{switch}` is true, but `{name}` is {low} to {high}"));
                Err(error.help("give a range with the lower end first"))
            }
            None if range == [0.0; 2] => Ok(None),
            None if !self.compiler.automatic_limits => {
                let error = layers.origin().error(format!("it has `{name}` without `{switch}`"));
                Err(error.help(format!("add `{switch}`, or turn the compiler's `autolimits` on")))
            }
            None if low < high => Ok(Some(range)),
            None => {
                self.scene.warn(layers.origin(), format!("`{name}` is {low} to {high}, which sets no limit"));
                Ok(None)
            }
        }
    }

    /// A stiffness or damping, whose terms of higher order are refused.
    pub(super) fn linear(&mut self, layers: &Layers, name: &str) -> Result<f64, Error> {
        let [linear, higher @ ..] = layers.leading(name, [0.0; 3])?;
        if higher != [0.0; 2] {
            self.scene.unsupported(&format!("polynomial {name}"), layers.origin_of(name), self.import)?;
        }
        Ok(linear)
    }
}
