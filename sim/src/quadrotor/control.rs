//! From actions to rotor targets: the delay, and the inner rate loop.

use rollcage_contract::Action;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Index, Lanes, Layout, Real, Reals, Vec3, kernel, purpose};

use super::{ActionConfig, ActionKind, Airframe, Parameters, Quadrotor};

const LONGEST_QUEUE: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Control {
    /// The last few actions, newest first.
    queue: Reals,
    /// How many values an action has.
    size: usize,
    delayed: bool,
    /// The speeds that the motors are heading for, in rad/s.
    pub(super) rotor_targets: Reals,
    rate_loop: Option<RateLoop>,
}

/// A PID loop on body rates, with the derivative taken of the measurement, as in PX4 and Betaflight.
#[derive(Clone, Debug)]
struct RateLoop {
    max_rates: [f64; 3],
    p: [f64; 3],
    i: [f64; 3],
    d: [f64; 3],
    /// The integral of the error, in rad, and the last gyro reading, in rad/s.
    integral: Reals,
    last_rates: Reals,
}

impl Control {
    pub(super) fn new(
        config: &ActionConfig,
        parameters: &Parameters,
        airframe: &Airframe,
        dt: f64,
        substeps: usize,
        layout: &mut Layout,
    ) -> Result<Self, Invalid> {
        let delay = &parameters.action_delay;
        let steps = delay.nominal()[0] / dt;
        if (steps - steps.round()).abs() > 1e-6 {
            return Err(Invalid::new(
                "robot.action_delay",
                format!("is {steps:.3} physics steps, and must be a whole number"),
            )
            .help("change the delay, or raise `simulation.physics_rate`"));
        }
        let longest = (delay.extremes()[1] / dt).round();
        let key = if delay.field().is_some() { "randomize.action_delay" } else { "robot.action_delay" };
        if longest == 0.0 && delay.field().is_some() {
            return Err(Invalid::new(key, "would do nothing, since every draw rounds to no physics step")
                .help("raise `simulation.physics_rate`"));
        }
        if longest > (LONGEST_QUEUE * substeps) as f64 {
            return Err(Invalid::new(
                key,
                format!("is longer than {LONGEST_QUEUE} control steps; is it in seconds?"),
            ));
        }

        let rotors = airframe.mixer.len();
        let rate_loop =
            RateLoop::new(config, airframe, parameters.motor_time_constant.nominal()[0], dt, layout)?;
        let size = if rate_loop.is_some() { 4 } else { rotors };
        Ok(Self {
            queue: layout.reals("control.queue", size * (1 + (longest as usize).div_ceil(substeps))),
            size,
            delayed: longest > 0.0,
            rotor_targets: layout.reals("control.rotor_targets", rotors),
            rate_loop,
        })
    }

    pub(super) fn action(&self, airframe: &Airframe) -> Action {
        let mut action = Action::default();
        if let Some(rate_loop) = &self.rate_loop {
            action.push("thrust", "N", [0.0, airframe.full_thrust], airframe.weight);
            for (name, max) in ["roll_rate", "pitch_rate", "yaw_rate"].into_iter().zip(rate_loop.max_rates) {
                action.push(name, "rad/s", [-max, max], 0.0);
            }
        } else {
            for (rotor, speed) in airframe.hover_speeds().into_iter().enumerate() {
                action.push(&format!("rotor_{rotor}"), "rad/s", airframe.speed_range, speed);
            }
        }
        action
    }

    /// The action that holds every rotor at this share of its speed range.
    pub(super) fn holding(&self, airframe: &Airframe, share: f64) -> Vec<f64> {
        let [slowest, fastest] = airframe.speed_range;
        let thrust = airframe.total_thrust(slowest + share * (fastest - slowest)) / airframe.full_thrust;
        match self.rate_loop {
            Some(_) => vec![2.0 * thrust - 1.0, 0.0, 0.0, 0.0],
            None => vec![2.0 * share - 1.0; self.size],
        }
    }

