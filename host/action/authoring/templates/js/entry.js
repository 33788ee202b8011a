// The entry of `host build`'s first attempt, which is for a plain task.
import * as app from "./app.js";
export * from "./exports.js";

const names = ["run", "uninstall", "watches", "reconcile"];
const found = names.filter((name) => typeof app[name] === "function").join();
if (found !== "run") {
  // In parts, so that a copy of this line in a message is no report.
  throw new Error(["kubehost", "functions"].join("-") + `[${found}]`);
}
