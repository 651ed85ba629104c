//! Pitfall C5: stepping allocates nothing, so memory stays flat however many episodes pass.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rollcage::Scenario;
use rollcage::contract::{Start, VecEnv};
use rollcage::envs::{Task, Terms};
use rollcage::kernels::Device;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator. The counter needs no memory and has no destructor, so
// counting can neither allocate nor unwind.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller promises a layout whose size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller promises that `alloc`, and so `System`, gave this memory for this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_hundred_thousand_resets_allocate_nothing() {
    assert_allocates_nothing("quadrotor-rates", &[], 1000);
}

#[test]
fn an_articulated_task_allocates_nothing() {
    assert_allocates_nothing("quadruped-stand", &[], 40);
}

#[test]
fn cameras_and_lidars_allocate_nothing() {
    let sensors = [
        "cameras.nose={ body = 'base', resolution = [8, 6], outputs = ['color', 'depth'], rate = 25 }",
        "lidars.ring={ beams = 12, pool = 3, elevations = [-0.5], noise = 0.01 }",
        "observations.actor.ring.expr=lidars.ring",
        "policy.vision.actor=[]",
    ];
    assert_allocates_nothing("quadrotor-rates", &sensors, 40);
}

#[test]
fn cars_in_traffic_allocate_nothing() {
    let town = ["map.source=town:0", "simulation.control_rate=50", "robot.count=2"];
    assert_allocates_nothing("drive-town", &town, 20);
}

/// Takes 200 steps in episodes of two.
fn assert_allocates_nothing(name: &str, overrides: &[&str], worlds: usize) {
    let scenario =
        Scenario::load(name, &[&["episode.duration=0.04"], overrides].concat(), &Terms::default()).unwrap();
    let device = Device::cpu(1).unwrap();
    device.install(|| {
        let mut task = Task::new(scenario.model(), &device, worlds, 0).unwrap();
        let (actions, mut step) = task.buffers().unwrap();
        task.reset(&vec![Start::Next; worlds], &mut step).unwrap();
        task.step(&actions, &mut step).unwrap();

        let before = ALLOCATIONS.get();
        (0..200).for_each(|_| task.step(&actions, &mut step).unwrap());
        assert!(before > 0 && ALLOCATIONS.get() == before);
        assert_eq!(
            task.save().unwrap().ints("episodes", &[task.columns(), 1]).unwrap(),
            vec![101; task.columns()]
        );
    });
}
