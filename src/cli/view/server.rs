//! The page's HTTP server. It has the files that are built in and one route for frames, all under a secret.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::State;
use axum::http::header::{self, HeaderMap};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use miette::{IntoDiagnostic, Result, miette};
use subtle::ConstantTimeEq;
use tokio::sync::oneshot;

use super::Address;
use super::protocol::Request;
use crate::cli::tell;

const USUAL_PORT: u16 = 8470;
/// The longest request in bytes, and the most that may wait.
const LONGEST: usize = 1 << 16;
const WAITING: usize = 16;

const SCRIPT: &str = "text/javascript";
const FILES: [(&str, &str, &str); 8] = [
    ("", "text/html", include_str!("page/index.html")),
    ("style.css", "text/css", include_str!("page/style.css")),
    ("main.js", SCRIPT, include_str!("page/main.js")),
    ("dom.js", SCRIPT, include_str!("page/dom.js")),
    ("link.js", SCRIPT, include_str!("page/link.js")),
    ("panels.js", SCRIPT, include_str!("page/panels.js")),
    ("plots.js", SCRIPT, include_str!("page/plots.js")),
    ("viewport.js", SCRIPT, include_str!("page/viewport.js")),
];

const GUARDS: [(header::HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

/// A request for a frame, and where its JSON is to go.
pub(super) type Call = (Request, oneshot::Sender<String>);

struct Door {
    token: String,
    is_local: bool,
    calls: mpsc::SyncSender<Call>,
}

pub(super) struct Server {
    pub(super) url: String,
    address: SocketAddr,
    calls: mpsc::Receiver<Call>,
}

impl Server {
    pub(super) fn start(wanted: &Address) -> Result<Self> {
        let host = wanted.host.unwrap_or(Ipv4Addr::LOCALHOST.into());
        let listener = match wanted.port {
            Some(port) => TcpListener::bind((host, port)),
            None => TcpListener::bind((host, USUAL_PORT)).or_else(|_| TcpListener::bind((host, 0))),
        };
        let place = SocketAddr::new(host, wanted.port.unwrap_or(USUAL_PORT));
        let listener = listener.map_err(|error| {
            miette!(help = "--port 0 takes any free one", "cannot listen on {place}: {error}")
        })?;
        let address =
            listener.set_nonblocking(true).and_then(|()| listener.local_addr()).into_diagnostic()?;

        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| miette!("cannot make the page's token: {error}"))?;
        let token = format!("{:032x}", u128::from_le_bytes(secret));
        let shown = if host.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { host };
        let url = format!("http://{}/{token}/", SocketAddr::new(shown, address.port()));

        let (sender, calls) = mpsc::sync_channel(WAITING);
        let door = Arc::new(Door { token, is_local: host.is_loopback(), calls: sender });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().into_diagnostic()?;
        let listener =
            runtime.block_on(async { tokio::net::TcpListener::from_std(listener) }).into_diagnostic()?;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let routes = axum::Router::new().fallback(answer).with_state(door);
        std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, routes).await }));
        Ok(Self { url, address, calls })
    }

    pub(super) fn announce(&self) {
        let (port, host) = (self.address.port(), self.address.ip());
        tell(&format!("The viewer is at {}", self.url));
        tell(&match host.is_loopback() {
            true => {
                format!("From another machine, first run: ssh -N -L {port}:{} THIS_MACHINE", self.address)
            }
            false => format!("warning: other machines can reach {host}, and nothing is encrypted"),
        });
    }

    pub(super) fn next_call(&self, patience: Duration) -> Option<Call> {
        self.calls.recv_timeout(patience).ok()
    }
}

impl Door {
    /// Whether the request is from our own page, or from no page. Another site can point its own name at loopback.
    fn trusts(&self, headers: &HeaderMap) -> bool {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let Some(host) = text(header::HOST) else { return false };
        let name = host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(name, _)| name);
        let is_loopback = name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, site)| site == host);
        (!self.is_local || is_loopback || name == "localhost") && text(header::ORIGIN).is_none_or(is_own)
    }

    async fn frame(&self, request: axum::extract::Request) -> Result<String, (StatusCode, String)> {
        let body = to_bytes(request.into_body(), LONGEST).await;
        let body = body.map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, "the message is too long".to_owned()))?;
        let request = Request::read(&body).map_err(|reason| (StatusCode::BAD_REQUEST, reason))?;
        let (reply, replied) = oneshot::channel();
        let busy = || (StatusCode::SERVICE_UNAVAILABLE, "the viewer cannot answer now".to_owned());
        self.calls.try_send((request, reply)).map_err(|_| busy())?;
        replied.await.map_err(|_| busy())
    }
}

async fn answer(State(door): State<Arc<Door>>, request: axum::extract::Request) -> Response {
    let path = request.uri().path().trim_start_matches('/').to_owned();
    let (token, name) = path.split_once('/').unwrap_or((&path, ""));
    let refusal = |status, reason: &str| Err((status, reason.to_owned()));
    let content = match (request.method(), FILES.iter().find(|file| file.0 == name)) {
        _ if !door.trusts(request.headers()) => {
            refusal(StatusCode::FORBIDDEN, "other sites may not use the viewer")
        }
        _ if !bool::from(token.as_bytes().ct_eq(door.token.as_bytes())) || !path.contains('/') => refusal(
            StatusCode::FORBIDDEN,
            "open the whole address that rollcage has printed, with its last /",
        ),
        (&Method::GET, Some((_, kind, text))) => Ok((*kind, (*text).to_owned())),
        (&Method::POST, _) if name == "frame" => {
            door.frame(request).await.map(|json| ("application/json", json))
        }
        _ => refusal(StatusCode::NOT_FOUND, "the viewer has no such thing"),
    };
    let (status, (kind, text)) = content
        .map_or_else(|(status, reason)| (status, ("text/plain", reason)), |file| (StatusCode::OK, file));
    (status, GUARDS, [(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text).into_response()
}
