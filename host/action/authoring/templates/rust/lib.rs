use kubehost_sdk::prelude::*;

#[derive(Input)]
struct Greeting {
    /// Whom to greet.
    #[input(default = "world")]
    name: String,
}

fn run(Greeting { name }: Greeting) -> Result<Value> {
    let greeting = CONFIG_MAP.named("greeting").object(json!({"data": {"message": format!("Hello, {name}!")}}));
    step("Greet", || kube::apply(&greeting))?;
    Ok(json!({"greeted": name}))
}

task! {
    name: "PLUGIN_NAME",
    description: "Greets someone in a ConfigMap",
    input: Greeting,
    permissions: [CONFIG_MAP.allow(&["apply"]).here().named(&["greeting"])],
    run: run,
}
