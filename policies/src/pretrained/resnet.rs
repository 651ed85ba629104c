//! The layers of a ResNet, from timm's or transformers' description of it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Caused;
use super::config::{Pixels, require, settings};
use super::source::Source;

/// timm's architectures: the name, whether the blocks are bottlenecks, and how many each stage has.
const TIMM: [(&str, bool, [usize; 4]); 5] = [
    ("resnet18", false, [2, 2, 2, 2]),
    ("resnet34", false, [3, 4, 6, 3]),
    ("resnet50", true, [3, 4, 6, 3]),
    ("resnet101", true, [3, 4, 23, 3]),
    ("resnet152", true, [3, 8, 36, 3]),
];
/// Those of timm's `model_args` that leave the features as they are. Three channels are required.
const HARMLESS: [&str; 6] =
    ["in_chans", "num_classes", "global_pool", "drop_rate", "drop_path_rate", "drop_block_rate"];
/// A bottleneck's outside has this many times the channels of its inside.
const EXPANSION: usize = 4;
const MOST_BLOCKS: usize = 1000;

pub(super) struct ResNet {
    pub(super) pixels: Pixels,
    pub(super) stem: Layer,
    pub(super) stages: Vec<Vec<Block>>,
}

pub(super) struct Block {
    pub(super) layers: Vec<Layer>,
    pub(super) shortcut: Option<Layer>,
}

/// A convolution and its batch norm.
pub(super) struct Layer {
    /// The convolution's name, and the norm's.
    pub(super) names: [String; 2],
    /// How many channels go in, and how many come out.
    pub(super) channels: [usize; 2],
    pub(super) kernel: usize,
    pub(super) stride: usize,
}

/// The sizes, under transformers' keys.
#[derive(Deserialize)]
struct Sizes {
    embedding_size: usize,
    hidden_sizes: Vec<usize>,
    depths: Vec<usize>,
    layer_type: BlockKind,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum BlockKind {
    Basic,
    Bottleneck,
}

/// A layer's place: the stem, or a stage, a block and a layer, which is `None` for the shortcut.
type Place = Option<(usize, usize, Option<usize>)>;

fn timm_names(place: Place) -> [String; 2] {
    let Some((stage, block, layer)) = place else { return ["conv1", "bn1"].map(str::to_owned) };
    let parts = match layer {
        Some(layer) => ["conv", "bn"].map(|kind| format!("{kind}{}", layer + 1)),
        None => [0, 1].map(|number| format!("downsample.{number}")),
    };
    parts.map(|part| format!("layer{}.{block}.{part}", stage + 1))
}

fn transformers_names(place: Place) -> [String; 2] {
    let start = match place {
        None => "embedder.embedder".to_owned(),
        Some((stage, block, Some(layer))) => format!("encoder.stages.{stage}.layers.{block}.layer.{layer}"),
        Some((stage, block, None)) => format!("encoder.stages.{stage}.layers.{block}.shortcut"),
    };
    ["convolution", "normalization"].map(|part| format!("{start}.{part}"))
}

impl ResNet {
    pub(super) fn describe(source: &Source) -> Caused<Self> {
        let config: Value = source.json("config.json")?;
        let kind = config["architecture"].as_str().or(config["model_type"].as_str());
        match (kind, TIMM.iter().find(|known| Some(known.0) == kind)) {
            (_, Some((_, is_bottleneck, depths))) => Self::of_timm(&config, *is_bottleneck, depths),
            (Some("resnet"), _) => Self::of_transformers(&config, source),
            (Some(kind), _) => Err(format!(
                "its architecture is `{kind}`; an image model is timm's {}, or transformers' resnet",
                TIMM.map(|known| known.0).join(", ")
            )),
            (None, _) => Err("its `config.json` names no `architecture` or `model_type`".to_owned()),
        }
    }

    fn of_timm(config: &Value, is_bottleneck: bool, depths: &[usize]) -> Caused<Self> {
        #[derive(Deserialize)]
        struct Config {
            pretrained_cfg: Training,
        }
        #[derive(Deserialize)]
        struct Training {
            mean: [f64; 3],
            std: [f64; 3],
        }
        let arguments = &config["model_args"];
        require(arguments, "in_chans", json!(3))?;
        let mut keys = arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
        if let Some(key) = keys.find(|key| !HARMLESS.contains(&key.as_str())) {
            return Err(format!("its `model_args` set `{key}`, which is not supported"));
        }
        let Config { pretrained_cfg: Training { mean, std } } = settings(config)?;
        let (layer_type, first) =
            if is_bottleneck { (BlockKind::Bottleneck, 64 * EXPANSION) } else { (BlockKind::Basic, 64) };
        let hidden_sizes = (0..depths.len()).map(|stage| first << stage).collect();
        Self::new(
            &Sizes { embedding_size: 64, hidden_sizes, depths: depths.to_vec(), layer_type },
            timm_names,
            Pixels::new(mean, std)?,
        )
    }

    fn of_transformers(config: &Value, source: &Source) -> Caused<Self> {
        require(config, "hidden_act", json!("relu"))?;
        require(config, "num_channels", json!(3))?;
        require(config, "downsample_in_first_stage", json!(false))?;
        require(config, "downsample_in_bottleneck", json!(false))?;
        let pixels = Pixels::of_preprocessor(&source.json("preprocessor_config.json")?)?;
        Self::new(&settings(config)?, transformers_names, pixels)
    }

    fn new(sizes: &Sizes, names: fn(Place) -> [String; 2], pixels: Pixels) -> Caused<Self> {
        let Sizes { embedding_size, hidden_sizes, depths, layer_type } = sizes;
        if depths.is_empty()
            || depths.len() != hidden_sizes.len()
            || !depths.iter().all(|depth| (1..=MOST_BLOCKS).contains(depth))
        {
            return Err(format!(
                "its `depths` must give 1 to {MOST_BLOCKS} blocks for each of its `hidden_sizes`"
            ));
        }
        let block = |stage: usize, block: usize| {
            let outer = hidden_sizes[stage];
            let (before, stride) = match (stage, block) {
                (0, 0) => (*embedding_size, 1),
                (_, 0) => (hidden_sizes[stage - 1], 2),
                _ => (outer, 1),
            };
            let layer = |number, channels, kernel, stride| Layer {
                names: names(Some((stage, block, number))),
                channels,
                kernel,
                stride,
            };
            let inner = outer / EXPANSION;
            let layers = match layer_type {
                BlockKind::Basic => {
                    vec![layer(Some(0), [before, outer], 3, stride), layer(Some(1), [outer, outer], 3, 1)]
                }
                BlockKind::Bottleneck => vec![
                    layer(Some(0), [before, inner], 1, 1),
                    layer(Some(1), [inner, inner], 3, stride),
                    layer(Some(2), [inner, outer], 1, 1),
                ],
            };
            Block {
                layers,
                shortcut: (before != outer || stride != 1).then(|| layer(None, [before, outer], 1, stride)),
            }
        };
        let stage =
            |(stage, depth): (usize, &usize)| (0..*depth).map(|number| block(stage, number)).collect();
        let stem = Layer { names: names(None), channels: [3, *embedding_size], kernel: 7, stride: 2 };
        Ok(Self { pixels, stem, stages: depths.iter().enumerate().map(stage).collect() })
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = &Layer> {
        let blocks = self.stages.iter().flatten();
        std::iter::once(&self.stem).chain(blocks.flat_map(|block| block.layers.iter().chain(&block.shortcut)))
    }
}
