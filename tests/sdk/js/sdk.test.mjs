// The JavaScript SDK, with stand-ins in place of the bindings that jco generates.
import assert from "node:assert/strict";
import { register } from "node:module";
import { test } from "node:test";

register("./loader.mjs", import.meta.url);
const { runner, uninstaller, reconciler } = await import("../../../guests/sdk/js/exports.js");
const { kube, meta, report, secret, wait } = await import("../../../guests/sdk/js/kubehost/index.js");

const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } };
const denial = { reason: "Denied", message: "no", retryable: false, details: "{}" };

function deny() {
  throw Object.assign(new Error(), { payload: denial });
}

test("a list follows every page", () => {
  const pages = { "{}": { items: ["1"], next: "more" }, '{"continue":"more"}': { items: ["2"] } };
  globalThis.standIn = { list: (_version, _kind, _namespace, options) => pages[options] };
  assert.deepEqual(kube.list("v1", "ConfigMap"), [1, 2]);
});

test("a duration reaches the host as it was written", () => {
  globalThis.standIn = { ready: (_target, options) => ({ tag: "met", val: options }) };
  assert.deepEqual(wait.ready(configMap, { timeout: "1.5h" }), { timeout: "1.5h" });
});

test("an assumed wait gives undefined", () => {
  globalThis.standIn = { ready: () => ({ tag: "assumed" }) };
  assert.equal(wait.ready(configMap), undefined);
});

test("a failure of the host keeps its reason", async () => {
  globalThis.standIn = { apply: deny, run: () => kube.apply(configMap) };
  await assert.rejects(runner.run("{}"), denial);
});

test("an async function gives its result", async () => {
  globalThis.standIn = { run: async (input) => ({ doubled: (await input.n) * 2 }) };
  assert.equal(await runner.run('{"n": 2}'), '{"doubled":4}');
});

const exported = { ...runner, ...uninstaller, ...reconciler };
for (const name of Object.keys(exported)) {
  test(`an async ${name} that is denied fails`, async () => {
    globalThis.standIn = { apply: deny, [name]: async () => kube.apply(await configMap) };
    await assert.rejects(exported[name]("{}", "{}"), denial);
  });
}

test("a promise inside the output is a failure", async () => {
  globalThis.standIn = { run: () => ({ late: Promise.resolve(1) }) };
  await assert.rejects(runner.run("{}"), { message: /"late" is a promise/ });
});

test("an async step ends only once its work has failed", async () => {
  const ends = [];
  globalThis.standIn = { beginStep() {}, endStep: (succeeded) => ends.push(succeeded) };
  const step = report.step("Work", () => Promise.reject(new Error("late")));
  assert.deepEqual(ends, []);
  await assert.rejects(step, /late/);
  assert.deepEqual(ends, [false]);
});

test("a secret's handle never becomes text or JSON", () => {
  globalThis.standIn = { generate: () => ({}) };
  const password = secret.generate();
  assert.throws(() => `${password}`, /stays in the host/);
  assert.throws(() => "password=" + password, /stays in the host/);
  assert.throws(() => kube.apply({ ...configMap, data: { password } }), /stays in the host/);
});

test("a secret input never becomes text", async () => {
  globalThis.standIn = { run: (input) => `${input.a}` };
  await assert.rejects(runner.run('{"a": {"$secret": "/a"}}'), { message: /stays in the host/ });
});

test("a secret input passes through to the output", async () => {
  globalThis.standIn = { run: (input) => input };
  assert.equal(await runner.run('{"a":{"$secret":"/a"}}'), '{"a":{"$secret":"/a"}}');
});

for (const [name, holds, message, expected] of [
  ["the same condition is no change", true, "", [false, "1970-01-01T00:00:00Z"]],
  ["a new message is no transition", true, "still", [true, "1970-01-01T00:00:00Z"]],
  ["a new status is a transition", false, "", [true, "1970-01-01T00:00:01Z"]],
]) {
  test(name, () => {
    const times = [0, 1000];
    globalThis.standIn = { now: () => times.shift() };
    const object = { metadata: {} };
    meta.setCondition(object, "Ready", true, "Done");
    const changed = meta.setCondition(object, "Ready", holds, "Done", message);
    assert.deepEqual([changed, meta.condition(object, "Ready").lastTransitionTime], expected);
  });
}

test("a finalizer is taken from the others at the version read", () => {
  const sent = [];
  globalThis.standIn = { patch: (_target, ...texts) => void sent.push(...texts) };
  const metadata = { name: "a", resourceVersion: "7", finalizers: ["theirs", "ours"] };
  meta.removeFinalizer({ ...configMap, metadata }, "ours");
  assert.deepEqual(sent, ['{"metadata":{"finalizers":["theirs"]}}', '{"resourceVersion":"7"}']);
});
