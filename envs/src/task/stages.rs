//! The stages of a task's programs. A control step is: act, physics, settle.

use rollcage_contract::StepLayout;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Int, Ints, Mask, Real, Reals, Stage, Stream, Trace};

use super::Chunk;
use super::watch::{Moment, copy};
use crate::quantity::read_rows;
use crate::{Scope, TaskModel};

/// What a world's entry in a reset request holds, where it is not the number of an evaluation episode.
pub(super) const KEEP: i32 = -1;
pub(super) const NEXT: i32 = -2;

/// Stands for the episode count in an evaluation episode's key, which no training episode's can equal.
const EVALUATION: i32 = -1;

pub(crate) fn checked<T>(outcome: Result<T, Invalid>) -> T {
    outcome.expect("every term was checked when the model was made, and a term records the same each time")
}

impl TaskModel {
    /// What each number that [`Watch::inspect`](super::Watch::inspect) is given stands for.
    pub(super) fn suspects(&self) -> Vec<String> {
        let observations = self.observations.iter().flatten().map(|observation| observation.key.as_str());
        let terms = observations.chain(self.judge.keys()).map(|key| format!("the term `{key}`"));
        ["the action".to_owned()].into_iter().chain(terms).collect()
    }

    pub(super) fn act(&self) -> Stage {
        Stage::recorded("act", |k| {
            self.while_running(k, || {
                let given: Vec<_> = self.given(k).into_iter().map(|value| (0, value)).collect();
                copy(k, self.actions[0], self.actions[1]);
                self.command(k, true);
                self.watch.inspect(k, &given, self.moment(k));
            });
            self.watch.before_step(k);
        })
    }

    /// [`act`](Self::act) for orders from outside, which are finite.
    pub(super) fn act_on_orders(&self, orders: Reals) -> Stage {
        Stage::recorded("act", |k| {
            self.while_running(k, || {
                checked(self.robot.disturb(&Scope::new(k, &self.vocabulary), false));
                self.clock.tick(k);
                self.robot.obey(k, &read_rows(k, orders).collect::<Vec<_>>());
            });
            self.watch.before_step(k);
        })
    }

    /// Whether something must run between judging a step, renewing the episodes and observing them.
    pub(super) fn is_staged(&self) -> bool {
        self.config.has_sensors() || self.team().is_some() || self.replay.is_some()
    }

    /// What follows physics in the same program. Teams and sensors have programs of their own.
    pub(super) fn after_physics(&self) -> Option<Stage> {
        let stage = || if self.is_staged() { self.keep_exposures() } else { self.settle() };
        self.robot.car().is_none().then(stage)
    }

    /// The part of [`act`](Self::act) that physics needs.
    pub(super) fn drive(&self) -> Stage {
        Stage::recorded("drive", |k| self.command(k, false))
    }

    /// Counts the step and gives the robot its action, which is `noted` after clipping.
    fn command(&self, k: &Context<Trace>, noted: bool) {
        let given = self.given(k).into_iter();
        let action: Vec<Real<Trace>> =
            given.map(|value| value.is_finite().select(value.clamp(-1.0, 1.0), 0.0)).collect();
        if noted {
            action.iter().enumerate().for_each(|(row, value)| k.set(self.actions[0], row, *value));
        }
        checked(self.robot.disturb(&Scope::new(k, &self.vocabulary), false));
        self.clock.tick(k);
        self.robot.command(k, &action, self.chunk.as_ref().map(|chunk| chunk.carry(k)));
    }

    pub(super) fn settle(&self) -> Stage {
        Stage::recorded("settle", |k| {
            let next = || {
                self.begin_episode(k, NEXT.into());
                self.advance_observations(&Scope::new(k, &self.vocabulary), true);
                self.observe(&Scope::new(k, &self.vocabulary), true.into());
            };
            let Some(chunk) = &self.chunk else { return self.conclude(k, next) };
            self.hold_still(k);
            self.while_running(k, || self.conclude(k, || ()));
            k.when(chunk.is_last(k) & self.has_ended(k), next);
        })
    }

