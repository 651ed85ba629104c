//! SigLIP, which says how well a sentence fits an image.

use rollcage_kernels::{Device, Snapshot};
use serde::Deserialize;
use serde_json::{Value, json};
use tch::{Kind, Tensor};

use super::config::{Pixels, check_sizes, filled, require, settings};
use super::layers::{Entry, Weights, attend, each, split};
use super::source::Source;
use super::tensors::Tensors;
use super::tower::Tower;
use super::{Caused, load, tokenize, tokens};
use crate::engine::Placement;
use crate::torch::{open, resized};
use crate::{Error, Precision, Result, Scorer};

const VISION: &str = "vision_model";
const TEXT: &str = "text_model";
/// The width, the heads and the patch size where `config.json` gives none.
const USUAL: [usize; 3] = [768, 12, 16];
/// The images of one pass, on the CPU and on a GPU.
const BATCHES: [usize; 2] = [2, 256];
/// PIL's number for bicubic resampling.
const BICUBIC: u8 = 3;

#[derive(Deserialize)]
struct Words {
    vocab_size: usize,
    max_position_embeddings: usize,
    pad_token_id: i32,
}

/// All that its files hold.
struct Files {
    towers: [Tower; 2],
    words: Words,
    pixels: Pixels,
    tokenizer: String,
    entries: [Vec<Entry>; 2],
    tensors: [Snapshot; 2],
    logit: [f64; 2],
}

/// SigLIP's image encoder, and what it has made of some sentences.
pub struct Siglip {
    tower: Tower,
    pixels: Pixels,
    weights: Weights,
    /// Of unit length, a column each.
    sentences: Tensor,
    /// What a cosine is multiplied by in a logit, and what is added.
    logit: [f64; 2],
    device: Device,
    place: tch::Device,
}

impl Files {
    fn read(source: &Source) -> Caused<Self> {
        let (config, steps): (Value, Value) =
            (source.json("config.json")?, source.json("preprocessor_config.json")?);
        if config["model_type"] != "siglip" {
            return Err(format!(
                "its `model_type` is {}, and only \"siglip\" scores images",
                config["model_type"]
            ));
        }
        let towers =
            [Tower::new(&config["vision_config"], USUAL)?, Tower::new(&config["text_config"], USUAL)?];
        let side = towers[0].image_size;
        require(&steps, "size", json!({ "height": side, "width": side }))?;
        require(&steps, "resample", json!(BICUBIC))?;
        let pixels = Pixels::of_preprocessor(&steps)?;
        let defaults = json!({ "vocab_size": 32_000, "max_position_embeddings": 64, "pad_token_id": 1 });
        let words: Words = settings(&filled(&config["text_config"], defaults))?;
        check_sizes(1, &[words.vocab_size, words.max_position_embeddings])?;

        let entries = Self::entries(&towers, &words);
        let (tensors, logit) = Tensors::read(source, "", &["position_ids"], |file| {
            let tensors = [file.take_all(&entries[0])?, file.take_all(&entries[1])?];
            let mut number =
                |name| file.take(name, &[1]).map(|value| value.into_iter().map(f64::from).sum::<f64>());
            Ok((tensors, [number("logit_scale")?.exp(), number("logit_bias")?]))
        })?;
        let tokenizer = tokens::read(source, words.vocab_size, false)?;
        Ok(Self { towers, words, pixels, tokenizer, entries, tensors, logit })
    }

    fn entries([eye, reader]: &[Tower; 2], words: &Words) -> [Vec<Entry>; 2] {
        let (head, width) = (|part: &str| format!("{VISION}.head.{part}"), eye.hidden_size);
        let vision = [
            eye.vision_entries(VISION),
            vec![
                Entry::fine(head("probe"), &[1, 1, width]),
                Entry::fine(head("attention.in_proj_weight"), &[3 * width, width]),
                Entry::fine(head("attention.in_proj_bias"), &[3 * width]),
            ],
            Entry::linear(&head("attention.out_proj"), [width; 2], true),
            Entry::layer_norm(&head("layernorm"), width),
            eye.perceptron_entries(&head("mlp")),
        ];
        let table = |name: &str, count: usize| {
            Entry::fine(format!("{TEXT}.embeddings.{name}_embedding.weight"), &[count, reader.hidden_size])
        };
        let text = [
            vec![table("token", words.vocab_size), table("position", words.max_position_embeddings)],
            reader.encoder_entries(TEXT),
            Entry::layer_norm(&format!("{TEXT}.final_layer_norm"), reader.hidden_size),
            Entry::linear(&format!("{TEXT}.head"), [width, reader.hidden_size], true),
        ];
        [vision.concat(), text.concat()]
    }

