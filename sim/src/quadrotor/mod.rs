//! A rigid body with rotors. `docs/quadrotor.md` gives the equations.

mod airframe;
mod config;
mod control;
mod dynamics;
mod integrate;
mod parameters;
mod sensors;
mod start;

use indexmap::IndexMap;
use rollcage_contract::Action;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Kernel, Lanes, Layout, Reals, Stage, kernel};

use self::airframe::Airframe;
pub use self::config::{ActionConfig, ActionKind, Kind, QuadrotorConfig, Spin, StartConfig};
use self::control::Control;
pub use self::parameters::Parameters;
pub use self::sensors::Sensor;
use crate::parameter::Values;
use crate::{Clock, Integrator, Randomization, Simulation};

/// Where a world's vehicle is.
#[derive(Clone, Copy, Debug)]
pub struct State {
    /// The centre of mass in the world frame, in m.
    pub position: Reals,
    /// From the body frame to the world frame: w, x, y, z.
    pub orientation: Reals,
    /// Of the centre of mass, in the world frame, in m/s.
    pub velocity: Reals,
    /// In the body frame, in rad/s.
    pub angular_velocity: Reals,
    /// In rad/s.
    pub rotor_speeds: Reals,
}

/// The constant model.
#[derive(Clone, Debug)]
pub struct Quadrotor {
    /// The physical constants.
    pub parameters: Parameters,
    /// Where the state is.
    pub state: State,
    airframe: Airframe,
    control: Control,
    clock: Clock,
    /// The sign of each rotor's torque on the body, about its axis.
    spins: Vec<f64>,
    /// The wind beyond its mean, in the world frame, in m/s. Empty where there are no gusts.
    gust: Reals,
    /// Numbers that follow from the parameters, worked out once instead of at every step.
    rotor_wrenches: Values,
    inverse_inertias: Values,
    has_drag: bool,
    integrator: Integrator,
    substeps: usize,
    /// One physics step, in s.
    dt: f64,
}

impl Quadrotor {
    /// Checks the settings, and adds the vehicle's fields to `layout`.
    pub fn new(
        config: &QuadrotorConfig,
        action: &ActionConfig,
        simulation: &Simulation,
        randomize: &IndexMap<String, Randomization>,
        clock: Clock,
        layout: &mut Layout,
    ) -> Result<Self, Invalid> {
        let substeps = simulation.substeps()?;
        let dt = 1.0 / (simulation.control_rate * substeps as f64);
        let spins: Vec<f64> =
            config.rotor_spins.iter().map(|spin| if *spin == Spin::Cw { 1.0 } else { -1.0 }).collect();
        let state = State {
            position: layout.reals("base.position", 3),
            orientation: layout.reals("base.orientation", 4),
            velocity: layout.reals("base.velocity", 3),
            angular_velocity: layout.reals("base.angular_velocity", 3),
            rotor_speeds: layout.reals("rotors.speed", spins.len()),
        };

        let mut parameters = Parameters::new(config)?;
        for (name, how) in randomize {
            let (key, mut all) = (format!("randomize.{name}"), parameters.all_mut());
            match all.iter_mut().find(|parameter| parameter.name() == name) {
                Some(parameter) => parameter.randomize(how, layout).map_err(|fault| fault.within(&key))?,
                None => {
                    return Err(Invalid::unknown(
                        &key,
                        "parameter",
                        name,
                        all.iter().map(|known| known.name()),
                    ));
                }
            }
        }
        let Parameters { linear_drag, quadratic_drag, rotor_drag, angular_drag, .. } = &parameters;
        let feels_wind = [linear_drag, quadratic_drag, rotor_drag].iter().any(|drag| !drag.is_zero());
        let has_drag = feels_wind || !angular_drag.is_zero();
        check_together(&parameters, feels_wind, dt)?;

        let airframe = Airframe::new(&parameters, &spins);
        let control = Control::new(action, &parameters, &airframe, dt, substeps, layout)?;
        let gust = layout.reals("air.gust", if parameters.gust_speed.is_zero() { 0 } else { 3 });
        let rotor_wrenches = Values::derived("derived.rotor_wrenches", layout, |k| {
            dynamics::rotor_wrenches(k, &parameters, &spins)
        });
        let inverse_inertias = Values::derived("derived.inverse_inertias", layout, |k| {
            integrate::inverse_inertias(k, &parameters)
        });
        let integrator = simulation.integrator;
        Ok(Self {
            parameters,
            state,
            airframe,
            control,
            clock,
            spins,
            gust,
            rotor_wrenches,
            inverse_inertias,
            has_drag,
            integrator,
            substeps,
            dt,
        })
    }

