// Write kubehost plugins in JavaScript. Every call is synchronous, and fails by throwing a
// PluginError. A task exports `run(input)`, and may export `uninstall(input)`. A controller exports
// `watches(input)` and `reconcile(input, key)`. Each may be async. The files in wit/ list each
// call's options.
import * as rawContext from "kubehost:plugin/context@1.0.0";
import * as rawDerive from "kubehost:plugin/derive@1.0.0";
import * as rawFiles from "kubehost:plugin/files@1.0.0";
import * as rawKube from "kubehost:plugin/kube@1.0.0";
import * as rawPlan from "kubehost:plugin/plan@1.0.0";
import * as rawPods from "kubehost:plugin/pods@1.0.0";
import * as rawReport from "kubehost:plugin/report@1.0.0";
import * as rawSecret from "kubehost:plugin/secret@1.0.0";
import * as rawWait from "kubehost:plugin/wait@1.0.0";

/** @typedef {Record<string, any>} KubeObject An object. It also names itself, as does a key. */
/** @typedef {Record<string, unknown>} Options */
/** @typedef {{isUnchanged(): boolean}} SecretValue Bytes that stay in the host. */
/** @typedef {Record<string, SecretValue | string>} SecretData */
/** @typedef {{created: boolean, secret: KubeObject}} Written */

/** @typedef {{origin: string, value: any, hook?: boolean}} Document `origin` is for messages. */
/** @typedef {{number: number, item: number, target: KubeObject}} Planned An agreed object. */

/** A failure. The reason `InvalidInput` gives exit code 2 if nothing has been written. */
export class PluginError extends Error {
  /** @param {string} message */
  constructor(message, { reason = "Failed", retryable = false, details = {} } = {}) {
    super(message);
    this.reason = reason;
    this.retryable = retryable;
    /** @type {Record<string, any>} */
    this.details = details;
  }
}

/** A failure of a call to the host, and not one that the plugin worded itself. */
export class HostError extends PluginError {}

// The engine's own `fetch` would crash the plugin, and not say why.
globalThis.fetch = async () => {
  throw new Error("a plugin has no network, so it cannot fetch; pass the data as input or --files");
};

/** @returns {never} */
function refuseSecret() {
  throw new PluginError(
    "a secret stays in the host, so it cannot be made into text or JSON\n" +
      "pass its value to secret.apply or secret.create, or call secret.reveal with that grant",
  );
}

/**
 * Keeps a handle from being stored as "[object Object]" or "{}" in the secret's place.
 * @type {(handle: any) => any}
 */
function guardHandle(handle) {
  const refusal = { value: refuseSecret };
  return handle && Object.defineProperties(handle, { toString: refusal, toJSON: refusal });
}

/**
 * Parses an input. A secret field may be passed through, but not made into text.
 * @type {(text: string) => any}
 */
export const loadInput = (text) =>
  JSON.parse(text, (_key, value) => {
    const isMarker = typeof value?.$secret === "string" && Object.keys(value).length === 1;
    return isMarker ? Object.defineProperty(value, "toString", { value: refuseSecret }) : value;
  });

/**
 * As JSON.stringify, which would write a promise as "{}" and so hide its failure.
 * @type {(value: unknown) => string}
 */
export const dump = (value) =>
  JSON.stringify(value, (key, item) => {
    if (item instanceof Promise) {
      throw new PluginError(`${key ? `"${key}"` : "the value"} is a promise\nawait it first`);
    }
    return item;
  });

/** @type {(raw: Function, ...parameters: unknown[]) => any} */
function attempt(raw, ...parameters) {
  try {
    return raw(...parameters);
  } catch (error) {
    const failure = /** @type {any} */ (error)?.payload;
    if (!failure) {
      throw error;
    }
    throw new HostError(failure.message, { ...failure, details: JSON.parse(failure.details) });
  }
}

