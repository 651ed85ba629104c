//! One number for each of a network's parameters, kept where the network's engine keeps those.

mod resident;

use rollcage_kernels::TILE;

pub(crate) use self::resident::Resident;
use crate::{Ranks, Result};

/// Parameters, a gradient, or one of an optimiser's moments.
pub enum Flat {
    /// In the host's memory.
    Host(Vec<f32>),
    /// In a GPU's, for the native engine.
    Resident(Resident),
    /// With libtorch, on the CPU or on CUDA. A network may share it, so a change makes a new tensor.
    #[cfg(feature = "torch")]
    Torch(tch::Tensor),
}

/// The factors of one step of Adam.
#[derive(Clone, Copy)]
pub(crate) struct Stride {
    /// On the gradient.
    pub(crate) shorten: f32,
    /// How far each moment moves towards the gradient, or its square.
    pub(crate) gains: [f32; 2],
    /// On the first moment, with the learning rate; and on the second.
    pub(crate) pace: f32,
    pub(crate) second_debias: f32,
    pub(crate) epsilon: f32,
}

const READABLE: &str = "a GPU that has finished its work can be read";
const MIXED: &str = "one network's numbers are all of one kind";

impl Flat {
    /// A copy on the host.
    pub fn to_vec(&self) -> Vec<f32> {
        match self {
            Self::Host(numbers) => numbers.clone(),
            Self::Resident(vector) => vector.read().expect(READABLE),
            #[cfg(feature = "torch")]
            Self::Torch(tensor) => Vec::try_from(tensor).expect(READABLE),
        }
    }

    /// Other numbers, kept where these are.
    pub(crate) fn beside(&self, numbers: Vec<f32>) -> Result<Self> {
        Ok(match self {
            Self::Host(_) => Self::Host(numbers),
            Self::Resident(vector) => Self::Resident(vector.beside(&numbers)?),
            #[cfg(feature = "torch")]
            Self::Torch(tensor) => {
                Self::Torch(tch::Tensor::f_from_slice(&numbers)?.f_to_device(tensor.device())?)
            }
        })
    }

    pub(crate) fn zeros_beside(&self) -> Result<Self> {
        Ok(match self {
            Self::Host(numbers) => Self::Host(vec![0.0; numbers.len()]),
            Self::Resident(vector) => Self::Resident(vector.zeros_beside()?),
            #[cfg(feature = "torch")]
            Self::Torch(tensor) => Self::Torch(tensor.f_zeros_like()?),
        })
    }

