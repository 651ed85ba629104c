//! Downloads from Hugging Face, into the cache that its Python libraries use.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Caused;

const ENDPOINT: &str = "https://huggingface.co";
/// How long a server may be silent, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const PATIENCE_S: u64 = 60;

/// Gives an environment variable, unless it is unset or empty.
pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One commit of a model: the one in the cache, or else the newest of its main branch.
pub(super) struct Hub {
    /// The model's folder in the cache.
    folder: PathBuf,
    commit: String,
    /// `None` when offline.
    server: Option<Server>,
}

struct Server {
    agent: ureq::Agent,
    endpoint: String,
    model: String,
    token: Option<String>,
}

/// Whether it has the form OWNER/MODEL.
pub(super) fn is_name(model: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    model.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name))
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Hub {
    pub(super) fn open(model: &str, variable: Variables<'_>) -> Caused<Self> {
        let path = |name: &str| {
            let path = PathBuf::from(variable(name)?);
            path.strip_prefix("~").map_or(Some(path.clone()), |rest| Some(std::env::home_dir()?.join(rest)))
        };
        let caches = || path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")));
        let cache = path("HF_HUB_CACHE").or_else(|| Some(home.as_ref()?.join("hub")));
        let cache = cache.ok_or("there is no home folder for the cache; set HF_HOME")?;
        let folder = cache.join(format!("models--{}", model.replace('/', "--")));

        let is_offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "on", "true", "yes"].contains(&value.to_lowercase().as_str()));
        let server = (!is_offline).then(|| Server::new(model, home.as_deref(), variable)).transpose()?;
        let reference = folder.join("refs/main");
        let cached = fs::read_to_string(&reference).ok().map(|text| text.trim().to_owned());
        let commit = match (cached.filter(|commit| is_commit(commit)), &server) {
            (Some(commit), _) => commit,
            (None, Some(server)) => {
                let commit = server.newest()?;
                store(&reference, commit.as_bytes())
                    .map_err(|error| format!("cannot write {}: {error}", reference.display()))?;
                commit
            }
            (None, None) => {
                let cache = cache.display();
                return Err(format!(
                    "it is neither a folder nor in the cache {cache}, and HF_HUB_OFFLINE is set"
                ));
            }
        };
        Ok(Self { folder, commit, server })
    }

    /// Where a file is in the cache, after downloading it if need be. `None` if the model has no such file.
    pub(super) fn fetch(&self, file: &str) -> Caused<Option<PathBuf>> {
        let path = self.folder.join("snapshots").join(&self.commit).join(file);
        if path.is_file() {
            return Ok(Some(path));
        }
        let server = self.server.as_ref();
        let server =
            server.ok_or_else(|| format!("{} is missing, and HF_HUB_OFFLINE is set", path.display()))?;
        let Some(response) = server.ask("GET", &self.commit, file)? else { return Ok(None) };
        store(&path, response.into_reader())
            .map_err(|error| format!("the download to {} failed: {error}", path.display()))?;
        Ok(Some(path))
    }
}

impl Server {
    fn new(model: &str, home: Option<&Path>, variable: Variables<'_>) -> Caused<Self> {
        let endpoint =
            variable("HF_ENDPOINT").unwrap_or(ENDPOINT.to_owned()).trim_end_matches('/').to_owned();
        let patience = variable("HF_HUB_DOWNLOAD_TIMEOUT").map_or(Ok(PATIENCE_S), |seconds| {
            let number = seconds.trim().parse::<u32>().ok().filter(|seconds| *seconds > 0);
            number
                .map(u64::from)
                .ok_or(format!("HF_HUB_DOWNLOAD_TIMEOUT is `{seconds}`, not a number of seconds"))
        })?;
        let mut agent = ureq::builder()
            .user_agent(concat!("rollcage/", env!("CARGO_PKG_VERSION")))
            .redirect_auth_headers(ureq::RedirectAuthHeaders::SameHost)
            .timeout_connect(Duration::from_secs(patience))
            .timeout_read(Duration::from_secs(patience));
        if let Some(proxy) = proxy(&endpoint, variable) {
            agent = agent
                .proxy(ureq::Proxy::new(proxy).map_err(|error| format!("cannot use the proxy: {error}"))?);
        }
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(home?.join("token")).ok());
        let token = token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        // The client would quote a header that it cannot send.
        if token.as_ref().is_some_and(|token| !token.bytes().all(|letter| letter.is_ascii_graphic())) {
            return Err("the Hugging Face token has characters that no token has".to_owned());
        }
        Ok(Self { agent: agent.build(), endpoint, model: model.to_owned(), token })
    }

    /// The commit of the main branch.
    fn newest(&self) -> Caused<String> {
        let Some(response) = self.ask("HEAD", "main", "config.json")? else {
            return Err(format!(
                "there is no such folder, and {} has no such model with a `config.json`",
                self.endpoint
            ));
        };
        let commit = response.header("x-repo-commit").filter(|commit| is_commit(commit));
        commit
            .map(str::to_owned)
            .ok_or_else(|| format!("{} does not answer as Hugging Face does", self.endpoint))
    }

    /// `None` if there is no such file.
    fn ask(&self, method: &str, revision: &str, file: &str) -> Caused<Option<ureq::Response>> {
        let Self { agent, endpoint, model, token } = self;
        let request = agent.request(method, &format!("{endpoint}/{model}/resolve/{revision}/{file}"));
        let request = token
            .iter()
            .fold(request, |request, token| request.set("Authorization", &format!("Bearer {token}")));
        // Uncompressed, a file has a length, against which a broken download shows.
        match request.set("Accept-Encoding", "identity").call() {
            Ok(response) => Ok(Some(response)),
            Err(ureq::Error::Status(404, _)) => Ok(None),
            // The hub does not tell a model that is missing from one that is private.
            Err(ureq::Error::Status(status @ (401 | 403), _)) => Err(format!(
                "there is no such folder, and {endpoint} has no such model or refuses it (status {status}); \
                 check the name, and set HF_TOKEN for a private or gated model"
            )),
            Err(ureq::Error::Status(status, _)) => {
                Err(format!("{endpoint} answers with status {status} for `{file}`"))
            }
            Err(ureq::Error::Transport(error)) => Err(format!(
                "`{file}` is not in the cache, and the hub cannot be reached ({error}); \
                 without a network, give a folder that holds the model"
            )),
        }
    }
}

/// The proxy for a URL. The client's own reading of these variables leaves out `NO_PROXY`.
pub(super) fn proxy(url: &str, variable: Variables<'_>) -> Option<String> {
    let either = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase()));
    let (scheme, rest) = url.split_once("://")?;
    let host = format!(".{}", rest.split(['/', ':']).next()?);
    let covers = |entry: &str| entry == "*" || host.ends_with(&format!(".{}", entry.trim_start_matches('.')));
    let is_direct = either("no_proxy").is_some_and(|list| list.split(',').map(str::trim).any(covers));
    either(&format!("{scheme}_proxy")).or_else(|| either("all_proxy")).filter(|_| !is_direct)
}

/// Writes a file whole or not at all, so that any number of processes can fill the cache together.
fn store(path: &Path, mut content: impl Read) -> io::Result<()> {
    let folder = path.parent().expect("the file is in the cache");
    fs::create_dir_all(folder)?;
    // Opened as any new file is, so that those who share the cache can read it.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    io::copy(&mut content, &mut file)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