    /// Judges and observes the step that has been taken. Where an episode has ended, `next` follows.
    fn conclude(&self, k: &Context<Trace>, next: impl Fn()) {
        let (out, steps) = (&self.step_layout, self.clock.steps(k));
        let diverged = self.watch.after_step(k, self.moment(k));
        let scope = Scope::new(k, &self.vocabulary);
        self.walking.follow(&scope);
        // An episode that goes on from a kept state has the whole time limit again.
        let resumed_at = self.replay.as_ref().map_or(0.into(), |replay| replay.resumed_at(k));
        let verdict = checked(self.judge.judge(&scope, steps - resumed_at, diverged));
        checked(
            self.walking.grade(&scope).and(self.replay.iter().try_for_each(|replay| replay.watch(&scope))),
        );
        let so_far = |chunk: &Chunk| verdict.reward + chunk.is_first(k).select(0.0, k.get(out.reward, 0));
        k.set(out.reward, 0, self.chunk.as_ref().map_or(verdict.reward, so_far));
        k.set(out.terminated, 0, verdict.terminated.to_real());
        k.set(out.truncated, 0, verdict.truncated.to_real());
        let first = 1 + self.observations.iter().flatten().count();
        self.watch.inspect(
            k,
            &(first..).zip(verdict.terms.iter().copied()).collect::<Vec<_>>(),
            self.moment(k),
        );

        self.advance_observations(&scope, false);
        self.observe(&scope, !diverged);
        k.when(verdict.terminated | verdict.truncated, || {
            for (last, present) in out.final_observations.iter().zip(&out.observations) {
                (0..last.len()).for_each(|row| k.set(*last, row, diverged.select(0.0, k.get(*present, row))));
            }
            self.judge.summarise(k, &verdict, steps.to_real(), out.summary);
            k.when(resumed_at.gt(0), || k.set(out.summary, StepLayout::LENGTH, 0.0));
            next();
        });
    }

    /// What follows physics in a [staged](Self::is_staged) task, before any sensor looks.
    pub(super) fn keep_exposures(&self) -> Stage {
        Stage::recorded("expose", |k| {
            self.hold_still(k);
            self.expose(k);
        })
    }

    /// The first part of [`settle`](Self::settle), which leaves a world as its episode ended.
    pub(super) fn judge_alone(&self) -> Stage {
        Stage::recorded("judge", |k| {
            let (Some(team), out) = (self.team(), &self.step_layout) else {
                return self.while_running(k, || self.conclude(k, || ()));
            };
            let is_first = self.chunk.as_ref().map_or(true.into(), |chunk| chunk.is_first(k));
            k.when(is_first & team.is_done(k), || self.clear_outcome(k));
            self.while_running(k, || self.conclude(k, || team.finish(k)));
            k.set(out.active, 0, (!team.is_done(k)).to_real());
        })
    }

    /// The second part of [`settle`](Self::settle), which begins the next episodes.
    pub(super) fn renew(&self) -> Vec<Stage> {
        let renew = Stage::recorded("renew", |k| {
            let is_due = self.team().map_or_else(|| self.has_ended(k), |team| team.is_renewed(k));
            k.when(is_due, || self.begin_episode(k, NEXT.into()));
        });
        let Some(replay) = &self.replay else { return vec![renew] };
        let resume = Stage::recorded("resume", |k| {
            k.when(replay.is_fresh(k), || {
                let stream = self.robot.swarm().map_or_else(|| self.clock.stream(k), |swarm| swarm.stream(k));
                replay.resume(&Scope::new(k, &self.vocabulary), stream, || self.clock.steps(k));
            });
        });
        vec![Stage::recorded("remember", |k| replay.remember(k)), renew, resume]
    }

    /// The third part of [`settle`](Self::settle), which observes those once their sensors have looked.
    pub(super) fn greet(&self) -> Stage {
        Stage::recorded("greet", |k| {
            let begins = self.clock.steps(k).eq(0);
            k.when(self.replay.as_ref().map_or(begins, |replay| replay.is_fresh(k)), || {
                let advance = || self.advance_observations(&Scope::new(k, &self.vocabulary), true);
                if self.replay.is_some() {
                    k.when(begins, advance)
                } else {
                    advance()
                }
                self.observe(&Scope::new(k, &self.vocabulary), true.into());
            });
        })
    }

    /// Starts every observation's history and filter again, from the present state.
    pub(super) fn forget(&self) -> Stage {
        Stage::recorded("forget", |k| self.advance_observations(&Scope::new(k, &self.vocabulary), true))
    }

    /// Starts the episodes that `request` asks for, and observes every world.
    pub(super) fn reset(&self, request: Ints) -> Stage {
        Stage::recorded("reset", |k| self.answer(k, request, |request| self.begin_episode(k, request)))
    }

    /// The first part of [`reset`](Self::reset), before sensors look.
    pub(super) fn restart(&self, request: Ints) -> Stage {
        Stage::recorded("restart", |k| {
            let request = k.get(request, 0);
            k.when(!request.eq(KEEP), || self.begin_episode(k, request));
        })
    }