/** @type {(raw: Function, options: Options | undefined, ...parameters: unknown[]) => any} */
const call = (raw, options, ...parameters) => attempt(raw, ...parameters, dump(options ?? {}));
/** @type {(text: string | undefined) => any} */
const load = (text) => (text === undefined ? undefined : JSON.parse(text));
/** @type {(text: string | Uint8Array) => Uint8Array} */
const bytesOf = (text) => (typeof text === "string" ? new TextEncoder().encode(text) : text);
/** @type {(named: KubeObject) => object} */
function target(named) {
  const { name, namespace } = named.metadata ?? named;
  return { apiVersion: named.apiVersion, kind: named.kind, namespace, name };
}

/** Reads and writes objects. */
export const kube = {
  /** @type {(named: KubeObject, options?: Options) => KubeObject | undefined} */
  get: (named, options) => load(call(rawKube.get, options, target(named))),
  /**
   * Every matching object, through all pages.
   * @type {(apiVersion: string, kind: string, options?: Options & {namespace?: string})
   *   => KubeObject[]}
   */
  list(apiVersion, kind, { namespace, ...options } = {}) {
    const items = [];
    do {
      const page = call(rawKube.list, options, apiVersion, kind, namespace);
      items.push(...page.items.map(load));
      options.continue = page.next;
    } while (options.continue !== undefined);
    return items;
  },
  /** @type {(object: KubeObject, options?: Options) => KubeObject} */
  create: (object, options) => load(call(rawKube.create, options, dump(object))),
  /** @type {(object: KubeObject, options?: Options) => KubeObject} */
  apply: (object, options) => load(call(rawKube.apply, options, dump(object))),
  /** @type {(object: KubeObject, options?: Options) => KubeObject} */
  applyStatus: (object, options) =>
    load(call(rawKube.apply, { ...options, subresource: "status" }, dump(object))),
  /** @type {(objects: KubeObject[], options?: Options) => KubeObject[]} */
  applyAll: (objects, options) => call(rawKube.applyAll, options, objects.map(dump)).map(load),
  /**
   * By merge, or as the option `type` says: "json" or "strategic".
   * @type {(named: KubeObject, changes: object, options?: Options) => KubeObject}
   */
  patch: (named, changes, options) =>
    load(call(rawKube.patch, options, target(named), dump(changes))),
  /** @type {(named: KubeObject, options?: Options) => boolean} */
  delete: (named, options) => call(rawKube.delete, options, target(named)),
  /** @type {(named: KubeObject) => boolean} */
  owns: (named) => call(rawKube.owns, {}, target(named)),
  /** @type {(apiVersion: string, kind: string) => boolean} */
  serves: (apiVersion, kind) => call(rawKube.serves, {}, apiVersion, kind),
  /** @type {() => Record<string, string>} */
  serverVersion: () => load(call(rawKube.serverVersion, {})),
};

/** Waits for objects. In a dry run, a wait that would block gives undefined at once. */
export const wait = {
  /** @type {(named: KubeObject, options?: Options) => KubeObject | undefined} */
  exists: (named, options) => load(call(rawWait.exists, options, target(named)).val),
  /**
   * @type {(named: KubeObject, type: string, options?: Options & {status?: string})
   *   => KubeObject | undefined}
   */
  condition: (named, type, { status = "True", ...options } = {}) =>
    load(call(rawWait.condition, options, target(named), type, status).val),
  /**
   * @type {(named: KubeObject, pointer: string, value: unknown, options?: Options)
   *   => KubeObject | undefined}
   */
  field: (named, pointer, value, options) =>
    load(call(rawWait.field, options, target(named), pointer, dump(value)).val),
  /** @type {(named: KubeObject, options?: Options) => KubeObject | undefined} */
  ready: (named, options) => load(call(rawWait.ready, options, target(named)).val),
  /** @type {(named: KubeObject, options?: Options) => void} */
  gone: (named, options) => void call(rawWait.gone, options, target(named)),
  /**
   * Yields all the watched objects, at first and after each change. `timeout` bounds the time
   * between two.
   * @type {(sources: object[], options?: Options) => Generator<KubeObject[]>}
   */
  *watch(sources, options) {
    const watch = call(rawWait.Watch.open, {}, dump(sources));
    const objects = new Map();
    try {
      for (let update; (update = call(watch.next.bind(watch), options)).tag === "changes"; ) {
        for (const { source, namespace, name, object } of update.val) {
          objects.set(`${source}/${namespace}/${name}`, load(object));
        }
        yield [...objects.values()].filter(Boolean);
      }
    } finally {
      watch[/** @type {any} */ (Symbol).dispose ?? Symbol.for("dispose")]?.();
    }
  },
};

