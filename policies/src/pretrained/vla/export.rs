//! Writing a policy as LeRobot saves it.

use std::collections::HashMap;

use rollcage_contract::{Start, VecEnv};
use rollcage_kernels::{Device, Snapshot, Values};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};

use super::import::{NORMALIZERS, PIPELINES, RENAMER, TOKENIZER};
use super::store::adapted;
use super::{backbone_key, family};
use crate::policy::groups;
use crate::vla::{ACTION, EPSILON, STATE, Vla, camera_feature};
use crate::{Actor, Error, Policy, Result};

const CHECK: &str = include_str!("check.py");

type File = (String, Vec<u8>);

fn encode(tensors: &Snapshot, (key, note): (&str, String)) -> Result<Vec<u8>> {
    let encode = || {
        let mut views = Vec::new();
        for (name, tensor) in tensors.iter() {
            let Values::F32(values) = &tensor.values else { unreachable!("all that is written is in f32") };
            views.push((
                name,
                TensorView::new(Dtype::F32, tensor.shape.clone(), bytemuck::cast_slice(values))?,
            ));
        }
        safetensors::serialize(views, Some(HashMap::from([(key.to_owned(), note)])))
    };
    encode().map_err(|error| Error::Unsupported(format!("cannot encode the tensors: {error}")))
}

fn singles(values: impl IntoIterator<Item = f64>) -> Values {
    Values::F32(values.into_iter().map(|value| value as f32).collect())
}

fn text(name: &str, content: &Value) -> File {
    (format!("{name}.json"), format!("{content:#}\n").into_bytes())
}

impl Policy {
    /// The files of a pretrained VLA in LeRobot's format, each with its name. Its test vectors are the first `chunks`
    /// calls of the policy in the first world of `env`.
    pub fn to_lerobot(
        &self,
        weights: &Snapshot,
        env: &mut dyn VecEnv,
        cpu: &Device,
        chunks: usize,
    ) -> Result<Vec<File>> {
        let refuse = |why: &str| Error::Unsupported(why.to_owned());
        let vla =
            self.vla().ok_or_else(|| refuse("only a policy from `policy.vla` has a form in LeRobot"))?;
        if self.residual.is_some() {
            return Err(refuse("LeRobot has no place for a residual"));
        }
        let merged = adapted(&*family(&vla.model).map_err(Error::Unsupported)?, weights, None)?;
        let mut files = self.settings_files(vla)?;
        files.push(("test_vectors.safetensors".to_owned(), self.vectors((vla, &merged), env, cpu, chunks)?));
        files.push(("check.py".to_owned(), CHECK.into()));
        files.push(("model.safetensors".to_owned(), encode(&merged, ("format", "pt".to_owned()))?));
        Ok(files)
    }

