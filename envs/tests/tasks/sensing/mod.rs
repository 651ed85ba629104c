//! Tasks with cameras, lidars and height scans.

mod cameras;
mod episodes;
mod looks;
mod refusals;
mod scans;

use rollcage_contract::VecEnv;
use rollcage_contract::settings::Invalid;
use rollcage_envs::{TaskModel, Terms};
use rollcage_kernels::Device;
use rollcage_sim::scene::Source;

use crate::support::{Rig, config};

/// A wall whose face is at x = 2.
const WALL: &str = r#"<geom name="wall" type="box" pos="2.1 0 0" size="0.1 50 50" rgba="0.2 0.4 0.8 1"/>"#;

/// A camera on the cart that measures to 0.1 mm.
const EYE: &str = r#"
    [cameras.eye]
    body = "base"
    resolution = [5, 3]
    outputs = ["depth"]
    depth_bytes = 2
    far = 6.5535
    sees_robot = false
"#;

/// The cart drifts along x at 0.1 m a step.
const DRIFT: &str = "start.keyframe = 'drifting'";

/// A red PNG of one pixel.
const RED: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\
    \0\0\0\x0cIDATx\x9cc\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\0\0\0\0IEND\xaeB`\x82";

/// A weightless cart at the origin among `things`, which it cannot touch. A control step is 0.1 s and ten of physics.
fn model(things: &str, layers: &[&str]) -> Result<TaskModel, Invalid> {
    let file = format!(
        r#"<mujoco><option gravity="0 0 0" timestep="0.01"><flag contact="disable"/></option>
        <asset><hfield name="ramp" nrow="3" ncol="3" size="2 2 1 0.1" elevation="0 0.5 1 0 0.5 1 0 0.5 1"/></asset>
        <worldbody><light name="lamp" directional="true" dir="1 0 -1" diffuse="0.4 0.4 0.4"/>
          <body name="cart"><freejoint/><geom name="hull" size="0.05" pos="-0.3 0 0"/>
            <site name="left" pos="0 0.5 0" euler="0 0 90"/>
            <camera name="own" fovy="60" xyaxes="0 -1 0 0 0 1"/>
            <body name="finger" pos="0.06 0 0"><geom name="tip" size="0.04" group="4"/></body></body>
          <body name="wheel" pos="0 0 -90"><joint name="axle"/><geom size="0.1"/></body>{things}</worldbody>
        <actuator><motor joint="axle" ctrlrange="-1 1"/></actuator>
        <keyframe><key name="drifting" qvel="1 0 0 0 0 0 0"/></keyframe></mujoco>"#
    );
    let files = [("room.xml", file.as_bytes()), ("red.png", RED), ("cut.png", &RED[..40])];
    let source = Source::memory(files.map(|(path, content)| (path, content.to_vec())));
    let config = config("robot.file = 'room.xml'\nsimulation.substeps = 10", layers)?;
    TaskModel::with_shelves(&config, &Terms::default(), &[source.into()])
}

fn rig(things: &str, worlds: usize, layers: &[&str]) -> Rig {
    Rig::of(model(things, layers).unwrap(), &Device::cpu(2).unwrap(), worlds)
}

impl Rig {
    fn wait(&mut self, steps: usize) {
        self.hold(&self.neutral(), steps);
    }

    /// Each world's bytes of an image, or of the `last` one of a truncated episode.
    fn bytes(&self, name: &str, last: bool) -> Vec<Vec<u8>> {
        let images = &self.task.contract().images;
        let at = images.iter().position(|image| image.name == name).unwrap();
        let field = self.task.layout().image_fields(at)[usize::from(last)];
        let world = |words: &[i32]| {
            words.iter().flat_map(|word| word.to_le_bytes()).take(images[at].shape.iter().product()).collect()
        };
        self.out.images[at].read(field).unwrap().chunks(field.len()).map(world).collect()
    }

    fn image(&self, name: &str) -> Vec<Vec<u8>> {
        self.bytes(name, false)
    }

    /// What the middle pixel of [`EYE`] reads in each world, in m.
    fn ahead(&self, last: bool) -> Vec<f64> {
        self.bytes("eye.depth", last).iter().map(|image| metres(image)[7]).collect()
    }
}

/// The distances in an image like that of [`EYE`].
fn metres(image: &[u8]) -> Vec<f64> {
    image.chunks(2).map(|pixel| f64::from(u16::from_be_bytes([pixel[0], pixel[1]])) * 1e-4).collect()
}
