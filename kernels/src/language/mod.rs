//! The kernel language: what the author of a kernel sees.

mod context;
mod geometry;
mod integer;
mod packet;
mod random;
mod real;

pub use context::{Array, Cell, Context, Position, Window};
pub use geometry::{Mat3, Quat, Vec3};
pub use integer::{Index, Int, Mask};
pub use packet::{Cursors, Packet, Run};
pub use random::{Stream, purpose};
pub use real::{Constant, Real};

/// Implements a binary operator, and its assigning form, for anything that converts to the value type.
macro_rules! operator {
    ($value:ident, $trait:ident::$method:ident, $assign:ident::$assign_method:ident, $primitive:ident) => {
        #[crate::kernel]
        impl<L: crate::Lanes, T: Into<$value<L>>> std::ops::$trait<T> for $value<L> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                Self(L::$primitive(self.0, other.into().0))
            }
        }

        #[crate::kernel]
        impl<L: crate::Lanes, T: Into<$value<L>>> std::ops::$assign<T> for $value<L> {
            fn $assign_method(&mut self, other: T) {
                self.0 = L::$primitive(self.0, other.into().0);
            }
        }
    };
}
use operator;