    /// The stage that takes one control step, after [`command`](Self::command).
    #[inline(never)]
    pub fn stage(&self) -> Stage {
        Stage::folded("quadrotor", self.clone())
    }

    /// For another engine: the stage that takes one physics step of all but the rigid body. It fills `loads` with
    /// the force in the world frame, the torque in the body frame, the mass, the three moments, and gravity.
    pub fn loads(&self, substep: usize, loads: Reals) -> Stage {
        Stage::recorded("loads", |k| {
            if substep == 0 {
                self.stir_air(k);
            }
            self.set_rotor_targets(k, substep.into());
            let (force, torque) = self.surroundings(k).wrench(&self.body(k), &self.spin_rotors(k, true));
            let Parameters { mass, inertia, gravity, .. } = &self.parameters;
            let values = [force, torque].into_iter().flat_map(|vector| vector.to_array());
            let values = values.chain([mass.get(k, 0)]).chain(inertia.vec3(k, 0).to_array());
            values.chain([gravity.get(k, 0)]).enumerate().for_each(|(row, value)| k.set(loads, row, value));
        })
    }

    /// For each nominal rotor: the force along z and the three torques that a newton of its thrust gives.
    pub fn wrenches(&self) -> &[[f64; 4]] {
        &self.airframe.wrenches
    }

    /// One physics step, in s.
    pub fn timestep(&self) -> f64 {
        self.dt
    }

    /// What the policy commands.
    pub fn action(&self) -> Action {
        self.control.action(&self.airframe)
    }

    /// Physics steps in a control step.
    pub fn substeps(&self) -> usize {
        self.substeps
    }

    /// What is odd about the vehicle, though it can be simulated.
    pub fn warnings(&self) -> &[String] {
        &self.airframe.warnings
    }
}

/// Refuses settings that would do nothing, or that the physics step cannot follow.
fn check_together(parameters: &Parameters, feels_wind: bool, dt: f64) -> Result<(), Invalid> {
    let key = |parameter: &crate::Parameter| {
        format!("{}.{}", if parameter.field().is_some() { "randomize" } else { "robot" }, parameter.name())
    };
    if let Some(wind) =
        [&parameters.wind, &parameters.gust_speed].iter().find(|wind| !wind.is_zero() && !feels_wind)
    {
        return Err(Invalid::new(&key(wind), "would do nothing, since the robot has no drag")
            .help("set `robot.linear_drag`, `robot.quadratic_drag` or `robot.rotor_drag`"));
    }
    let gusts = &parameters.gust_time_constant;
    if parameters.gust_speed.is_zero() && gusts.field().is_some() {
        return Err(Invalid::new(&key(gusts), "would do nothing, since `robot.gust_speed` is zero"));
    }
    let timing = [&parameters.position_jump_interval, &parameters.position_jump_share];
    if let Some(drawn) =
        timing.iter().find(|part| part.field().is_some() && parameters.position_jump.is_zero())
    {
        return Err(Invalid::new(&key(drawn), "would do nothing, since `robot.position_jump` is zero"));
    }
    let speeds = &parameters.rotor_speed_range;
    if speeds.range(0)[1] >= speeds.range(1)[0] {
        return Err(Invalid::new(&key(speeds), "the lowest speed can be drawn above the highest"));
    }
    let axes = &parameters.rotor_axes;
    let can_vanish = |component: usize| axes.range(component)[0] <= 0.0 && axes.range(component)[1] >= 0.0;
    if (0..axes.nominal().len()).step_by(3).any(|first| (first..first + 3).all(can_vanish)) {
        return Err(Invalid::new(&key(axes), "an axis can be drawn with no length"));
    }
    let lag = &parameters.motor_time_constant;
    let shortest = lag.extremes()[0] * parameters.motor_slowing_factor.extremes()[0].min(1.0);
    if shortest < 0.5 * dt {
        return Err(Invalid::new(
            &key(lag),
            format!("a lag of {shortest} s is under half the physics step of {dt} s"),
        )
        .help("raise `simulation.physics_rate`"));
    }
    Ok(())
}

#[kernel]
impl Kernel for Quadrotor {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        self.stir_air(k);
        k.repeat(self.substeps, |substep| {
            self.set_rotor_targets(k, substep);
            match self.integrator {
                Integrator::Rk4 => self.runge_kutta(k),
                Integrator::Euler => self.semi_implicit_euler(k),
            }
        });
    }
}
