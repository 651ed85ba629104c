//! Policies with pretrained encoders.

use crate::support::Folder;

/// The model is beside the scenario, and not where the command runs.
const SCENARIO: &str = r#"
extends = "../small.toml"
cameras.down = { body = "base", rpy = [0, 1, 0], resolution = [12, 8], outputs = ["color", "depth"], far = 3 }
policy = { encoder.image_model = "models/tiny", vision.features = 8 }
train.steps = 2000
"#;

#[cfg(feature = "torch")]
mod trained {
    use safetensors::tensor::TensorView;
    use safetensors::{Dtype, SafeTensors};

    use super::*;

    const STEM: &str = "vision.down.color.model.embedder.embedder.convolution.weight";

    const READING: &str = r#"
extends = "put-in"
remove = ["tabletop.objects", "tabletop.receptacles", "cameras.wrist"]
tabletop.objects.cube = { shape = "box", size = [0.02, 0.02, 0.02], color = [0.9, 0.1, 0.1] }
tabletop.objects.ball = { shape = "sphere", size = [0.023], color = [0.1, 0.7, 0.1] }
tabletop.receptacles.tray = { size = [0.05, 0.05, 0.012], color = [0.9, 0.9, 0.9] }
tabletop.receptacles.box = { size = [0.04, 0.04, 0.03], color = [0.1, 0.1, 0.1] }
cameras.scene.resolution = [16, 16]
policy.encoder = { image_model = "models/tiny", text_model = "sentence-transformers/all-MiniLM-L6-v2" }
collect.episodes = 2
clone = { steps = 3, batch = 16 }
train = { worlds = 16, horizon = 4, minibatch = 64, epochs = 1, schedule = "constant", anchor.cloning = 0.1 }
eval.episodes = 2
"#;

    fn filters(count: usize) -> Vec<f32> {
        (0..count).map(|at| (at as f32).sin() / 8.0).collect()
    }

