//! The tables of `randomize` that draw colours, lights, cameras and noise.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Layout, Quat, Real, Trace, Vec3};
use rollcage_render::{Frame, World};
use rollcage_sim::scene::model::Pose;
use rollcage_sim::scene::scenery::{Beam, srgb};
use rollcage_sim::{Names, Patterns, Randomization, Variable};

use super::camera::optical_to_link;
use super::config::Output;
use super::view::Setting;
use super::{Camera, Scanner};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parameter {
    Color,
    LightColor,
    LightStrength,
    LightPosition,
    LightDirection,
    Ambient,
    Headlight,
    Sky,
    CameraPosition,
    CameraRpy,
    FocalLength,
    SensorNoise,
}

const PARAMETERS: [(&str, Parameter); 12] = [
    ("color", Parameter::Color),
    ("light_color", Parameter::LightColor),
    ("light_strength", Parameter::LightStrength),
    ("light_position", Parameter::LightPosition),
    ("light_direction", Parameter::LightDirection),
    ("ambient", Parameter::Ambient),
    ("headlight", Parameter::Headlight),
    ("sky", Parameter::Sky),
    ("camera_position", Parameter::CameraPosition),
    ("camera_rpy", Parameter::CameraRpy),
    ("focal_length", Parameter::FocalLength),
    ("sensor_noise", Parameter::SensorNoise),
];

/// Adds these parameters to the choices, where a robot has refused a table of `randomize` as unknown.
pub(crate) fn mention_looks(fault: Invalid) -> Invalid {
    if !(fault.key.starts_with("randomize.") && fault.message.starts_with("unknown"))
        || fault.key.ends_with(".names")
    {
        return fault;
    }
    let (help, names) = (fault.help.clone().unwrap_or_default(), PARAMETERS.map(|(name, _)| name).join(", "));
    fault.help(format!("{help}\nwith sensors there are also {names}"))
}

impl Parameter {
    /// What the table `name` draws, if it is one of these and not the robot's.
    pub(super) fn of(name: &str, how: &Randomization) -> Option<Self> {
        let name = how.parameter.as_deref().unwrap_or(name);
        PARAMETERS.into_iter().find_map(|(known, parameter)| (known == name).then_some(parameter))
    }

    /// The values of one part.
    fn width(self) -> usize {
        if matches!(self, Self::LightStrength | Self::FocalLength | Self::SensorNoise) { 1 } else { 3 }
    }

    /// Colours and strengths are clamped, so that only a `uniform` range need lie within theirs.
    fn bound(self, how: &Randomization) -> Bound {
        match self {
            Self::FocalLength => Bound::Positive,
            Self::SensorNoise => Bound::NonNegative,
            Self::CameraRpy => Bound::Between(-6.3, 6.3),
            Self::LightPosition | Self::LightDirection | Self::CameraPosition => Bound::Any,
            _ if how.uniform.is_none() => Bound::Any,
            Self::Color => Bound::Between(0.0, 1.0),
            _ => Bound::NonNegative,
        }
    }

    fn nominal(self, part: usize, setting: Setting<'_>) -> Vec<f64> {
        let scenery = setting.scenery;
        match self {
            Self::Color => scenery.materials[scenery.visuals[part].material].color.map(srgb).to_vec(),
            Self::LightColor => scenery.lights[part].color.to_vec(),
            Self::LightPosition => scenery.lights[part].position.as_slice().to_vec(),
            Self::LightDirection => scenery.lights[part].direction.as_slice().to_vec(),
            Self::Ambient => scenery.ambient.to_vec(),
            Self::Headlight => scenery.headlight.to_vec(),
            Self::CameraPosition | Self::CameraRpy => vec![0.0; 3],
            Self::Sky | Self::LightStrength | Self::FocalLength | Self::SensorNoise => {
                vec![1.0; self.width()]
            }
        }
    }
}

struct Table {
    parameter: Parameter,
    /// Visuals, lights or sensors. The cameras are the first sensors.
    parts: Vec<usize>,
    variable: Variable,
}

#[derive(Default)]
pub(super) struct Looks(Vec<Table>);

impl Looks {
    pub(super) fn add(
        &mut self,
        (key, parameter, how): (&str, Parameter, &Randomization),
        sensors: (&[Camera], &[Scanner]),
        setting: Setting<'_>,
        state: &mut Layout,
    ) -> Result<(), Invalid> {
        let parts = parts(parameter, how.names.as_ref(), sensors, setting)?;
        let overlaps = |other: &&Table| {
            other.parameter == parameter && other.parts.iter().any(|part| parts.contains(part))
        };
        if let Some(other) = self.0.iter().find(overlaps) {
            return Err(Invalid::new(
                "",
                format!("`{}` draws some of the same values already", other.variable.key),
            )
            .help("give each table its own `names`"));
        }
        // Colours that go together are one colour, and not one grey.
        let (mut how, mut drawn) = (how.clone(), &parts[..]);
        if parameter == Parameter::Color && std::mem::take(&mut how.together) {
            drawn = &parts[..1];
        }
        let nominal: Vec<f64> = drawn.iter().flat_map(|part| parameter.nominal(*part, setting)).collect();
        let variable = Variable::new(key, &how, (&nominal, parameter.bound(&how)), state)?;
        self.0.push(Table { parameter, parts, variable });
        Ok(())
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.0.iter().map(|table| &table.variable)
    }

    /// This episode's values for one part, if a table draws them.
    fn values(&self, k: &Context<Trace>, parameter: Parameter, part: usize) -> Option<Vec<Real<Trace>>> {
        let mut tables = self.0.iter().filter(|table| table.parameter == parameter);
        let (field, at) = tables
            .find_map(|table| Some((table.variable.field, table.parts.iter().position(|at| *at == part)?)))?;
        let width = parameter.width();
        Some((0..width).map(|row| k.get(field, (at * width + row) % field.len())).collect())
    }

