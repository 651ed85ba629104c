//! What training tells its viewer. It copies its policy only when a page has asked, and never waits for one.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use rollcage_policies::Trainer;

use crate::cli::trained::Trained;

/// The run or the stage that is being trained.
pub(super) struct Bulletin {
    pub(super) folder: PathBuf,
    /// Its policy, with the steps that it has had and is to have.
    pub(super) policy: Option<(Trained, [u64; 2])>,
}

#[derive(Default)]
pub(super) struct News {
    is_wanted: AtomicBool,
    is_over: AtomicBool,
    latest: Mutex<Option<Bulletin>>,
}

impl News {
    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::SeqCst)
    }

    /// What has come since the last call. It also asks for more.
    pub(super) fn take(&self) -> Option<Bulletin> {
        let latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.is_wanted.store(true, Ordering::SeqCst);
        latest
    }

    fn put(&self, bulletin: Bulletin) {
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(bulletin);
    }
}

/// Training's end of it. The default has no viewer.
#[derive(Default)]
pub(in crate::cli) struct Feed {
    news: Arc<News>,
    viewer: Option<JoinHandle<()>>,
}

impl Feed {
    pub(super) fn spawn(viewer: impl FnOnce(Arc<News>) + Send + 'static) -> Self {
        let news = Arc::<News>::default();
        Self { news: Arc::clone(&news), viewer: Some(std::thread::spawn(move || viewer(news))) }
    }

    /// Names the run, once its scenario has been written.
    pub(in crate::cli) fn begin(&self, folder: &Path) {
        self.news.put(Bulletin { folder: folder.to_owned(), policy: None });
    }

    pub(in crate::cli) fn offer(&self, folder: &Path, trainer: &dyn Trainer, all_steps: u64) {
        if self.news.is_wanted.swap(false, Ordering::SeqCst) {
            let (policy, weights) = trainer.policy();
            let policy = Some((Trained { policy, weights }, [trainer.env_steps(), all_steps]));
            self.news.put(Bulletin { folder: folder.to_owned(), policy });
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.news.is_over.store(true, Ordering::SeqCst);
        // A viewer that has panicked has said so, and training's result stands.
        let _ = self.viewer.take().map(JoinHandle::join);
    }
}