    /// A ResNet with one block, whose batch norms double their inputs.
    fn with_model() -> Folder {
        let (folder, mut tensors) = (Folder::new(), Vec::new());
        let block =
            [0, 1].map(|layer| (format!("encoder.stages.0.layers.0.layer.{layer}"), vec![4, 4, 3, 3]));
        for (name, shape) in block.into_iter().chain([("embedder.embedder".to_owned(), vec![4, 3, 7, 7])]) {
            tensors.push((format!("{name}.convolution.weight"), filters(shape.iter().product()), shape));
            let norm = [("weight", 2e3), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1e6)];
            tensors.extend(
                norm.map(|(part, value)| (format!("{name}.normalization.{part}"), vec![value; 4], vec![4])),
            );
        }
        let views = tensors.iter().map(|(name, values, shape)| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
        });
        folder.write("mine/models/tiny/model.safetensors", safetensors::serialize(views, None).unwrap());
        folder.write(
            "mine/models/tiny/config.json",
            r#"{"model_type": "resnet", "embedding_size": 4, "hidden_sizes": [4], "depths": [1], "layer_type": "basic"}"#,
        );
        folder.write(
            "mine/models/tiny/preprocessor_config.json",
            r#"{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.2, 0.2]}"#,
        );
        folder.write("mine/seeing.toml", SCENARIO);
        folder
    }

    /// Pitfall F7.
    #[test]
    fn a_run_keeps_or_trains_the_model_resumes_exactly_and_evaluates_without_it() {
        let (folder, mut returns) = (with_model(), Vec::new());
        for frozen in [true, false] {
            let train = format!("train mine/seeing.toml --set policy.encoder.frozen={frozen}");
            returns.push(folder.json(&format!("{train} --out {frozen}"))["eval"]["mean_return"].clone());
            folder.run(&format!("{train} --out {frozen}-parts --set train.steps=1000 --threads 1"));
            folder.run(&format!("train {frozen}-parts --resume --set train.steps=2000"));
            let bytes = folder.checkpoint(&frozen.to_string());
            assert!(bytes == folder.checkpoint(&format!("{frozen}-parts")));

            let tensors = SafeTensors::deserialize(&bytes).unwrap();
            let stem: Vec<f32> = bytemuck::pod_collect_to_vec(
                tensors.tensor(&format!("actor.network.{STEM}")).unwrap().data(),
            );
            let moved = stem
                .iter()
                .zip(filters(588))
                .map(|(now, first)| (now - 2.0 * first).abs())
                .fold(0.0, f32::max);
            assert!(if frozen { moved == 0.0 } else { (1e-5..0.1).contains(&moved) }, "{moved}");
            assert_eq!(tensors.tensor(&format!("actor.adam.mean.{STEM}")).is_err(), frozen);
            // Depth keeps the small encoder.
            assert!(tensors.tensor("actor.network.vision.down.depth.0.weight").is_ok());
        }
        folder.refuses(
            "train true --resume --set policy.encoder.frozen=false",
            &["policy.encoder.frozen: true → false"],
        );
        folder.refuses(
            "train mine/seeing.toml --set policy.encoder.stages=2",
            &["`policy.encoder.stages` is 2", "has 1 to 1"],
        );

        std::fs::remove_dir_all(folder.path("mine")).unwrap();
        for (run, expected) in ["true", "false"].into_iter().zip(returns) {
            std::fs::rename(folder.path(run), folder.path(&format!("moved-{run}"))).unwrap();
            assert_eq!(folder.json(&format!("eval moved-{run}"))["mean_return"], expected);
        }
        folder.refuses("train moved-true --resume", &["cannot load the model", "there is no such folder"]);
    }

    #[test]
    #[ignore = "needs Hugging Face"]
    fn an_action_expert_with_both_models_runs_its_stages_resumes_exactly_and_reads_new_sentences() {
        let folder = with_model();
        folder.write("mine/reading.toml", READING);
        let train = "train mine/reading.toml --set train.steps";
        let trained = folder.json(&format!("{train}=128 --out whole"));
        folder.run(&format!("{train}=64 --out parts --threads 1"));
        folder.run("train parts --resume --set train.steps=128");
        let bytes = folder.checkpoint("whole");
        assert!(bytes == folder.checkpoint("parts"));
        // The first update is on the draws' own policy, whose maps were kept in place of the images.
        assert!(folder.log("whole")[0]["train/kl"].as_f64().unwrap() < 1e-8);

        let (start, query) =
            (folder.read("whole/checkpoints/start.safetensors"), "vision.scene.color.queries.weight");
        let bert = "language.model.encoder.layer.5.output.dense.weight";
        let tensor = |file: &[u8], name: &str| {
            let tensors = SafeTensors::deserialize(file).unwrap();
            tensors.tensor(&format!("actor.network.{name}")).unwrap().data().to_vec()
        };
        assert!(
            tensor(&start, bert) == tensor(&bytes, bert) && tensor(&start, query) != tensor(&bytes, query)
        );
        folder.run(&format!("{train}=64 --out free --set policy.encoder.frozen=false"));
        assert!(tensor(&folder.checkpoint("free"), bert) != tensor(&bytes, bert));

        std::fs::remove_dir_all(folder.path("mine")).unwrap();
        assert_eq!(folder.json("eval whole")["mean_return"], trained["eval"]["mean_return"]);
        let new = folder.json("eval whole --set tabletop.held_out=['phrasings']");
        assert_ne!(new["mean_return"], trained["eval"]["mean_return"]);
        crate::export::assert_onnx_agrees(&folder, "whole", 200, 1e-4);
    }

    #[test]
    #[ignore = "needs Hugging Face"]
    fn a_run_with_a_model_by_name_evaluates_offline_with_an_empty_cache() {
        let folder = Folder::new();
        folder.write("mine/seeing.toml", SCENARIO);
        let train =
            "train mine/seeing.toml --set policy.encoder={image_model='timm/resnet18.a1_in1k',stages=2}";
        let trained = folder.json(&format!("{train} --out run"));
        let offline = |arguments: &str| {
            let variables = [("HF_HUB_OFFLINE", "1".into()), ("HF_HUB_CACHE", folder.path("empty"))];
            folder.command(arguments).envs(variables).output().unwrap()
        };
        let evaluated: serde_json::Value =
            serde_json::from_slice(&offline("eval run --json").stdout).unwrap();
        assert_eq!(evaluated["mean_return"], trained["eval"]["mean_return"]);
        assert!(String::from_utf8_lossy(&offline(train).stderr).contains("HF_HUB_OFFLINE is set"));
        assert!(!folder.path("runs").exists());
    }
}

#[test]
fn a_scenario_is_checked_without_its_model() {
    let folder = Folder::new();
    folder.write("mine/seeing.toml", SCENARIO);
    let inspect = "inspect mine/seeing.toml";
    assert!(folder.run(inspect).contains("image_model = \"models/tiny\""));
    let anchored = folder.path("mine").canonicalize().unwrap().join("tiny");
    let resolved = folder.json(&format!("{inspect} --set policy.encoder.image_model=mine/./tiny"));
    assert_eq!(
        std::path::Path::new(resolved["scenario"]["policy"]["encoder"]["image_model"].as_str().unwrap()),
        anchored
    );
    for (setting, words) in [
        ("cameras.down.outputs=['depth']", "the networks see no colour image"),
        ("policy.vision.actor=['down.depth']", "the networks see no colour image"),
        ("remove=['policy.encoder.image_model']", "names no model"),
        ("policy.encoder.text_model=a/b", "the task has no instruction"),
        ("policy.engine=native", "the native engine has no images"),
        (
            "policy.vision={actor=['down.color'],layers=[{channels=2,kernel=2,stride=2}]}",
            "`policy.vision.layers`: would do nothing",
        ),
    ] {
        folder.refuses(&format!("{inspect} --set {setting}"), &[words]);
    }
}
