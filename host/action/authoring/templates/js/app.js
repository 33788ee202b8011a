import { kube, report } from "./kubehost/index.js";

/** @param {{name: string}} input */
export function run({ name }) {
  const data = { message: `Hello, ${name}!` };
  report.step("Greet", () => kube.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "greeting" }, data }));
  return { greeted: name };
}
