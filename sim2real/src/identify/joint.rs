//! A joint's gains, damping, friction and delay, from its commands and its response.

use std::f64::consts::PI;

use indexmap::IndexSet;
use rayon::prelude::*;

use super::log::period;
use super::regression::{deviation, regress, rms};
use super::servo::{Search, Servo, Trial};
use super::{Estimate, Fit, GROUPS, Log, Miss, Plot, SHORTEST, group, number, numbers};
use crate::Result;
use crate::error::refuse;
use crate::export::text::identifiers;

const POSITIONS: [(&str, f64); 5] =
    [("rad", 1.0), ("deg", PI / 180.0), ("°", PI / 180.0), ("m", 1.0), ("mm", 1e-3)];
const EFFORTS: [(&str, f64); 4] = [("nm", 1.0), ("n·m", 1.0), ("n m", 1.0), ("n", 1.0)];
/// The longest time between positions, and the longest log, in s.
const SLOWEST: f64 = 0.051;
const LONGEST: f64 = 1800.0;
/// A fit must leave no more than this share of the lag behind the command, and be this sure of the stiffness.
const MOST_LEFT: f64 = 0.7;
const MOST_DOUBT: f64 = 0.5;

/// What a joint's log does not say.
pub struct JointOptions<'a> {
    /// The joints to fit, if not all that are commanded. One name also names the joint of a log that has just one.
    pub names: &'a [String],
    /// The inertia that a joint moves, in kg·m² or kg, where its effort is not logged.
    pub inertia: Option<f64>,
    /// The scenario's physics step, in s, to which the delay is rounded.
    pub timestep: Option<f64>,
}

/// A joint's estimates, in this order.
const PARAMETERS: [(&str, &str); 6] = [
    ("kp", "N·m/rad"),
    ("kd", "N·m·s/rad"),
    ("damping", "N·m·s/rad"),
    ("dry_friction", "N·m"),
    ("delay", "s"),
    ("inertia", "kg·m²"),
];

/// Fits each joint by itself.
pub fn joints(logs: &[Log], options: &JointOptions<'_>) -> Result<Fit> {
    let commanded = logs.iter().flat_map(|log| log.channels.keys()).filter_map(|name| name.rsplit_once('.'));
    let commanded =
        commanded.filter(|(_, part)| part.eq_ignore_ascii_case("command")).map(|(joint, _)| joint.to_owned());
    let names: IndexSet<String> =
        if options.names.is_empty() { commanded.collect() } else { options.names.iter().cloned().collect() };
    if names.is_empty() {
        logs.iter().try_for_each(|log| log.require(&["command".to_owned(), "position".to_owned()]))?;
        return refuse("the log does not name its joint; give --joint NAME");
    }
    let fits = names
        .iter()
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(|name| fit_joint(logs, name, names.len() == 1, options));
    let (mut fit, mut delays) = (Fit::default(), Vec::new());
    for ((name, key), own) in
        names.iter().zip(identifiers(names.iter().map(String::as_str))).zip(fits.collect::<Vec<_>>())
    {
        let own = own?;
        let [kp, kd, damping, friction, delay, _] = &own.parameters[..] else {
            unreachable!("a joint has six parameters")
        };
        fit.set(&["robot", "actuators", &key, "joints"], name.as_str());
        [("kp", kp), ("kd", kd)].into_iter().for_each(|(gain, estimate)| {
            fit.set(&["robot", "actuators", &key, gain], number(estimate.value))
        });
        for (estimate, (parameter, _)) in [kp, kd, damping, friction]
            .into_iter()
            .zip(PARAMETERS)
            .filter(|(estimate, _)| estimate.value > 0.0)
        {
            let table = format!("{key}_{parameter}");
            fit.set(&["randomize", &table, "parameter"], parameter);
            fit.set(&["randomize", &table, "names"], name.as_str());
            fit.set(
                &["randomize", &table, "uniform"],
                numbers(estimate.factors().map(|factor| factor * estimate.value)),
            );
        }
        delays.extend(delay.factors().map(|factor| factor * delay.value));
        fit.parameters.extend(own.parameters);
        fit.errors.extend(own.errors);
        fit.plots.extend(own.plots);
        fit.warnings.extend(own.warnings);
    }
    let range = [f64::min, f64::max].map(|pick| delays.iter().copied().reduce(pick).unwrap_or_default());
    if range[1] > 0.5 * options.timestep.unwrap_or(0.002) {
        fit.set(&["randomize", "action_delay", "uniform"], numbers(range));
    }
    Ok(fit)
}

/// A log of one joint need not name it, if that joint is the only one that is wanted.
fn trials(logs: &[Log], name: &str, is_alone: bool) -> Result<Vec<Trial>> {
    let (mut trials, mut earlier) = (Vec::new(), 0.0);
    for log in logs {
        let prefix = if is_alone && log.find("command").or(log.find("position")).is_some() {
            String::new()
        } else {
            format!("{name}.")
        };
        let [command, position, effort] =
            ["command", "position", "effort"].map(|part| format!("{prefix}{part}"));
        log.require(&[command.clone(), position.clone()])?;
        let (command, position) =
            (log.converted(&command, &POSITIONS, 1.0)?, log.converted(&position, &POSITIONS, 1.0)?);
        let effort = log.find(&effort).map(|_| log.converted(&effort, &EFFORTS, 1.0)).transpose()?;
        let (step, duration) =
            (period(&position.times), position.times[position.times.len() - 1] - position.times[0]);
        if !(1e-5..=SLOWEST).contains(&step) || duration > LONGEST {
            let needs = "a fit needs from 20 to 100,000 a second, for at most half an hour; is the time's unit right?";
            return Err(log.fault(&format!(
                "the positions of {name} are {step:.2e} s apart for {duration:.0} s, and {needs}"
            )));
        }
        // An effort tells nothing once the positions have ended, and drivers that measure none often publish zeros.
        let effort =
            effort.map(|effort| effort.within([f64::NEG_INFINITY, position.times[0] + duration + step]));
        trials.push(Trial {
            command,
            position,
            effort: effort.filter(|effort| deviation(&effort.values) > 0.0),
            earlier,
        });
        earlier += duration;
    }
    if earlier < SHORTEST {
        refuse(format!("there are {earlier:.1} s of {name}, and a fit needs {SHORTEST} s"))
    } else {
        Ok(trials)
    }
}

