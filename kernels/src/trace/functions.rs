//! The longer functions of the language, recorded from their definitions.

use std::sync::OnceLock;

use super::recorder::record_function;
use super::{Function, Op, Recording, Trace, emit};
use crate::lanes::math;
use crate::layout::Kind;
use crate::{Int, Real};

impl Function {
    /// The type of its parameters and results, and the number of parameters.
    pub(crate) fn signature(self) -> (Kind, usize) {
        match self {
            Self::Threefry => (Kind::Int, 4),
            Self::Atan2 => (Kind::Real, 2),
            _ => (Kind::Real, 1),
        }
    }

    pub(crate) fn has_two_results(self) -> bool {
        matches!(self, Self::SinCos | Self::Threefry)
    }

    /// What it does in single precision.
    pub(crate) fn definition(self) -> &'static Recording {
        static DEFINITIONS: [OnceLock<Recording>; 6] = [const { OnceLock::new() }; _];
        let record = || {
            let parameter = |number| Trace(emit(Op::Parameter(number), self.signature().0, &[]));
            let [a, b, c, d] = [0, 1, 2, 3].map(parameter);
            match self {
                Self::SinCos => math::sin_cos(Real(a)).map(|result| result.0.0).to_vec(),
                Self::Exp => vec![math::exp(Real(a)).0.0],
                Self::Ln => vec![math::ln(Real(a)).0.0],
                Self::Atan2 => vec![math::atan2(Real(a), Real(b)).0.0],
                Self::Tanh => vec![math::tanh(Real(a)).0.0],
                Self::Threefry => {
                    math::threefry([Int(a), Int(b)], [Int(c), Int(d)]).map(|result| result.0.0).to_vec()
                }
            }
        };
        DEFINITIONS[self as usize].get_or_init(|| record_function(record))
    }
}
