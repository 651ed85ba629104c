use rollcage_kernels::{Bind, Device, Ints, Lanes, Layout, Packet, PacketKernel, Reals, Shared, Stage};
use rollcage_kernels::{TILE, TableLayout, kernel};

use crate::support::Dice;

on_every_target!(members_get_their_own_results_whatever_they_share);

const PACKETS: usize = 3;
const MEMBERS: usize = PACKETS * TILE;
const NODES: usize = 31;

/// Each member sums the weights of its own bits, and walks the part of a binary tree that is below its bar.
#[derive(Clone, Copy)]
struct Walks {
    bits: Ints,
    bars: Reals,
    weights: Reals,
    heights: Shared<f64>,
    sums: Reals,
    visits: Ints,
}

#[kernel]
impl PacketKernel for Walks {
    fn run<L: Lanes>(&self, k: &Packet<'_, L>) {
        let (sum, visits) = (k.cell(0.0), k.int_cell(k.number().to_int() * 100));
        k.by_value(k.get(self.bits, k.item()), |bits| {
            k.each_bit(bits, |bit| {
                let term = k.apart(|k| {
                    let run = k.get_run::<2>(self.weights, bit);
                    run.at(0) - run.at(1) * 2.0
                });
                sum.set(sum.get() + term);
            });
        });
        k.case(k.number(), 1, || sum.set(sum.get() + 0.5));
        let (bar, stack, top) = (k.get(self.bars, k.item()), k.cursors::<8>(), k.cursors());
        let side = k.lead(k.item() & 1);
        k.follow(&top, NODES, |place| {
            let node = stack.get(place);
            top.set(0, place - 1);
            let height = k.lookup_run::<1>(self.heights, node).at(0);
            k.when(height.lt(bar), || {
                visits.set(visits.get() + 1);
                k.when(node.lt(NODES / 2), || {
                    stack.set(place, node * 2 + 1 + side);
                    stack.set(place + 1, node * 2 + 2 - side);
                    top.set(0, place + 1);
                });
            });
        });
        k.set(self.sums, k.item(), sum.get());
        k.set(self.visits, k.item(), visits.get());
    }
}

fn members_get_their_own_results_whatever_they_share(device: &Device) {
    let (mut layout, mut table, mut dice, worlds) = (Layout::new(0), TableLayout::new(1), Dice::new(4), 37);
    let walks = Walks {
        bits: layout.ints("bits", MEMBERS),
        bars: layout.reals("bars", MEMBERS),
        weights: layout.reals("weights", 32),
        heights: table.reals(NODES),
        sums: layout.reals("sums", MEMBERS),
        visits: layout.ints("visits", MEMBERS),
    };
    let patterns = [0, 1, i32::MIN, -1, dice.int(), dice.int()];
    let bits: Vec<i32> = (0..worlds * MEMBERS).map(|_| patterns[dice.below(6)]).collect();
    let bars: Vec<f64> = (0..worlds * MEMBERS).map(|_| dice.between(0.0, 3.0)).collect();
    let weights: Vec<f64> = (0..worlds * 32).map(|_| dice.below(100) as f64).collect();
    // A node is never lower than its parent.
    let mut heights = vec![0.25];
    (1..NODES).for_each(|node| heights.push(heights[(node - 1) / 2] + dice.below(8) as f64 / 8.0));
    let (mut buffer, mut table) = (device.buffer(&layout, worlds).unwrap(), device.table(&table).unwrap());
    buffer.write(walks.bits, &bits).unwrap();
    buffer.write(walks.bars, &bars).unwrap();
    buffer.write(walks.weights, &weights).unwrap();
    table.write(walks.heights, &heights).unwrap();

    let mut program = device.program(vec![Stage::packets("walks", PACKETS, walks)]).unwrap();
    program.run(worlds, [Bind::Write(&mut buffer), Bind::Table(&table)]).unwrap();

    let (sums, visits) = (buffer.read(walks.sums).unwrap(), buffer.read(walks.visits).unwrap());
    for member in 0..worlds * MEMBERS {
        let own = &weights[member / MEMBERS * 32..];
        // The run of the last bit is moved back into the field.
        let set = (0..32).filter(|bit| bits[member] >> bit & 1 == 1).map(|bit: usize| bit.min(30));
        let extra = if member % MEMBERS / TILE == 1 { 0.5 } else { 0.0 };
        assert_eq!(sums[member] - extra, set.map(|bit| own[bit] - own[bit + 1] * 2.0).sum::<f64>());
        let below = heights.iter().filter(|height| **height < bars[member]).count();
        assert_eq!(visits[member] as usize, member % MEMBERS / TILE * 100 + below);
    }
}