    /// The configuration and the processors, with the task's cameras, sizes and statistics.
    fn settings_files(&self, vla: &Vla) -> Result<Vec<File>> {
        let feature = |kind: &str, shape: &[usize]| json!({ "type": kind, "shape": shape });
        let mut inputs = Map::from_iter([(STATE.to_owned(), feature("STATE", &[vla.state.len()]))]);
        for image in vla
            .cameras
            .iter()
            .filter_map(|name| self.contract.images.iter().find(|image| image.name == *name))
        {
            inputs
                .insert(camera_feature(&image.name), feature("VISUAL", &[3, image.shape[0], image.shape[1]]));
        }
        let outputs = Map::from_iter([(ACTION.to_owned(), feature("ACTION", &[vla.action.len()]))]);
        let modes = json!({ "VISUAL": "IDENTITY", "STATE": "MEAN_STD", "ACTION": "MEAN_STD" });
        let mut config = vla.model.config.clone();
        (config["input_features"], config["output_features"]) = (json!(inputs), json!(outputs));
        config["normalization_mapping"] = modes.clone();
        config["n_action_steps"] = json!(self.contract.action.chunk);
        config["num_steps"] = json!(self.expert.as_ref().map(|expert| expert.steps));

        let mut statistics = Snapshot::default();
        for (name, values) in [(STATE, &vla.state), (ACTION, &vla.action)] {
            statistics.insert(
                &format!("{name}.mean"),
                &[values.len()],
                singles(values.iter().map(|value| value.mean)),
            );
            statistics.insert(
                &format!("{name}.std"),
                &[values.len()],
                singles(values.iter().map(|value| value.std)),
            );
        }
        inputs.extend(outputs.clone());
        let backbone = &config[backbone_key(&config).map_err(Error::Unsupported)?];
        let mut files = vec![text("config", &config)];
        for (side, features) in [inputs, outputs].into_iter().enumerate() {
            let (mut pipeline, name) = (vla.model.pipelines[side].clone(), NORMALIZERS[side]);
            let Some(steps) = pipeline["steps"].as_array_mut() else { unreachable!("its steps were read") };
            steps
                .iter_mut()
                .filter(|step| step["registry_name"] == RENAMER)
                .for_each(|step| step["config"]["rename_map"] = json!({}));
            // LeRobot 0.7 saves a copy of the backbone's tokenizer, which this folder does not have.
            for step in steps.iter_mut().filter(|step| step["registry_name"] == TOKENIZER) {
                if step.as_object_mut().and_then(|step| step.remove("artifacts")).is_some() {
                    step["config"]["tokenizer_name"] = backbone.clone();
                }
            }
            let place = steps.iter().position(|step| step["registry_name"] == name).unwrap_or(steps.len());
            let file = format!("{}_step_{place}_{name}.safetensors", PIPELINES[side]);
            let config = json!({ "eps": EPSILON, "features": features, "norm_map": modes });
            steps.retain(|step| step["registry_name"] != name);
            steps.insert(place, json!({ "registry_name": name, "config": config, "state_file": file }));
            files.extend([
                text(PIPELINES[side], &pipeline),
                (file, encode(&statistics, ("format", "pt".to_owned()))?),
            ]);
        }
        Ok(files)
    }

    /// What it observed, the noise and its actions, in the checkpoint's names and units.
    fn vectors(
        &self,
        (vla, weights): (&Vla, &Snapshot),
        env: &mut dyn VecEnv,
        cpu: &Device,
        chunks: usize,
    ) -> Result<Vec<u8>> {
        let (mut actor, (mut actions, mut step)) = (Actor::new(self, weights, env, cpu)?, env.buffers()?);
        let (contract, layout) = (env.contract().clone(), env.layout().clone());
        let (chunk, size, width) = (contract.action.chunk, vla.action.len(), vla.sizes.action);
        let (mut tensors, mut sentences) = (Snapshot::default(), Vec::new());
        env.reset(&vec![Start::Numbered(0); env.worlds()], &mut step)?;
        for number in 0..chunks {
            actor.act(&step, &mut actions)?;
            let mut keep = |name: &str, shape: &[usize], values| {
                tensors.insert(&format!("{number}/{name}"), shape, values)
            };
            let state = step.values.read(layout.observations[groups(&contract)[0]])?;
            keep(
                STATE,
                &[vla.state.len()],
                singles(vla.state.iter().zip(state).map(|(own, value)| own.recorded(value))),
            );
            for (at, image) in
                contract.images.iter().enumerate().filter(|(_, image)| vla.cameras.contains(&image.name))
            {
                let words: Vec<i32> = step.images[at].read(layout.image_fields(at)[0])?;
                let bytes = &bytemuck::cast_slice::<_, u8>(&words)[..image.shape.iter().product()];
                keep(
                    &camera_feature(&image.name),
                    &image.shape,
                    singles(bytes.iter().map(|byte| f64::from(*byte))),
                );
            }
            let (noise, outputs) = (actor.noise(self)?, actions.read(layout.action)?);
            keep(
                "noise",
                &[chunk, width],
                singles((0..chunk * width).map(|at| noise[vla.place_in_flow(chunk, at)])),
            );
            let command = |at: usize| {
                let (low, high) = (contract.action.low[at % size], contract.action.high[at % size]);
                vla.action[at % size].recorded(low + 0.5 * (outputs[at] + 1.0) * (high - low))
            };
            keep(ACTION, &[chunk, size], singles((0..chunk * size).map(command)));
            sentences.push(contract.texts[0].sentences[step.values.read(layout.texts)?[0] as usize].clone());
            env.step(&actions, &mut step)?;
        }
        encode(&tensors, ("sentences", json!(sentences).to_string()))
    }
}
