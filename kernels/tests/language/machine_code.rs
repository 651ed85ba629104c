//! Random routines, whose machine code must give the interpreter's bits.

use std::cell::Cell as Shared;

use rollcage_kernels::{Array, Bind, Cell, Context, Device, Index, InstructionSet, Int, Ints, Layout, Mask};
use rollcage_kernels::{Real, Reals, Routine, Stage, Stream, Trace};

use crate::support::Dice;

/// The buffers hold more worlds than are launched, and those must stay as they are.
const HELD: usize = 150;

#[derive(Clone)]
struct Memory {
    reals: Vec<Reals>,
    ints: Vec<Ints>,
    /// Integers for the block.
    list: Ints,
    real_table: rollcage_kernels::Shared<f64>,
    int_table: rollcage_kernels::Shared<i32>,
    other: Reals,
}

/// What a statement can use.
#[derive(Clone)]
struct Scope<'a> {
    reals: Vec<Real<Trace>>,
    ints: Vec<Int<Trace>>,
    indices: Vec<Index<Trace>>,
    masks: Vec<Mask<Trace>>,
    cells: Vec<&'a Cell<'a, Trace, f64>>,
    arrays: (&'a Array<'a, Trace, f64, 3>, &'a Array<'a, Trace, i32, 11>),
    depth: usize,
    in_loop: bool,
}

struct Writer<'a> {
    k: &'a Context<Trace>,
    memory: &'a Memory,
    /// The state of a generator that is quicker than `Dice`.
    random: &'a Shared<u64>,
    /// The row for the next result that is kept.
    output: (Reals, &'a Shared<usize>),
    /// Whether uniform indices may be out of range.
    is_wild: bool,
}

/// Evaluates `$body` with `$at` as a constant, uniform or per-lane index into `$len` values.
macro_rules! at_any {
    ($writer:expr, $scope:expr, $len:expr, |$at:ident| $body:expr) => {
        match $writer.below(6) {
            0..=2 => {
                let $at = $writer.below($len);
                $body
            }
            3 | 4 => {
                let $at = $writer.position($scope, $len);
                $body
            }
            _ => {
                let $at = $writer.pick(&$scope.ints);
                $body
            }
        }
    };
}

