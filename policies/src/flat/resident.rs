//! A vector that stays on a device, with the kernels that an optimiser needs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rollcage_kernels::Bind::{Read, Write};
use rollcage_kernels::{Bind, Buffer, Context, Device, Index, Layout, Program, Real, Reals, Shared, Stage};
use rollcage_kernels::{Sum, TILE, Table, TableLayout, Trace};

use super::Stride;
use crate::Result;

/// Whole lines of numbers, each of which is a world of a buffer. A network may share it, so a change makes a new one.
#[derive(Clone)]
pub struct Resident {
    buffer: Arc<Buffer>,
    tools: Arc<Tools>,
}

/// What vectors of one length share.
struct Tools {
    layout: Layout,
    /// Buffers that are used again once nothing else holds them, since allocating would cost more than the kernels.
    pool: Mutex<Vec<Arc<Buffer>>>,
    programs: Mutex<Option<Programs>>,
}

/// Each writes slot 0 from slots 1 and 2, with the factors in slot 3. Adam's moments are in slots 4 and 5.
struct Programs {
    table: Table,
    factors: Shared<f64>,
    blend: Program,
    descend: Program,
    square: Program,
    squares: Buffer,
    sum: Sum,
}

/// What a kernel does for one number of a line, given the factors.
type Elementwise<'a> = &'a dyn Fn(&Context<Trace>, Index<Trace>, [Real<Trace>; 6]);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Programs {
    fn new(like: &Buffer, line: Reals) -> rollcage_kernels::Result<Self> {
        let (device, mut table, mut squares) = (like.device(), TableLayout::new(3), Layout::new(0));
        let (factors, square) = (table.reals(6), squares.reals("square", 1));
        let [target, first, second, means, spreads] = [0, 1, 2, 4, 5].map(|slot| line.at_slot(slot));
        let each = |name: &str, body: Elementwise<'_>| {
            device.program(vec![Stage::recorded(name, |k| {
                k.repeat_parallel(TILE, |at| {
                    body(k, at, std::array::from_fn(|which| k.lookup(factors, which)))
                });
            })])
        };
        Ok(Self {
            table: device.table(&table)?,
            factors,
            blend: each("blend", &|k, at, [own, other, ..]| {
                k.set(target, at, k.get(second, at).mul_add(other, k.get(first, at) * own));
            })?,
            descend: each("Adam", &|k, at, [shorten, gain, second_gain, pace, second_debias, epsilon]| {
                let gradient = k.get(second, at) * shorten;
                k.add(means, at, (gradient - k.get(means, at)) * gain);
                k.add(spreads, at, (gradient.square() - k.get(spreads, at)) * second_gain);
                let root = (k.get(spreads, at) * second_debias).sqrt() + epsilon;
                k.set(target, at, k.get(first, at) - pace * k.get(means, at) / root);
            })?,
            square: device.program(vec![Stage::recorded("square", |k| {
                k.set(square, 0, (0..TILE).fold(Real::from(0.0), |sum, at| sum + k.get(first, at).square()));
            })])?,
            squares: device.buffer(&squares, like.worlds())?,
            sum: Sum::new(device, square, like.worlds())?,
        })
    }
}

impl Resident {
    pub(crate) fn new(device: &Device, numbers: &[f32]) -> Result<Self> {
        let mut layout = Layout::new(0);
        layout.reals("line", TILE);
        Self::with(
            Arc::new(Tools { layout, pool: Mutex::default(), programs: Mutex::default() }),
            device,
            numbers,
        )
    }

    fn with(tools: Arc<Tools>, device: &Device, numbers: &[f32]) -> Result<Self> {
        let mut buffer = device.buffer(&tools.layout, numbers.len() / TILE)?;
        buffer.write(tools.layout.all(), &numbers.iter().copied().map(f64::from).collect::<Vec<_>>())?;
        Ok(Self { buffer: Arc::new(buffer), tools })
    }

    /// As many other numbers, on the same device.
    pub(crate) fn beside(&self, numbers: &[f32]) -> Result<Self> {
        Self::with(Arc::clone(&self.tools), self.buffer.device(), numbers)
    }

    pub(crate) fn zeros_beside(&self) -> Result<Self> {
        self.beside(&vec![0.0; self.buffer.worlds() * TILE])
    }

