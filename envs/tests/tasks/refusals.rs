use crate::support::model;

/// Each line is a setting, the key that is blamed, and a part of the message or its help.
#[track_caller]
pub(crate) fn assert_refused(table: &str) {
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let [setting, key, words] = line.split(" | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let fault = model(&[&setting.replace("; ", "\n")])
            .err()
            .unwrap_or_else(|| panic!("`{setting}` was accepted"));
        let text = format!("{} {}", fault.message, fault.help.as_deref().unwrap_or_default());
        assert!(fault.key == key && text.contains(words), "`{setting}` gave `{}`: {text}", fault.key);
    }
}

#[test]
fn impossible_settings_are_refused_by_name() {
    assert_refused(
        "robot.mass = -1 | robot.mass | must be positive, not -1
        robot.mass = 1e-60 | robot.mass | must be positive
        robot.mass = 1e60 | robot.mass | within ±3e38
        robot.inertia = [1, 1, 3] | robot.inertia | larger than the sum
        robot.inertia = [1, 1] | robot.inertia | length 3
        robot.rotor_spins = ['cw'] | robot.rotor_spins | 4 rotor positions
        robot.rotor_positions = [] | robot.rotor_positions | from 1 to 32
        robot.rotor_speed_range = [5, 5] | robot.rotor_speed_range | above the first
        robot.thrust_curve = [0, 0, 0] | robot.thrust_curve | rising
        robot.motor_time_constant = 0.001 | robot.motor_time_constant | physics_rate
        robot.action_delay = 0.015 | robot.action_delay | whole number
        robot.action_delay = 20 | robot.action_delay | in seconds
        simulation = { control_rate = 60, physics_rate = 200 } | simulation.physics_rate | whole multiple
        simulation.integrator = 'rk5' | simulation.integrator | did you mean `rk4`
        episode.duration = 0.015 | episode.duration | whole number
        start.strength = '5' | start.strength | at most 1
        randomize.rotor_speed_range.uniform = [100, 2000] | randomize.rotor_speed_range | above the highest
        randomize.rotor_axes.uniform = [-1, 1] | randomize.rotor_axes | no length
        rewards.r.expr = 'action.x' | rewards.r.expr | not a quaternion
        start.max_angle = 90 | start.max_angle | radians
        start.strength = 'time' | start.strength | only curricula
        randomize.mass.std = 0.01 | randomize.mass | every value that can be drawn must be positive
        randomize.mass.scale = [1.2, 0.8] | randomize.mass | high to low
        randomize.mass = { scale = [1, 2], std = 1 } | randomize.mass | exactly one
        action.kind = 'rates'; robot.torque_ratio = 0 | action.kind | yaw apart
        curriculum.c = { from = 1, to = 2, steps = 5, factor = 0.5 } | curriculum.c.factor | never takes
        define = { a = 'b', b = 'a' } | define.a | a → b → a
        define.unused = 'tiem' | define.unused | did you mean `time`
        define.base = '1' | define.base | has a meaning already
        rewards.'a b'.expr = '1' | rewards.a b | not a valid name
        rewards.r.expr = 'base.position' | rewards.r.expr | expected one number, found 3
        rewards.r.weight = 1 | rewards.r | exactly one of `expr` and `term`
        rewards.alive.weight = [1] | rewards.alive.weight | a number, or an expression
        rewards.r.term = 'action_rat' | rewards.r.term | did you mean `action_rate`
        rewards.r = { term = 'tilted', params.angel = 1 } | rewards.r.params.angel | did you mean `angle`
        rewards.r = { term = 'tilted', params.angle = 45 } | rewards.r.params.angle | radians
        terminations.t.expr = 'base.position.z' | terminations.t.expr | expected a condition
        observations.actor.o.expr = 'failed' | observations.actor.o.expr | only by rewards
        observations.actor.position.history = 0 | observations.actor.position.history | from 1 to",
    );
}

/// Pitfall T8.
#[test]
fn a_setting_that_would_do_nothing_is_refused() {
    assert_refused(
        "robot.mas = 1 | robot.mas | did you mean `mass`
        randomize.mas.std = 1 | randomize.mas | did you mean `mass`
        robot.wind = [1, 0, 0] | robot.wind | no drag
        randomize.gust_speed.uniform = [0, 1] | randomize.gust_speed | no drag
        randomize.linear_drag.scale = [0.5, 2] | randomize.linear_drag.scale | is zero
        randomize.action_delay.uniform = [0, 0.004] | randomize.action_delay | rounds to no physics step
        action.max_rates = [1, 1, 1] | action.max_rates | would do nothing
        curriculum.c = { from = 0, to = 1, steps = 5 } | curriculum.c | no term reads
        commands.goal.position = [0, 0, 1] | commands.goal | no term reads
        rewards.alive.params.width = 1 | rewards.alive.params | without `term`
        rewards.r = { term = 'action_rate', params.width = 1 } | rewards.r.params.width | unknown key",
    );
}
