//! What a task's state holds of one car.

use rollcage_kernels::{Ints, Layout, Reals};

use crate::chart::Way;
use crate::config::Config;
use crate::plane::{Flat, Number, Recorder, Truth, Whole};

/// The values of an entry of `agents.nearest`.
pub(super) const SIGHTING: usize = 7;

macro_rules! state {
    (|$points:ident, $agents:ident| vectors { $($(#[$about:meta])* $vector:ident = $size:expr,)* } scalars { $($(#[$note:meta])* $scalar:ident,)* }) => {
        pub(super) struct State {
            $($(#[$about])* pub(super) $vector: Reals,)*
            $($(#[$note])* pub(super) $scalar: Reals,)*
            /// The lane and the luck of its place on its route.
            way: Ints,
            /// The next gated lane, or −1.
            pub(super) gate: Ints,
        }

        impl State {
            pub(super) fn new(config: &Config, layout: &mut Layout) -> Self {
                let ($points, $agents) = (config.perception.route.len(), config.perception.agents);
                Self {
                    $($vector: layout.reals(concat!("car.", stringify!($vector)), $size),)*
                    $($scalar: layout.reals(concat!("car.", stringify!($scalar)), 1),)*
                    way: layout.ints("car.way", 2),
                    gate: layout.ints("car.gate", 1),
                }
            }
        }
    };
}

state! {
    |points, agents|
    vectors {
        /// Its height is the road's.
        position = 3,
        /// The steering angle and the acceleration that are asked for.
        controls = 2,
        acceleration = 2,
        goal = 2,
        /// The lane, and the place on it, at each distance of `perception.route`.
        ahead = 2 * points,
        nearest = SIGHTING * agents,
    }
    scalars {
        heading,
        speed,
        steering,
        yaw_rate,
        slip,
        /// Whether it waits for the other cars of its world to end their episodes.
        done,
        along,
        route_length,
        /// How much of the route it has covered, has covered in the last step, and has covered outside the lanes.
        covered,
        progress,
        outside,
        offset,
        heading_error,
        route_distance,
        speed_limit,
        on_road,
        in_lane,
        in_junction,
        off_center,
        since_near_miss,
        /// The rest are copies from its street.
        time,
        standing,
        distance,
        has_stopped,
        hold,
        gap,
        lead_speed,
        time_to_collision,
        cars_hit,
        pedestrians_hit,
        red_lights,
        stop_signs,
    }
}

/// Reads a value of a field, from this column or another.
pub(super) trait Source {
    fn real(&self, field: Reals, row: usize) -> Number;
    fn int(&self, field: Ints, row: usize) -> Whole;

    fn is(&self, field: Reals) -> Truth {
        self.real(field, 0).gt(0.0)
    }

    fn flat(&self, field: Reals) -> Flat {
        Flat::new(self.real(field, 0), self.real(field, 1))
    }
}

impl Source for Recorder {
    fn real(&self, field: Reals, row: usize) -> Number {
        self.get(field, row)
    }

    fn int(&self, field: Ints, row: usize) -> Whole {
        self.get(field, row)
    }
}

impl State {
    pub(super) fn way(&self, from: &impl Source) -> Way {
        Way { lane: from.int(self.way, 0), along: from.real(self.along, 0), luck: from.int(self.way, 1) }
    }

    pub(super) fn set_way(&self, k: &Recorder, way: Way) {
        k.set(self.way, 0, way.lane);
        k.set(self.way, 1, way.luck);
        k.set(self.along, 0, way.along);
    }
}

/// Writes values into a field, from a row on.
pub(super) fn store(k: &Recorder, field: Reals, first: usize, values: impl IntoIterator<Item = Number>) {
    (first..).zip(values).for_each(|(row, value)| k.set(field, row, value));
}