    fn vector(&self, k: &Context<Trace>, parameter: Parameter, part: usize) -> Option<Vec3<Trace>> {
        self.values(k, parameter, part).map(|values| Vec3::from_fn(|row| values[row]))
    }

    /// This episode's factor on a light's strength, a focal length or a sensor's noise.
    pub(super) fn factor(&self, k: &Context<Trace>, parameter: Parameter, part: usize) -> Real<Trace> {
        self.values(k, parameter, part).map_or(1.0.into(), |values| values[0].max(0.0))
    }

    /// Gives a world this episode's colours and lights.
    pub(super) fn apply(&self, k: &Context<Trace>, world: &mut World) {
        let light = |parameter: Parameter, part: usize, nominal: Vec3<Trace>| {
            self.values(k, parameter, part)
                .map_or(nominal, |values| Vec3::from_fn(|row| values[row].max(0.0)))
        };
        for (part, look) in world.visuals.iter_mut().enumerate() {
            if let Some(color) = self.values(k, Parameter::Color, part) {
                (look.recolor, look.color) =
                    (1.0.into(), Vec3::from_fn(|row| linear(color[row].clamp(0.0, 1.0))));
            }
        }
        for (part, lamp) in world.lights.iter_mut().enumerate() {
            lamp.color = light(Parameter::LightColor, part, lamp.color)
                * self.factor(k, Parameter::LightStrength, part);
            lamp.position = self.vector(k, Parameter::LightPosition, part).unwrap_or(lamp.position);
            lamp.direction = self.vector(k, Parameter::LightDirection, part).unwrap_or(lamp.direction);
        }
        world.ambient = light(Parameter::Ambient, 0, world.ambient);
        world.headlight = light(Parameter::Headlight, 0, world.headlight);
        world.sky = light(Parameter::Sky, 0, world.sky);
    }

    /// Where a camera is this episode, if it was meant to be at `pose`.
    pub(super) fn misplace(&self, k: &Context<Trace>, camera: usize, pose: Frame) -> Frame {
        let position = self.vector(k, Parameter::CameraPosition, camera);
        let rpy = self.vector(k, Parameter::CameraRpy, camera);
        if position.is_none() && rpy.is_none() {
            return pose;
        }
        let angles = rpy.unwrap_or(Vec3::zero()).to_array();
        let [roll, pitch, yaw] = [0, 1, 2].map(|axis| {
            Quat::from_axis_angle(Vec3::from_fn(|row| f64::from(row == axis).into()), angles[axis])
        });
        let error = Frame { position: position.unwrap_or(Vec3::zero()), rotation: yaw * pitch * roll };
        let turn = Pose::identity() * optical_to_link();
        pose * Frame::from(&turn.inverse()) * error * Frame::from(&turn)
    }
}

/// The linear value of an sRGB one.
fn linear(srgb: Real<Trace>) -> Real<Trace> {
    srgb.le(0.04045).select(srgb / 12.92, (((srgb + 0.055) / 1.055).ln() * 2.4).exp())
}

/// The parts that a table names, of those whose parameter a sensor would notice.
fn parts(
    parameter: Parameter,
    patterns: Option<&Patterns>,
    (cameras, scanners): (&[Camera], &[Scanner]),
    setting: Setting<'_>,
) -> Result<Vec<usize>, Invalid> {
    let lights = &setting.scenery.lights;
    let of_lights = || Names::new("light", lights.iter().map(|light| light.name.as_str()).enumerate());
    let views = cameras.iter().map(|camera| &camera.view).chain(scanners.iter().map(|scanner| &scanner.view));
    let sensors = Names::new("sensor", views.map(|view| view.name()).enumerate());
    let in_color = || cameras.iter().filter(|camera| camera.has(Output::Color));
    let (noun, names, fits): (&str, Names<'_>, &dyn Fn(usize) -> bool) = match parameter {
        Parameter::CameraPosition | Parameter::CameraRpy | Parameter::FocalLength => {
            ("camera", sensors, &|at| at < cameras.len())
        }
        Parameter::SensorNoise => ("sensor with `noise`", sensors, &|at| match cameras.get(at) {
            Some(camera) => camera.config.noise != Default::default(),
            None => scanners[at - cameras.len()].noise > 0.0,
        }),
        _ if in_color().next().is_none() => {
            return Err(Invalid::new("", "would do nothing, since no camera gives `color`"));
        }
        Parameter::Color => ("geom or body that a camera sees", setting.shapes(), &|at| {
            in_color().any(|camera| camera.view.sees[at])
        }),
        Parameter::LightColor | Parameter::LightStrength => ("light", of_lights(), &|_| true),
        Parameter::LightPosition => {
            ("point or spot light", of_lights(), &|at| lights[at].beam != Beam::Parallel)
        }
        Parameter::LightDirection => {
            ("parallel or spot light", of_lights(), &|at| lights[at].beam != Beam::Point)
        }
        Parameter::Ambient | Parameter::Headlight | Parameter::Sky => {
            let whole = "would do nothing, since this parameter is the whole scene's";
            return patterns.map_or(Ok(vec![0]), |_| Err(Invalid::new("names", whole)));
        }
    };
    let names = names.only(noun, fits);
    match patterns {
        Some(patterns) => names.find(patterns).map_err(|fault| fault.within("names")),
        None => names
            .matching("*")
            .map_err(|_| Invalid::new("", format!("would do nothing, since there is no {noun}"))),
    }
}
