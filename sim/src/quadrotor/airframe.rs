//! What the nominal rotor layout can do: its hover, its mixer and its faults.

use nalgebra::{DMatrix, Vector3};
use rollcage_kernels::{Lanes, Real, kernel};

use super::Parameters;

/// The vehicle as its flight controller believes it to be. Randomisation does not reach it.
#[derive(Clone, Debug)]
pub(super) struct Airframe {
    /// For each rotor, its thrust for a unit of total thrust and of roll, pitch and yaw torque.
    pub(super) mixer: Vec<[f64; 4]>,
    /// For each rotor, those four for a unit of its thrust.
    pub(super) wrenches: Vec<[f64; 4]>,
    /// Whether the rotors can set those four apart.
    pub(super) controllable: bool,
    /// One rotor's least and greatest thrust, in N.
    pub(super) thrust_range: [f64; 2],
    pub(super) speed_range: [f64; 2],
    /// The greatest total thrust along z, in N.
    pub(super) full_thrust: f64,
    pub(super) weight: f64,
    pub(super) inertia: [f64; 3],
    pub(super) warnings: Vec<String>,
    curve: [f64; 3],
}

impl Airframe {
    /// `spins` are the signs of the rotors' torques on the body, about their axes.
    pub(super) fn new(parameters: &Parameters, spins: &[f64]) -> Self {
        let vector = |values: &[f64], number: usize| Vector3::from_column_slice(&values[3 * number..][..3]);
        let arms: Vec<Vector3<f64>> = (0..spins.len())
            .map(|rotor| {
                vector(parameters.rotor_positions.nominal(), rotor)
                    - vector(parameters.center_of_mass.nominal(), 0)
            })
            .collect();
        let allocation = DMatrix::from_fn(4, spins.len(), |row, rotor| {
            let axis = vector(parameters.rotor_axes.nominal(), rotor);
            let torque =
                arms[rotor].cross(&axis) + axis * spins[rotor] * parameters.torque_ratio.nominal()[0];
            parameters.rotor_efficiencies.nominal()[rotor] * [axis.z, torque.x, torque.y, torque.z][row]
        });
        let inverse = allocation.clone().pseudo_inverse(1e-9).expect("the threshold is not negative");

        let (curve, speeds) = (parameters.thrust_curve.nominal(), parameters.rotor_speed_range.nominal());
        let thrust = |speed: f64| curve[0] + (curve[1] + curve[2] * speed) * speed;
        let mut airframe = Self {
            mixer: inverse.row_iter().map(|row| [row[0], row[1], row[2], row[3]]).collect(),
            wrenches: allocation
                .column_iter()
                .map(|column| [column[0], column[1], column[2], column[3]])
                .collect(),
            controllable: allocation.rank(1e-9) == 4,
            thrust_range: [thrust(speeds[0]), thrust(speeds[1])],
            speed_range: [speeds[0], speeds[1]],
            full_thrust: allocation.row(0).sum() * thrust(speeds[1]),
            weight: parameters.mass.nominal()[0] * parameters.gravity.nominal()[0],
            inertia: vector(parameters.inertia.nominal(), 0).into(),
            warnings: Vec::new(),
            curve: [curve[0], curve[1], curve[2]],
        };
        airframe.warnings = airframe.faults(&arms, spins);
        let least = |axis: usize| parameters.inertia.range(axis % 3)[0];
        let can_be_impossible =
            |axis: usize| parameters.inertia.range(axis)[1] > 1.05 * (least(axis + 1) + least(axis + 2));
        if parameters.inertia.is_drawn_apart() && (0..3).any(can_be_impossible) {
            let warning =
                "`randomize.inertia` can draw moments that no body has; `together = true` keeps their ratios";
            airframe.warnings.push(warning.to_owned());
        }
        airframe
    }

    /// Layouts that can be simulated, but are most likely a slip.
    fn faults(&self, arms: &[Vector3<f64>], spins: &[f64]) -> Vec<String> {
        let mut faults = Vec::new();
        let lopsidedness =
            arms.iter().zip(spins).map(|(arm, spin)| arm.xy() * *spin).sum::<nalgebra::Vector2<f64>>();
        if lopsidedness.norm() > 0.5 * arms.iter().map(|arm| arm.xy().norm()).sum::<f64>() {
            faults.push(
                "the rotors that spin the same way are on one side of the frame, so it cannot yaw without \
                 tipping; in `robot.rotor_spins`, neighbours usually alternate"
                    .to_owned(),
            );
        } else if !self.controllable {
            faults.push(
                "these rotors cannot set thrust, roll, pitch and yaw apart from one another".to_owned(),
            );
        }
        let ratio = self.full_thrust / self.weight;
        if ratio < 1.0 {
            faults.push(format!("full thrust is {ratio:.2} of the robot's weight, so it cannot hover"));
        } else if ratio > 30.0 && self.weight > 0.0 {
            faults.push(format!(
                "full thrust is {ratio:.0} times the robot's weight; are the speeds in rad/s, not rpm?"
            ));
        }
        faults
    }

    /// Each rotor's speed at hover, in rad/s.
    pub(super) fn hover_speeds(&self) -> Vec<f64> {
        self.mixer.iter().map(|mix| self.speed_for(Real::<f64>::from(mix[0] * self.weight)).value()).collect()
    }

    /// The total thrust along z with every rotor at this speed, in N.
    pub(super) fn total_thrust(&self, speed: f64) -> f64 {
        let [a, b, c] = self.curve;
        (a + (b + c * speed) * speed) / self.thrust_range[1] * self.full_thrust
    }
}

#[kernel]
impl Airframe {
    /// The speed at which a rotor gives this thrust, or comes nearest to it.
    pub(super) fn speed_for<L: Lanes>(&self, thrust: Real<L>) -> Real<L> {
        let [a, b, c] = self.curve;
        let excess = thrust.clamp(self.thrust_range[0], self.thrust_range[1]) - a;
        let root = excess.mul_add(4.0 * c, b * b).max(0.0).sqrt();
        // Of the two forms of the quadratic's root, take the one that does not cancel.
        let speed = if b > 0.0 { 2.0 * excess / (root + b) } else { (root - b) * (0.5 / c) };
        speed.clamp(self.speed_range[0], self.speed_range[1])
    }
}