    /// Forgets the last episode: as if `action` had always been given, and the body had `rates`.
    pub(super) fn reset<L: Lanes>(&self, k: &Context<L>, action: &[f64], rates: Vec3<L>) {
        (0..self.queue.len()).for_each(|row| k.set(self.queue, row, action[row % self.size]));
        if let Some(rate_loop) = &self.rate_loop {
            k.set_vec3(rate_loop.integral, Vec3::zero());
            k.set_vec3(rate_loop.last_rates, rates);
        }
    }
}

impl RateLoop {
    fn new(
        config: &ActionConfig,
        airframe: &Airframe,
        lag: f64,
        dt: f64,
        layout: &mut Layout,
    ) -> Result<Option<Self>, Invalid> {
        let given = [("max_rates", config.max_rates), ("p", config.p), ("i", config.i), ("d", config.d)];
        for (name, values) in given.into_iter().filter_map(|(name, values)| Some((name, values?))) {
            let key = format!("action.{name}");
            if config.kind == ActionKind::Rotors {
                return Err(Invalid::new(&key, "would do nothing, since `action.kind` is \"rotors\""));
            }
            if name == "max_rates" { Bound::Positive } else { Bound::NonNegative }
                .check_all(&key, &values)?;
        }
        if config.kind == ActionKind::Rotors {
            return Ok(None);
        }
        if !airframe.controllable || airframe.full_thrust <= 0.0 {
            return Err(Invalid::new(
                "action.kind",
                "`rates` needs rotors that can set thrust, roll, pitch and yaw apart",
            ));
        }

        // With the motor's lag the loop is lag·s² + (1 + d)·s + p. Its poles are put at this natural
        // frequency, in rad/s, with a damping ratio of 0.9.
        let frequency = (0.2 / dt).min(30.0);
        let p = lag * frequency * frequency;
        Ok(Some(Self {
            max_rates: config.max_rates.unwrap_or([10.0, 10.0, 4.0]),
            p: config.p.unwrap_or([p; 3]),
            i: config.i.unwrap_or([0.05 * p * frequency; 3]),
            d: config.d.unwrap_or([(1.8 * lag * frequency - 1.0).max(0.0); 3]),
            integral: layout.reals("control.rate_integral", 3),
            last_rates: layout.reals("control.last_rates", 3),
        }))
    }
}

impl Quadrotor {
    /// Hands over the next action, whose values are from −1 to 1.
    pub fn command<L: Lanes>(&self, k: &Context<L>, action: &[Real<L>]) {
        let Control { queue, size, .. } = self.control;
        (size..queue.len()).rev().for_each(|row| k.set(queue, row, k.get(queue, row - size)));
        action.iter().enumerate().for_each(|(row, value)| k.set(queue.slice(0, size), row, *value));
    }
}

#[kernel]
impl Quadrotor {
    pub(super) fn set_rotor_targets<L: Lanes>(&self, k: &Context<L>, substep: Index<L>) {
        let Some(rate_loop) = &self.control.rate_loop else {
            for rotor in 0..self.spins.len() {
                self.set_rotor_target(k, rotor, self.arrived(k, substep, rotor).mul_add(0.5, 0.5));
            }
            return;
        };

        let mut rates = k.get_vec3(self.state.angular_velocity) + self.parameters.gyro_bias.vec3(k, 0);
        let step = self.clock.steps(k) * self.substeps as i32 + substep;
        rates = self
            .normal_vector(k, step, const { purpose("rate loop") })
            .mul_add(self.parameters.gyro_noise.get(k, 0), rates);
        let mut action = [Real::from(0.0); 4];
        for (number, value) in action.iter_mut().enumerate() {
            *value = self.arrived(k, substep, number);
        }
        let wanted = Vec3::from_fn(|axis| action[1 + axis] * rate_loop.max_rates[axis]);

        let (error, integral) = (wanted - rates, k.get_vec3(rate_loop.integral));
        let change = (rates - k.get_vec3(rate_loop.last_rates)) * (1.0 / self.dt);
        let torque = Vec3::from_fn(|axis| {
            let acceleration = error.to_array()[axis] * rate_loop.p[axis]
                + integral.to_array()[axis] * rate_loop.i[axis]
                - change.to_array()[axis] * rate_loop.d[axis];
            acceleration * self.airframe.inertia[axis]
        });
        let thrust = action[0].mul_add(0.5, 0.5) * self.airframe.full_thrust;
        let granted = self.mix(k, thrust, torque);

        // The integral winds up only as far as the rotors can follow.
        k.set_vec3(rate_loop.integral, error.component_mul(granted).mul_add(self.dt, integral));
        k.set_vec3(rate_loop.last_rates, rates);
    }

