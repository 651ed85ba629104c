//! Bodies that rest, slide and are held, through the whole step in single precision.

use std::sync::Arc;

use rollcage_kernels::{Bind, Buffer, Layout, Program, Reals, Stage};
use rollcage_scene::Model;
use rollcage_scene::model::{Pose, Vector};

use super::mujoco::python;
use super::rig::single;
use super::scenes::{
    BOX, CAPSULE, CYLINDER, Ground, PLANE, Random, SOLIDS, SPHERE, field, mjcf, on_ground, parse,
};
use super::terrain::flats;
use crate::{Physics, Settings, State};

/// A block of worlds, which start as the model is drawn.
struct Worlds {
    state: State,
    buffer: Buffer,
    step: Program,
}

const WORLDS: usize = 16;

impl Worlds {
    fn new(model: &Model) -> Self {
        let (device, mut layout) = (single(), Layout::new(0));
        let physics = Physics::new(Arc::new(model.clone()), &Settings::default(), &mut layout).unwrap();
        let mut buffer = device.buffer(&layout, WORLDS).unwrap();
        let reset = Stage::recorded("reset", |k| physics.reset(k, &model.drawn));
        device.program(vec![reset]).unwrap().run(WORLDS, [Bind::Write(&mut buffer)]).unwrap();
        Self {
            state: physics.state().clone(),
            buffer,
            step: device.program(vec![physics.step(&device, 1)]).unwrap(),
        }
    }

    fn step(&mut self, times: usize) {
        (0..times).for_each(|_| self.step.run(WORLDS, [Bind::Write(&mut self.buffer)]).unwrap());
        assert_eq!(self.buffer.read(self.state.overflow).unwrap(), [0; WORLDS]);
    }

    fn get(&self, field: Reals) -> Vec<Vec<f64>> {
        self.buffer.read(field).unwrap().chunks(field.len()).map(<[f64]>::to_vec).collect()
    }

    fn change(&mut self, field: Reals, mut change: impl FnMut(usize, &mut [f64])) {
        let mut worlds = self.get(field);
        worlds.iter_mut().enumerate().for_each(|(world, values)| change(world, values));
        self.buffer.write(field, &worlds.concat()).unwrap();
    }
}