/** @type {(pod: KubeObject) => (string | undefined)[]} */
function placeOf(pod) {
  const { namespace, name } = pod.metadata ?? pod;
  return [namespace, name];
}

/** Evicts Pods within their disruption budgets, and reads their logs. */
export const pods = {
  /** @type {(pod: KubeObject, options?: Options) => boolean} */
  evict: (pod, options) => call(rawPods.evict, options, ...placeOf(pod)),
  /** @type {(pod: KubeObject, options?: Options) => string} */
  log: (pod, options) => call(rawPods.log, options, ...placeOf(pod)),
};

/** @type {(raw: Function, template: KubeObject, data: SecretData) => Written} */
function write(raw, template, data) {
  const entries = Object.entries(data).map(([key, value]) => [
    key,
    typeof value === "string" ? secret.join([value]) : value,
  ]);
  const { created, metadata } = call(raw, {}, dump(template), entries);
  return { created, secret: load(metadata) };
}

/** Places secret values without seeing them. A template is a Secret without `data`. */
export const secret = {
  /** @type {(marker: {$secret: string}) => SecretValue} */
  fromInput: (marker) => guardHandle(call(rawSecret.fromInput, {}, marker.$secret)),
  /** @type {(name: string, key: string, namespace?: string) => SecretValue | undefined} */
  fromKey: (name, key, namespace) => guardHandle(call(rawSecret.fromKey, {}, namespace, name, key)),
  /** @type {(options?: {length?: number, alphabet?: string}) => SecretValue} */
  generate: (options) => guardHandle(call(rawSecret.generate, options)),
  /** @type {(bytes: Uint8Array) => SecretValue} */
  fromBytes: (bytes) => guardHandle(call(rawSecret.fromBytes, {}, bytes)),
  /**
   * The parts one after another. Store each generated part first, or in the same write. "htpasswd"
   * takes a user and a password.
   * @type {(parts: (SecretValue | string)[], options?: {encoding?: "url" | "base64" | "htpasswd"})
   *   => SecretValue}
   */
  join(parts, options) {
    const tagged = parts.map((val) => ({ tag: typeof val === "string" ? "text" : "handle", val }));
    return guardHandle(call(rawDerive.join, options, tagged));
  },
  /** @type {(options?: {algorithm?: string}) => SecretValue} */
  privateKey: (options) => guardHandle(call(rawDerive.privateKey, options)),
  /** @type {(key: SecretValue) => SecretValue} */
  publicKey: (key) => guardHandle(call(rawDerive.publicKey, {}, key)),
  /**
   * A certificate for `key`, which `reveal` gives with no grant. `issuer` is a CA's certificate and
   * key.
   * @type {(key: SecretValue, options: Options & {issuer?: [SecretValue, SecretValue]})
   *   => SecretValue}
   */
  certificate: (key, { issuer, ...options }) =>
    guardHandle(call(rawDerive.certificate, options, key, issuer)),
  /** @type {(template: KubeObject, data: SecretData) => Written} */
  create: (template, data) => write(rawSecret.create, template, data),
  /** @type {(template: KubeObject, data: SecretData) => Written} */
  apply: (template, data) => write(rawSecret.apply, template, data),
  /** @type {(name: string, namespace?: string) => KubeObject | undefined} */
  metadata: (name, namespace) => load(call(rawSecret.metadata, {}, namespace, name)),
  /** @type {(name: string, namespace?: string, options?: Options) => KubeObject | undefined} */
  wait: (name, namespace, options) => load(call(rawSecret.wait, options, namespace, name).val),
  /** @type {(name: string, namespace?: string, options?: Options) => boolean} */
  delete: (name, namespace, options) => call(rawSecret.delete, options, namespace, name),
  /** @type {(value: SecretValue) => Uint8Array} */
  reveal: (value) => call(rawSecret.reveal, {}, value),
};

