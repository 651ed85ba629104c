//! Scripted experts: ordered rules that say, from the present state alone, where the robot should go.

use indexmap::IndexMap;
use rollcage_contract::Relative;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Quat, Real, Trace, Vec3};
use rollcage_sim::articulated::{Aim, Articulated, Turning};
use rollcage_sim::scene::model::Frame;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::check_name;
use crate::term::Formula;
use crate::{Scope, TaskModel};

/// The default of `expert.pace`. It leaves a learner room to go faster than the expert, and to explore.
const PACE: f64 = 0.6;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpertConfig {
    /// The most that a relative output is in one control step. If not given it is 0.6, which the steps of a chunk
    /// share where they are relative to its start.
    pub(crate) pace: Option<f64>,
    /// Each of `tool`, `turn` and `command` comes from the first rule that holds and gives it.
    rules: IndexMap<String, RuleConfig>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RuleConfig {
    /// A condition. Without one the rule always holds.
    when: Option<String>,
    /// An expression for where the tool should be, in the world frame, in m.
    tool: Option<String>,
    /// One for what `tool.turn` should be, in rad: a number for a tool that yaws, or else a vector.
    turn: Option<String>,
    /// One for the commands of the outputs that do not move the tool, such as a gripper's, in their own units.
    command: Option<String>,
}

/// One of the things that rules give.
struct Target {
    size: usize,
    /// In the rules' order, each with its condition. The last has none.
    choices: Vec<(Option<Formula>, Formula)>,
}

pub(crate) struct Expert {
    /// Nothing, if no output is relative.
    pub(crate) pace: Option<f64>,
    /// `tool`, `turn` and `command`.
    targets: [Target; 3],
}

impl Target {
    /// `lack` says why its `size` is zero, if it is.
    fn new(
        config: &ExpertConfig,
        (word, text): (&str, fn(&RuleConfig) -> Option<&String>),
        size: usize,
        lack: &str,
    ) -> Result<Self, Invalid> {
        let (mut choices, mut last) = (Vec::new(), None);
        for (name, rule, text) in
            config.rules.iter().filter_map(|(name, rule)| Some((name, rule, text(rule)?)))
        {
            let key = format!("expert.rules.{name}.{word}");
            let taken = last.map(|last| format!("the earlier rule `{last}` always gives it"));
            if let Some(reason) = taken.or((size == 0).then(|| lack.to_owned())) {
                return Err(Invalid::new(&key, format!("would do nothing, since {reason}")));
            }
            let when = rule
                .when
                .as_ref()
                .map(|when| Formula::expression(&format!("expert.rules.{name}.when"), when));
            last = when.is_none().then_some(name);
            choices.push((when.transpose()?, Formula::expression(&key, text)?));
        }
        if size > 0 && last.is_none() {
            return Err(Invalid::new("expert.rules", format!("no rule gives `{word}` whatever the state"))
                .help("end with a rule that has it and no `when`"));
        }
        Ok(Self { size, choices })
    }

    fn values(&self, scope: &Scope<'_>) -> Result<Vec<Real<Trace>>, Invalid> {
        let mut values = vec![Real::from(0.0); self.size];
        for (when, formula) in self.choices.iter().rev() {
            let holds = when.as_ref().map_or(Ok(true.into()), |when| when.condition(scope))?;
            let own = formula.vector(scope, self.size)?;
            values.iter_mut().zip(own).for_each(|(value, own)| *value = holds.select(own, *value));
        }
        Ok(values)
    }
}

impl Expert {
    pub(crate) fn new(config: &ExpertConfig, robot: Option<&Articulated>) -> Result<Self, Invalid> {
        let control = &robot.ok_or_else(|| Invalid::new("expert", "is for a robot from a `file`"))?.control;
        for (name, rule) in &config.rules {
            check_name("expert.rules", name)?;
            if rule.tool.is_none() && rule.turn.is_none() && rule.command.is_none() {
                let message = "would do nothing without `tool`, `turn` or `command`";
                return Err(Invalid::new(&format!("expert.rules.{name}"), message));
            }
        }

        let relatives: Vec<_> = control.action.drives.iter().filter_map(|drive| drive.relative).collect();
        Bound::Between(0.001, 1.0).check_all("expert.pace", config.pace.as_slice())?;
        if config.pace.is_some() && relatives.is_empty() {
            return Err(Invalid::new("expert.pace", "would do nothing without `action.relative`"));
        }
        let shares = if relatives.contains(&Relative::Chunk) { control.action.chunk } else { 1 };
        let pace = relatives.first().map(|_| config.pace.unwrap_or((PACE / shares as f64).max(0.001)));

        let (tool, turn) = control.tool.as_ref().map_or((0, 0), |tool| match tool.turning {
            Turning::Full => (3, 3),
            Turning::Yaw => (3, 1),
            _ => (3, 0),
        });
        let (still, others) = ("`action.tool.rotation` is not \"yaw\" or \"full\"", control.others().len());
        let targets = [
            Target::new(config, ("tool", |rule| rule.tool.as_ref()), tool, "there is no `action.tool`")?,
            Target::new(config, ("turn", |rule| rule.turn.as_ref()), turn, still)?,
            Target::new(
                config,
                ("command", |rule| rule.command.as_ref()),
                others,
                "all outputs move the tool",
            )?,
        ];
        Ok(Self { pace, targets })
    }
}

impl TaskModel {
    /// The expert's outputs for one control step, or none if there is no expert.
    pub(crate) fn advice(&self, scope: &Scope<'_>) -> Result<Vec<Real<Trace>>, Invalid> {
        let Some((expert, robot)) = self.expert.as_ref().zip(self.robot.articulated()) else {
            return Ok(self.robot.car().map(|car| car.advice(scope.context())).unwrap_or_default());
        };
        let [tool, turn, commands] = expert.targets.each_ref().map(|target| target.values(scope));
        let (tool, turn, base) = (tool?, turn?, Frame::Body(robot.scene.base));
        let tool = (!tool.is_empty()).then(|| {
            let back: Quat<Trace> = scope.snapshot().orientation(base).conjugate();
            let position =
                back.rotate(Vec3::from_fn(|axis| tool[axis]) - scope.snapshot().frame(base).position);
            // The angles that are given are the last of the three.
            let angle = |axis: usize| (axis + turn.len()).checked_sub(3).map_or(0.0.into(), |at| turn[at]);
            [position, Vec3::from_fn(angle)]
        });
        let aim = Aim { tool, commands: commands? };
        Ok(robot.control.towards(scope.context(), robot.physics.state(), aim, expert.pace.unwrap_or(1.0)))
    }
}
