//! Installs what `kubectl apply -f` would: YAML and JSON files, as they are.

use kubehost_sdk::{files, plan, prelude::*};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Input)]
struct Settings {
    /// Whether to wait until every object is ready.
    #[input(default = true)]
    wait: bool,
}

/// The files to read. One that was named by itself counts whatever it is called.
fn manifests_among(paths: &[String]) -> Result<Vec<&str>> {
    let mut manifests = Vec::new();
    for path in paths {
        let name = path.rsplit('/').next().unwrap_or(path);
        if KUSTOMIZATIONS.contains(&name) {
            return Err(Error::invalid_input(format!(
                "{path} is no manifest, but says how to build some\n\
                 build them with `kubectl kustomize`, and give its output as the source `-`"
            )));
        }
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_manifest = EXTENSIONS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(extension));
        if is_manifest || paths.len() == 1 {
            manifests.push(path.as_str());
        }
    }
    Ok(manifests)
}

fn run(settings: Settings) -> Result<()> {
    let paths: Vec<String> = files::entries().into_iter().map(|file| file.path).collect();
    let mut proposal = plan::Proposal::new();
    let mut problems = Vec::new();
    for path in manifests_among(&paths)? {
        match files::documents(path) {
            Ok(documents) => {
                for document in documents {
                    proposal.add(document);
                }
            }
            Err(error) => problems.push(error.message),
        }
    }
    if !problems.is_empty() {
        return Err(Error::invalid_input(problems.join("\n")));
    }
    let objects = proposal.propose()?;
    if objects.is_empty() {
        return Err(Error::invalid_input(
            "the source holds no object, so nothing was applied or pruned\n\
             to remove a release, uninstall it",
        ));
    }
    step("Apply the objects", || plan::apply(&objects))?;
    if settings.wait {
        step("Wait until they are ready", || plan::settle(&objects))?;
    }
    Ok(())
}

task! {
    name: "manifests",
    description: "Installs the YAML and JSON files that it is handed",
    input: Settings,
    permissions: [Rule::plan()],
    run: run,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(names: &[&str]) -> Vec<String> {
        names.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn folder_gives_its_yaml_and_json_files() {
        let all = paths(&["README.md", "a.YAML", "b/c.json", "d.yml", "yaml"]);
        assert_eq!(
            manifests_among(&all).unwrap(),
            ["a.YAML", "b/c.json", "d.yml"]
        );
    }

    #[test]
    fn single_file_counts_whatever_it_is_called() {
        assert_eq!(manifests_among(&paths(&["stdin"])).unwrap(), ["stdin"]);
    }

    #[test]
    fn kustomization_is_refused_with_the_way_to_build_it() {
        let error = manifests_among(&paths(&["a.yaml", "kustomization.yaml"])).unwrap_err();
        assert!(error.message.contains("kubectl kustomize"));
    }
}
