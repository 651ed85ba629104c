//! SmolVLA: the first layers of SmolVLM2, whose keys and values a narrower transformer attends to.
//!
//! Images and words attend to one another, the state to them, and each step of a chunk to all those and to the steps
//! before it. So the state is run after the rest, and a gradient reaches its layer through that one token.

use std::f64::consts::TAU;

use serde::Deserialize;
use serde_json::json;
use tch::{Kind, Tensor};

use super::{Duty, Family, Part};
use crate::Result;
use crate::pretrained::Caused;
use crate::pretrained::config::{check_sizes, filled, require, settings};
use crate::pretrained::layers::{Entry, Weights, attend, split};
use crate::pretrained::tower::Tower;
use crate::vla::{Published, Sizes};

const VISION: &str = "model.vlm_with_expert.vlm.model.vision_model";
const CONNECTOR: &str = "model.vlm_with_expert.vlm.model.connector.modality_projection.proj";
const LANGUAGE: &str = "model.vlm_with_expert.vlm.model.text_model";
const EXPERT: &str = "model.vlm_with_expert.lm_expert";
/// The base of the rotary embedding. LeRobot takes this, and not the backbone's `rope_theta`.
const LONGEST_WAVE: f64 = 10_000.0;

#[derive(Deserialize)]
struct Own {
    chunk_size: usize,
    max_state_dim: usize,
    max_action_dim: usize,
    num_steps: usize,
    add_image_special_tokens: bool,
    empty_cameras: u8,
    attention_mode: String,
    num_expert_layers: i64,
    num_vlm_layers: i64,
    self_attn_every_n_layers: i64,
    expert_width_multiplier: f64,
    min_period: f64,
    max_period: f64,
}

#[derive(Deserialize)]
struct Llama {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rms_norm_eps: f64,
    vocab_size: usize,
}

pub(super) struct SmolVla {
    own: Own,
    text: Llama,
    tower: Tower,
    /// The side of the squares of patches that become one token.
    squeeze: usize,
    layers: usize,
    head_size: usize,
    /// The expert's width.
    width: usize,
    /// The tokens before an image's, and those after them.
    marks: [Vec<i64>; 2],
    places: Option<Vec<i64>>,
}

/// The cosines and sines of a rotary embedding, with the sines of the first half negated.
struct Turn([Tensor; 2]);

impl Turn {
    /// `positions` is `[batch or 1, tokens]`.
    fn new(positions: &Tensor, size: usize) -> Result<Self> {
        let scale = |at: usize| LONGEST_WAVE.powf(2.0 * at as f64 / size as f64) as f32;
        let scales = Tensor::f_from_slice(&(0..size / 2).map(scale).collect::<Vec<_>>())?;
        let angles =
            positions.f_unsqueeze(1)?.f_unsqueeze(-1)?.f_div(&scales.f_to_device(positions.device())?)?;
        let (cosines, sines) = (angles.f_cos()?, angles.f_sin()?);
        Ok(Self([Tensor::f_cat(&[&cosines, &cosines], -1)?, Tensor::f_cat(&[&sines.f_neg()?, &sines], -1)?]))
    }

    fn apply(&self, heads: &Tensor) -> Result<Tensor> {
        let swapped = heads.f_roll([heads.size()[3] / 2], [3])?;
        Ok(heads.f_mul(&self.0[0])?.f_addcmul(&swapped, &self.0[1])?.f_to_kind(heads.kind())?)
    }
}

/// What is added to the scores: zero where a key is `heeded`.
fn bias(heeded: &Tensor) -> Result<Tensor> {
    Ok(heeded.f_to_kind(Kind::Float)?.f_log()?)
}

