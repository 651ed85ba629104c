//! Vectors and boxes on the ground, as values of a recording.

use std::ops::{Add, Mul, Sub};

use rollcage_kernels::{Context, Int, Mask, Real, Trace};

pub(crate) type Number = Real<Trace>;
pub(crate) type Whole = Int<Trace>;
pub(crate) type Truth = Mask<Trace>;
pub(crate) type Recorder = Context<Trace>;

/// The time to a collision that will not happen, in s.
pub(crate) const NEVER: f64 = 1e3;

/// A point or a direction.
#[derive(Clone, Copy)]
pub(crate) struct Flat {
    pub(crate) x: Number,
    pub(crate) y: Number,
}

impl Flat {
    pub(crate) fn new(x: impl Into<Number>, y: impl Into<Number>) -> Self {
        Self { x: x.into(), y: y.into() }
    }

    pub(crate) fn heading(angle: Number) -> Self {
        let (y, x) = angle.sin_cos();
        Self { x, y }
    }

    pub(crate) fn values(self) -> [Number; 2] {
        [self.x, self.y]
    }

    pub(crate) fn angle(self) -> Number {
        self.y.atan2(self.x)
    }

    pub(crate) fn dot(self, other: Self) -> Number {
        self.x.mul_add(other.x, self.y * other.y)
    }

    /// Positive if `other` points to the left of it.
    pub(crate) fn cross(self, other: Self) -> Number {
        self.x.mul_add(other.y, -(self.y * other.x))
    }

    pub(crate) fn left(self) -> Self {
        Self { x: -self.y, y: self.x }
    }

    pub(crate) fn length(self) -> Number {
        self.dot(self).sqrt()
    }

    /// In the frame whose x axis is the unit vector `ahead`.
    pub(crate) fn seen_along(self, ahead: Self) -> Self {
        Self { x: ahead.dot(self), y: ahead.cross(self) }
    }

    /// The reverse of [`seen_along`](Self::seen_along).
    pub(crate) fn turned_to(self, ahead: Self) -> Self {
        self.seen_along(Self { x: ahead.x, y: -ahead.y })
    }
}

impl Add for Flat {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

impl Sub for Flat {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }
}

impl<T: Into<Number>> Mul<T> for Flat {
    type Output = Self;
    fn mul(self, factor: T) -> Self {
        let factor = factor.into();
        Self { x: self.x * factor, y: self.y * factor }
    }
}

/// A car or a pedestrian: a box that moves straight ahead.
#[derive(Clone, Copy)]
pub(crate) struct Body {
    pub(crate) center: Flat,
    /// Of the road under it, in m.
    pub(crate) height: Number,
    pub(crate) ahead: Flat,
    pub(crate) speed: Number,
    /// Half its length and half its width.
    pub(crate) half: Flat,
}

impl Body {
    pub(crate) const SIZE: usize = 8;

    pub(crate) fn of_values([x, y, height, cosine, sine, speed, length, width]: [Number; 8]) -> Self {
        Self {
            center: Flat { x, y },
            height,
            ahead: Flat::new(cosine, sine),
            speed,
            half: Flat::new(length, width),
        }
    }

    pub(crate) fn values(&self) -> [Number; 8] {
        let Self { center, height, ahead, speed, half } = *self;
        [center.x, center.y, height, ahead.x, ahead.y, speed, half.x, half.y]
    }

    /// How far it reaches from its centre along a unit vector.
    pub(crate) fn extent(&self, axis: Flat) -> Number {
        self.ahead.dot(axis).abs().mul_add(self.half.x, self.ahead.cross(axis).abs() * self.half.y)
    }

    /// The time until the two overlap if neither turns or brakes: zero if they do now, or else [`NEVER`].
    pub(crate) fn time_to_touch(&self, other: &Self) -> Number {
        let offset = other.center - self.center;
        let velocity = other.ahead * other.speed - self.ahead * self.speed;
        let (mut begins, mut ends) = (Number::from(0.0), Number::from(NEVER));
        // Boxes overlap while their shadows do on all four of their axes.
        for axis in [self.ahead, self.ahead.left(), other.ahead, other.ahead.left()] {
            let (reach, rate) = (self.extent(axis) + other.extent(axis), velocity.dot(axis));
            let pace = 1.0 / rate.abs().lt(1e-6).select(1e-6, rate);
            let (middle, half) = (-offset.dot(axis) * pace, reach * pace.abs());
            (begins, ends) = (begins.max(middle - half), ends.min(middle + half));
        }
        begins.le(ends).select(begins, NEVER)
    }
}