    /// One value of the action that has got through the delay by this substep.
    fn arrived<L: Lanes>(&self, k: &Context<L>, substep: Index<L>, value: usize) -> Real<L> {
        let Control { queue, size, delayed, .. } = self.control;
        if !delayed {
            return k.get(queue, value);
        }
        // The half step keeps the quotient clear of whole numbers, where rounding would decide.
        let waiting =
            (self.parameters.action_delay.get(k, 0) * (1.0 / self.dt)).round() - substep.to_int().to_real();
        let age = ((waiting - 0.5) * (1.0 / self.substeps as f64) + 1.0).floor().to_int().max(0);
        k.get(queue, age * size as i32 + value as i32)
    }

    /// Sets a motor's target to a share of this world's speed range.
    fn set_rotor_target<L: Lanes>(&self, k: &Context<L>, rotor: usize, share: Real<L>) {
        k.set(self.control.rotor_targets, rotor, self.rotor_speed(k, share));
    }

    pub(super) fn rotor_speed<L: Lanes>(&self, k: &Context<L>, share: Real<L>) -> Real<L> {
        let range = &self.parameters.rotor_speed_range;
        let slowest = range.get(k, 0);
        share.mul_add(range.get(k, 1) - slowest, slowest)
    }

    /// Shares a thrust and a torque among the rotors, and returns the part of each torque that fits.
    ///
    /// Roll and pitch come first: thrust gives way to them, as in air mode, and yaw takes what is left.
    fn mix<L: Lanes>(&self, k: &Context<L>, thrust: Real<L>, torque: Vec3<L>) -> Vec3<L> {
        let Airframe { mixer, thrust_range: [least, most], speed_range: [slowest, fastest], .. } =
            &self.airframe;
        let (mut low, mut high) = (Real::from(0.0), Real::from(0.0));
        for mix in mixer {
            (low, high) = (low.min(tilting(mix, torque)), high.max(tilting(mix, torque)));
        }
        let tilt = ((most - least) / (high - low).max(1e-12)).min(1.0);

        let (mut lack, mut excess) = (Real::from(0.0), Real::from(0.0));
        for mix in mixer {
            let wanted = tilting(mix, torque).mul_add(tilt, thrust * mix[0]);
            (lack, excess) = (lack.max(*least - wanted), excess.max(wanted - *most));
        }
        let shift = lack - excess;

        let mut yaw = Real::from(1.0);
        for mix in mixer {
            let (given, turning) =
                (tilting(mix, torque).mul_add(tilt, thrust.mul_add(mix[0], shift)), torque.z * mix[3]);
            let room = turning.gt(0.0).select(*most - given, given - *least).max(0.0);
            yaw = turning.abs().gt(room).select(yaw.min(room / turning.abs()), yaw);
        }
        for (rotor, mix) in mixer.iter().enumerate() {
            let given =
                tilting(mix, torque).mul_add(tilt, thrust.mul_add(mix[0], shift)) + torque.z * mix[3] * yaw;
            self.set_rotor_target(
                k,
                rotor,
                (self.airframe.speed_for(given) - *slowest) * (1.0 / (fastest - slowest)),
            );
        }
        Vec3::new(tilt, tilt, yaw)
    }
}

/// One rotor's thrust for the roll and pitch of `torque`.
#[kernel]
fn tilting<L: Lanes>(mix: &[f64; 4], torque: Vec3<L>) -> Real<L> {
    torque.x.mul_add(mix[1], torque.y * mix[2])
}
