//! How the cost of rendering grows with a chart's templates.

use crate::{
    rig::{REPEATS, Rig, built},
    table::Table,
};

pub const FEW: &str = "A chart of 500 templates";
pub const MANY: &str = "A chart of 5,000 templates";

/// Each defines a helper of its own, and includes that and one that all share.
const TEMPLATE: &str = r#"{{- define "name-NUMBER" }}{{ .Release.Name }}-NUMBER{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "name-NUMBER" . }}
  labels: {{- include "labels" . | nindent 4 }}
data:
  greeting: {{ tpl .Values.greeting . | quote }}
"#;

/// Gives the chart's folder.
fn write_chart(rig: &Rig, count: usize) -> String {
    let folder = format!("chart-{count}");
    let write = |path: &str, text: &str| rig.shell.files.write(&format!("{folder}/{path}"), text);
    write(
        "Chart.yaml",
        "apiVersion: v2\nname: large\nversion: 1.0.0\n",
    );
    write(
        "values.yaml",
        "greeting: Hello, {{ .Release.Name }}\nlabels: {app: large}\n",
    );
    write(
        "templates/_labels.tpl",
        r#"{{ define "labels" }}{{ toYaml .Values.labels }}{{ end }}"#,
    );
    for number in 0..count {
        let text = TEMPLATE.replace("NUMBER", &number.to_string());
        write(&format!("templates/{number}.yaml"), &text);
    }
    folder
}

pub fn render(rig: &Rig, table: &mut Table) {
    let sizes = [(FEW, 500), (MANY, 5000)];
    let charts = sizes.map(|(work, count)| (work, count, write_chart(rig, count)));
    // The first turns leave optimised code in the cache.
    let warm_up = 2;
    for turn in 0..warm_up + REPEATS {
        for (work, count, folder) in &charts {
            let command = format!("{} template r {folder}", built("host"));
            let (sample, output) = rig.time_to(0, &rig.shell, &command);
            assert_eq!(output.matches("Hello, r").count(), *count);
            if turn >= warm_up {
                table.add((work, "host"), sample);
            }
        }
    }
}
