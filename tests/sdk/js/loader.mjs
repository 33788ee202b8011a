// Module hooks that put the test's objects in place of the host's interfaces and of app.js.
const FUNCTIONS = {
  app: ["run", "uninstall", "watches", "reconcile"],
  context: ["now"],
  derive: ["join"],
  pods: [],
  files: [],
  plan: [],
  kube: ["get", "list", "apply", "patch", "delete"],
  report: ["beginStep", "endStep"],
  secret: ["generate", "create"],
  wait: ["ready"],
};

export function resolve(specifier, context, next) {
  const name = specifier === "./app.js" ? "app" : specifier.match(/^kubehost:plugin\/(\w+)/)?.[1];
  if (!name) {
    return next(specifier, context);
  }
  const lines = FUNCTIONS[name].map(
    (one) => `const _${one} = (...all) => globalThis.standIn.${one}(...all);
      export { _${one} as ${one} };`,
  );
  const url = `data:text/javascript,${encodeURIComponent(lines.join("\n"))}`;
  return { url, shortCircuit: true };
}
