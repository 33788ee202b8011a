// What the component exports. `host build` picks the objects that the plugin's world needs.
import * as app from "./app.js";
import { HostError, PluginError, dump, loadInput } from "./kubehost/index.js";

const MOST_PLACES = 20;

/** The bundler wraps an async function `f` in these two frames, `_f` and `f`. */
const ASYNC_WRAPPERS = /^_([\w$]+)@.*\n\1@.*\n/gm;

/**
 * The file and line of each frame of a stack.
 * @param {Error} error
 */
function framesOf(error) {
  return [...(error.stack ?? "").replace(ASYNC_WRAPPERS, "").matchAll(/@(.*):(\d+):\d+$/gm)];
}

/**
 * The lines outside this SDK that led to an error, innermost first.
 * @param {unknown} error
 */
function placesOf(error) {
  /** @type {Record<string, string>} `host build` notes where each line of the bundle came from. */
  const places = /** @type {any} */ (globalThis).kubehostPlaces ?? {};
  const bundle = framesOf(new Error())[0]?.[1];
  const frames = error instanceof Error ? framesOf(error) : [];
  const found = frames.filter(([, file]) => file === bundle).map(([, , line]) => places[line]);
  return [...new Set(found.filter(Boolean))].slice(0, MOST_PLACES);
}

/**
 * The contract's record for anything that was thrown.
 * @param {unknown} error
 */
function failure(error) {
  const places = placesOf(error);
  const { reason, message, retryable, details } =
    error instanceof PluginError ? error : new PluginError([`${error}`, ...places].join("\nat "));
  const at = error instanceof HostError ? places[0] : undefined;
  return { reason, message, retryable, details: JSON.stringify({ ...details, at }) };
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