impl SmolVla {
    pub(super) fn new(model: &Published) -> Caused<Self> {
        let (config, backbone) = (&model.config, &model.backbone);
        require(backbone, "model_type", json!("smolvlm"))?;
        require(config, "adapt_to_pi_aloha", json!(false))?;
        require(config, "n_obs_steps", json!(1))?;
        let text = &backbone["text_config"];
        require(text, "hidden_act", json!("silu"))?;
        ["attention_bias", "mlp_bias"].into_iter().try_for_each(|key| require(text, key, json!(false)))?;
        let (own, tower): (Own, _) =
            (settings(config)?, Tower::new(&backbone["vision_config"], [1152, 16, 32])?);
        require(config, "resize_imgs_with_padding", json!([tower.image_size, tower.image_size]))?;
        let text: Llama = settings(&filled(text, json!({ "rms_norm_eps": 1e-6 })))?;

        let layers = usize::try_from(own.num_vlm_layers).ok().filter(|layers| *layers > 0);
        let layers = layers.unwrap_or(usize::MAX).min(text.num_hidden_layers);
        if own.num_expert_layers > 0 && own.num_expert_layers as usize != layers {
            return Err(
                "its `num_expert_layers` is not its backbone's number of layers, which is not supported"
                    .into(),
            );
        }
        let squeeze = backbone["scale_factor"].as_u64().unwrap_or(2) as usize;
        let head_size = text.head_dim.unwrap_or(text.hidden_size / text.num_attention_heads.max(1));
        let width = (text.hidden_size as f64 * own.expert_width_multiplier) as usize;
        let Llama { hidden_size, intermediate_size, num_attention_heads: heads, vocab_size, .. } = text;
        let shared = text.num_key_value_heads.unwrap_or(heads);
        check_sizes(
            layers,
            &[hidden_size, intermediate_size, heads, shared, vocab_size, head_size, width, squeeze],
        )?;
        check_sizes(layers, &[own.chunk_size, own.max_state_dim, own.max_action_dim, own.num_steps])?;
        if tower.side() % squeeze != 0
            || heads % shared != 0
            || !head_size.is_multiple_of(2)
            || !width.is_multiple_of(2)
            || width < 4
        {
            return Err("the sizes in its `config.json` do not fit together".to_owned());
        }

        let mark =
            |name: &str| model.marks.get(name).copied().ok_or(format!("its tokenizer has no `{name}`"));
        let marks = match own.add_image_special_tokens {
            true => mark("<fake_token_around_image>")
                .and_then(|around| Ok([vec![around, mark("<global-img>")?], vec![around]]))?,
            false => [Vec::new(), Vec::new()],
        };
        let side = tower.side() as i64;
        let shifted = |patch: i64| (patch / side - 1).max(0) * side + (patch % side - 1).max(0);
        let places = model.shifted_patches.then(|| (0..side * side).map(shifted).collect());
        Ok(Self { own, text, tower, squeeze, layers, head_size, width, marks, places })
    }

    fn image_tokens(&self) -> usize {
        (self.tower.side() / self.squeeze).pow(2)
    }

    /// The width of the expert's perceptrons.
    fn inner(&self) -> usize {
        (4 * (2 * self.width / 3)).next_multiple_of(256)
    }

    /// Whether the expert's layer makes its keys and values from the backbone's, and has none for the chunk's steps.
    fn crosses(&self, layer: usize) -> bool {
        let every = self.own.self_attn_every_n_layers;
        self.own.attention_mode.contains("cross") && (every <= 0 || layer as i64 % every != 0)
    }

    fn layer_entries(&self, part: Part, layer: usize) -> Vec<(Entry, Part, Duty)> {
        let (model, width, inner) = match part {
            Part::Expert => (EXPERT, self.width, self.inner()),
            _ => (LANGUAGE, self.text.hidden_size, self.text.intermediate_size),
        };
        let (name, heads) =
            (|own: &str| format!("{model}.layers.{layer}.{own}"), self.text.num_attention_heads);
        let [queries, keys] =
            [heads, self.text.num_key_value_heads.unwrap_or(heads)].map(|count| count * self.head_size);
        let source = if part == Part::Expert && self.crosses(layer) { keys } else { width };
        // Of the backbone's last layer, only the keys and values are read.
        let rest = if part == Part::Language && layer + 1 == self.layers { Part::Unused } else { part };
        let linears = [
            ("self_attn.k_proj", [keys, source], part, Duty::Adaptable),
            ("self_attn.v_proj", [keys, source], part, Duty::Adaptable),
            ("self_attn.q_proj", [queries, width], rest, Duty::Adaptable),
            ("self_attn.o_proj", [width, queries], rest, Duty::Adaptable),
            ("mlp.gate_proj", [inner, width], rest, Duty::Plain),
            ("mlp.up_proj", [inner, width], rest, Duty::Plain),
            ("mlp.down_proj", [width, inner], rest, Duty::Plain),
        ];
        let linears = linears
            .map(|(own, shape, part, duty)| (Entry::linear(&name(own), shape, false).remove(0), part, duty));
        let norms = [("input_layernorm.weight", part), ("post_attention_layernorm.weight", rest)];
        linears
            .into_iter()
            .chain(norms.map(|(own, part)| (Entry::fine(name(own), &[width]), part, Duty::Plain)))
            .collect()
    }