    pub(crate) fn add(&mut self, more: &Self) -> Result<()> {
        match (self, more) {
            (Self::Host(sum), Self::Host(more)) => {
                sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more)
            }
            (Self::Resident(sum), Self::Resident(more)) => *sum = sum.blended(more, [1.0; 2])?,
            #[cfg(feature = "torch")]
            (Self::Torch(sum), Self::Torch(more)) => *sum = sum.f_add(more)?,
            _ => unreachable!("{MIXED}"),
        }
        Ok(())
    }

    /// Moves a `share` of the way to `other`.
    pub(crate) fn approach(&mut self, other: &Self, share: f64) -> Result<()> {
        match (self, other) {
            (Self::Host(own), Self::Host(other)) => {
                own.iter_mut().zip(other).for_each(|(own, other)| *own += (other - *own) * share as f32);
            }
            (Self::Resident(own), Self::Resident(other)) => {
                *own = own.blended(other, [1.0 - share, share])?
            }
            #[cfg(feature = "torch")]
            (Self::Torch(own), Self::Torch(other)) => *own = own.f_lerp(other, share)?,
            _ => unreachable!("{MIXED}"),
        }
        Ok(())
    }

    /// Adds the other ranks' numbers.
    pub(crate) fn share(&mut self, ranks: &Ranks) -> Result<()> {
        match self {
            _ if ranks.count() == 1 => {}
            Self::Host(numbers) => ranks.sum_singles(numbers),
            #[cfg(feature = "torch")]
            Self::Torch(tensor) if tensor.device().is_cuda() => {
                *tensor = tensor.f_mul_scalar(1.0)?;
                ranks.sum_on_gpu(tensor)?;
            }
            _ => {
                let mut numbers = self.to_vec();
                ranks.sum_singles(&mut numbers);
                *self = self.beside(numbers)?;
            }
        }
        Ok(())
    }

    pub(crate) fn length(&self) -> Result<f64> {
        Ok(match self {
            // Summed in lanes, so that it vectorises without leaving the order to the compiler.
            Self::Host(numbers) => {
                let mut lanes = [0.0_f32; TILE];
                for chunk in numbers.chunks(TILE) {
                    lanes.iter_mut().zip(chunk).for_each(|(lane, value)| *lane += value * value);
                }
                lanes.iter().map(|lane| f64::from(*lane)).sum::<f64>().sqrt()
            }
            Self::Resident(vector) => vector.length()?,
            #[cfg(feature = "torch")]
            Self::Torch(tensor) => {
                crate::torch::keep_to_this_thread();
                tensor.f_dot(tensor)?.f_double_value(&[])?.sqrt()
            }
        })
    }

    /// Moves these parameters, and the moments, by one step of Adam.
    pub(crate) fn descend(&mut self, gradient: &Self, moments: &mut [Self; 2], stride: Stride) -> Result<()> {
        match (self, gradient, moments) {
            (Self::Host(parameters), Self::Host(gradients), [Self::Host(means), Self::Host(squares)]) => {
                let Stride { shorten, gains, pace, second_debias, epsilon } = stride;
                for (((parameter, gradient), mean), square) in
                    parameters.iter_mut().zip(gradients).zip(means).zip(squares)
                {
                    let gradient = gradient * shorten;
                    *mean += (gradient - *mean) * gains[0];
                    *square += (gradient * gradient - *square) * gains[1];
                    *parameter -= pace * *mean / ((*square * second_debias).sqrt() + epsilon);
                }
            }
            (
                Self::Resident(parameters),
                Self::Resident(gradient),
                [Self::Resident(mean), Self::Resident(square)],
            ) => {
                *parameters = parameters.descended(gradient, [mean, square], stride)?;
            }
            // The moments are the optimiser's alone, and so change in place.
            #[cfg(feature = "torch")]
            (Self::Torch(parameters), Self::Torch(gradient), [Self::Torch(mean), Self::Torch(square)]) => {
                *parameters = descended([parameters, gradient, mean, square], stride)?;
            }
            _ => unreachable!("{MIXED}"),
        }
        Ok(())
    }
}

/// The parameters after a step, given them, the gradient and the two moments. On the CPU the threads take pieces that
/// stay in cache.
#[cfg(feature = "torch")]
fn descended(all: [&tch::Tensor; 4], stride: Stride) -> Result<tch::Tensor> {
    use rayon::prelude::*;
    const PIECE: i64 = 1 << 17;
    let Stride { shorten, gains, pace, second_debias, epsilon } = stride;
    let step = |[next, parameters, gradient, mut mean, mut square]: [tch::Tensor; 5]| {
        crate::torch::keep_to_this_thread();
        let mut gradient = gradient.f_mul_scalar(f64::from(shorten))?;
        drop(mean.f_lerp_(&gradient, f64::from(gains[0]))?);
        drop(square.f_lerp_(&gradient.f_square_()?, f64::from(gains[1]))?);
        let mut root = square.f_mul_scalar(f64::from(second_debias))?.f_sqrt_()?;
        let divisor = root.f_add_scalar_(f64::from(epsilon))?;
        parameters.f_addcdiv_out(&next, &mean.f_mul_scalar(f64::from(-pace))?, &divisor).map(drop)
    };
    let (next, length) = (all[0].f_empty_like()?, all[0].numel() as i64);
    let whole = [&next, all[0], all[1], all[2], all[3]];
    if next.device().is_cuda() || length <= 4 * PIECE {
        step(whole.map(tch::Tensor::shallow_clone))?;
    } else {
        let piece = |start: i64| whole.map(|tensor| tensor.narrow(0, start, PIECE.min(length - start)));
        (0..length)
            .step_by(PIECE as usize)
            .map(piece)
            .collect::<Vec<_>>()
            .into_par_iter()
            .try_for_each(step)?;
    }
    Ok(next)
}
