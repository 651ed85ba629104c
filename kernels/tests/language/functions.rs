use rollcage_kernels::{Context, Device, Ints, Kernel, Lanes, Layout, Quat, Real, Reals, Vec3, kernel};

use crate::support::{Dice, both_ways, run};

on_every_target!(elementary_functions_are_accurate, special_values_survive, integers_wrap_as_in_rust);

#[derive(Clone)]
struct Functions {
    input: Reals,
    output: Reals,
}

#[kernel]
impl Kernel for Functions {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (x, y) = (k.get(self.input, 0), k.get(self.input, 1));
        let results = [
            x.sin(),
            x.cos(),
            y.exp(),
            x.abs().ln(),
            y.atan2(x),
            y.tanh(),
            x.abs().sqrt(),
            y.floor(),
            y.round(),
            y.to_int().to_real(),
            y.clamp(-1.0, 2.0),
            y.ln(),
            y.is_finite().to_real(),
            y.lt(f64::INFINITY).to_real(),
        ];
        for (row, result) in results.into_iter().enumerate() {
            k.set(self.output, row, result);
        }
    }
}

fn evaluate(device: &Device, inputs: &[f64], check: impl Fn(f64, f64, &[f64])) {
    let mut layout = Layout::new(0);
    let functions = Functions { input: layout.reals("input", 2), output: layout.reals("output", 14) };
    for stage in both_ways(device, functions.clone()) {
        let mut buffer = device.buffer(&layout, inputs.len() / 2).unwrap();
        buffer.write(functions.input, inputs).unwrap();
        run(stage, &mut buffer);
        for (input, output) in inputs.chunks(2).zip(buffer.read(functions.output).unwrap().chunks(14)) {
            check(input[0], input[1], output);
        }
    }
}

fn elementary_functions_are_accurate(device: &Device) {
    let mut dice = Dice::new(1);
    let mut inputs = vec![1.0, 0.5, -1.0, 2.5, -3.0, 0.0, 1.0, -1.5];
    for scale in [1e-3, 1.0, 10.0, 1e4] {
        for _ in 0..2000 {
            inputs.extend([dice.between(-scale, scale), dice.between(-scale.min(80.0), scale.min(80.0))]);
        }
    }
    evaluate(device, &inputs, |x, y, got| {
        // One unit in the last place is at most 1.2e-7 of a result; each bound is a few of those.
        let close = |row: usize, expected: f64, bound: f64| {
            let (name, error) = (device.description(), (got[row] - expected).abs());
            assert!(error <= bound, "{name}: row {row} at ({x}, {y}) is {}, not {expected}", got[row]);
        };
        close(0, x.sin(), 2e-7);
        close(1, x.cos(), 2e-7);
        close(2, y.exp(), 2.5e-7 * y.exp());
        close(3, x.abs().ln(), 3e-7 * x.abs().ln().abs());
        close(4, y.atan2(x), 3e-7 * y.atan2(x).abs());
        close(5, y.tanh(), 5e-7 * y.tanh().abs());
        close(6, x.abs().sqrt(), 1.2e-7 * x.abs().sqrt());
        assert_eq!(got[7..11], [y.floor(), y.round_ties_even(), y.trunc(), y.clamp(-1.0, 2.0)]);
    });
}

fn special_values_survive(device: &Device) {
    let specials = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -1.0, 1e30, -1e30];
    let inputs: Vec<f64> = specials.iter().flat_map(|y| [0.0, *y]).collect();
    evaluate(device, &inputs, |_, y, got| {
        let same = |row: usize, expected: f64| {
            let agree = got[row] == expected
                || (got[row].is_nan() && expected.is_nan())
                || (got[row] / expected - 1.0).abs() < 1e-6;
            assert!(agree, "{}: row {row} at {y} is {}, not {expected}", device.description(), got[row]);
        };
        same(2, y.exp());
        same(11, y.ln());
        same(12, y.is_finite().into());
        same(13, (y < f64::INFINITY).into());
        if !y.is_nan() {
            same(4, y.atan2(0.0));
            same(5, y.tanh());
            same(9, y.clamp(-2_147_483_648.0, 2_147_483_520.0));
        }
    });
}

#[derive(Clone)]
struct Integers {
    input: Ints,
    output: Ints,
}

#[kernel]
impl Kernel for Integers {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (a, b) = (k.get(self.input, 0), k.get(self.input, 1));
        let order = (a.le(b) & !a.eq(b) | a.eq(7)).select_int(1, i32::MIN);
        let results = [
            a + b,
            a - b,
            a * b,
            a & b,
            a | b,
            a ^ b,
            a << 7,
            a >> 7,
            a / 7,
            a % 7,
            a.min(b),
            a.max(b),
            order,
        ];
        for (row, result) in results.into_iter().enumerate() {
            k.set(self.output, row, result);
        }
    }
}

fn integers_wrap_as_in_rust(device: &Device) {
    let mut dice = Dice::new(2);
    // The second pair has the bits of a NaN and of a subnormal number.
    let mut inputs = vec![i32::MIN, i32::MAX, 0x7f80_0001, 1, 7, 7, -1, -1];
    inputs.extend((0..400).map(|_| dice.int()));
    let mut layout = Layout::new(0);
    let integers = Integers { input: layout.ints("input", 2), output: layout.ints("output", 13) };
    for stage in both_ways(device, integers.clone()) {
        let mut buffer = device.buffer(&layout, inputs.len() / 2).unwrap();
        buffer.write(integers.input, &inputs).unwrap();
        run(stage, &mut buffer);
        for (input, got) in inputs.chunks(2).zip(buffer.read(integers.output).unwrap().chunks(13)) {
            let (a, b) = (input[0], input[1]);
            let order = if a < b || a == 7 { 1 } else { i32::MIN };
            let expected = [
                a.wrapping_add(b),
                a.wrapping_sub(b),
                a.wrapping_mul(b),
                a & b,
                a | b,
                a ^ b,
                a << 7,
                (a as u32 >> 7) as i32,
                a / 7,
                a % 7,
                a.min(b),
                a.max(b),
                order,
            ];
            assert_eq!(got, expected, "{} at ({a}, {b})", device.description());
        }
    }
}

#[test]
fn rotations_agree_with_nalgebra() {
    let mut dice = Dice::new(3);
    let mut vector = || nalgebra::Vector3::from_fn(|_, _| dice.between(-2.0, 2.0));
    let ours = |vector: nalgebra::Vector3<f64>| Vec3::<f64>::new(vector.x, vector.y, vector.z);
    let rotation =
        |turn: nalgebra::Vector3<f64>| Quat::from_axis_angle(ours(turn.normalize()), Real::from(turn.norm()));
    for _ in 0..100 {
        let (first, second, point) = (vector(), vector(), vector());
        let expected =
            ours(nalgebra::UnitQuaternion::new(first) * nalgebra::UnitQuaternion::new(second) * point);
        let product = rotation(first) * rotation(second);
        for error in [
            product.rotate(ours(point)) - expected,
            product.to_matrix() * ours(point) - expected,
            product.conjugate().rotate(expected) - ours(point),
            product.to_matrix().transpose() * expected - ours(point),
        ] {
            assert!(error.norm().value() < 1e-13);
        }
    }
}