    fn norm(&self, weights: &Weights, name: &str, tokens: &Tensor) -> Result<Tensor> {
        weights.rms_norm(name, tokens, self.text.rms_norm_eps)
    }

    fn heads(&self, weights: &Weights, (layer, kind): (&str, &str), tokens: &Tensor) -> Result<Tensor> {
        split(&weights.linear(&format!("{layer}.self_attn.{kind}_proj"), tokens)?, self.head_size)
    }

    /// The tokens after a layer, given what they attended to in it.
    fn finish(&self, weights: &Weights, layer: &str, tokens: &Tensor, attended: &Tensor) -> Result<Tensor> {
        let linear = |part: &str, input: &Tensor| weights.linear(&format!("{layer}.{part}_proj"), input);
        let tokens = tokens.f_add(&linear("self_attn.o", attended)?)?;
        let normal = self.norm(weights, &format!("{layer}.post_attention_layernorm"), &tokens)?;
        let inner = linear("mlp.gate", &normal)?.f_silu()?.f_mul(&linear("mlp.up", &normal)?)?;
        Ok(tokens.f_add(&linear("mlp.down", &inner)?)?)
    }

    /// Runs tokens through the backbone, after those that have the keys and values `earlier`. Returns each layer's
    /// keys and values, for both.
    fn continued(
        &self,
        weights: &Weights,
        (mut tokens, positions): (Tensor, &Tensor),
        earlier: &[Tensor],
        mask: &Tensor,
    ) -> Result<Vec<Tensor>> {
        let (turn, mut all) = (Turn::new(positions, self.head_size)?, Vec::new());
        for number in 0..self.layers {
            let layer = format!("{LANGUAGE}.layers.{number}");
            let normal = self.norm(weights, &format!("{layer}.input_layernorm"), &tokens)?;
            let heads = |kind: &str| self.heads(weights, (&layer, kind), &normal);
            for own in [turn.apply(&heads("k")?)?, heads("v")?] {
                all.push(match earlier.get(all.len()) {
                    Some(earlier) => Tensor::f_cat(&[earlier, &own], 2)?,
                    None => own,
                });
            }
            if number + 1 < self.layers {
                let attended =
                    attend(&turn.apply(&heads("q")?)?, [&all[2 * number], &all[2 * number + 1]], Some(mask))?;
                tokens = self.finish(weights, &layer, &tokens, &attended)?;
            }
        }
        Ok(all)
    }

    /// The tokens of a noisy chunk at a time.
    fn embed(&self, weights: &Weights, noisy: &Tensor, time: &Tensor) -> Result<Tensor> {
        let (Own { min_period, max_period, .. }, half) = (&self.own, self.width / 2);
        let rate =
            |at: usize| TAU / (min_period * (max_period / min_period).powf(at as f64 / (half - 1) as f64));
        let rates =
            Tensor::f_from_slice(&(0..half).map(rate).collect::<Vec<_>>())?.f_to_device(time.device())?;
        let angles = time.f_reshape([-1, 1, 1])?.f_to_kind(Kind::Double)?.f_mul(&rates)?;
        let waves = Tensor::f_cat(&[angles.f_sin()?, angles.f_cos()?], -1)?.f_to_kind(Kind::Float)?;
        let steps = weights.linear("model.action_in_proj", noisy)?;
        let joined = Tensor::f_cat(&[&steps, &waves.f_expand_as(&steps)?], -1)?;
        weights.linear(
            "model.action_time_mlp_out",
            &weights.linear("model.action_time_mlp_in", &joined)?.f_silu()?,
        )
    }
}

impl Family for SmolVla {
    fn sizes(&self) -> Sizes {
        let Own { chunk_size: chunk, max_state_dim: state, max_action_dim: action, num_steps: steps, .. } =
            self.own;
        Sizes {
            state,
            action,
            chunk,
            steps,
            image: self.image_tokens() * self.text.hidden_size,
            words: self.text.vocab_size,
        }
    }

