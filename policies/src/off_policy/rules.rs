//! The kernels of SAC and TD3, and where their values are. `docs/off-policy.md` gives the formulas.

use std::f64::consts::TAU;

use rollcage_kernels::{Context, Index, Int, Layout, Real, Reals, Shared, Stream, TableLayout, Trace};

use super::OffPolicyConfig;
use super::tapes::Shape;
use crate::distribution::Head;
use crate::normalizer::Scaling;
use crate::policy::Residual;

type K = Context<Trace>;
type Number = Real<Trace>;

/// A mean beyond this is pulled back with the weight `LEASH`, since its hyperbolic tangent would pass no gradient.
const FURTHEST_MEAN: f64 = 2.5;
const LEASH: f64 = 1e-2;
/// TD3 clips the noise on a target's action to this many deviations.
const FURTHEST_DRAW: f64 = 2.5;

/// The bindings after those of the batch, the work and the actor's output.
const VERDICTS: [usize; 2] = [3, 4];
const TABLE: usize = 5;

/// What a sample's noise is for.
#[derive(Clone, Copy)]
enum Use {
    Acting,
    Target,
    Improving,
}

/// What was seen at one moment.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    groups: [Reals; 2],
    base: Reals,
}

/// The host fills a batch in this order.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub(super) now: Seen,
    action: Reals,
    pub(super) later: Seen,
    reward: Reals,
    discount: Reals,
    /// 1 for a sample that counts; 1 for a demonstration; and a number of its own, which keys its noise.
    weight: Reals,
    pub(super) is_shown: Reals,
    number: Reals,
}

/// The numbers that change between launches.
#[derive(Clone, Copy)]
pub(super) struct Dials {
    pub(super) scalings: [Scaling; 2],
    pub(super) key: Shared<i32>,
    /// The deviation of the noise on an action, and the weight of the entropy.
    pub(super) noise: Shared<f64>,
    pub(super) temperature: Shared<f64>,
    /// The weights, in the actor's loss, of the critics, of the starting policy's action, and of a demonstration's.
    pub(super) pulls: Shared<f64>,
}

pub(super) struct Rules {
    config: OffPolicyConfig,
    head: Head,
    /// The scale of what is added to the starting policy's action, if the actor is a residual.
    residual: Option<f64>,
    /// The weight of one sample in a loss.
    share: f64,
    /// Of the batch, the work, the actor's output, and either critic's; they are bound in that order.
    pub(super) layouts: [Layout; 4],
    pub(super) table: TableLayout,
    pub(super) batch: Batch,
    pub(super) dials: Dials,
    /// In the work: the networks' inputs, and a loss's gradients for their outputs.
    pub(super) actor_input: Reals,
    pub(super) critic_input: Reals,
    /// The end of the critics' input.
    pub(super) action: Reals,
    pub(super) actor_slopes: Reals,
    pub(super) critic_slopes: [Reals; 2],
    target: Reals,
    /// A sample's weight, and two statistics times that.
    pub(super) statistics: Reals,
    pub(super) moments: Reals,
    /// In a critic's buffer: its value, and the gradient for its input.
    pub(super) value: Reals,
    pub(super) back: Reals,
}

/// One value of an action as the actor draws it.
struct Draw {
    /// From −1 to 1, before it is added to a starting policy's.
    squashed: Number,
    log_density: Number,
    /// The slopes of the unsquashed draw, and of the deviation's logarithm, against the second output.
    slopes: [Number; 2],
}

impl Rules {
    pub(super) fn new(
        config: &OffPolicyConfig,
        (head, residual): (Head, Option<f64>),
        shape: Shape,
        samples: usize,
    ) -> Self {
        let ([mut batch, mut work, mut actor, mut critic], mut table) =
            ([0, 1, 2, VERDICTS[0]].map(Layout::new), TableLayout::new(TABLE));
        let seen = |all: Reals| Seen {
            groups: shape.groups().map(|group| all.slice(group.start, group.len())),
            base: all.slice(shape.observed(), shape.action),
        };
        let (sizes, size) = (shape.groups().map(|group| group.len()), shape.action);
        let critic_input = work.reals("critic input", sizes[1] + size);
        Self {
            batch: Batch {
                now: seen(batch.reals("now", shape.seen())),
                action: batch.reals("action", size),
                later: seen(batch.reals("later", shape.seen())),
                reward: batch.reals("reward", 1),
                discount: batch.reals("discount", 1),
                weight: batch.reals("weight", 1),
                is_shown: batch.reals("is shown", 1),
                number: batch.reals("number", 1),
            },
            dials: Dials {
                scalings: sizes.map(|size| Scaling::new(&mut table, size)),
                key: table.ints(2),
                noise: table.reals(1),
                temperature: table.reals(1),
                pulls: table.reals(3),
            },
            actor_input: work.reals("actor input", sizes[0] + residual.map_or(0, |_| size)),
            action: critic_input.slice(sizes[1], size),
            actor_slopes: work.reals("actor slopes", 2 * size),
            critic_slopes: ["first slope", "second slope"].map(|name| work.reals(name, 1)),
            target: work.reals("target", 1),
            statistics: work.reals("statistics", 3),
            moments: actor.reals("moments", 2 * size),
            value: critic.reals("value", 1),
            back: critic.reals("back", critic_input.len()),
            layouts: [batch, work, actor, critic],
            config: config.clone(),
            share: 1.0 / samples as f64,
            critic_input,
            table,
            head,
            residual,
        }
    }

