//! Between a policy's outputs, which may be relative, and the absolute commands that a dataset has.

use rollcage_contract::{Action, Relative};

/// One value of an action.
#[derive(Clone, Copy)]
pub(super) struct Channel {
    /// Half the width of its range, and the middle.
    half: f64,
    middle: f64,
    clip: Option<[f64; 2]>,
    pub(super) relative: Option<Relative>,
}

impl Channel {
    pub(super) fn all(action: &Action) -> Vec<Self> {
        let channel = |at: usize| Self {
            half: 0.5 * (action.high[at] - action.low[at]),
            middle: 0.5 * (action.high[at] + action.low[at]),
            clip: action.drives.get(at).and_then(|drive| drive.clip),
            relative: action.drives.get(at).and_then(|drive| drive.relative),
        };
        (0..action.names.len()).map(channel).collect()
    }

    /// What an output commands when it is added to `origin`.
    pub(super) fn command(self, output: f64, origin: f64) -> f64 {
        let command = origin + self.middle + self.half * output.clamp(-1.0, 1.0);
        self.clip.map_or(command, |[low, high]| command.clamp(low, high))
    }

    /// The bounds of its commands, if it has any.
    pub(super) fn limits(self) -> Option<[f64; 2]> {
        let range = [self.middle - self.half.abs(), self.middle + self.half.abs()];
        self.clip
            .filter(|clip| clip.iter().all(|end| end.is_finite()))
            .or(self.relative.is_none().then_some(range))
    }

    /// The outputs of a chunk that give these commands, from a measured position. One may be beyond ±1, and
    /// those after it then make up for what it could not do.
    pub(super) fn outputs(
        self,
        measured: f64,
        commands: impl Iterator<Item = f64>,
    ) -> impl Iterator<Item = f64> {
        commands.scan(self.relative.map_or(0.0, |_| measured), move |origin, command| {
            let output = (command - *origin - self.middle) / self.half;
            if self.relative == Some(Relative::Step) {
                *origin = self.command(output, *origin);
            }
            Some(output)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pitfall F6.
    #[test]
    fn commands_become_the_kind_of_output_that_the_policy_has() {
        for (relative, half, commands, expected) in [
            (Some(Relative::Chunk), 1.0, [1.1, 1.2], [0.1, 0.2]),
            (Some(Relative::Step), 1.0, [1.1, 1.3], [0.1, 0.2]),
            (None, 2.0, [1.1, 1.2], [0.55, 0.6]),
            (Some(Relative::Step), 0.1, [1.15, 1.15], [1.5, 0.5]),
        ] {
            let outputs =
                Channel { half, middle: 0.0, clip: None, relative }.outputs(1.0, commands.into_iter());
            assert!(
                outputs.zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9),
                "{relative:?}"
            );
        }
    }
}
