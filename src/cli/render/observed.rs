//! `render --observed`: the very bytes that the policy gets.

use clap::ValueEnum;
use image::RgbImage;
use miette::{Result, bail, miette};
use rollcage_contract::Image;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::Device;
use serde_json::Value;

use super::Arguments;
use crate::advice::refusal;
use crate::pictures::{Moment, canvas};

/// The policy's images are enlarged until the sheet is at most this wide.
const OBSERVED_WIDTH: u32 = 1024;

impl Arguments {
    /// Each world's images side by side.
    pub(super) fn observations(
        &self,
        images: &[Image],
        moments: impl FnOnce() -> Result<Vec<Moment>>,
        host: &Device,
        json: &mut Value,
    ) -> Result<RgbImage> {
        if let Some(flag) = self.view.given().find(|flag| *flag != "--camera") {
            return Err(miette!(
                help = "--scale enlarges its images",
                "{flag} would do nothing with --observed"
            ));
        }
        if images.is_empty() {
            bail!("--observed: the scenario has no `[cameras.NAME]` table, so its policy gets no image");
        }
        let show = self.show.and_then(|show| show.to_possible_value());
        let asked = [self.view.camera.as_deref(), show.as_ref().map(|show| show.get_name())];
        let is_asked = |at: &usize| {
            let (camera, kind) = images[*at].name.rsplit_once('.').unwrap_or_default();
            asked.iter().zip([camera, kind]).all(|(asked, own)| asked.is_none_or(|asked| asked == own))
        };
        let chosen: Vec<usize> = (0..images.len()).filter(is_asked).collect();
        let longest = |axis: usize| chosen.iter().map(|at| images[*at].shape[axis] as u64).max();
        let (Some(height), Some(width)) = (longest(0), longest(1)) else {
            let (name, known) =
                (asked.map(|part| part.unwrap_or("*")).join("."), images.iter().map(|image| &image.name));
            return Err(refusal(Invalid::unknown("--observed", "image", &name, known)));
        };

        let count = chosen.len() * self.worlds as usize;
        let columns = canvas::columns(count).next_multiple_of(chosen.len());
        let scale = self.scale.unwrap_or((OBSERVED_WIDTH / (columns as u32 * width as u32)).max(1));
        canvas::check_room(host, [width, height].map(|side| side * u64::from(scale)), count)?;
        (json["scale"], json["images"]) =
            (scale.into(), chosen.iter().map(|at| images[*at].name.as_str()).collect());
        let moments = moments()?;
        let all = moments
            .iter()
            .flat_map(|moment| chosen.iter().map(|at| canvas::enlarged(&moment.observed[*at], scale)));
        Ok(canvas::sheet(all.collect(), columns))
    }
}
