//! Sums over worlds, in an order that depends on neither the device nor the number of threads.

use crate::{Bind, Buffer, Context, Device, Index, ItemKernel, Lanes, Layout, Program, Reals, Result};
use crate::{Shared, Stage, TILE, Table, TableLayout, kernel};

/// Tiles that one pass adds into one.
const FAN_IN: usize = 32;
/// Tiles that are loaded with no branch between them, so that a GPU waits for them together.
const AT_ONCE: usize = 8;

/// Adds up each value of a field over all the worlds of a buffer.
///
/// Tiles are added 32 at a time in a tree, and the last sixteen numbers in double precision.
pub struct Sum {
    /// The first pass reads the caller's field, and the later ones read the level before.
    first: Program,
    later: Program,
    /// Each level's partial sums, and the table that says how many worlds it adds up.
    levels: Vec<(Buffer, Table)>,
    partial: Reals,
    worlds: usize,
}

impl Sum {
    /// Prepares to sum `field` in buffers of `worlds` worlds on `device`.
    pub fn new(device: &Device, field: Reals, worlds: usize) -> Result<Self> {
        let mut layout = Layout::new(1);
        let partial = layout.reals("partial", field.len());
        let mut arguments = TableLayout::new(2);
        let count = arguments.ints(1);

        let (mut levels, mut left) = (Vec::new(), worlds);
        while levels.is_empty() || left > TILE {
            let mut table = device.table(&arguments)?;
            table.write(count, &[left as i32])?;
            left = left.div_ceil(FAN_IN * TILE) * TILE;
            levels.push((device.buffer(&layout, left)?, table));
        }
        let pass = |source: Reals| {
            device.program(vec![Stage::items(
                "sum",
                field.len(),
                Pass { source: source.at_slot(0), partial, count },
            )])
        };
        Ok(Self { first: pass(field)?, later: pass(partial)?, levels, partial, worlds })
    }

    /// The sum of each of the field's values.
    pub fn of(&mut self, buffer: &Buffer) -> Result<Vec<f64>> {
        assert_eq!(buffer.worlds(), self.worlds, "the sum was prepared for another number of worlds");
        let mut source = buffer;
        for (level, (target, table)) in self.levels.iter_mut().enumerate() {
            let program = if level == 0 { &mut self.first } else { &mut self.later };
            program.run(target.worlds(), [Bind::Read(source), Bind::Write(target), Bind::Table(table)])?;
            source = target;
        }
        let (lanes, len) = (source.read(self.partial)?, self.partial.len());
        Ok((0..len).map(|row| lanes.iter().skip(row).step_by(len).sum()).collect())
    }
}

struct Pass {
    source: Reals,
    partial: Reals,
    count: Shared<i32>,
}

#[kernel]
impl ItemKernel for Pass {
    fn run<L: Lanes>(&self, k: &Context<L>, row: Index<L>) {
        let first = (k.world() >> 4) * (FAN_IN * TILE) as i32 + (k.world() & 15);
        let (count, total) = (k.lookup(self.count, 0), k.cell(0.0));
        k.repeat(FAN_IN / AT_ONCE, |round| {
            k.exit_when((first + round * (AT_ONCE * TILE)).ge(count));
            for tile in 0..AT_ONCE {
                let world = first + (round * AT_ONCE + tile) * TILE;
                let sum = total.get() + k.window(self.source, world, row, 1).get(0);
                total.set(world.lt(count).select(sum, total.get()));
            }
        });
        k.set(self.partial, row, total.get());
    }
}
