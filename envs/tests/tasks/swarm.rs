use rollcage_contract::{Start, VecEnv};
use rollcage_kernels::Device;

use crate::support::{Rig, assert_near, model};

/// Four drones with no pillars.
const FEW: &str = "swarm = { count = 4, density = 0, radius = 0.05, grace = 0.01 }";

fn place(rig: &mut Rig, drones: [([f64; 3], [f64; 3]); 4]) {
    for (drone, (position, velocity)) in drones.into_iter().enumerate() {
        ["base.position", "swarm.previous"].into_iter().for_each(|name| rig.put(drone, name, &position));
        rig.put(drone, "base.velocity", &velocity);
    }
}

fn hover(rig: &mut Rig, steps: usize) {
    rig.hold(&rig.neutral(), steps);
}

fn pillars(rig: &Rig, count: usize) -> Vec<f64> {
    rig.task.save().unwrap().reals("swarm.pillars", &[rig.task.columns(), 2 * count]).unwrap()
}

#[test]
fn a_world_has_one_room_with_starts_and_goals_in_free_cells_of_their_own() {
    let (worlds, mut shared) = (100, 0);
    let rig = Rig::new(worlds, &["swarm.density = 0.4"]);
    let (all, places, clearances) =
        (pillars(&rig, 25), rig.get("[base.position, swarm.goal]"), rig.get("swarm.clearances"));
    let cell = |place: &[f64]| [0, 1].map(|axis| (2.0 * place[axis]).round() as i32);
    for world in 0..worlds {
        let (own, columns) = (&all[50 * world..][..50], (0..8).map(|drone| drone * worlds + world));
        let taken: Vec<_> = own.chunks(2).map(cell).collect();
        let distinct = |first: usize| {
            let cells =
                columns.clone().map(|column| cell(&places[6 * column + first..])).chain(taken.clone());
            cells.collect::<std::collections::BTreeSet<_>>().len() - 25
        };
        assert!(distinct(0) == 8 && [1, 8].contains(&distinct(3)), "{world}");
        for column in columns.clone() {
            let place = &places[6 * column..][..6];
            assert!(
                own == &all[50 * column..][..50] && [2, 5].iter().all(|at| (1.0..3.0).contains(&place[*at]))
            );
            let nearest = |at: usize| {
                let [x, y] = [place[0] + 0.1 * (at / 3) as f64 - 0.1, place[1] + 0.1 * (at % 3) as f64 - 0.1];
                own.chunks(2)
                    .map(|pillar| (pillar[0] - x).hypot(pillar[1] - y) - 0.3)
                    .fold(f64::MAX, f64::min)
            };
            assert_near(&clearances[9 * column..][..9], &(0..9).map(nearest).collect::<Vec<_>>(), 1e-5);
        }
        if distinct(3) == 1 {
            // The side of the largest free square about a point, in half cells.
            let room = |[x, y]: [i32; 2]| {
                let to_pillars =
                    taken.iter().map(|pillar| (pillar[0] - x).abs().max((pillar[1] - y).abs()) - 1);
                to_pillars.fold(8 - x.abs().max(y.abs()), i32::min)
            };
            let best = (-7..8).flat_map(|x| (-7..8).map(move |y| room([x, y]))).max();
            assert_eq!(Some(room(cell(&places[6 * world + 3..]))), best);
            shared += 1;
        }
    }
    assert!((35..65).contains(&shared) && all[..50] != all[50..100], "{shared}");
}

#[test]
fn a_drone_that_approaches_counts_as_nearer() {
    let mut rig = Rig::exact(&[FEW]);
    let (rest, coming) = ([0.0; 3], [0.0, -2.5, 0.0]);
    place(
        &mut rig,
        [
            ([0.0, 0.0, 2.0], rest),
            ([1.0, 0.0, 2.0], rest),
            ([0.0, 2.0, 2.0], coming),
            ([-0.15, 0.0, 2.0], rest),
        ],
    );
    hover(&mut rig, 1);
    let expected = [0.0, 1.975, 0.0, 0.0, -2.5, 0.0, -0.15, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25];
    assert_near(&rig.get("[swarm.neighbors, swarm.crowding]")[..13], &expected, 1e-6);
}