    fn show(&self, k: &K, role: usize, seen: Seen, input: Reals) {
        let (raw, scaling) = (seen.groups[role], self.dials.scalings[role]);
        k.repeat(raw.len(), |entry| k.set(input, entry, scaling.apply(k, entry, k.get(raw, entry))));
    }

    /// Sets the actor's input.
    pub(super) fn show_actor(&self, k: &K, seen: Seen) {
        self.show(k, 0, seen, self.actor_input);
        if self.residual.is_some() {
            k.repeat(self.head.size, |at| {
                k.set(self.actor_input, at + seen.groups[0].len(), k.get(seen.base, at))
            });
        }
    }

    fn normal(&self, k: &K, at: Index<Trace>, purpose: Use) -> Number {
        let stream = Stream { key: [0, 1].map(|word| k.lookup(self.dials.key, word)) };
        stream.derive(k.get(self.batch.number, 0).to_int(), purpose as i32).normal_pair(Int::from(at), 0)[0]
    }

    /// SAC's draw, or TD3's mean.
    fn draw(&self, k: &K, at: Index<Trace>, purpose: Use) -> Draw {
        let ([mean, spread], zero) = (self.head.outputs(k, self.moments, at), Number::from(0.0));
        if !self.config.is_soft() {
            return Draw { squashed: mean.tanh(), log_density: zero, slopes: [zero; 2] };
        }
        let ([middle, reach], place, normal) =
            (self.head.log_deviations(), spread.tanh(), self.normal(k, at, purpose));
        let (log_deviation, slope) = (place.mul_add(reach, middle), (1.0 - place.square()) * reach);
        let scatter = normal * log_deviation.exp();
        // ln(1 − tanh² u), in a form that keeps its digits where that is nearly zero.
        let far = (mean + scatter).abs();
        let stretch = 2.0 * (2f64.ln() - far - (1.0 + (-2.0 * far).exp()).ln());
        Draw {
            squashed: (mean + scatter).tanh(),
            log_density: -0.5 * normal.square() - log_deviation - 0.5 * TAU.ln() - stretch,
            slopes: [scatter * slope, slope],
        }
    }

    /// The action for a number from −1 to 1.
    fn apply(&self, k: &K, at: Index<Trace>, seen: Seen, squashed: Number) -> Number {
        self.residual.map_or(squashed, |scale| Residual::add(scale, k.get(seen.base, at), squashed))
    }

    fn values(&self, k: &K) -> [Number; 2] {
        VERDICTS.map(|slot| k.get(self.value.at_slot(slot), 0))
    }

    fn report(&self, k: &K, statistics: [Number; 2]) {
        let weight = k.get(self.batch.weight, 0);
        for (row, statistic) in [1.0.into()].into_iter().chain(statistics).enumerate() {
            k.set(self.statistics, row, statistic * weight);
        }
    }

    /// Sets the action that a world is to take.
    pub(super) fn explore(&self, k: &K) {
        let (now, follows) = (self.batch.now, k.lookup(self.dials.pulls, 1).gt(0.0));
        k.repeat(self.head.size, |at| {
            let noise = self.normal(k, at, Use::Acting) * k.lookup(self.dials.noise, 0);
            let own = self.draw(k, at, Use::Acting).squashed
                + if self.config.is_soft() { 0.0.into() } else { noise };
            let own = self.apply(k, at, now, own.clamp(-1.0, 1.0));
            k.set(self.action, at, follows.select((k.get(now.base, at) + noise).clamp(-1.0, 1.0), own));
        });
    }

