//! Loopback HTTP servers: a proxy that injects faults in front of the API server, and an admission
//! webhook.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use futures::StreamExt;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        self,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::{ControlPlane, RUNTIME, control_plane};

pub(crate) type Reply = io::Result<Response<UnsyncBoxBody<Bytes, io::Error>>>;

/// What becomes of one request.
pub enum Fault {
    None,
    /// Answers with this status, and does not forward. A 429 has `Retry-After: 1`.
    Refuse(u16),
    /// Answers with this status and plain text, as a proxy does, and does not forward.
    PlainText(u16, &'static str),
    /// Forwards, and sets this header of the reply.
    Header(&'static str, String),
    /// Forwards after this long.
    Delay(Duration),
    /// Closes the connection, and does not forward.
    Reset,
    /// Forwards, and then closes the connection.
    LoseReply,
    /// Forwards, and never answers.
    Stall,
    /// Forwards, and breaks the body off after this long.
    Cut(Duration),
    /// Ends a watch with a 410 event, as the server does after compaction.
    Expire,
    /// Forwards, runs this, and then answers.
    After(Box<dyn FnOnce() + Send>),
}

/// Stops listening when it is dropped.
pub struct Server(JoinHandle<()>);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(crate) fn serve<F: Future<Output = Reply> + Send + 'static>(
    tls: Option<TlsAcceptor>,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) -> (Server, u16) {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let accepting = RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = service_fn(answer.clone());
            let tls = tls.clone();
            let _ = stream.set_nodelay(true);
            tokio::spawn(async move {
                match tls {
                    Some(tls) => http1::Builder::new()
                        .serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service)
                        .await
                        .ok(),
                    None => http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service)
                        .await
                        .ok(),
                }
            });
        }
    });
    (Server(accepting), port)
}

/// The certificate and the key are in PEM.
pub(crate) fn tls(certificate: &str, key: &str) -> TlsAcceptor {
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "ring is the only crypto provider in this build")]
    let config = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    Arc::new(config).into()
}

pub(crate) fn plain_text(code: u16, text: impl Into<Bytes>) -> Reply {
    let body = Full::new(text.into())
        .map_err(io::Error::other)
        .boxed_unsync();
    let response = Response::builder()
        .status(code)
        .header("content-type", "text/plain");
    Ok(response.body(body).unwrap())
}

fn json_reply(code: u16, body: Value) -> Reply {
    let body = Full::new(Bytes::from(format!("{body}\n")))
        .map_err(io::Error::other)
        .boxed_unsync();
    let mut response = Response::builder()
        .status(code)
        .header("content-type", "application/json");
    if code == 429 {
        response = response.header("retry-after", "1");
    }
    Ok(response.body(body).unwrap())
}

pub struct Proxy {
    pub kubeconfig: String,
    requests: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

impl Proxy {
    /// `decide` gets each request as `METHOD PATH?QUERY`.
    pub fn start(plane: &ControlPlane, decide: impl FnMut(&str) -> Fault + Send + 'static) -> Self {
        let client = control_plane::client(&control_plane::kubeconfig(
            &plane.url,
            &plane.certificate,
            "user-token",
        ));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let decide = Arc::new(Mutex::new(decide));
        let log = requests.clone();
        let (server, port) = serve(None, move |request| {
            let line = format!("{} {}", request.method(), request.uri());
            let fault = tokio::task::block_in_place(|| decide.lock().unwrap()(&line));
            log.lock().unwrap().push(line);
            // In a task of its own, so that the server handles it even if the client is gone.
            let forwarding = tokio::spawn(forward(client.clone(), request, fault));
            async { forwarding.await? }
        });
        let kubeconfig = control_plane::kubeconfig(
            &format!("http://127.0.0.1:{port}"),
            &plane.certificate,
            "unused",
        );
        Self {
            kubeconfig: plane.scratch.write(&format!("proxy-{port}"), kubeconfig),
            requests,
            _server: server,
        }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

async fn forward(client: kube::Client, request: Request<Incoming>, fault: Fault) -> Reply {
    let status = |code: u16| {
        let reason = if code == 409 { "Conflict" } else { "" };
        json!({
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": code,
            "reason": reason,
            "message": "injected",
        })
    };
    let (mut head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    match fault {
        Fault::Refuse(code) => return json_reply(code, status(code)),
        Fault::PlainText(code, text) => return plain_text(code, text),
        Fault::Delay(delay) => tokio::time::sleep(delay).await,
        Fault::Reset => return Err(io::Error::other("reset")),
        Fault::Expire => return json_reply(200, json!({"type": "ERROR", "object": status(410)})),
        _ => {}
    }
    head.headers.remove("authorization");
    head.headers.remove("host");
    let (mut head, body) = client
        .send(Request::from_parts(head, body.into()))
        .await
        .map_err(io::Error::other)?
        .into_parts();
    let body = body.map_err(io::Error::other);
    match fault {
        Fault::LoseReply => return Err(io::Error::other("lost")),
        Fault::Header(name, value) => {
            head.headers.insert(name, value.parse().unwrap());
        }
        Fault::Stall => tokio::time::sleep(crate::PATIENCE).await,
        Fault::After(action) => tokio::task::block_in_place(action),
        Fault::Cut(after) => {
            let frames = body
                .into_data_stream()
                .take_until(tokio::time::sleep(after))
                .map(|data| data.map(Frame::data));
            let broken = frames.chain(futures::stream::once(async {
                Err(io::Error::other("cut"))
            }));
            return Ok(Response::from_parts(
                head,
                StreamBody::new(broken).boxed_unsync(),
            ));
        }
        _ => {}
    }
    Ok(Response::from_parts(head, body.boxed_unsync()))
}

/// A validating webhook, and its `clientConfig`. `judge` gets each object, and gives a denial, an
/// empty text to allow it, or `None` to fail as a webhook that is not up yet does.
pub fn webhook(
    judge: impl Fn(&Value) -> Option<String> + Send + Sync + 'static,
) -> (Server, Value) {
    let (certificate, key) = crate::certificate();
    let judge = Arc::new(judge);
    let (server, port) = serve(Some(tls(&certificate, &key)), move |request| {
        let judge = judge.clone();
        async move {
            let review: Value = serde_json::from_slice(
                &request
                    .collect()
                    .await
                    .map_err(io::Error::other)?
                    .to_bytes(),
            )?;
            let denial =
                judge(&review["request"]["object"]).ok_or_else(|| io::Error::other("not up"))?;
            let response = json!({
                "uid": review["request"]["uid"],
                "allowed": denial.is_empty(),
                "status": {"message": denial},
            });
            json_reply(
                200,
                json!({
                    "apiVersion": review["apiVersion"],
                    "kind": "AdmissionReview",
                    "response": response,
                }),
            )
        }
    });
    (
        server,
        json!({
            "url": format!("https://127.0.0.1:{port}/"),
            "caBundle": STANDARD.encode(certificate),
        }),
    )
}
