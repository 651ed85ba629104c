//! A sheet with a picture of each world: its colours, its depths or its segments.

use std::collections::BTreeSet;

use image::RgbImage;
use miette::{Result, bail};
use rollcage_kernels::Device;
use serde_json::{Value, json};

use super::{Arguments, Show};
use crate::cli::warn;
use crate::pictures::{Moment, Purpose, Set, Shoot, canvas, false_color};

/// The usual size of one picture, and about that of a sheet, in pixels.
const ALONE: [u32; 2] = [1280, 800];
const SHEET: [u32; 2] = [1600, 1000];
/// The usual pictures of a large sheet are no narrower than this.
const LEAST_WIDTH: u32 = 96;

impl Arguments {
    pub(super) fn shoot<'a>(&'a self, set: &'a Set<'a>, host: &Device) -> Result<Shoot<'a>> {
        set.scenery.warnings.iter().for_each(warn);
        let purpose =
            if self.show.is_none_or(|show| show == Show::Color) { Purpose::Color } else { Purpose::Shapes };
        if purpose == Purpose::Shapes && self.view.quality.is_some() {
            bail!("--quality would do nothing without colour");
        }
        let width = (SHEET[0] / canvas::columns(self.worlds as usize) as u32).max(LEAST_WIDTH);
        let usual = if self.worlds == 1 { ALONE } else { [width, width * SHEET[1] / SHEET[0]] };
        let shoot = Shoot::new(set, &self.view, purpose, usual)?;
        canvas::check_room(host, shoot.size.map(u64::from), self.worlds as usize)?;
        Ok(shoot)
    }

    pub(super) fn picture(
        &self,
        set: &Set<'_>,
        mut shoot: Shoot<'_>,
        moments: &[Moment],
        device: &Device,
        json: &mut Value,
    ) -> Result<RgbImage> {
        shoot.prepare(device, moments)?;
        let images = match self.show.unwrap_or(Show::Color) {
            Show::Color => shoot.colors(moments)?,
            Show::Depth => {
                let pictures = shoot.shapes(moments)?;
                let range = false_color::depth_range(&pictures);
                json["depth_range"] = json!(range);
                pictures.iter().map(|picture| false_color::depth(picture, range)).collect()
            }
            Show::Segmentation => {
                let pictures = shoot.shapes(moments)?;
                let seen = pictures.iter().flat_map(|picture| picture.segmentation.chunk_by(i32::eq));
                let seen: BTreeSet<i32> = seen.map(|run| run[0]).filter(|visual| *visual >= 0).collect();
                let entry = |at: i32| {
                    let visual = &set.scenery.visuals[at as usize];
                    json!({ "name": visual.name, "geom": visual.geom, "color": false_color::segment_color(at) })
                };
                json["segments"] = seen.into_iter().map(entry).collect();
                pictures.iter().map(false_color::segmentation).collect()
            }
        };
        Ok(canvas::sheet(images, canvas::columns(moments.len())))
    }
}
