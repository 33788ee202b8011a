//! The stand-in's server on loopback, from which the API server fetches a container's log.

use std::io;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::proxy::{self, Server};

/// Gives the server and its port.
pub fn serve(client: kube::Client) -> (Server, u16) {
    let (certificate, key) = crate::certificate();
    proxy::serve(Some(proxy::tls(&certificate, &key)), move |request| {
        let client = client.clone();
        async move {
            let path: Vec<&str> = request.uri().path().split('/').collect();
            let ["", "containerLogs", namespace, pod, container] = path[..] else {
                return proxy::plain_text(404, "the stand-in serves only logs");
            };
            let pods = kube::Api::<Pod>::namespaced(client, namespace);
            let pod = pods.get(pod).await.map_err(io::Error::other)?;
            let log = match pod.annotations().get(super::LOG) {
                Some(log) => log.clone(),
                None => format!("{container} has started"),
            };
            let mut query = request.uri().query().unwrap_or_default().split('&');
            let tail = query.find_map(|pair| pair.strip_prefix("tailLines=")?.parse().ok());
            let lines: Vec<&str> = log.lines().collect();
            let first = lines.len().saturating_sub(tail.unwrap_or(usize::MAX));
            proxy::plain_text(200, lines[first..].join("\n") + "\n")
        }
    })
}
