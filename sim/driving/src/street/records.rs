//! What a street keeps of each of its actors: the policy's cars, then traffic, then pedestrians.

use rollcage_kernels::{Element, Field, Index, Ints, Layout, Reals, Trace};

use crate::chart::Way;
use crate::plane::{Body, Flat, Recorder, Truth, Whole};

/// Where an absent actor is, in m. No test of distance needs a mask for it.
const NOWHERE: f64 = 1e8;
/// The urge of a driver that is not asking to enter a junction, in s.
pub(super) const CONTENT: f64 = -1e3;

/// An actor's number.
#[derive(Clone, Copy)]
pub(crate) enum Who {
    /// The same in all worlds, which on the CPU is the quicker to read by.
    Same(Index<Trace>),
    Each(Whole),
}

impl Who {
    pub(crate) fn number(self) -> Whole {
        match self {
            Self::Same(index) => index.into(),
            Self::Each(number) => number,
        }
    }

    pub(crate) fn get<T: Element>(self, k: &Recorder, field: Field<T>) -> T::Value<Trace> {
        match self {
            Self::Same(index) => k.get(field, index),
            Self::Each(number) => k.get(field, number),
        }
    }

    pub(crate) fn set<T: Element>(self, k: &Recorder, field: Field<T>, value: impl Into<T::Value<Trace>>) {
        match self {
            Self::Same(index) => k.set(field, index, value),
            Self::Each(number) => k.set(field, number, value),
        }
    }

    /// Reads a flag.
    pub(crate) fn is(self, k: &Recorder, field: Reals) -> Truth {
        self.get(k, field).gt(0.0)
    }
}

macro_rules! records {
    (reals { $($(#[$about:meta])* $real:ident = $blank:expr,)* } ints { $($(#[$note:meta])* $int:ident,)* }) => {
        /// Each field has a value for each actor.
        pub(crate) struct Records {
            $($(#[$about])* pub(crate) $real: Reals,)*
            $($(#[$note])* pub(crate) $int: Ints,)*
        }

        impl Records {
            pub(super) fn new(actors: usize, layout: &mut Layout) -> Self {
                Self {
                    $($real: layout.reals(stringify!($real), actors),)*
                    $($int: layout.ints(stringify!($int), actors),)*
                }
            }

            /// Makes an actor absent, and forgets all about it.
            pub(super) fn clear(&self, k: &Recorder, who: Who) {
                $(who.set(k, self.$real, $blank);)*
                $(who.set(k, self.$int, -1);)*
            }
        }
    };
}

records! {
    reals {
        present = 0.0,
        x = NOWHERE,
        y = NOWHERE,
        height = 0.0,
        cosine = 1.0,
        sine = 0.0,
        speed = 0.0,
        half_length = 0.0,
        half_width = 0.0,
        /// Whether it is a car of the policy's that stays where its episode ended.
        parked = 0.0,
        /// For a car, its place on its lane. For a pedestrian, how far it has still to cross.
        along = 0.0,
        /// A driver's share of the speed limit, or a pedestrian's speed.
        eagerness = 0.0,
        acceleration = 0.0,
        /// How far a car that is changing lanes is to the left of its new one, and what each metre takes off that.
        shift = 0.0,
        drift = 0.0,
        /// How far ahead of a pedestrian drivers keep clear, and the width of its crossing.
        intent = 0.0,
        span = 0.0,
        /// For a car, since it came up to its gate. For a pedestrian, since it wanted to walk on. In s.
        waited = 0.0,
        /// How long it has stood still, in s.
        standing = 0.0,
        /// From its front to its gate.
        distance = 0.0,
        /// The greater goes first, of two that ask to cross each other's way.
        urge = CONTENT,
        /// Whether it has stood at its gate, may go through, and is taken to be going through.
        has_stopped = 0.0,
        permit = 0.0,
        claims = 0.0,
        /// From its front to where it must stop, and to what is in its way; and that one's speed along the way.
        hold = 0.0,
        gap = 0.0,
        lead_speed = 0.0,
        /// In s.
        time_to_collision = 0.0,
        touches_car = 0.0,
        touches_pedestrian = 0.0,
        /// The counts of its infractions.
        cars_hit = 0.0,
        pedestrians_hit = 0.0,
        red_lights = 0.0,
        stop_signs = 0.0,
        /// That of a policy's car, in m.
        route_length = 0.0,
    }
    ints {
        lane,
        luck,
        /// The next gated lane, with its junction, its bit and the lane before it.
        gate,
        gate_junction,
        gate_bit,
        gate_entry,
        /// The junction and the bit of the gated lane that it is on.
        inside_junction,
        inside_bit,
    }
}

impl Records {
    /// The fields of a [`Body`].
    pub(crate) fn of_body(&self) -> [Reals; 8] {
        [self.x, self.y, self.height, self.cosine, self.sine, self.speed, self.half_length, self.half_width]
    }

    pub(crate) fn body(&self, k: &Recorder, who: Who) -> Body {
        Body::of_values(self.of_body().map(|field| who.get(k, field)))
    }

    pub(super) fn set_body(&self, k: &Recorder, who: Who, body: &Body) {
        self.of_body().into_iter().zip(body.values()).for_each(|(field, value)| who.set(k, field, value));
    }

    pub(super) fn center(&self, k: &Recorder, who: Who) -> Flat {
        Flat::new(who.get(k, self.x), who.get(k, self.y))
    }

    pub(super) fn way(&self, k: &Recorder, who: Who) -> Way {
        Way { lane: who.get(k, self.lane), along: who.get(k, self.along), luck: who.get(k, self.luck) }
    }

    pub(super) fn set_way(&self, k: &Recorder, who: Who, way: Way) {
        who.set(k, self.lane, way.lane);
        who.set(k, self.along, way.along);
        who.set(k, self.luck, way.luck);
    }
}