impl Writer<'_> {
    fn below(&self, limit: usize) -> usize {
        self.random.set(self.random.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        (((self.random.get() >> 32) * limit as u64) >> 32) as usize
    }

    /// Mostly a recent one, and sometimes any, so that many values stay alive.
    fn pick<T: Copy>(&self, values: &[T]) -> T {
        let reach = if self.below(2) == 0 { values.len().min(4) } else { values.len() };
        values[values.len() - 1 - self.below(reach)]
    }

    fn position(&self, scope: &Scope<'_>, len: usize) -> Index<Trace> {
        let index = self.pick(&scope.indices);
        match (self.is_wild, len) {
            (true, _) => index + self.below(4) - self.below(2),
            // The list and the table hold the numbers up to three.
            (false, 8..) => self.k.get_for_block(self.memory.list, self.below(4)) * 2 + self.below(len - 6),
            (false, 4..) => self.k.lookup_index(self.memory.int_table, self.below(9)),
            (false, _) => self.below(len).into(),
        }
    }

    fn real(&self, scope: &Scope<'_>) -> Real<Trace> {
        let (k, memory) = (self.k, self.memory);
        let operand = || match self.below(12) {
            0 => Real::from(self.below(300) as f64 / 8.0 - 2.0),
            1 => Real::from(self.below(3) as f64 - 1.0),
            2..=4 => -self.pick(&scope.reals),
            _ => self.pick(&scope.reals),
        };
        let (a, b, field) = (operand(), operand(), self.pick(&memory.reals));
        match self.below(32) {
            0..=7 => a.mul_add(b, operand()),
            8..=11 => [a + b, a - b, a * b, a / b][self.below(4)],
            12..=14 => [a.min(b), a.max(b), a.clamp(-2.0, 3.0)][self.below(3)],
            15 | 16 => [a.abs(), a.abs().sqrt(), a.floor(), a.round()][self.below(4)],
            17 => [a.sin(), a.cos(), a.exp(), a.abs().ln(), a.atan2(b), a.tanh()][self.below(6)],
            18 | 19 => self.pick(&scope.masks).select(a, b),
            20 => self.pick(&scope.ints).to_real(),
            21..=25 => at_any!(self, scope, field.len(), |at| k.get(field, at)),
            26 => at_any!(self, scope, memory.real_table.len(), |at| k.lookup(memory.real_table, at)),
            27 => at_any!(self, scope, 3, |at| scope.arrays.0.get(at)),
            28 => {
                let window = k.window(memory.other, self.pick(&scope.ints), self.pick(&scope.ints), 3);
                window.get(self.pick(&scope.indices))
            }
            _ => self.pick(&scope.cells).get(),
        }
    }

    fn int(&self, scope: &Scope<'_>) -> Int<Trace> {
        let (k, memory) = (self.k, self.memory);
        let operand = || match self.below(6) {
            0 => Int::from(self.below(20) as i32 - 4),
            1 | 2 => self.pick(&scope.indices).to_int(),
            _ => self.pick(&scope.ints),
        };
        let (a, b, field, bits) = (operand(), operand(), self.pick(&memory.ints), self.below(32) as u32);
        let divisor = 1 + (self.below(i32::MAX as usize) >> bits) as i32;
        match self.below(12) {
            0..=3 => [a + b, a - b, a * b, a & b, a | b, a ^ b, a.min(b), a.max(b)][self.below(8)],
            4 | 5 => [a << bits, a >> bits, a / divisor, a % divisor, a % 13][self.below(5)],
            6 => self.pick(&scope.reals).to_int(),
            7 => self.pick(&scope.masks).select_int(a, b),
            8 => Stream { key: [a, b] }.bits(operand(), 7)[self.below(2)],
            9 => at_any!(self, scope, field.len(), |at| k.get(field, at)),
            10 => at_any!(self, scope, memory.int_table.len(), |at| k.lookup(memory.int_table, at)),
            _ => at_any!(self, scope, 11, |at| scope.arrays.1.get(at)),
        }
    }

    fn index(&self, scope: &Scope<'_>) -> Index<Trace> {
        let (a, b) = (self.pick(&scope.indices), self.pick(&scope.indices));
        match self.below(4) {
            0 => self.k.get_for_block(self.memory.list, self.position(scope, 4)),
            1 => self.k.lookup_index(self.memory.int_table, self.position(scope, 9)),
            _ => [a + b, a - b, a * b, a * 3 + 1, a - 2, a.down_from(5), a * 0x3000_0001][self.below(7)],
        }
    }

    fn mask(&self, scope: &Scope<'_>) -> Mask<Trace> {
        let [a, b] = [(); 2].map(|()| self.pick(&scope.reals));
        let [i, j] = [(); 2].map(|()| self.pick(&scope.ints));
        let [m, n] = [(); 2].map(|()| self.pick(&scope.masks));
        let [u, v] = [(); 2].map(|()| self.pick(&scope.indices));
        match self.below(4) {
            0 => [a.lt(b), a.ge(b), a.eq(b), a.is_finite(), a.gt(1.5)][self.below(5)],
            1 => [i.lt(j), i.ge(j), i.eq(j), (i & 7).eq(1)][self.below(4)],
            2 => {
                [u.lt(v), u.eq(v), u.lt(2), !u.eq(1), Index::from(1).lt(u), u.lt(3) & !v.eq(0)][self.below(6)]
            }
            _ => [m & n, m | n, !m & n, m | !n, !m, Mask::from(self.below(2) == 0)][self.below(6)],
        }
    }

    fn statements(&self, mut scope: Scope<'_>, count: usize) {
        let (k, memory) = (self.k, self.memory);
        for _ in 0..count {
            let (real, int, mask) =
                (self.pick(&scope.reals), self.pick(&scope.ints), self.pick(&scope.masks));
            match self.below(if scope.depth < 4 { 44 } else { 41 }) {
                0..=18 => scope.reals.push(self.real(&scope)),
                19..=21 => scope.ints.push(self.int(&scope)),
                22..=24 => scope.indices.push(self.index(&scope)),
                25..=28 => scope.masks.push(self.mask(&scope)),
                29..=31 => {
                    let field = self.pick(&memory.reals);
                    at_any!(self, &scope, field.len(), |at| k.set(field, at, real));
                }
                32 => {
                    let field = self.pick(&memory.ints);
                    at_any!(self, &scope, field.len(), |at| k.set(field, at, int));
                }
                33 => at_any!(self, &scope, 3, |at| scope.arrays.0.set(at, real)),
                34 => at_any!(self, &scope, 11, |at| scope.arrays.1.set(at, int)),
                35 => self.pick(&scope.cells).set(real),
                36 => {
                    let cell = self.pick(&scope.cells);
                    cell.set(real.mul_add(0.25, cell.get()));
                }
                37 => {
                    let value = k.lookup_index(memory.int_table, self.position(&scope, 9));
                    k.set_for_block(memory.list, self.position(&scope, 4), value);
                }
                38 if scope.in_loop => k.exit_when(mask),
                38..=40 => self.keep(real),
                choice => self.nest(&scope, (choice != 43).then_some(mask)),
            }
        }
        // The scope's first values are needed again at its end.
        let sum = (0..count / 4)
            .fold(Real::from(0.0), |sum, _| sum + self.pick(&scope.reals).clamp(-9.0, 9.0).max(-9.0));
        self.keep(scope.cells.iter().fold(sum, |sum, cell| sum + cell.get().max(-9.0).min(9.0)));
    }

    /// A branch, or else a loop.
    fn nest(&self, scope: &Scope<'_>, condition: Option<Mask<Trace>>) {
        let (k, count) = (self.k, [3, 8, 20, 60][self.below(4)] / (1 + scope.depth / 2));
        let body = |counter: Option<Index<Trace>>| {
            let (cell, mut inner) = (k.cell(self.pick(&scope.reals)), scope.clone());
            inner.cells.push(&cell);
            inner.indices.extend(counter);
            (inner.depth, inner.in_loop) = (scope.depth + 1, scope.in_loop || counter.is_some());
            self.statements(inner, count);
        };
        match condition {
            Some(condition) if self.below(3) > 0 => k.when(condition, || body(None)),
            _ if self.below(2) == 0 => k.repeat(self.below(4), |counter| body(Some(counter))),
            _ => k.repeat(k.get_for_block(self.memory.list, self.below(4)), |counter| body(Some(counter))),
        }
    }

    fn keep(&self, value: Real<Trace>) {
        let (field, row) = self.output;
        self.k.set(field, row.replace(row.get() + 1) % field.len(), value);
    }
}

