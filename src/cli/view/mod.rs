//! `rollcage view` and `train --view`: a page that shows running worlds, and meddles in them.
//!
//! The page asks the [`server`] for one frame after another, and sends its orders along. Each request goes to the
//! [`session`], which moves time on and draws. So nothing runs while no page is open.

mod feed;
mod live;
mod opened;
mod overlays;
mod plots;
mod protocol;
mod recorded;
mod reel;
mod screen;
mod server;
mod session;
mod worlds;

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use miette::Result;
use rollcage_envs::Terms;
use serde_json::json;

pub(super) use self::feed::Feed;
use self::server::Server;
use self::session::Session;
use super::signals::Signals;
use super::{Options, Outcome, Target};

/// Where recordings and corrections go, unless another folder is named.
const RECORDINGS: &str = "recordings";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A model, a scenario, a shipped name, a run's folder, a checkpoint or a dataset's folder
    subject: PathBuf,
    /// Where the page's recordings and corrections are saved
    #[arg(long, value_name = "FOLDER", default_value = RECORDINGS)]
    out: PathBuf,
    #[command(flatten)]
    address: Address,
}

#[derive(clap::Args, Clone)]
pub(super) struct Address {
    /// The page's port; 0 is any free one [default: 8470, or any free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on. Any other than loopback lets other machines in, without encryption [default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    host: Option<IpAddr>,
}

impl Address {
    pub(super) fn is_given(&self) -> bool {
        self.port.is_some() || self.host.is_some()
    }
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    let devices = options.asked_devices()?;
    let mut session =
        Session::new((&arguments.subject, &arguments.out), options.clone(), terms.clone(), devices);
    session.open()?;
    let (signals, server) = (Signals::catch()?, Server::start(&arguments.address)?);
    server.announce();
    session.serve(&server, || signals.exit_code().is_some());
    Ok(Outcome::new(json!({ "url": server.url }), "The viewer has stopped.".to_owned()))
}

/// Serves a run from a thread of its own, for as long as the feed lives. The page has its own worlds, on the CPU.
pub(super) fn watch(address: &Address, options: &Options, terms: &Terms) -> Result<Feed> {
    let server = Server::start(address)?;
    let (options, terms) = (Options { overrides: Vec::new(), seed: None, ..options.clone() }, terms.clone());
    let devices = options.devices(Target::default())?;
    server.announce();
    Ok(Feed::spawn(move |news| {
        let mut session = Session::new((Path::new(""), Path::new(RECORDINGS)), options, terms, devices);
        session.news = Some(news.clone());
        session.serve(&server, || news.is_over());
    }))
}