/** Tells the user what is happening. */
export const report = {
  /**
   * Shows `work` as a step. If `work` is async, await the step.
   * @type {<T>(title: string, work: () => T) => T}
   */
  step(title, work) {
    rawReport.beginStep(title);
    /** @type {(result: any) => any} */
    const succeed = (result) => {
      rawReport.endStep(true);
      return result;
    };
    /** @type {(error: unknown) => never} */
    const fail = (error) => {
      rawReport.endStep(false);
      throw error;
    };
    let result;
    try {
      result = work();
    } catch (error) {
      return fail(error);
    }
    /** @type {any} */
    const ended = result instanceof Promise ? result.then(succeed, fail) : succeed(result);
    return ended;
  },
  /** @type {(text: string) => void} */
  progress: (text) => rawReport.progress(text),
  /** @type {(message: string) => void} */
  debug: (message) => rawReport.log("debug", message),
  /** @type {(message: string) => void} */
  info: (message) => rawReport.log("info", message),
  /** @type {(message: string) => void} */
  warn: (message) => rawReport.log("warning", message),
  /** @type {(path: string, contents: string | Uint8Array) => void} */
  file: (path, contents) => void attempt(rawReport.file, path, bytesOf(contents)),
};

/** Facts about the run. */
export const context = {
  /** @type {() => string} */
  namespace: () => rawContext.namespace(),
  /** @type {() => boolean} */
  dryRun: () => rawContext.dryRun(),
  /** @type {() => Date} */
  now: () => new Date(Number(rawContext.now())),
};

/** @type {(name: string, found: {line: number, value: string}[]) => Document[]} */
const placed = (name, found) =>
  found.map(({ line, value }) => ({ origin: `${name}:${line}`, value: load(value) }));

/** The read-only tree that the user handed to the run with `--files`. */
export const files = {
  /** @type {() => {path: string, size: number}[]} */
  entries: () =>
    attempt(rawFiles.entries).map((/** @type {{path: string, size: bigint}} */ entry) => ({
      path: entry.path,
      size: Number(entry.size),
    })),
  /** @type {(path: string) => Uint8Array} */
  read: (path) => attempt(rawFiles.read, path),
  /**
   * The documents of one file that are not empty, read as kubectl reads them.
   * @type {(path: string) => Document[]}
   */
  documents: (path) => placed(path, call(rawFiles.documents, {}, path)),
  /** @type {(name: string, text: string | Uint8Array) => Document[]} */
  parse: (name, text) => placed(name, call(rawFiles.parse, {}, name, bytesOf(text))),
};

/** @type {(objects: Planned[]) => Uint32Array} */
const numbers = (objects) => Uint32Array.from(objects, (object) => object.number);

/** @type {(item: Document | KubeObject, index: number) => object} */
function proposed(item, index) {
  const { origin, value, hook } = "kind" in item ? { origin: "", value: item, hook: false } : item;
  return { object: dump(value), origin: origin || `item ${index}`, hook: hook ?? false };
}

/** Proposes objects, and writes them once they are agreed to. It needs the rule `plan`. */
export const plan = {
  /** @type {(options?: {package?: {name: string, version: string}}) => Record<string, any>} */
  open: (options) => load(call(rawPlan.open, options)),
  /** @type {() => string[]} */
  served: () => call(rawPlan.served, {}),
  /**
   * @type {(apiVersion: string, kind: string, which?: {namespace?: string, name?: string})
   *   => KubeObject[]}
   */
  lookup: (apiVersion, kind, { namespace, name } = {}) =>
    call(rawPlan.lookup, {}, apiVersion, kind, namespace, name).map(load),
  /**
   * Has the host check the objects and get consent. A document with `hook` is never pruned.
   * @type {(items: (Document | KubeObject)[], options?: Options) => Planned[]}
   */
  propose(items, options) {
    /** @type {{item: number, target: KubeObject}[]} */
    const agreed = call(rawPlan.propose, options, items.map(proposed));
    return agreed.map((object, number) => ({ number, ...object }));
  },
  /** @type {(objects: Planned[], options?: Options) => KubeObject[]} */
  apply: (objects, options) => call(rawPlan.apply, options, numbers(objects)),
  /** @type {(objects: Planned[], options?: Options) => void} */
  settle: (objects, options) => void call(rawPlan.settle, options, numbers(objects)),
  /** @type {(object: Planned) => boolean} */
  remove: (object) => call(rawPlan.remove, {}, object.number),
};

