use rollcage_kernels::{Bind, Context, Device, Index, Int, Ints, ItemKernel, Kernel, Lanes, Layout, Mask};
use rollcage_kernels::{Reals, Shared, SparseKernel, Stage, Sum, TableLayout, kernel};

use crate::support::{Dice, run};

on_every_target!(
    a_contact_pipeline_with_compaction,
    every_item_of_every_world_runs_once,
    every_round_of_a_parallel_loop_runs_once,
    sums_have_one_order
);

const DISCS: usize = 9;
const PAIRS: usize = DISCS * (DISCS - 1) / 2;

/// Discs of unit diameter: cull the pairs, measure the survivors, then list each world's contacts.
#[derive(Clone, Copy)]
struct Discs {
    pairs: Shared<i32>,
    centres: Reals,
    depths: Reals,
    visits: Ints,
    contacts: Ints,
    count: Ints,
}

#[kernel]
impl SparseKernel for Discs {
    fn keep<L: Lanes>(&self, k: &Context<L>, pair: Index<L>) -> Mask<L> {
        let (a, b) = (k.lookup_index(self.pairs, pair * 2), k.lookup_index(self.pairs, pair * 2 + 1));
        k.set(self.depths, pair, 0.0);
        (k.get(self.centres, a * 2) - k.get(self.centres, b * 2)).abs().lt(1.0)
    }

    fn run<L: Lanes>(&self, k: &Context<L>, pair: Int<L>) {
        let (a, b) = (k.lookup(self.pairs, pair * 2), k.lookup(self.pairs, pair * 2 + 1));
        let apart = |axis: i32| k.get(self.centres, a * 2 + axis) - k.get(self.centres, b * 2 + axis);
        let depth = 1.0 - (apart(0).square() + apart(1).square()).sqrt();
        k.when(depth.gt(0.0), || k.set(self.depths, pair, depth));
        k.set(self.visits, pair, k.get(self.visits, pair) + k.world() + 1);
    }
}

#[kernel]
impl Kernel for Discs {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let count = k.int_cell(0);
        k.repeat(PAIRS, |pair| {
            k.when(k.get(self.depths, pair).gt(0.0), || {
                k.set(self.contacts, count.get(), pair);
                count.set(count.get() + 1);
            });
        });
        k.set(self.count, 0, count.get());
    }
}

fn a_contact_pipeline_with_compaction(device: &Device) {
    let (mut layout, mut tables) = (Layout::new(0), TableLayout::new(1));
    let discs = Discs {
        pairs: tables.ints(2 * PAIRS),
        centres: layout.reals("centres", 2 * DISCS),
        depths: layout.reals("depths", PAIRS),
        visits: layout.ints("visits", PAIRS),
        contacts: layout.ints("contacts", PAIRS),
        count: layout.ints("count", 1),
    };
    let pairs: Vec<[usize; 2]> = (0..DISCS).flat_map(|a| (0..a).map(move |b| [a, b])).collect();
    let mut table = device.table(&tables).unwrap();
    table.write(discs.pairs, &pairs.iter().flatten().map(|disc| *disc as i32).collect::<Vec<_>>()).unwrap();
    let mut program =
        device.program(vec![Stage::sparse("narrow", PAIRS, discs), Stage::worlds("list", discs)]).unwrap();

    // From every pair surviving to almost none, and from one world to several chunks.
    let mut dice = Dice::new(5);
    for (worlds, room) in [(1, 3.0), (37, 0.5), (300, 6.0), (50, 4000.0)] {
        let centres: Vec<f64> = (0..worlds * 2 * DISCS).map(|_| dice.between(0.0, room)).collect();
        let mut state = device.buffer(&layout, worlds).unwrap();
        state.write(discs.centres, &centres).unwrap();
        program.run(worlds, [Bind::Write(&mut state), Bind::Table(&table)]).unwrap();

        let (depths, visits) = (state.read(discs.depths).unwrap(), state.read(discs.visits).unwrap());
        let (contacts, counts) = (state.read(discs.contacts).unwrap(), state.read(discs.count).unwrap());
        for (world, centres) in centres.chunks(2 * DISCS).enumerate() {
            let mut touching = Vec::new();
            for (pair, [a, b]) in pairs.iter().enumerate() {
                let (dx, dy) = (centres[2 * a] - centres[2 * b], centres[2 * a + 1] - centres[2 * b + 1]);
                let depth = (1.0 - dx.hypot(dy)).max(0.0);
                assert!((depths[world * PAIRS + pair] - depth).abs() < 1e-6);
                assert_eq!(visits[world * PAIRS + pair], if dx.abs() < 1.0 { world as i32 + 1 } else { 0 });
                touching.extend((depth > 0.0).then_some(pair as i32));
            }
            assert_eq!(contacts[world * PAIRS..][..counts[world] as usize], touching);
        }
    }
}