fn apart(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

fn body(geom: &str, height: f64, euler: &str) -> String {
    format!(
        r#"<body pos="0.013 0.007 {height}" euler="{euler}"><freejoint/><geom {geom}/><site name="all" size="1"/></body>"#
    )
}

#[test]
fn a_stack_of_five_cubes_stands_for_a_minute() {
    let cube = |level: u8| {
        format!(
            r#"<body pos="0 0 {}"><freejoint/><geom type="box" size="0.025 0.025 0.025"/></body>"#,
            0.025 + 0.05 * f64::from(level)
        )
    };
    let mut worlds =
        Worlds::new(&parse(&mjcf(&format!("<geom {PLANE}/>{}", (0..5).map(cube).collect::<String>()))));
    let mut random = Random::new(13);
    // Some are exactly aligned, some are turned and shifted, and half are far from the origin.
    worlds.change(worlds.state.qpos, |world, qpos| {
        for cube in qpos.chunks_mut(7) {
            let disorder = [0.0, 1e-4, 0.01, 0.1][world % 4];
            (cube[6], cube[3]) = random.between(-disorder, disorder).sin_cos();
            cube[..2]
                .fill_with(|| random.between(-0.003, 0.003) * disorder + if world < 8 { 0.0 } else { 5.0 });
        }
    });
    let start = worlds.get(worlds.state.qpos);
    worlds.step(30_000);
    for (world, (start, end)) in start.iter().zip(worlds.get(worlds.state.qpos)).enumerate() {
        let (drift, sag) = (apart(&start[28..30], &end[28..30]), start[30] - end[30]);
        // A stack that is off centre creeps, by soft friction, as it does in MuJoCo.
        assert!(
            drift < [2e-4, 2e-4, 3e-3, 4e-2][world % 4] && (0.0..3e-3).contains(&sag),
            "world {world} drifted {drift} m and sagged {sag} m"
        );
    }
}

#[test]
fn a_frictionless_ball_crosses_flat_ground_undisturbed() {
    for (number, grounds) in flats().iter().enumerate() {
        let mut model = on_ground(grounds, SPHERE);
        model.geoms.iter_mut().for_each(|geom| geom.surface.condim = 1);
        let mut worlds = Worlds::new(&model);
        // The first goes along the grid's lines, the fifth along its diagonals, and the ninth along the seam.
        let heading = |world: usize| {
            Vector::new(-1.0, 0.0, 0.0).lerp(&Vector::new(0.0, -1.0, 0.0), world as f64 / 8.0).normalize()
        };
        worlds.change(worlds.state.qpos, |world, qpos| {
            qpos[..3].copy_from_slice((Vector::z() * 0.06 - heading(world) * 0.5).as_slice())
        });
        worlds.step(300);
        let level = worlds.get(worlds.state.qpos);
        worlds.change(worlds.state.qvel, |world, qvel| qvel[..3].copy_from_slice(heading(world).as_slice()));
        for _ in 0..100 {
            worlds.step(5);
            for (world, (qpos, qvel)) in
                worlds.get(worlds.state.qpos).iter().zip(worlds.get(worlds.state.qvel)).enumerate()
            {
                let (swerve, hop) =
                    (apart(&qvel[..2], heading(world).as_slice()), (qpos[2] - level[world][2]).abs());
                assert!(
                    swerve < 1e-5 && hop < 2e-5,
                    "world {world} on ground {number}: {swerve} m/s and {hop} m"
                );
            }
        }
    }
}

#[test]
fn other_shapes_slide_level_over_flat_ground() {
    for (number, grounds) in flats().iter().enumerate() {
        for (solid, height, roll) in [(BOX, 0.04, 0.0), (CYLINDER, 0.05, 0.0), (CAPSULE, 0.04, 1.0)] {
            let mut model = on_ground(grounds, solid);
            model.geoms.iter_mut().for_each(|geom| geom.surface.condim = 1);
            let mut worlds = Worlds::new(&model);
            worlds.change(worlds.state.qpos, |world, qpos| {
                let turn = (Pose::rotation(Vector::z() * 0.2 * world as f64)
                    * Pose::rotation(Vector::x() * roll * std::f64::consts::FRAC_PI_2))
                .rotation;
                qpos.copy_from_slice(&[-0.3, 0.01 * world as f64, height, turn.w, turn.i, turn.j, turn.k]);
            });
            worlds.change(worlds.state.qvel, |_, qvel| qvel[0] = 1.0);
            worlds.step(300);
            for (qpos, qvel) in worlds.get(worlds.state.qpos).iter().zip(worlds.get(worlds.state.qvel)) {
                let is_steady = apart(&qvel[..2], &[1.0, 0.0]) < 1e-4 && (qpos[2] - height).abs() < 3e-4;
                assert!(is_steady, "{solid} on ground {number}: {qpos:?} at {qvel:?}");
            }
        }
    }
}

#[test]
fn bodies_that_are_dropped_on_rough_ground_or_buried_in_it_end_on_top() {
    let mut random = Random::new(14);
    let rough = field(33, |_| random.between(0.3, 0.33));
    for solid in [BOX, CAPSULE, SOLIDS[5]] {
        let mut worlds = Worlds::new(&on_ground(&[(Ground::Field(rough.clone()), Pose::identity())], solid));
        worlds.change(worlds.state.qpos, |world, qpos| {
            let turn = random.pose(0.0).rotation;
            qpos.copy_from_slice(&[
                0.01 * world as f64,
                0.0,
                0.26 + 0.02 * world as f64,
                turn.w,
                turn.i,
                turn.j,
                turn.k,
            ]);
        });
        worlds.step(2000);
        for (qpos, qvel) in worlds.get(worlds.state.qpos).iter().zip(worlds.get(worlds.state.qvel)) {
            assert!(
                (0.33..0.44).contains(&qpos[2])
                    && apart(&qvel[..3], &[0.0; 3]) < if solid == CAPSULE { 0.2 } else { 0.01 },
                "{solid}: {qpos:?} at {qvel:?}"
            );
        }
    }
}

#[test]
fn pads_hold_what_they_pinch() {
    let (pad, cube) = (r#"type="box" size="0.008 0.008 0.003""#, r#"type="box" size="0.02 0.02 0.02""#);
    for (finger, thickness) in
        [(pad, 0.003), (r#"type="cylinder" size="0.01 0.003""#, 0.003), (SOLIDS[6], 0.04)]
    {
        let side = |sign: f64| {
            let joint = format!(
                r#"<joint type="slide" axis="0 0 1" damping="20" stiffness="10" springref="{}"/>"#,
                -2.0 * sign
            );
            format!(
                r#"<body pos="{} 0 0" euler="0 90 0">{joint}<geom {finger} mass="0.1"/></body>"#,
                sign * (0.02 + thickness)
            )
        };
        let world =
            format!(r#"{}{}<body><freejoint/><geom {cube} mass="0.05"/></body>"#, side(1.0), side(-1.0));
        let text = mjcf(&world).replace(
            "<asset>",
            r#"<option cone="elliptic" impratio="100" integrator="implicitfast"/><asset>"#,
        );
        let mut worlds = Worlds::new(&parse(&text));
        worlds.change(worlds.state.qpos, |world, qpos| {
            qpos[3] = 0.0005 * world as f64;
            (qpos[6], qpos[5]) = (0.03 * world as f64).sin_cos();
        });
        worlds.step(200);
        let start = worlds.get(worlds.state.qpos);
        worlds.step(5000);
        for (start, end) in start.iter().zip(worlds.get(worlds.state.qpos)) {
            assert!(apart(&start[2..5], &end[2..5]) < 5e-4, "{finger}: from {start:?} to {end:?}");
        }
    }
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn bodies_rest_where_they_do_in_mujoco() {
    let (field, table) =
        (r#"type="hfield" hfield="ground""#, r#"type="box" size="0.4 0.3 0.04" pos="0 0 -0.04""#);
    let bases = [
        PLANE,
        field,
        table,
        r#"type="cylinder" size="0.3 0.04" pos="0 0 -0.04""#,
        r#"type="mesh" mesh="drum" pos="0 0 -0.04""#,
    ];
    let solids = [
        (BOX, 0.04, "0 0 25"),
        (CYLINDER, 0.05, "0 0 0"),
        (CAPSULE, 0.04, "90 70 0"),
        (SOLIDS[6], 0.04, "0 0 40"),
        (SPHERE, 0.06, "0 0 0"),
    ];
    let extras = r#"<sensor><touch site="all"/></sensor><asset><hfield name="ground" nrow="11" ncol="11" size="1 1 1 0.1"/>"#;
    let scene = |base: &str, (solid, height, euler): (&str, f64, &str)| {
        mjcf(&format!("<geom {base}/>{}", body(solid, height + 0.002, euler))).replace("<asset>", extras)
    };
    let mut scenes: Vec<_> = bases.iter().flat_map(|base| solids.map(|solid| scene(base, solid))).collect();
    scenes.extend([PLANE, table].map(|base| scene(base, (CYLINDER, 0.07, "90 70 0"))));
    // Where a ball lodges in this pit depends on which way the field's diagonals run.
    let pit = r#"nrow="3" ncol="3" size="0.3 0.3 0.1 0.1" elevation="1 1 1 1 0 0.6 1 0.8 1""#;
    scenes
        .push(scene(field, (SPHERE, 0.07, "0 0 0")).replace(r#"nrow="11" ncol="11" size="1 1 1 0.1""#, pit));

    let answers: Vec<Vec<f64>> =
        python("rest.py", &scenes.iter().map(|text| serde_json::json!([text, 1500])).collect());
    let mut faults = Vec::new();
    for (text, theirs) in scenes.iter().zip(answers) {
        let mut worlds = Worlds::new(&parse(text));
        worlds.step(1500);
        let (qpos, force) =
            (worlds.get(worlds.state.qpos).remove(0), worlds.get(worlds.state.readings)[0][0]);
        let (shift, share) = (apart(&qpos[..3], &theirs), force / theirs[7] - 1.0);
        if !(shift < 3e-4 && share.abs() < 0.02) {
            faults.push(format!(
                "{}: {qpos:?} and {force} N against {theirs:?}",
                &text[text.find("<worldbody>").unwrap()..]
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
