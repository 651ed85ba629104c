use std::panic::{AssertUnwindSafe, catch_unwind};

use rollcage_kernels::{Context, Device, Int, Ints, Kernel, Lanes, Layout, Reals, Stage, kernel};

use crate::support::{Dice, both_ways, run};

on_every_target!(divergent_loops_with_nested_branches, a_converged_world_is_frozen, a_stack_in_a_local_array);

#[derive(Clone)]
struct Collatz(Ints);

#[kernel]
impl Kernel for Collatz {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (value, steps) = (k.int_cell(k.world() + 1), k.int_cell(0));
        k.repeat_while(
            100,
            |_| value.get().gt(1),
            |_| {
                let before = value.get();
                k.when((before & 1).eq(0), || value.set(before >> 1));
                k.when((before & 1).eq(1), || {
                    value.set(before * 3 + 1);
                    k.when(value.get().gt(1000), || {
                        k.set(self.0, 1, k.get(self.0, 1) + 1);
                        k.exit_when(value.get().gt(5000));
                    });
                });
                steps.set(steps.get() + 1);
            },
        );
        k.set(self.0, 0, steps.get());
    }
}

fn collatz(mut value: i32) -> [i32; 2] {
    let (mut steps, mut peaks) = (0, 0);
    while value > 1 && steps < 100 {
        if value % 2 == 0 {
            value /= 2;
        } else {
            value = 3 * value + 1;
            peaks += i32::from(value > 1000);
            if value > 5000 {
                break;
            }
        }
        steps += 1;
    }
    [steps, peaks]
}

fn divergent_loops_with_nested_branches(device: &Device) {
    let mut layout = Layout::new(0);
    let result = layout.ints("result", 2);
    for stage in both_ways(device, Collatz(result)) {
        let mut buffer = device.buffer(&layout, 1003).unwrap();
        run(stage, &mut buffer);
        assert_eq!(buffer.read(result).unwrap(), (1..=1003).flat_map(collatz).collect::<Vec<_>>());
    }
}

/// Newton's method with a loose tolerance, so that one round too many would show in the result.
#[derive(Clone)]
struct CubeRoot(Reals);

#[kernel]
impl Kernel for CubeRoot {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let target = k.get(self.0, 0);
        let root = k.cell(target);
        k.repeat(50, |_| {
            let change = (root.get() - target / root.get().square()) / 3.0;
            root.set(root.get() - change);
            k.exit_when(change.abs().lt(0.05));
        });
        k.set(self.0, 0, root.get());
    }
}

fn a_converged_world_is_frozen(device: &Device) {
    let mut layout = Layout::new(0);
    let value = layout.reals("value", 1);
    let first_root = |stage: Stage, values: &[f64]| {
        let mut buffer = device.buffer(&layout, values.len()).unwrap();
        buffer.write(value, values).unwrap();
        run(stage, &mut buffer);
        buffer.read(value).unwrap()[0]
    };
    for (first, second) in
        both_ways(device, CubeRoot(value)).into_iter().zip(both_ways(device, CubeRoot(value)))
    {
        let alone = first_root(first, &[2.0]);
        assert!((1e-5..1e-2).contains(&(alone - 2f64.cbrt())));
        assert_eq!(first_root(second, &[2.0, 1e6, f64::NAN, 3.0]), alone);
    }
}

/// Walks the implicit binary tree of the numbers up to a limit, as a ray walks a hierarchy.
#[derive(Clone)]
struct Walk(Ints);

#[kernel]
impl Kernel for Walk {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let limit = k.get(self.0, 0);
        let (stack, depth, total) = (k.array::<i32, 12>(Int::from(1)), k.int_cell(1), k.int_cell(0));
        k.repeat_while(
            500,
            |_| depth.get().gt(0),
            |_| {
                depth.set(depth.get() - 1);
                let node = stack.get(depth.get());
                total.set(total.get() + node);
                k.repeat(2, |side| {
                    let child = node * 2 + side;
                    k.exit_when(child.gt(limit));
                    stack.set(depth.get(), child);
                    depth.set(depth.get() + 1);
                });
            },
        );
        k.set(self.0, 0, total.get());
    }
}

fn a_stack_in_a_local_array(device: &Device) {
    let mut dice = Dice::new(4);
    let limits: Vec<i32> = (0..150).map(|_| 1 + dice.below(400) as i32).collect();
    let mut layout = Layout::new(0);
    let value = layout.ints("value", 1);
    for stage in both_ways(device, Walk(value)) {
        let mut buffer = device.buffer(&layout, limits.len()).unwrap();
        buffer.write(value, &limits).unwrap();
        run(stage, &mut buffer);
        assert_eq!(buffer.read(value).unwrap(), limits.iter().map(|n| n * (n + 1) / 2).collect::<Vec<_>>());
    }
}

#[test]
#[should_panic(expected = "outside the branch or loop that made it")]
fn a_value_smuggled_out_of_a_branch_is_refused() {
    let field = Layout::new(0).reals("value", 1);
    Stage::recorded("smuggle", |k| {
        let smuggled = std::cell::Cell::new(k.get(field, 0));
        k.when(smuggled.get().gt(0.0), || smuggled.set(smuggled.get() + 1.0));
        k.set(field, 0, smuggled.get());
    });
}

#[test]
#[should_panic(expected = "used outside its recording")]
fn a_value_kept_from_an_earlier_recording_is_refused() {
    let (field, mut kept) = (Layout::new(0).reals("value", 2), None);
    Stage::recorded("first", |k| kept = Some(k.get(field, 0)));
    Stage::recorded("second", |k| k.set(field, 0, k.get(field, 1) + kept.unwrap()));
}

#[test]
fn an_outer_recordings_array_is_refused_and_that_recording_goes_on() {
    let field = Layout::new(0).reals("value", 1);
    Stage::recorded("outer", |outer| {
        let array = outer.array::<f64, 64>(outer.get(field, 0));
        let nested = || {
            Stage::recorded("inner", |k| {
                let value = k.get(field, 0);
                array.set(63, value + value);
            });
        };
        assert!(catch_unwind(AssertUnwindSafe(nested)).is_err());
        outer.set(field, 0, array.get(63));
    });
}