    fn entries(&self) -> Vec<(Entry, Part, Duty)> {
        let (wide, narrow, Own { max_state_dim, max_action_dim, .. }) =
            (self.text.hidden_size, self.width, &self.own);
        let connector = Entry::linear(CONNECTOR, [wide, self.tower.hidden_size * self.squeeze.pow(2)], false);
        let vision = self.tower.vision_entries(VISION).into_iter().chain(connector);
        let others = [
            (format!("{LANGUAGE}.embed_tokens.weight"), vec![self.text.vocab_size, wide], Part::Language),
            (format!("{LANGUAGE}.norm.weight"), vec![wide], Part::Unused),
            (
                "model.vlm_with_expert.vlm.lm_head.weight".to_owned(),
                vec![self.text.vocab_size, wide],
                Part::Unused,
            ),
            (format!("{EXPERT}.norm.weight"), vec![narrow], Part::Expert),
        ];
        let links = [
            ("state_proj", [wide, *max_state_dim], Part::Language),
            ("action_in_proj", [narrow, *max_action_dim], Part::Expert),
            ("action_time_mlp_in", [narrow, 2 * narrow], Part::Expert),
            ("action_time_mlp_out", [narrow, narrow], Part::Expert),
            ("action_out_proj", [*max_action_dim, narrow], Part::Expert),
        ];
        let links = links.into_iter().flat_map(|(name, shape, part)| {
            let entries = Entry::linear(&format!("model.{name}"), shape, true).into_iter();
            entries.map(move |entry| (Entry { is_coarse: false, ..entry }, part, Duty::Link))
        });
        let layers = (0..self.layers)
            .flat_map(|layer| [Part::Language, Part::Expert].map(|part| self.layer_entries(part, layer)));
        (vision.map(|entry| (entry, Part::Vision, Duty::Plain)))
            .chain(others.map(|(name, shape, part)| (Entry::fine(name, &shape), part, Duty::Plain)))
            .chain(links)
            .chain(layers.flatten())
            .collect()
    }

    fn values(&self, images: usize) -> [usize; 3] {
        /// About as many words as an instruction has.
        const WORDS: usize = 16;
        let token = |width: usize, inner: usize| self.layers * (14 * width + 4 * inner);
        let context = (images * self.image_tokens() + WORDS)
            * token(self.text.hidden_size, self.text.intermediate_size);
        [self.tower.values(), context, token(self.width, self.inner())]
    }

    fn see(&self, weights: &Weights, images: &Tensor) -> Result<Tensor> {
        let ((_, height, width, _), side) = (images.size4()?, self.tower.image_size as i64);
        let ratio = (width as f64 / side as f64).max(height as f64 / side as f64);
        let fitted = [height, width].map(|length| ((length as f64 / ratio) as i64).max(1));
        let mut pixels = images.f_permute([0, 3, 1, 2])?.f_div_scalar(255.0)?;
        if [height, width] != [side; 2] {
            // Black goes above and to the left.
            let scaled = pixels.f_upsample_bilinear2d(fitted, false, None, None)?;
            pixels = scaled.f_constant_pad_nd([side - fitted[1], 0, side - fitted[0], 0])?;
        }
        let pixels = pixels.f_mul_scalar(2.0)?.f_sub_scalar(1.0)?;
        let patches = self.tower.see(weights, VISION, &pixels, self.places.as_deref())?;
        let (squeeze, count) = (self.squeeze as i64, (self.tower.side() / self.squeeze) as i64);
        let rows = patches.f_reshape([-1, count, squeeze, count, squeeze * self.tower.hidden_size as i64])?;
        let squares = rows.f_transpose(2, 3)?.f_flatten(3, 4)?.f_flatten(1, 2)?;
        let tokens = weights.linear(CONNECTOR, &squares)?.f_to_kind(Kind::Float)?;
        Ok(tokens.f_mul_scalar((self.text.hidden_size as f64).sqrt())?)
    }