/// The bits of all that a random routine leaves behind. Every NaN counts as the same.
fn outcome(device: &Device, seed: u64, adapt: fn(Stage) -> Stage) -> Vec<u64> {
    let (mut layout, mut other_layout, mut routine) = (Layout::new(0), Layout::new(1), Routine::new());
    let (reals, ints, output) =
        (layout.reals("reals", 20), layout.ints("ints", 12), layout.reals("output", 400));
    let (scratch, scratch_ints, mut dice) = (routine.reals(600), routine.ints(5), Dice::new(seed));
    let memory = Memory {
        reals: vec![reals, reals.slice(3, 4), scratch, scratch.slice(60, 10), scratch.slice(64, 2)],
        ints: vec![ints, scratch_ints],
        list: routine.ints(4),
        real_table: routine.real_table(&Vec::from_iter((0..10).map(|_| dice.between(-2.0, 2.0)))),
        int_table: routine.int_table(&[3, 0, 1, 2, 2, 3, 1, 0, 3]),
        other: other_layout.reals("other", 5),
    };
    // The two halves of a tile are alike, so that it makes no difference which size a block has.
    let mut values = |len: usize, worlds: usize| -> Vec<f64> {
        let drawn: Vec<f64> =
            (0..len * worlds).map(|_| (dice.between(-3.0, 6.0) * 4.0).round() / 4.0).collect();
        (0..worlds).flat_map(|world| drawn[(world & !8) * len..][..len].to_vec()).collect()
    };
    let (mut buffer, mut other) =
        (device.buffer(&layout, HELD).unwrap(), device.buffer(&other_layout, 21).unwrap());
    buffer.write(reals, &values(20, HELD)).unwrap();
    buffer.write(ints, &Vec::from_iter(values(12, HELD).iter().map(|value| (value * 2.0) as i32))).unwrap();
    other.write(memory.other, &values(5, 21)).unwrap();

    let start = routine.record("start", |k| {
        k.repeat(600, |row| k.set(scratch, row, k.get(reals, row.to_int() % 20)));
        k.repeat(5, |row| k.set(scratch_ints, row, k.get(ints, row)));
        k.repeat(4, |row| k.set_for_block(memory.list, row, row));
    });
    let (random, row) = (Shared::new(dice.int() as u64), Shared::new(0));
    let [first, second] = [40, 300].map(|count| {
        routine.record("random", |k| {
            let (cell, arrays) = (k.cell(1.5), (k.array(k.get(reals, 0)), k.array(k.get(ints, 0))));
            let scope = Scope {
                reals: (0..20).map(|row| k.get(reals, row)).collect(),
                ints: vec![k.world() & !8, k.get(ints, 1)],
                indices: vec![k.get_for_block(memory.list, 1)],
                masks: vec![k.get(reals, 2).gt(0.0)],
                cells: vec![&cell],
                arrays: (&arrays.0, &arrays.1),
                depth: 0,
                in_loop: false,
            };
            let is_wild = seed.is_multiple_of(2);
            Writer { k, memory: &memory, random: &random, output: (output, &row), is_wild }
                .statements(scope, count);
        })
    });
    let stage = adapt(Stage::routine("random", routine, vec![start, first, second, first]));
    // A tile with a partial second half would not have two halves alike.
    let worlds = if device.description().contains("AVX512") { 139 } else { 131 };
    device.program(vec![stage]).unwrap().run(worlds, [Bind::Write(&mut buffer), Bind::Read(&other)]).unwrap();

    let reals = [reals, output].into_iter().flat_map(|field| buffer.read(field).unwrap());
    let reals = reals.map(|value| if value.is_nan() { u64::MAX } else { value.to_bits() });
    reals.chain(buffer.read(ints).unwrap().into_iter().map(|value| value as u64)).collect()
}

fn compare(seeds: std::ops::Range<u64>) {
    for set in InstructionSet::available().into_iter().filter(|set| set.to_string().starts_with("AVX")) {
        let device = Device::cpu_with(set, 1).unwrap();
        for seed in seeds.clone() {
            let (compiled, interpreted) =
                (outcome(&device, seed, |stage| stage), outcome(&device, seed, Stage::interpreted));
            let difference = compiled.iter().zip(&interpreted).enumerate().find(|(_, (a, b))| a != b);
            assert_eq!(difference, None, "{set}, seed {seed}");
        }
    }
}

#[test]
fn machine_code_gives_the_interpreters_bits() {
    compare(0..40);
}

#[test]
#[ignore = "takes a quarter of a minute; run by `cargo xtask test`"]
fn machine_code_gives_the_interpreters_bits_in_many_more_programs() {
    compare(40..600);
}
