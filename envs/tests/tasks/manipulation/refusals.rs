use rollcage_contract::settings::Invalid;
use rollcage_envs::TaskModel;

use super::{ARM, ON_RAIL, PICK, PUT_IN, model, shipped};

#[track_caller]
fn assert_refused(make: impl Fn(&[&str]) -> Result<TaskModel, Invalid>, cases: &[[&str; 3]]) {
    for [layer, key, words] in cases {
        let said =
            make(&[layer]).err().map(|fault| (fault.key.clone(), format!("{fault}; {:?}", fault.help)));
        assert!(
            said.as_ref().is_some_and(|said| said.0 == *key && said.1.contains(words)),
            "{layer}: {said:?}"
        );
    }
}

#[test]
fn an_action_that_cannot_be_honoured_is_refused_by_its_key() {
    #[rustfmt::skip]
    assert_refused(|layers| model(ARM, layers), &[
        ["action.chunk = 0", "action.chunk", "1024"],
        ["action.relative = 'step'", "action.relative", "no commanded position"],
        ["action = { joints = 'joint?', relative = 'step' }", "action", "`joint1` is relative"],
        ["action = { joints = 'joint?', relative = 'step', scale = 1, offset = 0 }", "action.offset", "no offset"],
        ["action = { joints = 'joint?', relative = 'delta' }", "action.relative", "chunk"],
        ["action.tool.frame = 'tpc'", "action.tool.frame", "unknown site or body"],
        ["action.tool.frame = 'base'", "action.tool.frame", "no chain"],
        ["action.tool.frame = 'tcp'", "action", "`tool_x` has no limits"],
        ["action.tool = { frame = 'link4', joints = 'joint7' }", "action.tool.joints", "between the base and the tool"],
        ["action.tool.frame = 'tcp'\nrobot.base_body = 'link1'", "action.tool.joints", "joint of its own"],
        ["action.tool.frame = 'left_finger'", "action.tool", "no position servo"],
        ["action = { tool.frame = 'tcp', joints = 'joint7' }", "action.joints", "already"],
        ["action = { tool.frame = 'tcp', actuators = 'joint7' }", "action.actuators", "already"],
    ]);
}

#[test]
fn an_expert_that_cannot_be_honoured_is_refused_by_its_key() {
    #[rustfmt::skip]
    assert_refused(|layers| shipped(PICK, &[], layers), &[
        ["expert.pace = 2", "expert.pace", "1"],
        ["expert.rules.reach.when = 'held'", "expert.rules", "no rule gives `tool`"],
        ["expert.rules.late.command = '0'", "expert.rules.late.command", "earlier rule `reach`"],
        ["expert.rules.late.when = 'held'", "expert.rules.late", "would do nothing"],
        ["expert.rules.carry.turn = '0'", "expert.rules.carry.turn", "action.tool.rotation"],
        ["expert.rules.carry.tool = 'to_goal.xy'", "expert.rules.carry.tool", "a vector of 3, found 2"],
        ["expert.rules.carry.when = '1'", "expert.rules.carry.when", "expected a condition"],
        ["expert.rules.carry.command = 'shutt'", "expert.rules.carry.command", "did you mean `shut`?"],
    ]);
    #[rustfmt::skip]
    assert_refused(|layers| model(ON_RAIL, layers), &[
        ["expert.rules.go.tool = '[0, 0, 0]'", "expert.rules.go.tool", "no `action.tool`"],
        ["expert = { pace = 0.5, rules.go.command = '[0, 0]' }", "expert.pace", "`action.relative`"],
    ]);
    assert_refused(crate::support::model, &[["expert.rules.go.command = '0'", "expert", "from a `file`"]]);
}

#[test]
fn a_tabletop_that_cannot_be_honoured_is_refused_by_its_key() {
    #[rustfmt::skip]
    assert_refused(|layers| shipped(PUT_IN, &["cameras"], layers), &[
        ["tabletop.table = 'tabel'", "tabletop.table", "did you mean `table`?"],
        ["tabletop.target = 2", "tabletop.target", "1"],
        ["tabletop.count.objects = 0", "tabletop.count.objects", "8"],
        ["tabletop.count.receptacles = 6", "tabletop.position_range", "too little room"],
        ["tabletop.first.objects = 1", "tabletop.first.objects", "16"],
        ["tabletop.first.backgrounds = 17", "tabletop.first.backgrounds", "16"],
        ["tabletop = { count.objects = 5, held_out = ['objects'] }", "tabletop.objects", "4 entries that are held out"],
        ["tabletop.objects.'red cube'.size = [0.02]", "tabletop.objects.red cube.size", "three half widths"],
        ["tabletop.backgrounds.oak.color = [200, 150, 90]", "tabletop.backgrounds.oak.color", "200"],
        ["tabletop.phrasings.'tidy the {object}' = {}", "tabletop.phrasings.tidy the {object}", "no `{receptacle}`"],
        ["scene.object = { shape = 'sphere', size = 0.1 }", "tabletop", "`object` already"],
        ["start.bodies.'*object*'.yaw_range = 1", "start.bodies.*object*", "`tabletop` places"],
        ["randomize.mass = { names = 'object', scale = [1, 2] }", "randomize.mass", "catalogue"],
    ]);
}