const timestamp = () => context.now().toISOString().slice(0, 19) + "Z";

/** @type {(object: KubeObject) => KubeObject} */
const identity = ({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid });

/** @type {(object: KubeObject, finalizer: string, wanted: boolean) => boolean} */
function setFinalizer(object, finalizer, wanted) {
  /** @type {string[]} */
  const present = object.metadata.finalizers ?? [];
  if (present.includes(finalizer) === wanted) {
    return false;
  }
  const finalizers = wanted ? [...present, finalizer] : present.filter((one) => one !== finalizer);
  // The version keeps this from undoing what another controller has just done to the list.
  const { resourceVersion } = object.metadata;
  Object.assign(object, kube.patch(object, { metadata: { finalizers } }, { resourceVersion }));
  return true;
}

/** What most controllers do with their objects: conditions, Events, owners and finalizers. */
export const meta = {
  /** @type {(object: KubeObject, type: string) => KubeObject | undefined} */
  condition: (object, type) =>
    object.status?.conditions?.find((/** @type {KubeObject} */ one) => one.type === type),
  /**
   * Puts a condition into the object's status, and gives whether that changed. It writes nothing.
   * @type {(object: KubeObject, type: string, holds: boolean | null, reason: string,
   *   message?: string) => boolean}
   */
  setCondition(object, type, holds, reason, message = "") {
    let condition = meta.condition(object, type);
    if (!condition) {
      condition = { type };
      ((object.status ??= {}).conditions ??= []).push(condition);
    }
    const before = dump(condition);
    const status = holds === null ? "Unknown" : holds ? "True" : "False";
    if (condition.status !== status) {
      condition.lastTransitionTime = timestamp();
    }
    const observedGeneration = object.metadata.generation ?? 0;
    return dump(Object.assign(condition, { status, reason, message, observedGeneration })) !== before;
  },
  /**
   * Records an Event that `kubectl describe` shows for the object. It needs `create` for Events.
   * @type {(object: KubeObject, reason: string, message: string, options?: {warning?: boolean})
   *   => void}
   */
  event(object, reason, message, { warning = false } = {}) {
    const { namespace } = object.metadata;
    const now = timestamp();
    kube.create({
      apiVersion: "v1",
      kind: "Event",
      metadata: { generateName: "event-", namespace: namespace ?? "default" },
      involvedObject: { ...identity(object), namespace },
      type: warning ? "Warning" : "Normal",
      reason,
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    });
  },
  /**
   * Makes `owner` the controller of an object that is yet to be written, and gives that object.
   * @type {(object: KubeObject, owner: KubeObject) => KubeObject}
   */
  setOwner(object, owner) {
    /** @type {KubeObject[]} */
    const present = (object.metadata ??= {}).ownerReferences ?? [];
    const others = present.filter(({ uid }) => uid !== owner.metadata.uid);
    object.metadata.ownerReferences = [...others, { ...identity(owner), controller: true }];
    return object;
  },
  /** @type {(object: KubeObject) => boolean} */
  isDeleting: (object) => Boolean(object.metadata.deletionTimestamp),
  /**
   * Patches the finalizer in, unless it is there, and updates the object. Gives whether it wrote.
   * @type {(object: KubeObject, finalizer: string) => boolean}
   */
  addFinalizer: (object, finalizer) => setFinalizer(object, finalizer, true),
  /** @type {(object: KubeObject, finalizer: string) => boolean} */
  removeFinalizer: (object, finalizer) => setFinalizer(object, finalizer, false),
};
