//! The flags that say how a picture is taken.

use clap::ValueEnum;
use rollcage_render::Quality;

/// The azimuth and the elevation, in degrees, of a three-quarter view from the front right.
pub(super) const THREE_QUARTER: [f64; 2] = [-50.0, 22.0];
/// High enough to look over the obstacles around a robot.
pub(super) const OVERLOOKING: [f64; 2] = [-50.0, 40.0];
/// From straight above, with north up.
pub(super) const TOP_DOWN: [f64; 2] = [-90.0, 90.0];

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "View")]
pub(crate) struct View {
    /// The width and height of a picture, in pixels, such as 1920x1080
    #[arg(long, value_name = "WxH", value_parser = size)]
    pub(crate) size: Option<[u32; 2]>,
    /// Look through a camera of the model or of the scenario
    #[arg(long, value_name = "NAME", conflicts_with_all = ["azimuth", "elevation", "zoom", "focus"])]
    pub(crate) camera: Option<String>,
    /// Where the camera stands, in degrees anticlockwise from the x axis [default: -50; on a map, -90]
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true, value_parser = within(-360.0, 360.0))]
    pub(crate) azimuth: Option<f64>,
    /// How far it is above the level, in degrees [default: 22; with a lidar, 40; on a map, 90]
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true, value_parser = within(-90.0, 90.0))]
    pub(crate) elevation: Option<f64>,
    /// Come this many times nearer
    #[arg(long, value_name = "FACTOR", value_parser = within(0.001, 1000.0))]
    pub(crate) zoom: Option<f64>,
    /// What to frame: `scene`, `robot`, or a body with all that it carries [default: scene; in a film or on a map, robot]
    #[arg(long, value_name = "WHAT")]
    pub(crate) focus: Option<String>,
    /// The geom groups to show; collision shapes are often in 3 [default: 0,1,2]
    #[arg(long, value_name = "N,..", value_delimiter = ',')]
    pub(crate) groups: Option<Vec<i32>>,
    /// How much care the light gets [default: best; in a film, good]
    #[arg(long)]
    pub(crate) quality: Option<Care>,
    /// Add nothing to the scene: no studio floor or light, no marks and no inset
    #[arg(long)]
    pub(crate) bare: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Care {
    /// One ray a pixel, and no shadows
    Draft,
    /// Smooth edges and hard shadows
    Good,
    /// Also soft shadows, occlusion and reflections
    Best,
}

impl From<Care> for Quality {
    fn from(care: Care) -> Self {
        match care {
            Care::Draft => Self::default(),
            Care::Good => Self { samples: 4, shadows: true, effects: false },
            Care::Best => Self::BEST,
        }
    }
}

fn size(text: &str) -> Result<[u32; 2], String> {
    let side = |side: &str| side.trim().parse().ok().filter(|pixels| *pixels > 0);
    let sides =
        text.split_once(['x', 'X', '×', ',']).and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides.ok_or(format!("give a width and a height from 1 to {}, as in 1280x720", u32::MAX))
}

fn within(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or(format!("give a number from {least} to {most}"))
    }
}

impl View {
    /// The flags that were given.
    pub(crate) fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("--size", self.size.is_some()),
            ("--camera", self.camera.is_some()),
            ("--azimuth", self.azimuth.is_some()),
            ("--elevation", self.elevation.is_some()),
            ("--zoom", self.zoom.is_some()),
            ("--focus", self.focus.is_some()),
            ("--groups", self.groups.is_some()),
            ("--quality", self.quality.is_some()),
            ("--bare", self.bare),
        ];
        flags.into_iter().filter_map(|(flag, given)| given.then_some(flag))
    }

    /// The azimuth and the elevation, in rad. `usual` is in degrees.
    pub(super) fn direction(&self, usual: [f64; 2]) -> [f64; 2] {
        [self.azimuth.unwrap_or(usual[0]), self.elevation.unwrap_or(usual[1])].map(f64::to_radians)
    }
}