    /// The rest of it.
    pub(super) fn arrive(&self, request: Ints) -> Stage {
        Stage::recorded("arrive", |k| self.answer(k, request, |_| ()))
    }

    /// Observes every world. Those that are not to keep their episode `begin` one first.
    fn answer(&self, k: &Context<Trace>, request: Ints, begin: impl Fn(Int<Trace>)) {
        let request = k.get(request, 0);
        k.when(!request.eq(KEEP), || {
            begin(request);
            self.advance_observations(&Scope::new(k, &self.vocabulary), true);
        });
        self.clear_outcome(k);
        // A restored world may be unsound. Its next step ends it as diverged.
        self.observe(&Scope::new(k, &self.vocabulary), !self.watch.is_unsound(k));
    }

    fn clear_outcome(&self, k: &Context<Trace>) {
        let out = &self.step_layout;
        [out.reward, out.terminated, out.truncated].into_iter().for_each(|field| k.set(field, 0, 0.0));
    }

    /// The stream of the episode that a request asks of a world, before that has been counted.
    pub(super) fn episode_stream(
        &self,
        k: &Context<Trace>,
        world: Int<Trace>,
        request: Int<Trace>,
    ) -> Stream<Trace> {
        let (begun, numbered) = (k.get(self.episodes, 0), request.ge(0));
        let seed = Stream { key: [k.lookup(self.seed, 0), k.lookup(self.seed, 1)] };
        let world = world + k.lookup(self.first_world, 0);
        seed.derive(numbered.select_int(request, world), numbered.select_int(EVALUATION, begun))
    }

    fn moment(&self, k: &Context<Trace>) -> Moment {
        [k.get(self.episodes, 0) - 1, self.clock.steps(k)]
    }

    /// Sets an episode's rows anew, so that nothing of the last one is left once its observations have begun.
    fn begin_episode(&self, k: &Context<Trace>, request: Int<Trace>) {
        let of_world = |world: Int<Trace>| self.episode_stream(k, world, request);
        self.clock
            .restart(k, self.team().map_or_else(|| of_world(k.world()), |team| team.begin(k, of_world)));
        let is_first = k.get(self.episodes, 0).eq(0);
        k.set(self.episodes, 0, k.get(self.episodes, 0) + 1);

        let curricula = Scope::new(k, &self.vocabulary);
        let strength = |key: &str| {
            self.strengths.get(key).map_or(1.0.into(), |strength| checked(strength.number(&curricula)))
        };
        self.commands.iter().for_each(|command| command.reset(k));
        self.reset_sensors(k, &strength);
        for (row, value) in self.robot.reset(k, &strength).into_iter().enumerate() {
            self.actions.iter().for_each(|action| k.set(*action, row, value));
        }
        self.walking.reset(k, [is_first, request.ge(0)]);
        self.replay.iter().for_each(|replay| replay.reset(k));
        checked(self.robot.disturb(&Scope::new(k, &self.vocabulary), true));
        self.judge.reset(k);
        self.expose(k);
    }

    fn advance_observations(&self, scope: &Scope<'_>, begins: bool) {
        self.observations
            .iter()
            .flatten()
            .for_each(|observation| checked(observation.advance(scope, begins)));
    }

    /// Writes the observations. Where the world is `sound`, they must be finite.
    fn observe(&self, scope: &Scope<'_>, sound: Mask<Trace>) {
        let (k, mut numbers, mut all) = (scope.context(), 1.., Vec::new());
        for (group, field) in self.observations.iter().zip(&self.step_layout.observations) {
            let first = all.len();
            for (observation, number) in group.iter().zip(&mut numbers) {
                all.extend(checked(observation.values(scope)).into_iter().map(|value| (number, value)));
            }
            all[first..].iter().enumerate().for_each(|(row, (_, value))| k.set(*field, row, *value));
        }
        for (row, text) in self.contract().texts.iter().enumerate() {
            if self.config.instruction.is_some() {
                k.set(self.step_layout.texts, row, 0.0);
                continue;
            }
            let number = scope.get(&format!("texts.{}", text.name)).and_then(|number| number.number());
            k.set(self.step_layout.texts, row, checked(number));
        }
        k.set(
            self.step_layout.active,
            0,
            self.team().map_or(1.0.into(), |team| (!team.is_done(k)).to_real()),
        );
        k.when(sound, || self.watch.inspect(k, &all, self.moment(k)));
    }
}