/// The values of [`PARAMETERS`]. Motion alone gives them only over the inertia, and cannot tell `kd` from damping.
fn values(
    servo: &Servo,
    trials: &[Trial],
    left_out: Option<usize>,
    inertia: Option<f64>,
) -> Option<[f64; 6]> {
    let mut rows = Vec::new();
    for (trial, effort) in trials.iter().filter_map(|trial| Some((trial, trial.effort.as_ref()?))) {
        let all = servo.follow(trial, &effort.times).into_iter().zip(effort.times.iter().zip(&effort.values));
        let counted = all.filter(|(_, (time, _))| trial.counts(**time, left_out));
        rows.extend(counted.map(|([position, velocity], (time, effort))| {
            vec![trial.command.held(time - servo.delay) - position, -velocity, 1.0, *effort]
        }));
    }
    let gains = (!rows.is_empty()).then(|| regress(&rows));
    let inertia = gains.as_ref().map(|gains| gains[0] / servo.stiffness).or(inertia)?;
    let kd = gains.map_or(f64::INFINITY, |gains| gains[1].max(0.0)).min(inertia * servo.damping);
    Some([
        inertia * servo.stiffness,
        kd,
        inertia * servo.damping - kd,
        inertia * servo.friction,
        servo.delay,
        inertia,
    ])
}

fn fit_joint(logs: &[Log], name: &str, is_alone: bool, options: &JointOptions<'_>) -> Result<Fit> {
    let trials = trials(logs, name, is_alone)?;
    let unexcited = |reason: &str| {
        refuse(format!("{name} has no excitation: {reason}; command steps of several sizes, a few a second"))
    };
    if trials.iter().all(|trial| deviation(&trial.command.values) < 1e-9) {
        return unexcited("its command never changes");
    }
    let has_effort = trials.iter().any(|trial| trial.effort.is_some());
    match (has_effort, options.inertia) {
        (false, None) => {
            return refuse(format!(
                "the log has no effort for {name}, and motion alone does not give forces; give --inertia"
            ));
        }
        (true, Some(_)) => {
            return refuse(format!("--inertia would do nothing, since the log has the effort of {name}"));
        }
        _ => {}
    }

    let search = Search::run(&trials);
    let (miss, plot) = judge(name, &search.servo(), &trials);
    let refit = |left_out: Option<usize>| {
        values(&search.without(left_out).servo(), &trials, left_out, options.inertia)
    };
    let all: Option<Vec<[f64; 6]>> =
        (0..=GROUPS).into_par_iter().map(|run| refit(run.checked_sub(1))).collect();
    let Some(all) = all.filter(|_| miss.fitted < MOST_LEFT * miss.before) else {
        return unexcited("a servo explains little of how it lags behind its command");
    };
    let estimate = |(at, (parameter, unit)): (usize, (&str, &'static str))| {
        Estimate::new(
            &format!("{name}.{parameter}"),
            unit,
            all[0][at],
            all[1..].iter().map(|values| values[at]),
        )
    };
    let parameters: Vec<Estimate> = PARAMETERS.into_iter().enumerate().map(estimate).collect();
    if parameters[0].value <= 0.0 {
        return refuse(format!(
            "the effort of {name} is against its error; does it have the opposite sign, or is it a current?"
        ));
    }
    let doubt = search.doubt().max(parameters[0].uncertainty / parameters[0].value);
    if doubt > MOST_DOUBT {
        return unexcited("it moves too slowly to tell its stiffness from its delay");
    }
    let warnings =
        (!has_effort).then(|| format!("with no effort logged, the damping of {name} is counted in its kd"));
    Ok(Fit {
        parameters,
        errors: vec![miss],
        plots: vec![plot],
        warnings: warnings.into_iter().collect(),
        ..Fit::default()
    })
}

/// The error in what was held back, and the first stretch of that.
fn judge(name: &str, servo: &Servo, trials: &[Trial]) -> (Miss, Plot) {
    let mut rows = Vec::new();
    for trial in trials {
        let all = trial
            .position
            .times
            .iter()
            .zip(&trial.position.values)
            .zip(servo.follow(trial, &trial.position.times));
        rows.extend(all.filter_map(|((time, logged), [found, _])| {
            Some((
                trial.stretch(*time).filter(|stretch| group(*stretch).is_none())?,
                *time,
                [*logged, found, trial.command.held(*time)],
            ))
        }));
    }
    let [fitted, before] = [1, 2].map(|at| rms(rows.iter().map(|row| row.2[at] - row.2[0])));
    let curve = |(at, label)| {
        (label, rows.iter().take_while(|row| row.0 == rows[0].0).map(|row| (row.1, row.2[at])).collect())
    };
    let curves = ["measured", "fitted", "command"].into_iter().enumerate().map(curve).collect();
    (
        Miss { name: format!("{name}.position"), unit: "rad", fitted, before },
        Plot { title: format!("{name} (rad or m)"), curves },
    )
}
