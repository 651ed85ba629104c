//! Cars on maps.

mod agents;
mod devices;
mod perceiving;
mod refusals;
mod rules;
mod worlds;

use rollcage_contract::settings::Invalid;
use rollcage_contract::{Step, VecEnv};
use rollcage_envs::{TaskModel, Terms};
use rollcage_kernels::Device;

use crate::support::{Rig, config};

const SEDAN: &str = include_str!("../../../../examples/robots/sedan.toml");
const TOWN: &str = "map.source = 'town:0'\nroute.length = [300, 300]";

/// 2 km along x, with a lane of 4 m each way, a broken line between them, and a limit of 10 m/s.
const STRAIGHT: &str = r#"<OpenDRIVE><header revMajor="1" revMinor="6"/><road id="0" length="2000" junction="-1">
<type s="0" type="town"><speed max="10" unit="m/s"/></type>
<planView><geometry s="0" x="-1000" y="0" hdg="0" length="2000"><line/></geometry></planView><lanes><laneSection s="0">
<left><lane id="1" type="driving"><width sOffset="0" a="4"/></lane></left>
<center><lane id="0" type="none"><roadMark sOffset="0" type="broken"/></lane></center>
<right><lane id="-1" type="driving"><width sOffset="0" a="4"/></lane></right>
</laneSection></lanes></road></OpenDRIVE>"#;

fn model(layers: &[&str]) -> Result<TaskModel, Invalid> {
    TaskModel::new(&config(SEDAN, &[&[TOWN], layers].concat())?, &Terms::default())
}

fn in_town(worlds: usize, layers: &[&str]) -> Rig {
    Rig::of(model(layers).unwrap(), &Device::cpu(2).unwrap(), worlds)
}

/// One world on the straight road.
fn on_straight(layers: &[&str]) -> Rig {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("straight.xodr");
    std::fs::write(&path, STRAIGHT).unwrap();
    in_town(1, &[&[format!("map.source = {path:?}").as_str()], layers].concat())
}

impl Rig {
    /// Takes a step of the rule-based driver, after `change` has seen each column's action.
    fn drive(&mut self, change: impl Fn(usize, &mut [f64])) -> &Step {
        self.task.advise(&mut self.actions).unwrap();
        let field = self.task.layout().action;
        let mut all = self.actions.read(field).unwrap();
        all.chunks_mut(field.len()).enumerate().for_each(|(column, action)| change(column, action));
        self.actions.write(field, &all).unwrap();
        self.task.step(&self.actions, &mut self.out).unwrap();
        &self.out
    }

    /// Puts a car of the only world at an x, a y and a heading from the first car's, and lets a step pass.
    fn put_beside(&mut self, car: usize, [x, y, turn]: [f64; 3]) {
        let (at, heading) = (self.get("base.position"), self.get("car.heading")[0]);
        let (sine, cosine) = heading.sin_cos();
        self.put(car, "car.position", &[at[0] + x * cosine - y * sine, at[1] + x * sine + y * cosine, 0.0]);
        self.put(car, "car.heading", &[heading + turn]);
        self.hold(&[0.0, 0.0], 1);
    }
}