#[test]
fn a_collision_counts_once_for_both_and_the_wake_pushes_only_the_drone_beneath() {
    let (mut rig, rest) = (Rig::exact(&[FEW]), [0.0; 3]);
    place(
        &mut rig,
        [
            ([0.0, 0.0, 2.0], [3.0, 0.0, 0.0]),
            ([0.18, 0.0, 2.0], [-3.0, 0.0, 0.0]),
            ([2.0, 0.0, 2.0], rest),
            ([2.05, 0.0, 1.7], rest),
        ],
    );
    hover(&mut rig, 1);
    let (velocities, push) = (rig.get("base.velocity.z"), (7.0 - 10.0 * 0.3_f64.hypot(0.05)) * 6.0 / 17.0);
    assert_near(&velocities[..3], &[0.0; 3], 1e-7);
    assert_near(&[velocities[3] / 0.01], &[-push], 0.12);
    assert_eq!(rig.get("swarm.hit_drone"), [0.0; 4]);
    hover(&mut rig, 1);
    assert_eq!(rig.get("[swarm.hit_drone, swarm.collided]"), [1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    let after = rig.get("[base.velocity.x, norm(base.velocity), norm(base.angular_velocity) / pi]");
    assert!(
        after[0] < 0.0
            && after[3] > 0.0
            && (0.6..2.4).contains(&after[1])
            && (10.0..20.0).contains(&after[2]),
        "{after:?}"
    );
    hover(&mut rig, 1);
    assert_eq!(rig.get("[swarm.hit_drone, swarm.collided]")[..2], [0.0, 1.0]);
}

#[test]
fn pillars_and_the_room_turn_a_drone_back_and_early_contacts_are_forgiven() {
    let mut rig = Rig::exact(&[FEW, "swarm = { density = 0.016, grace = 0.5 }"]);
    let (pillar, goal) = (pillars(&rig, 1), rig.get("swarm.goal")[9..].to_vec());
    let at_goal = ([goal[0], goal[1], goal[2]], [0.0; 3]);
    place(
        &mut rig,
        [
            ([pillar[0] + 0.36, pillar[1], 5.0], [-2.0, 0.0, 0.0]),
            ([4.94, 0.0, 5.0], [2.0, 0.0, 0.0]),
            ([4.5, 4.5, 0.06], [0.0, 0.0, -2.0]),
            at_goal,
        ],
    );
    hover(&mut rig, 1);
    let flags = rig.get("[swarm.hit_pillar, swarm.hit_wall, swarm.on_floor]");
    assert_eq!(flags, [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
    let velocities = rig.get("base.velocity");
    assert!((0.4..1.6).contains(&velocities[0]));
    assert_near(&[velocities[3], velocities[8], rig.get("base.position.x")[1]], &[-1.0, 0.0, 4.95], 1e-6);
    hover(&mut rig, 4);
    assert_eq!(rig.get("[swarm.collided, swarm.arrived]"), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn a_drone_whose_episode_ends_waits_unseen_for_the_others() {
    let mut rig = Rig::exact(&[
        FEW,
        "swarm.neighbors = 3\nepisode.duration = 0.03\nterminations.high.expr = 'base.position.z > 8'",
    ]);
    rig.put(1, "base.position", &[0.0, 0.0, 9.0]);
    let mut states = Vec::new();
    for _ in 0..3 {
        hover(&mut rig, 1);
        states.push([
            rig.read(|layout| layout.terminated)[1],
            rig.read(|layout| layout.active)[1],
            rig.read(|layout| layout.truncated)[0],
        ]);
        assert_eq!(rig.get("swarm.neighbors[14]")[0] > 17.0, states.len() == 2);
    }
    assert_eq!(states, [[1.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 1.0, 1.0]]);
}

fn crowded_flight(device: &Device, worlds: usize) -> Vec<f64> {
    let busy = "swarm = { cells = 4, cell_size = 0.2, density = 0.5, pillar_radius = 0.1, heights = [1, 1.1] }\nstart.velocity_range = [2, 2, 0]\n\
                observations.actor.all.expr = '[swarm.goal, swarm.clearances, swarm.neighbors, swarm.hit_pillar]'";
    let mut rig = Rig::on(device, worlds, &[busy]);
    rig.task.reset(&vec![Start::Numbered(3); worlds], &mut rig.out).unwrap();
    hover(&mut rig, 20);
    assert!(rig.get("norm(base.angular_velocity)").iter().any(|rate| *rate > 1.0));
    rig.observation().chunks(28).step_by(worlds).flatten().copied().collect()
}

#[test]
fn an_episode_is_the_same_in_any_number_of_worlds() {
    let alone = crowded_flight(&Device::cpu(1).unwrap(), 1);
    assert_eq!(alone, crowded_flight(&Device::cpu(2).unwrap(), 37));
    assert_near(&alone, &crowded_flight(&Device::reference(1).unwrap(), 2), 1e-3);
}

#[test]
#[ignore = "needs software Vulkan; run by `cargo xtask test`"]
fn a_gpu_flies_it_alike() {
    assert_near(
        &crowded_flight(&Device::wgpu().unwrap(), 5),
        &crowded_flight(&Device::cpu(1).unwrap(), 1),
        1e-3,
    );
}

#[test]
fn what_cannot_be_honoured_is_refused_by_its_key() {
    for (layer, key) in [
        ("swarm = { count = 32, density = 0.6 }", "swarm.count"),
        ("swarm = { count = 2 }", "swarm.neighbors"),
        ("swarm.cells = 11", "swarm.cell_size"),
        ("swarm.heights = [3, 1]", "swarm.heights"),
        ("swarm = {}\nstart.position = [0, 0, 1]", "start.position"),
        ("feet.names = '*'", "feet"),
    ] {
        assert_eq!(model(&[layer]).err().unwrap().key, key);
    }
}