    pub(crate) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub(crate) fn read(&self) -> Result<Vec<f32>> {
        Ok(self
            .buffer
            .read::<f64>(self.tools.layout.all())?
            .into_iter()
            .map(|number| number as f32)
            .collect())
    }

    /// A vector like this one, all of whose numbers `write` sets.
    pub(crate) fn written(
        &self,
        write: impl FnOnce(&mut Buffer) -> rollcage_kernels::Result<()>,
    ) -> Result<Self> {
        let mut pool = lock(&self.tools.pool);
        let mut buffer = match pool.iter().position(|buffer| Arc::strong_count(buffer) == 1) {
            Some(idle) => pool.swap_remove(idle),
            None => Arc::new(self.buffer.device().buffer(&self.tools.layout, self.buffer.worlds())?),
        };
        write(Arc::get_mut(&mut buffer).expect("nothing else holds it"))?;
        pool.push(Arc::clone(&buffer));
        Ok(Self { buffer, tools: Arc::clone(&self.tools) })
    }

    /// They are compiled when they are first wanted, since a network that only acts has no use for them.
    fn with_programs<R>(
        &self,
        work: impl FnOnce(&mut Programs) -> rollcage_kernels::Result<R>,
    ) -> rollcage_kernels::Result<R> {
        match &mut *lock(&self.tools.programs) {
            Some(programs) => work(programs),
            empty => work(empty.insert(Programs::new(&self.buffer, self.tools.layout.all())?)),
        }
    }

    /// The sum of this and `other`, each times its share.
    pub(crate) fn blended(&self, other: &Self, shares: [f64; 2]) -> Result<Self> {
        self.written(|sum| {
            self.with_programs(|Programs { table, factors, blend, .. }| {
                table.write(*factors, &[shares[0], shares[1], 0.0, 0.0, 0.0, 0.0])?;
                blend.run(
                    sum.worlds(),
                    [Write(sum), Read(&self.buffer), Read(&other.buffer), Bind::Table(table)],
                )
            })
        })
    }

    pub(crate) fn length(&self) -> Result<f64> {
        let sums = self.with_programs(|Programs { square, squares, sum, .. }| {
            square.run(squares.worlds(), [Write(squares), Read(&self.buffer)])?;
            sum.of(squares)
        });
        Ok(sums?[0].sqrt())
    }

    /// These parameters after a step of Adam. The moments are the optimiser's alone, and so change in place.
    pub(crate) fn descended(&self, gradient: &Self, moments: [&mut Self; 2], stride: Stride) -> Result<Self> {
        let Stride { shorten, gains, pace, second_debias, epsilon } = stride;
        let [means, spreads] =
            moments.map(|moment| Write(Arc::get_mut(&mut moment.buffer).expect("a moment is not shared")));
        self.written(|next| {
            self.with_programs(|Programs { table, factors, descend, .. }| {
                table.write(
                    *factors,
                    &[shorten, gains[0], gains[1], pace, second_debias, epsilon].map(f64::from),
                )?;
                let (lines, now, gradient) = (next.worlds(), Read(&self.buffer), Read(&gradient.buffer));
                descend.run(lines, [Write(next), now, gradient, Bind::Table(table), means, spreads])
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Flat;

    #[test]
    fn it_reckons_as_the_host_does_and_a_change_leaves_its_sharers_alone() {
        let [first, second] =
            [0.7, 1.3].map(|pace| (0..37 * TILE).map(|at| (pace * at as f32).sin()).collect::<Vec<_>>());
        let reckon = |mut own: Flat| {
            let other = own.beside(second.clone()).unwrap();
            own.add(&other).unwrap();
            (0..3).for_each(|_| own.approach(&other, 0.25).unwrap());
            (own.to_vec(), own.length().unwrap())
        };
        let start = Resident::new(&Device::cpu(1).unwrap(), &first).unwrap();
        let shared = start.blended(&start, [1.0, 0.0]).unwrap();
        let [expected, found] = [Flat::Host(first.clone()), Flat::Resident(shared.clone())].map(reckon);
        assert!(expected.0.iter().zip(found.0).all(|(expected, found)| (expected - found).abs() < 1e-6));
        assert!((expected.1 - found.1).abs() < 1e-4 && shared.read().unwrap() == first);
    }
}
