//! Settings of the whole simulation.

use super::Vector;

/// MJCF's `<option>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The length of a physics step, in s.
    pub timestep: f64,
    /// In m/s².
    pub gravity: Vector,
    /// The velocity of the fluid, in m/s.
    pub wind: Vector,
    /// The magnetic field, in T.
    pub magnetic: Vector,
    /// Of the fluid, in kg/m³.
    pub density: f64,
    /// Of the fluid, in Pa·s.
    pub viscosity: f64,
    /// How much harder friction is than the normal direction of a contact.
    pub impratio: f64,
    /// The scaled gain in cost below which the solver stops.
    pub tolerance: f64,
    /// How a step is taken.
    pub integrator: Integrator,
    /// The shape of the friction cone.
    pub cone: Cone,
    /// The parts of the physics that are on.
    pub flags: Flags,
    /// The solver that the file names. It is reported, and not followed.
    pub file_solver: String,
    /// The file's cap on the solver's iterations. It is reported, and not followed.
    pub file_iterations: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timestep: 0.002,
            gravity: Vector::new(0.0, 0.0, -9.81),
            wind: Vector::zeros(),
            magnetic: Vector::new(0.0, -0.5, 0.0),
            density: 0.0,
            viscosity: 0.0,
            impratio: 1.0,
            tolerance: 1e-8,
            integrator: Integrator::Euler,
            cone: Cone::Pyramidal,
            flags: Flags::default(),
            file_solver: "Newton".to_owned(),
            file_iterations: 100,
        }
    }
}

impl Options {
    /// Says what is wrong, if anything is.
    pub(crate) fn check(&self) -> Result<(), String> {
        for (name, value) in [("timestep", self.timestep), ("impratio", self.impratio)] {
            if !(value.is_finite() && value as f32 > 0.0) {
                return Err(format!("`{name}` must be positive, not {value}"));
            }
        }
        for (name, value) in
            [("density", self.density), ("viscosity", self.viscosity), ("tolerance", self.tolerance)]
        {
            if !(value.is_finite() && value >= 0.0) {
                return Err(format!("`{name}` must be zero or more, not {value}"));
            }
        }
        let mut fields = [self.gravity, self.wind, self.magnetic].into_iter().flat_map(<[f64; 3]>::from);
        fields
            .all(f64::is_finite)
            .then_some(())
            .ok_or_else(|| "`gravity`, `wind` and `magnetic` must be finite".to_owned())
    }
}

/// A way to take one physics step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integrator {
    /// Semi-implicit Euler, with joint damping taken implicitly.
    Euler,
    /// Implicit in every force that depends on velocity, but for the centripetal and Coriolis ones.
    ImplicitFast,
    /// The classical fourth-order Runge–Kutta method.
    Rk4,
}

/// The set of forces that a contact can bear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cone {
    /// A pyramid, with two edges for each direction of friction.
    Pyramidal,
    /// Coulomb's round cone.
    Elliptic,
}

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// MJCF's `<flag>`, under its names. All are on by default.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Flags {
            $($(#[$doc])* pub $name: bool,)*
        }

        impl Default for Flags {
            fn default() -> Self {
                Self { $($name: true,)* }
            }
        }

        impl Flags {
            /// Each flag, with its name.
            pub fn named(&mut self) -> Vec<(&'static str, &mut bool)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

flags! {
    /// All constraints: the next four.
    constraint,
    /// Equalities.
    equality,
    /// Dry friction in joints and tendons.
    frictionloss,
    /// Limits of joints and tendons.
    limit,
    /// Contacts.
    contact,
    /// Springs of joints and tendons.
    spring,
    /// Damping of joints and tendons.
    damper,
    /// Gravity.
    gravity,
    /// Controls are kept within their ranges.
    clampctrl,
    /// A body does not collide with its parent.
    filterparent,
    /// Actuators.
    actuation,
    /// A constraint's time constant is at least two steps.
    refsafe,
    /// Euler takes joint damping implicitly.
    eulerdamp,
}
