//! The floor for waking: one watch on kube-rs. It prints the time in microseconds at which it saw
//! each of COUNT changes to the Widget `clock`. Usage: `bare-watch COUNT`.

use std::time::UNIX_EPOCH;

use futures::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, WatchParams};

#[tokio::main]
async fn main() {
    let count = std::env::args().nth(1).unwrap().parse().unwrap();
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("test.dev", "v1", "Widget"));
    let api = Api::<DynamicObject>::default_namespaced_with(
        kube::Client::try_default().await.unwrap(),
        &kind,
    );
    let version = api
        .list(&Default::default())
        .await
        .unwrap()
        .metadata
        .resource_version
        .unwrap();
    let clock = WatchParams::default()
        .fields("metadata.name=clock")
        .disable_bookmarks();
    let events = api.watch(&clock, &version).await.unwrap();
    eprintln!("watching");
    let times: Vec<_> = events
        .take(count)
        .map(|_| UNIX_EPOCH.elapsed().unwrap().as_micros())
        .collect()
        .await;
    println!("{times:?}");
}