    /// Asks the target critics about the later state, and notes the entropy's worth there.
    pub(super) fn look_ahead(&self, k: &K) {
        let (later, total, deviation) = (self.batch.later, k.cell(0.0), self.config.target_noise());
        self.show(k, 1, later, self.critic_input);
        k.repeat(self.head.size, |at| {
            let Draw { mut squashed, log_density, .. } = self.draw(k, at, Use::Target);
            if !self.config.is_soft() {
                squashed = self
                    .normal(k, at, Use::Target)
                    .clamp(-FURTHEST_DRAW, FURTHEST_DRAW)
                    .mul_add(deviation, squashed)
                    .clamp(-1.0, 1.0);
            }
            k.set(self.action, at, self.apply(k, at, later, squashed));
            total.set(total.get() + log_density);
        });
        k.set(self.target, 0, -total.get() * k.lookup(self.dials.temperature, 0));
    }

    /// Completes the target, and asks the critics about the action that was taken.
    pub(super) fn aim(&self, k: &K) {
        let (Batch { now, action, reward, discount, .. }, [first, second]) = (self.batch, self.values(k));
        let rest = first.min(second) + k.get(self.target, 0);
        k.set(self.target, 0, rest.mul_add(k.get(discount, 0), k.get(reward, 0) * self.config.reward_scale));
        self.show(k, 1, now, self.critic_input);
        k.repeat(action.len(), |at| k.set(self.action, at, k.get(action, at)));
        self.show_actor(k, now);
    }

    /// The gradient of each critic's squared error. The statistics are their mean error and their mean value.
    pub(super) fn judge(&self, k: &K) {
        let (values, scale) = (self.values(k), k.get(self.batch.weight, 0) * self.share);
        let errors = values.map(|value| value - k.get(self.target, 0));
        self.critic_slopes
            .into_iter()
            .zip(errors)
            .for_each(|(field, error)| k.set(field, 0, 2.0 * error * scale));
        self.report(k, [0.5 * (errors[0].square() + errors[1].square()), 0.5 * (values[0] + values[1])]);
    }

    /// Asks the critics about the actor's own action.
    pub(super) fn propose(&self, k: &K) {
        k.repeat(self.head.size, |at| {
            k.set(
                self.action,
                at,
                self.apply(k, at, self.batch.now, self.draw(k, at, Use::Improving).squashed),
            );
        });
    }

    /// Has the gradient come from the critic that the actor follows: SAC's lower one, and TD3's first.
    pub(super) fn choose(&self, k: &K) {
        let [first, second] = self.values(k);
        let is_first = if self.config.is_soft() { first.le(second).to_real() } else { 1.0.into() };
        k.set(self.critic_slopes[0], 0, is_first);
        k.set(self.critic_slopes[1], 0, 1.0 - is_first);
    }

    /// How many critics [`choose`](Self::choose) may pick from.
    pub(super) fn advisers(&self) -> usize {
        1 + usize::from(self.config.is_soft())
    }

    /// The gradient of the actor's loss. The statistics are the entropy and that loss's part for imitation.
    pub(super) fn improve(&self, k: &K) {
        let (Batch { now, action, weight, is_shown, .. }, size) = (self.batch, self.head.size);
        let [trust, following, cloning] = [0, 1, 2].map(|at| k.lookup(self.dials.pulls, at));
        let (is_shown, scale) = (k.get(is_shown, 0).gt(0.0), k.get(weight, 0) * self.share);
        let (temperature, pull) =
            (trust * k.lookup(self.dials.temperature, 0), is_shown.select(cloning, following));
        let (entropy, strays, first) = (k.cell(0.0), k.cell(0.0), self.back.len() - size);
        k.repeat(size, |at| {
            let (Draw { squashed, log_density, slopes }, mean) =
                (self.draw(k, at, Use::Improving), k.get(self.moments, at));
            let advice = VERDICTS
                .into_iter()
                .take(self.advisers())
                .map(|slot| k.get(self.back.at_slot(slot), at + first));
            let mut gain = advice.fold(Number::from(0.0), |sum, slope| sum + slope) * trust;
            if let Some(scale) = self.residual {
                // An action at its limit can still be brought back from there.
                let taken = k.get(self.action, at);
                gain = (taken.abs().ge(1.0) & (gain * taken).gt(0.0)).select(0.0, gain * scale);
            }
            let of_draw = 2.0 * temperature * squashed - gain * (1.0 - squashed.square());
            let stray = mean.tanh() - is_shown.select(k.get(action, at), k.get(now.base, at));
            let of_mean = 2.0 * pull * stray * (1.0 - mean.tanh().square())
                + 2.0 * LEASH * (mean - mean.clamp(-FURTHEST_MEAN, FURTHEST_MEAN));
            k.set(self.actor_slopes, at, (of_draw + of_mean) * scale);
            k.set(self.actor_slopes, at + size, (of_draw * slopes[0] - temperature * slopes[1]) * scale);
            entropy.set(entropy.get() - log_density);
            strays.set(strays.get() + pull * stray.square());
        });
        self.report(k, [entropy.get(), strays.get()]);
    }
}
