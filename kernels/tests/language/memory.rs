use std::panic::{AssertUnwindSafe, catch_unwind};

use rollcage_kernels::{
    Bind, Context, Device, Ints, Kernel, Lanes, Layout, Reals, Shared, TableLayout, Values, kernel,
};

use crate::support::{Dice, both_ways};

on_every_target!(
    indices_are_clamped_in_fields_tables_and_windows,
    state_moves_between_devices,
    bindings_are_enforced
);

#[derive(Clone)]
struct Fetch {
    indices: Ints,
    own: Reals,
    result: Reals,
    others: Reals,
    table: Shared<f64>,
}

#[kernel]
impl Kernel for Fetch {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (world, row) = (k.get(self.indices, 0), k.get(self.indices, 1));
        k.set(self.own, row, k.world().to_real() + 0.5);
        k.set(self.result, 0, k.lookup(self.table, row));
        k.repeat(3, |round| k.add(self.result, 1, k.window(self.others, world, row, 2).get(round)));
        k.set(self.result, 2, k.window(self.others, k.world() + 16, 1, 1).get(0));
    }
}

fn indices_are_clamped_in_fields_tables_and_windows(device: &Device) {
    let (mut layout, mut source, mut tables) = (Layout::new(0), Layout::new(1), TableLayout::new(2));
    let (_, _) = (source.reals("before", 2), tables.reals(3));
    let fetch = Fetch {
        indices: layout.ints("indices", 2),
        own: layout.reals("own", 4),
        result: layout.reals("result", 3),
        others: source.reals("others", 4),
        table: tables.reals(4),
    };
    let mut others = device.buffer(&source, 50).unwrap();
    others.write(fetch.others, &(0..200).map(f64::from).collect::<Vec<_>>()).unwrap();
    let mut table = device.table(&tables).unwrap();
    table.write(fetch.table, &[10.0, 11.0, 12.0, 13.0]).unwrap();
    let mut dice = Dice::new(7);
    let mut indices = vec![i32::MIN, i32::MAX, i32::MAX, i32::MIN];
    indices.extend((0..68).flat_map(|_| [dice.below(60) as i32 - 5, dice.below(8) as i32 - 2]));

    for stage in both_ways(device, fetch.clone()) {
        // The last world is not launched, so it must stay as it is.
        let mut buffer = device.buffer(&layout, 70).unwrap();
        buffer.write(fetch.indices, &indices).unwrap();
        let mut program = device.program(vec![stage]).unwrap();
        program.run(69, [Bind::Write(&mut buffer), Bind::Read(&others), Bind::Table(&table)]).unwrap();

        let (own, result) = (buffer.read(fetch.own).unwrap(), buffer.read(fetch.result).unwrap());
        for (world, index) in indices.chunks(2).enumerate().take(69) {
            let mut expected = [0.0; 4];
            expected[index[1].clamp(0, 3) as usize] = world as f64 + 0.5;
            assert_eq!(own[4 * world..][..4], expected);
            let first = index[0].clamp(0, 49) * 4 + index[1].clamp(0, 2);
            let expected = [10 + index[1].clamp(0, 3), 3 * first + 2, (world as i32 + 16).min(49) * 4 + 1];
            assert_eq!(result[3 * world..][..3], expected.map(f64::from), "world {world}");
        }
        assert_eq!(result[3 * 69..], [0.0; 3]);
    }
}

fn state_moves_between_devices(device: &Device) {
    let mut layout = Layout::new(0);
    let (reals, ints) = (layout.reals("reals", 2), layout.ints("ints", 1));
    let (real_values, int_values): (Vec<f64>, Vec<i32>) =
        ((0..42).map(f64::from).collect(), (-10..11).collect());
    let mut original = Device::cpu(1).unwrap().buffer(&layout, 21).unwrap();
    original.write(reals, &real_values).unwrap();
    original.write(ints, &int_values).unwrap();

    // A snapshot goes by name, so the order of the fields may change.
    let mut reordered = Layout::new(0);
    let (moved_ints, moved_reals) = (reordered.ints("ints", 1), reordered.reals("reals", 2));
    let mut buffer = device.buffer(&reordered, 21).unwrap();
    buffer.restore(&reordered, &original.save(&layout).unwrap()).unwrap();
    assert_eq!(buffer.read(moved_reals).unwrap(), real_values);
    assert_eq!(buffer.save(&reordered).unwrap().ints("ints", &[21, 1]).unwrap(), int_values);

    let error = buffer.restore(&reordered, &original.save(&layout).unwrap().part("none")).unwrap_err();
    assert!(error.to_string().contains("`ints` is missing"));
    assert_eq!(buffer.read(moved_ints).unwrap(), int_values);
    buffer.copy_from(&original).unwrap();
    assert_eq!(buffer.read(reals).unwrap(), real_values);
    buffer.clear().unwrap();
    assert_eq!(buffer.read(reals).unwrap(), [0.0; 42]);
}

#[derive(Clone)]
struct Touch(Reals);

#[kernel]
impl Kernel for Touch {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        k.set(self.0, 1, 1.0);
    }
}

fn bindings_are_enforced(device: &Device) {
    let (mut layout, mut short) = (Layout::new(0), Layout::new(0));
    let (field, _) = (layout.reals("field", 2), short.reals("field", 1));
    for stage in both_ways(device, Touch(field)) {
        let mut program = device.program(vec![stage]).unwrap();
        let (mut buffer, mut narrow) =
            (device.buffer(&layout, 4).unwrap(), device.buffer(&short, 4).unwrap());
        let mut refused = |worlds: usize, binding: Bind<'_>| {
            catch_unwind(AssertUnwindSafe(|| program.run(worlds, [binding]))).is_err()
        };
        assert!(refused(4, Bind::Read(&buffer)));
        assert!(refused(5, Bind::Write(&mut buffer)));
        assert!(refused(4, Bind::Write(&mut narrow)));
        assert!(refused(4, Bind::Nothing));
        assert!(!refused(4, Bind::Write(&mut buffer)));
    }
}

#[test]
fn too_much_memory_is_refused_with_its_size() {
    let error = Device::cpu(1).unwrap().check_room(1 << 48).unwrap_err().to_string();
    assert!(error.starts_with("1125899.9 GB are needed"), "{error}");
}

#[test]
fn a_tensor_that_does_not_fill_its_shape_is_not_restored() {
    let mut layout = Layout::new(0);
    let field = layout.reals("field", 2);
    let mut buffer = Device::cpu(1).unwrap().buffer(&layout, 2).unwrap();
    let mut state = buffer.save(&layout).unwrap();
    for count in [3, 5] {
        state.insert("field", &[2, 2], Values::F32(vec![1.0; count]));
        let error = buffer.restore(&layout, &state).unwrap_err().to_string();
        assert!(error.contains(&format!("`field` has {count} values for the shape [2, 2]")), "{error}");
        assert_eq!(buffer.read(field).unwrap(), [0.0; 4]);
    }
}
