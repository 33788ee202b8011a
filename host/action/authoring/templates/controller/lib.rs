use kubehost_sdk::{
    controller::{Next, Watches},
    meta,
    prelude::*,
};

fn watches((): ()) -> Result<Watches> {
    let people = CONFIG_MAP.all().labels("example.com/greet");
    Ok(Watches::of(people).owned(CONFIG_MAP.all().labels("example.com/greeting")))
}

fn reconcile((): (), key: Ref) -> Result<Next> {
    let Some(person) = kube::get(&key)?.filter(|person| !meta::is_deleting(person)) else {
        return Ok(Next::ON_CHANGE);
    };
    let mut greeting = CONFIG_MAP.named(format!("{}-greeting", key.name)).object(json!({
        "metadata": {"labels": {"example.com/greeting": "true"}},
        "data": {"message": format!("Hello, {}!", key.name)},
    }));
    meta::set_owner(&mut greeting, &person);
    kube::apply(&greeting)?;
    Ok(Next::ON_CHANGE)
}

controller! {
    name: "PLUGIN_NAME",
    description: "Keeps a greeting for each labelled ConfigMap",
    input: (),
    permissions: [CONFIG_MAP.allow(&["watch", "apply", "delete"]).here()],
    watches: watches,
    reconcile: reconcile,
}
