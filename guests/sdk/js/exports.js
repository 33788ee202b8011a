// What the component exports. `host build` picks the objects that the plugin's world needs.
import * as app from "./app.js";
import { PluginError } from "./kubehost/index.js";

/**
 * @param {string} name
 * @param {string[]} texts
 */
function answer(name, ...texts) {
  try {
    const functions = /** @type {Record<string, any>} */ (app);
    return JSON.stringify(functions[name](...texts.map((text) => JSON.parse(text))) ?? null);
  } catch (error) {
    const { reason, message, retryable, details } =
      error instanceof PluginError ? error : new PluginError(`${error}\n${error instanceof Error ? error.stack : ""}`);
    throw { reason, message, retryable, details: JSON.stringify(details) };
  }
}

export const runner = { run: (/** @type {string} */ input) => answer("run", input) };
export const uninstaller = { uninstall: (/** @type {string} */ input) => void answer("uninstall", input) };
export const reconciler = {
  watches: (/** @type {string} */ input) => answer("watches", input),
  reconcile: (/** @type {string} */ input, /** @type {string} */ key) => answer("reconcile", input, key),
};