struct Stamp(Ints);

#[kernel]
impl ItemKernel for Stamp {
    fn run<L: Lanes>(&self, k: &Context<L>, item: Index<L>) {
        k.set(self.0, item, k.get(self.0, item) + k.world() * self.0.len() as i32 + item);
    }
}

/// The larger launch has more workgroups than wgpu's first dimension is given.
fn every_item_of_every_world_runs_once(device: &Device) {
    for (worlds, items) in [(5, 3), (2100, 1001)] {
        let mut layout = Layout::new(0);
        let stamps = layout.ints("stamps", items);
        let mut buffer = device.buffer(&layout, worlds).unwrap();
        run(Stage::items("stamp", items, Stamp(stamps)), &mut buffer);
        assert!(buffer.read(stamps).unwrap().into_iter().eq(0..(worlds * items) as i32));
    }
}

/// In the larger launch a GPU has fewer threads for a world than the first loop has rounds, and more than the second.
fn every_round_of_a_parallel_loop_runs_once(device: &Device) {
    for (worlds, rounds) in [(5, 3), (2100, 701)] {
        let mut layout = Layout::new(0);
        let (stamps, few) = (layout.ints("stamps", rounds), layout.ints("few", 2));
        let mut buffer = device.buffer(&layout, worlds).unwrap();
        let stage = Stage::recorded("stamp", |k| {
            k.repeat_parallel(rounds, |round| Stamp(stamps).run(k, round));
            k.when(k.world().gt(0), || k.repeat_parallel(2, |round| Stamp(few).run(k, round)));
        });
        run(stage, &mut buffer);
        assert!(buffer.read(stamps).unwrap().into_iter().eq(0..(worlds * rounds) as i32));
        assert!(buffer.read(few).unwrap().into_iter().eq([0, 0].into_iter().chain(2..2 * worlds as i32)));
    }
}

fn sums_have_one_order(device: &Device) {
    let mut layout = Layout::new(0);
    let (_, values) = (layout.reals("other", 1), layout.reals("values", 2));
    let mut dice = Dice::new(6);
    for worlds in [1, 17, 512, 20_011] {
        let numbers: Vec<f64> = (0..2 * worlds).map(|_| dice.between(-1.0, 3.0)).collect();
        let sum_on = |device: &Device| {
            let mut buffer = device.buffer(&layout, worlds).unwrap();
            buffer.write(values, &numbers).unwrap();
            Sum::new(device, values, worlds).unwrap().of(&buffer).unwrap()
        };
        let sums = sum_on(device);
        for (row, sum) in sums.iter().enumerate() {
            let exact: f64 = numbers.iter().skip(row).step_by(2).sum();
            assert!((sum - exact).abs() < 1e-6 * worlds as f64, "{sum} for {exact}");
        }
        if !device.description().contains("f64") {
            assert_eq!(sums, sum_on(&Device::cpu(1).unwrap()), "{}", device.description());
        }
    }
}
