use rollcage_contract::settings::read;
use rollcage_contract::{Action, Image, ObservationGroup, ObservationTerm};
use serde_json::{Value, json};

use super::*;
use crate::{Native, PpoConfig};

fn contract(groups: &[&str], images: &[&str]) -> Contract {
    let mut terms = [("things", 6), ("past", 2)].map(|(name, size)| ObservationTerm::new(name, name, size));
    terms[1].history.length = 3;
    let mut action = Action::default();
    action.push("value", "1", [-1.0, 1.0], 0.0);
    let group = |name: &&str| ObservationGroup::new(name, terms[usize::from(*name == CRITIC)..].to_vec());
    let mut contract = Contract::new(1.0, groups.iter().map(group).collect(), action);
    contract.images = images.iter().map(|name| Image::new(name, [8, 8, 1])).collect();
    contract
}

#[test]
fn a_critic_with_its_own_group_stays_a_perceptron_unless_asked() {
    let graphs = |settings: Value, groups: &[&str]| {
        let (config, contract) =
            (read::<PolicyConfig>(&settings).unwrap(), contract(groups, &["left", "right"]));
        config.check(&contract).unwrap();
        config.graphs(&contract)
    };
    let seen = |graph: &Graph| graph.images().collect::<Vec<_>>().join(" ");
    let all = json!({"memory": {}, "attention": {"sets": {"things": 3}}});
    let [actor, critic] = graphs(all.clone(), &[ACTOR, CRITIC]);
    assert!(seen(&actor) == "left right" && memory_size(&actor) == 64 && Native::runs(&critic));
    let [_, critic] = graphs(all, &[ACTOR]);
    assert!(seen(&critic) == "left right" && memory_size(&critic) == 64);

    let asked = json!({"vision": {"actor": ["right"], "critic": ["left"]}, "memory": {"cell": "lstm", "critic": true}});
    let [actor, critic] = graphs(asked, &[ACTOR, CRITIC]);
    assert!(seen(&actor) == "right" && seen(&critic) == "left" && memory_size(&critic) == 128);
}

#[test]
fn a_bad_setting_is_named_with_its_cause() {
    let layer = |kernel: usize, stride: usize| json!({"vision": {"layers": [{"channels": 4, "kernel": kernel, "stride": stride}]}});
    let (seeing, blind) = (contract(&[ACTOR, CRITIC], &["front.depth"]), contract(&[ACTOR], &[]));
    for (settings, contract, words) in [
        (json!({"vision": {}}), &blind, "`policy.vision`: would do nothing"),
        (json!({"vision": {"critic": ["front.dept"]}}), &seeing, "`policy.vision.critic`: unknown image"),
        (json!({"vision": {"layers": []}}), &seeing, "`policy.vision.layers`: an encoder has 1 to 16"),
        (json!({"vision": {"features": 1}}), &seeing, "`policy.vision.features`: must be from 2"),
        (layer(0, 1), &seeing, "`policy.vision.layers.0.kernel`: must be from 1"),
        (layer(2, 0), &seeing, "`policy.vision.layers.0.stride`: must be from 1 to 2"),
        (layer(2, 3), &seeing, "`policy.vision.layers.0.stride`: must be from 1 to 2"),
        (json!({"engine": "native"}), &seeing, "`policy.engine`: the native engine has no images"),
        (json!({"precision": "bf16"}), &blind, "`policy.precision`: would do nothing"),
        (json!({"memory": {"size": 0}}), &blind, "`policy.memory.size`: must be from 1"),
        (json!({"attention": {}}), &blind, "`policy.attention`: has nothing to attend to"),
        (json!({"attention": {"sets": {"thing": 2}}}), &blind, "unknown `actor` term `thing`"),
        (
            json!({"attention": {"sets": {"things": 2}, "critic": true}}),
            &seeing,
            "unknown `critic` term `things`",
        ),
        (json!({"attention": {"sets": {"things": 4}}}), &blind, "sets.things`: must divide the term's 6"),
        (json!({"attention": {"sets": {"things": 0}}}), &blind, "sets.things`: must divide the term's 6"),
        (json!({"attention": {"sets": {"past": 2}}}), &blind, "sets.past`: the term has a history"),
        (json!({"attention": {"histories": ["things"]}}), &blind, "the term `things` has no history"),
        (json!({"attention": {"histories": ["past"], "heads": 0}}), &blind, "heads`: must divide `width`"),
    ] {
        let error = read::<PolicyConfig>(&settings).unwrap().check(contract).unwrap_err().to_string();
        assert!(error.contains(words), "{settings}: {error}");
    }
    for (policy, sequence, words) in [
        (json!({}), 4, "would do nothing without `policy.memory`"),
        (json!({"memory": {}}), 5, "must divide `train.horizon`"),
        (json!({"memory": {}}), 0, "must divide `train.horizon`"),
    ] {
        let config = PpoConfig { sequence: Some(sequence), ..PpoConfig::default() };
        assert!(config.check(&read(&policy).unwrap(), 1).unwrap_err().to_string().contains(words));
    }
}
