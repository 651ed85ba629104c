//! Making what scores a scenario's `image_rewards`: loading SigLIP, or training a classifier.

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rollcage_contract::Image;
use rollcage_dataset::{Dataset, Kind};
use rollcage_policies::{Classifier, Examples, ImageReward, Precision, Scorer, Siglip, camera_feature};

use super::{Devices, tell};
use crate::Scenario;
use crate::scenario::{ClassifierConfig, ImageRewardConfig};

const DEFAULT_MODEL: &str = "google/siglip-base-patch16-224";
const DEFAULT_LABEL: &str = "next.reward";
/// One episode in so many is kept out of a classifier's training, to test it.
const HELD_OUT: usize = 5;

pub(super) fn make(scenario: &Scenario, devices: &Devices) -> Result<Vec<ImageReward>> {
    let make = |name: &str, config: &ImageRewardConfig| {
        let image = config.image(scenario.model().contract()).into_diagnostic()?;
        let scorer: Box<dyn Scorer> = match &config.classifier {
            Some(own) => Box::new(
                devices
                    .networks
                    .install(|| classifier((name, own), image, scenario.settings.seed, devices))?,
            ),
            None => {
                let sentences: Vec<&str> =
                    config.goal.iter().chain(&config.contrast).map(String::as_str).collect();
                let (model, precision) = (
                    config.model.as_deref().unwrap_or(DEFAULT_MODEL),
                    config.precision.unwrap_or(Precision::F32),
                );
                Box::new(
                    Siglip::load(model, &sentences, precision, [&devices.worlds, &devices.networks])
                        .into_diagnostic()?,
                )
            }
        };
        Ok::<_, miette::Report>(ImageReward::new(scorer, &image.name, config.weight, config.every))
    };
    let all = scenario.settings.image_rewards.iter().flatten();
    all.map(|(name, config)| {
        make(name, config).wrap_err_with(|| format!("cannot make `image_rewards.{name}`"))
    })
    .collect()
}

fn classifier(
    (name, config): (&str, &ClassifierConfig),
    image: &Image,
    seed: u64,
    devices: &Devices,
) -> Result<Classifier> {
    let [taught, held_out] = examples(config, image)?;
    let mut classifier =
        Classifier::train(&taught, config.steps, seed, &devices.networks).into_diagnostic()?;
    let (hits, counts) = (classifier.hits(&held_out).into_diagnostic()?, held_out.counts());
    tell(&format!(
        "The classifier `{name}` learned from {} frames. In other episodes it knows {} of {} successes, and {} of {} other frames.",
        taught.counts().iter().sum::<usize>(),
        hits[1],
        counts[1],
        hits[0],
        counts[0],
    ));
    Ok(classifier)
}

/// Those to learn from, and those that are held out.
fn examples(config: &ClassifierConfig, image: &Image) -> Result<[Examples; 2]> {
    let dataset = Dataset::open(&config.path).into_diagnostic()?;
    let feature = config.feature.clone().unwrap_or_else(|| camera_feature(&image.name));
    let label = config.last.is_none().then(|| config.label.as_deref().unwrap_or(DEFAULT_LABEL));
    let named = |fits: &dyn Fn(&Kind) -> bool| -> Vec<&str> {
        dataset.features().iter().filter(|known| fits(&known.kind)).map(|known| known.name.as_str()).collect()
    };
    let (folder, colours) =
        (config.path.display(), named(&|kind| matches!(kind, Kind::Image { shape: [_, _, 3] })));
    if !colours.contains(&feature.as_str()) {
        bail!(
            help = format!("give its `feature`; it has: {}", colours.join(", ")),
            "the dataset {folder} has no colour image `{feature}`"
        );
    }
    if let Some(label) =
        label.filter(|label| !named(&|kind| matches!(kind, Kind::Numbers { size: 1, .. })).contains(label))
    {
        bail!(
            help = "give its `label`, or `last` if each episode ends in success",
            "the dataset {folder} has no number `{label}`"
        );
    }
    let (numbers, images) = (Vec::from_iter(label), [(feature.as_str(), [image.shape[0], image.shape[1]])]);
    dataset.require(&[&numbers[..], &[feature.as_str()]].concat()).into_diagnostic()?;
    let (mut read, mut examples) =
        (dataset.reader(&numbers, &images).into_diagnostic()?, <[Examples; 2]>::default());
    for index in 0..dataset.episodes() {
        let (episode, examples) =
            (read(index).into_diagnostic()?, &mut examples[usize::from(index % HELD_OUT == HELD_OUT - 1)]);
        for (frame, bytes) in episode.images[&feature].chunks(image.shape.iter().product()).enumerate() {
            let is_success = match label {
                Some(label) => episode.numbers[label][frame] > 0.5,
                None => episode.length - frame <= config.last.unwrap_or(0),
            };
            examples.push(bytes, image.shape, is_success).into_diagnostic()?;
        }
    }
    Ok(examples)
}