    /// Each layer's keys and values, then the mask of their padding, and then the position that follows them.
    fn read(
        &self,
        weights: &Weights,
        seen: &[Tensor],
        words: &Tensor,
        state: &Tensor,
    ) -> Result<Vec<Tensor>> {
        let (batch, place, width) = (state.size()[0], state.device(), self.text.hidden_size as i64);
        let table = weights.get(&format!("{LANGUAGE}.embed_tokens"), "weight");
        let embed =
            |numbers: &Tensor| Tensor::f_embedding(table, &numbers.f_to_kind(Kind::Int64)?, -1, false, false);
        let mark = |marks: &[i64]| {
            embed(&Tensor::f_from_slice(marks)?.f_to_device(place)?.f_expand([batch, -1], false)?)
        };
        let mut tokens = Vec::new();
        for image in seen {
            let own = image.f_reshape([batch, -1, width])?;
            match self.marks[0].is_empty() {
                true => tokens.push(own),
                false => tokens.extend([mark(&self.marks[0])?, own, mark(&self.marks[1])?]),
            }
        }
        // An empty camera's tokens are masked, and the marks around them are not.
        for _ in (0..self.own.empty_cameras).filter(|_| !self.marks[0].is_empty()) {
            tokens.push(mark(&self.marks.concat())?);
        }
        let pictured: i64 = tokens.iter().map(|tokens| tokens.size()[1]).sum();
        let lengths = words.f_ge(0)?.f_sum_dim_intlist(1, true, Kind::Float)?;
        let longest = lengths.f_max()?.f_int64_value(&[])?;
        tokens.push(
            embed(&words.f_narrow(1, 0, longest)?.f_clamp_min(0)?)?.f_mul_scalar((width as f64).sqrt())?,
        );

        let positions = Tensor::f_arange(pictured + longest, (Kind::Float, place))?.f_unsqueeze(0)?;
        let end = lengths.f_add_scalar(pictured)?;
        let mask = bias(&positions.f_lt_tensor(&end)?)?.f_reshape([batch, 1, 1, -1])?;
        let earlier = self.continued(weights, (Tensor::f_cat(&tokens, 1)?, &positions), &[], &mask)?;

        let mask = mask.f_constant_pad_nd([0, 1])?;
        let state = state.f_constant_pad_nd([0, self.own.max_state_dim as i64 - state.size()[1]])?;
        let token = weights.linear("model.state_proj", &state.f_unsqueeze(1)?)?;
        let mut context = self.continued(weights, (token, &end), &earlier, &mask)?;
        context.extend([mask, end.f_add_scalar(1)?]);
        Ok(context)
    }

    fn velocity(
        &self,
        weights: &Weights,
        context: &[Tensor],
        noisy: &Tensor,
        time: &Tensor,
    ) -> Result<Tensor> {
        let [cache @ .., mask, first] = context else { unreachable!("a context ends with these") };
        let ((batch, steps, _), mut tokens) = (noisy.size3()?, self.embed(weights, noisy, time)?);
        let order = Tensor::f_arange(steps, (Kind::Float, noisy.device()))?.f_unsqueeze(0)?;
        let (own_turn, later_turn) =
            (Turn::new(&order, self.head_size)?, Turn::new(&order.f_add(first)?, self.head_size)?);
        let causal = bias(&order.f_le_tensor(&order.f_transpose(0, 1)?)?)?;
        let widened = |mask: &Tensor| mask.f_expand([batch, 1, steps, -1], false);
        let joint_mask = Tensor::f_cat(&[widened(mask)?, widened(&causal)?], -1)?;
        for (number, [keys, values]) in cache.as_chunks().0.iter().enumerate() {
            let layer = format!("{EXPERT}.layers.{number}");
            let normal = self.norm(weights, &format!("{layer}.input_layernorm"), &tokens)?;
            let heads = |kind: &str, tokens: &Tensor| self.heads(weights, (&layer, kind), tokens);
            let attended = if self.crosses(number) {
                let anew =
                    |kind: &str, cached: &Tensor| heads(kind, &cached.f_transpose(1, 2)?.f_flatten(2, 3)?);
                attend(
                    &own_turn.apply(&heads("q", &normal)?)?,
                    [&anew("k", keys)?, &anew("v", values)?],
                    Some(mask),
                )?
            } else {
                let keys = Tensor::f_cat(&[keys, &later_turn.apply(&heads("k", &normal)?)?], 2)?;
                let values = Tensor::f_cat(&[values, &heads("v", &normal)?], 2)?;
                attend(&later_turn.apply(&heads("q", &normal)?)?, [&keys, &values], Some(&joint_mask))?
            };
            tokens = self.finish(weights, &layer, &tokens, &attended)?;
        }
        weights.linear("model.action_out_proj", &self.norm(weights, &format!("{EXPERT}.norm"), &tokens)?)
    }
}
