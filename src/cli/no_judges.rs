//! What stands for `judges` in a build without libtorch, where training refuses `image_rewards`.

use miette::Result;
use rollcage_policies::ImageReward;

use super::Devices;
use crate::Scenario;

pub(super) fn make(scenario: &Scenario, _: &Devices) -> Result<Vec<ImageReward>> {
    super::torch::require(scenario.settings.image_rewards.is_some()).map(|()| Vec::new())
}
