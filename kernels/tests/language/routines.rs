use rollcage_kernels::{Bind, Device, Index, Layout, Mat3, Real, Routine, Stage, Vec3};

use crate::support::{Dice, run};

on_every_target!(
    parts_share_scratch_between_other_stages,
    a_block_keeps_a_list,
    a_long_order_on_large_scratch
);

fn parts_share_scratch_between_other_stages(device: &Device) {
    let mut layout = Layout::new(0);
    let value = layout.reals("value", 1);
    let routine = |unused: usize, weights: &[f64]| {
        let mut routine = Routine::new();
        let (_, kept) = (routine.ints(unused), routine.reals(3));
        let (places, weights) = (routine.int_table(&[2, 0, 1]), routine.real_table(weights));
        let spread = routine.record("spread", |k| {
            k.repeat(3, |i| k.set(kept, k.lookup_index(places, i), k.get(value, 0) * k.lookup(weights, i)));
        });
        let double =
            routine.record("double", |k| k.set(kept, k.world() % 3, 2.0 * k.get(kept, k.world() % 3)));
        let collect =
            routine.record("collect", |k| k.set(value, 0, k.get(kept, 0) + k.get(kept, 1) + k.get(kept, 2)));
        Stage::routine("routine", routine, vec![spread, double, double, collect])
    };
    let mut program = device
        .program(vec![
            Stage::recorded("before", |k| k.set(value, 0, k.world().to_real())),
            routine(0, &[1.0, 2.0, 4.0]),
            Stage::recorded("between", |k| k.add(value, 0, 1.0)),
            routine(7, &[1.0, 1.0, 1.0]),
        ])
        .unwrap();
    for worlds in [5, 300] {
        let mut buffer = device.buffer(&layout, worlds).unwrap();
        program.run(worlds, [Bind::Write(&mut buffer)]).unwrap();
        let expected = (0..worlds).map(|world| (world as f64 * [13.0, 19.0, 10.0][world % 3] + 1.0) * 6.0);
        assert_eq!(buffer.read(value).unwrap(), expected.collect::<Vec<_>>());
    }
}

/// Each block lists the items that any of its worlds wants, so the lists' lengths differ.
fn a_block_keeps_a_list(device: &Device) {
    const ITEMS: usize = 12;
    const WORLDS: usize = 203;
    let mut layout = Layout::new(0);
    let (wanted, result) = (layout.ints("wanted", ITEMS), layout.ints("result", 3));
    let mut routine = Routine::new();
    let (count, list) = (routine.ints(1), routine.ints(ITEMS));
    let gather = routine.record("gather", |k| {
        k.set_for_block(count, 0, 0);
        k.repeat(ITEMS, |item| {
            k.when(k.get(wanted, item).gt(0), || {
                let place = k.get_for_block(count, 0);
                k.set_for_block(list, place, item);
                k.set_for_block(count, 0, place + 1);
            });
        });
        k.repeat(1, |_| {
            k.exit_when(k.world().ge(0));
            k.set_for_block(count, 0, 0);
        });
    });
    let visit = routine.record("visit", |k| {
        let len = k.get_for_block(count, 0);
        k.set(result, 0, k.get(count, 0));
        k.repeat(len, |place| {
            let item = k.get_for_block(list, len - place - 1);
            k.when(!item.eq(3), || k.set(result, 1, k.get(result, 1) * 2 + item));
            k.when(Index::from(5).lt(item), || k.set(result, 2, k.get(result, 2) + k.get(wanted, item)));
        });
    });

    let mut dice = Dice::new(1);
    let wants: Vec<i32> = (0..WORLDS * ITEMS).map(|_| i32::from(dice.below(20) == 0)).collect();
    let mut buffer = device.buffer(&layout, WORLDS).unwrap();
    buffer.write(wanted, &wants).unwrap();
    run(Stage::routine("list", routine, vec![gather, visit]), &mut buffer);
    let mut expected = Vec::new();
    // Machine code for AVX2 takes half a tile at a time.
    let lanes = if device.description().contains("AVX2") { 8 } else { device.lanes() };
    for block in wants.chunks(lanes * ITEMS) {
        let listed = (0..ITEMS).filter(|item| block.chunks(ITEMS).any(|world| world[*item] > 0));
        let digits =
            listed.clone().rev().filter(|item| *item != 3).fold(0, |sum, item| sum * 2 + item as i32);
        for world in block.chunks(ITEMS) {
            expected.extend([listed.clone().count() as i32, digits, world[6..].iter().sum()]);
        }
    }
    assert_eq!(buffer.read(result).unwrap(), expected);
}

fn a_long_order_on_large_scratch(device: &Device) {
    let mut layout = Layout::new(0);
    let result = layout.ints("result", 1);
    let mut routine = Routine::new();
    let large = routine.ints(100_000);
    let start = routine.record("start", |k| k.set(large, 99_999, k.world()));
    let count = routine.record("count", |k| k.set(large, 99_999, k.get(large, 99_999) + 1));
    let finish = routine.record("finish", |k| k.set(result, 0, k.get(large, k.world() + 200_000)));
    let mut buffer = device.buffer(&layout, 20).unwrap();
    run(
        Stage::routine("long", routine, [vec![start], vec![count; 3000], vec![finish]].concat()),
        &mut buffer,
    );
    assert_eq!(buffer.read(result).unwrap(), (3000..3020).collect::<Vec<_>>());
}

#[test]
#[should_panic(expected = "a part of another routine")]
fn a_foreign_part_is_refused() {
    let (mut first, mut second) = (Routine::new(), Routine::new());
    let (part, _) = (first.record("first", |_| {}), second.record("second", |_| {}));
    Stage::routine("mixed", second, vec![part]);
}

#[test]
fn matrices_multiply_as_nalgebra_does() {
    let mut dice = Dice::new(2);
    let [a, b] = [(); 2].map(|()| nalgebra::Matrix3::from_fn(|_, _| dice.below(19) as f64 - 9.0));
    let ours = |m: nalgebra::Matrix3<f64>| Mat3::<f64> {
        rows: [0, 1, 2].map(|row| Vec3::from_fn(|i| m[(row, i)].into())),
    };
    for index in 0..3 {
        let column = (ours(a) * ours(b)).column(index).to_array().map(Real::value);
        assert_eq!(column, (a * b).column(index).as_slice());
    }
}
