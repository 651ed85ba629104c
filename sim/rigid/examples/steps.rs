//! Times a model's steps on one thread: `steps MODEL [WORLDS] [STEPS] [AMPLITUDE]`.

use std::sync::Arc;
use std::time::Instant;

use rollcage_kernels::{Bind, Device, Layout, Stage};
use rollcage_rigid::{Physics, Settings};
use rollcage_scene::{Import, Scene};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let number = |place: usize, usual: f64| arguments.get(place).map_or(Ok(usual), |text| text.parse());
    let (worlds, steps, amplitude) =
        (number(2, 128.0)? as usize, number(3, 1000.0)? as usize, number(4, 0.3)?);
    let hold: usize = std::env::var("HOLD").map_or(Ok(10), |text| text.parse())?;
    let started = Instant::now();
    let model =
        Arc::new(Scene::load(arguments[1].as_ref() as &std::path::Path, &Import::default())?.compile()?);
    let loaded = started.elapsed();
    let (mut layout, device) = (Layout::new(0), Device::cpu(1)?);
    let physics = Physics::new(Arc::clone(&model), &Settings::default(), &mut layout)?;
    let mut program = device.program(vec![physics.step(&device, hold)])?;
    println!("load {loaded:?}, ready {:?}", started.elapsed());
    let (key, state) = (model.keyframes.first().unwrap_or(&model.drawn), physics.state());
    let mut buffer = device.buffer(&layout, worlds)?;
    device
        .program(vec![Stage::recorded("reset", |k| physics.reset(k, key))])?
        .run(worlds, [Bind::Write(&mut buffer)])?;

    let script: Vec<Vec<f64>> = std::env::var("SCRIPT")
        .map_or(Ok(String::new()), std::fs::read_to_string)?
        .lines()
        .map(|line| line.split(',').map(|value| value.parse().unwrap()).collect())
        .collect();
    let (mut seed, mut seconds, mut sums) = (1u64, 0.0, [0.0; 4]);
    for round in 0..steps / hold {
        let home = script.get(round * hold).unwrap_or(&key.ctrl);
        if round * hold % 10 == 0 {
            let controls = home.iter().cycle().take(worlds * home.len()).map(|home| {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                home + amplitude * ((seed >> 11) as f64 / (1u64 << 52) as f64 - 1.0)
            });
            buffer.write(state.ctrl, &controls.collect::<Vec<_>>())?;
        }
        let started = Instant::now();
        program.run(worlds, [Bind::Write(&mut buffer)])?;
        seconds += started.elapsed().as_secs_f64();
        for block in buffer.read(state.effort)?.chunks(32) {
            for kind in 0..2 {
                let values = block.iter().skip(kind).step_by(2);
                sums[2 * kind] += f64::from(values.clone().sum::<i32>()) / 16.0;
                sums[2 * kind + 1] += f64::from(*values.max().unwrap_or(&0));
            }
        }
    }
    let [contacts, most_contacts, iterations, most_iterations] =
        sums.map(|sum| sum / (steps / hold * worlds.div_ceil(16)) as f64);
    println!(
        "{:.0} steps/s, {:.1} µs a block; contacts {contacts:.1} (block's most {most_contacts:.1}); iterations {iterations:.2} (block's most {most_iterations:.2})",
        (worlds * steps) as f64 / seconds,
        seconds * 16e6 / (worlds * steps) as f64
    );
    println!(
        "finite: {}, overflow: {:?}",
        buffer.read(state.qpos)?.iter().all(|value| value.is_finite()),
        buffer.read(state.overflow)?.iter().max()
    );
    Ok(())
}