    /// As in training, a sentence is padded to the full length, and the padding is attended to.
    fn embed(&self, sentences: &[&str]) -> Result<Tensor> {
        let (tower, length, mut numbers) = (&self.towers[1], self.words.max_position_embeddings, Vec::new());
        for sentence in sentences {
            let mut row = tokenize(&self.tokenizer, &[sentence])?.concat();
            if row.len() > length {
                let message =
                    format!("{sentence:?} has {} tokens, and the model reads at most {length}", row.len());
                return Err(Error::Unsupported(message));
            }
            row.resize(length, self.words.pad_token_id);
            numbers.extend(row);
        }
        let weights = Weights::fixed(&self.entries[1], &self.tensors[1], (tch::Device::Cpu, Kind::Float))?;
        let table = |name: &str| weights.get(&format!("{TEXT}.embeddings.{name}_embedding"), "weight");
        let numbers = Tensor::f_from_slice(&numbers)?.f_reshape([-1, length as i64])?;
        let tokens =
            Tensor::f_embedding(table("token"), &numbers, -1, false, false)?.f_add(table("position"))?;
        let last = tower.encode(&weights, TEXT, tokens)?.f_select(1, -1)?;
        let normal = weights.layer_norm(&format!("{TEXT}.final_layer_norm"), &last, tower.layer_norm_eps)?;
        unit(&weights.linear(&format!("{TEXT}.head"), &normal)?)
    }
}

fn unit(rows: &Tensor) -> Result<Tensor> {
    Ok(rows.f_div(&rows.f_norm_scalaropt_dim(2, [-1], true)?)?)
}

impl Siglip {
    /// Reads a folder, or else a model on Hugging Face. It runs on `worlds` if that is CUDA, and else on `cpu`.
    pub fn load(
        model: &str,
        sentences: &[&str],
        precision: Precision,
        [worlds, cpu]: [&Device; 2],
    ) -> Result<Self> {
        let (files, placement) = (load(model, Files::read)?, Placement::new(true, worlds, cpu));
        let placement = placement.with(None, Some(precision));
        let (place, kind) = (open(&placement.device)?, placement.precision().kind());
        Ok(Self {
            sentences: files.embed(sentences)?.f_to_device(place)?.f_transpose(0, 1)?,
            weights: Weights::fixed(&files.entries[0], &files.tensors[0], (place, kind))?,
            tower: files.towers[0].clone(),
            pixels: files.pixels,
            logit: files.logit,
            device: placement.device,
            place,
        })
    }

    /// For each of the colour images, one after another in `bytes`, each sentence's logit.
    pub(super) fn logits(&mut self, bytes: &[u8], shape: [usize; 3]) -> Result<Vec<f64>> {
        let Self { tower, pixels: Pixels { mean, deviation }, place, .. } = &*self;
        let batches = bytes.chunks(BATCHES[usize::from(place.is_cuda())] * shape.iter().product::<usize>());
        let jobs =
            batches.map(|bytes| (bytes, self.weights.clone(), self.sentences.shallow_clone())).collect();
        let cosines = each((&self.device, *place), jobs, false, |(bytes, weights, sentences)| {
            let channels = |values: &[f64; 3]| {
                Tensor::f_from_slice(&values.map(|value| value as f32))?
                    .f_reshape([3, 1, 1])?
                    .f_to_device(*place)
            };
            let pixels = resized(bytes, shape, tower.image_size)?.f_to_device(*place)?.f_div_scalar(255.0)?;
            let pixels = pixels.f_sub(&channels(mean)?)?.f_div(&channels(deviation)?)?;
            let pooled = pool(tower, &weights, &tower.see(&weights, VISION, &pixels, None)?)?;
            Ok(Vec::<f32>::try_from(unit(&pooled)?.f_matmul(&sentences)?.f_flatten(0, -1)?)?)
        })?;
        Ok(cosines
            .concat()
            .into_iter()
            .map(|cosine| f64::from(cosine) * self.logit[0] + self.logit[1])
            .collect())
    }
}

/// One learned query attends to the patches.
fn pool(tower: &Tower, weights: &Weights, tokens: &Tensor) -> Result<Tensor> {
    let (head, batch) = (|part: &str| format!("{VISION}.head.{part}"), tokens.size()[0]);
    let thirds = |part: &str| weights.get(&head("attention"), part).f_chunk(3, 0);
    let (matrices, biases) = (thirds("in_proj_weight")?, thirds("in_proj_bias")?);
    let project = |third: usize, input: &Tensor| {
        split(&weights.affine(input, &matrices[third], Some(&biases[third]))?, tower.head_size())
    };
    let probe = weights.get(&format!("{VISION}.head"), "probe").f_expand([batch, 1, -1], false)?;
    let attended = attend(&project(0, &probe)?, [&project(1, tokens)?, &project(2, tokens)?], None)?;
    let pooled = weights.linear(&head("attention.out_proj"), &attended)?.f_to_kind(Kind::Float)?;
    let normal = weights.layer_norm(&head("layernorm"), &pooled, tower.layer_norm_eps)?;
    Ok(pooled.f_add(&tower.perceptron(weights, &head("mlp"), &normal)?)?.f_select(1, 0)?)
}

impl Scorer for Siglip {
    /// With one sentence, the cosine between it and the image. With more, the first one's share of the softmax.
    fn score(&mut self, bytes: &[u8], shape: [usize; 3]) -> Result<Vec<f64>> {
        let (logits, count) = (self.logits(bytes, shape)?, self.sentences.size()[1] as usize);
        let score = |logits: &[f64]| match logits {
            [only] => (only - self.logit[1]) / self.logit[0],
            all => all.iter().map(|logit| (logit - all[0]).exp()).sum::<f64>().recip(),
        };
        Ok(logits.chunks(count).map(score).collect())
    }
}
