// What the component exports. `host build` picks the objects that the plugin's world needs.
import * as app from "./app.js";
import { PluginError, dump, loadInput } from "./kubehost/index.js";

/**
 * The contract's record for anything that was thrown.
 * @param {unknown} error
 */
function failure(error) {
  const stack = error instanceof Error ? error.stack : "";
  const { reason, message, retryable, details } =
    error instanceof PluginError ? error : new PluginError(`${error}\n${stack}`);
  return { reason, message, retryable, details: JSON.stringify(details) };
}

/**
 * The component runs the event loop until this settles, so the plugin's function may be async.
 * @param {string} name
 * @param {string[]} texts
 */
async function answer(name, ...texts) {
  try {
    const functions = /** @type {Record<string, any>} */ (app);
    return dump((await functions[name](...texts.map(loadInput))) ?? null);
  } catch (error) {
    throw failure(error);
  }
}

export const runner = {
  /** @param {string} input */
  run: (input) => answer("run", input),
};

export const uninstaller = {
  /** @param {string} input */
  async uninstall(input) {
    await answer("uninstall", input);
  },
};

export const reconciler = {
  /** @param {string} input */
  watches: (input) => answer("watches", input),
  /**
   * @param {string} input
   * @param {string} key
   */
  reconcile: (input, key) => answer("reconcile", input, key),
};
