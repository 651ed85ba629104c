//! Ctrl-C and SIGTERM during the commands that run for long.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use miette::{IntoDiagnostic, Result};
use rollcage_policies::Ranks;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Holds signals back so that a command can save. A second Ctrl-C ends the process at once; a second
/// SIGTERM, which schedulers send, does not.
#[derive(Default)]
pub(super) struct Signals {
    received: Arc<AtomicUsize>,
    released: Arc<AtomicBool>,
}

impl Signals {
    pub(super) fn catch() -> Result<Self> {
        let (signals, asked_once) = (Self::default(), Arc::new(AtomicBool::new(false)));
        flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, Arc::clone(&asked_once))
            .into_diagnostic()?;
        flag::register(SIGINT, asked_once).into_diagnostic()?;
        for number in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(number, 128 + number, Arc::clone(&signals.released))
                .into_diagnostic()?;
            flag::register_usize(number, Arc::clone(&signals.received), number as usize).into_diagnostic()?;
        }
        Ok(signals)
    }

    /// The exit code for the signal that has come, if one has.
    pub(super) fn exit_code(&self) -> Option<u8> {
        Some(self.received.load(Ordering::SeqCst) as u8)
            .filter(|number| *number != 0)
            .map(|number| 128 + number)
    }

    /// The same for a signal that has come to any rank. All must ask.
    pub(super) fn agreed(&self, ranks: &Ranks) -> Option<u8> {
        let codes = ranks.numbers(self.exit_code().map_or(0.0, f64::from));
        codes.into_iter().find(|code| *code > 0.0).map(|code| code as u8)
    }

    /// Lets a signal end the process from now on, when there is nothing left to save.
    pub(super) fn release(&self) {
        self.released.store(true, Ordering::SeqCst);
    }

    /// Holds them back again.
    pub(super) fn hold(&self) {
        self.released.store(false, Ordering::SeqCst);
    }
}
