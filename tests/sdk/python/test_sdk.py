"""The Python SDK, with mocks in place of the bindings that componentize-py generates."""

import importlib
import json
import sys
import tempfile
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, call, patch


@dataclass
class Err(Exception):
    value: Any


@dataclass
class RawError:
    reason: str
    message: str
    retryable: bool
    details: str


host = MagicMock()
host.types = SimpleNamespace(Error=RawError, ObjectRef=lambda *parts: parts)
app = ModuleType("app")
stand_ins: dict[str, Any] = {
    "app": app,
    "componentize_py_types": SimpleNamespace(Err=Err),
    "wit_world": MagicMock(),
    "wit_world.imports": host,
}
sys.modules.update(stand_ins)

from kubehost import Error, Object, _exports, kube, meta, ref, report, secret, wait  # noqa: E402

CONFIG_MAP = ref("v1", "ConfigMap", "a", "shop")


def run(function: Callable[[Object], Any], input: Object | None = None) -> Any:
    """Calls a plugin's `run` as the host does."""
    with patch.object(app, "run", function, create=True):
        return json.loads(_exports.Runner().run(json.dumps(input or {})))


class Case(unittest.TestCase):
    def setUp(self) -> None:
        host.reset_mock(return_value=True, side_effect=True)

    def failure_of(self, function: Callable[[Object], Any], input: Object | None = None) -> Any:
        with self.assertRaises(Err) as caught:
            run(function, input)
        return caught.exception.value


class Calls(Case):
    def test_options_cross_in_camel_case_without_the_unset_ones(self) -> None:
        kube.delete(CONFIG_MAP, ready_timeout="1.5h", uid=None)
        target = ("v1", "ConfigMap", "shop", "a")
        host.kube.delete.assert_called_once_with(target, '{"readyTimeout": "1.5h"}')

    def test_a_list_follows_every_page(self) -> None:
        host.kube.list.side_effect = [
            SimpleNamespace(items=['{"n": 1}'], next="more"),
            SimpleNamespace(items=['{"n": 2}'], next=None),
        ]
        self.assertEqual(list(kube.list("v1", "ConfigMap")), [{"n": 1}, {"n": 2}])
        self.assertEqual(host.kube.list.call_args.args[-1], '{"continue": "more"}')

    def test_a_failure_of_the_host_keeps_its_reason(self) -> None:
        denial = RawError("Denied", "no", False, '{"code": 403}')
        host.kube.get.side_effect = Err(denial)
        failure = self.failure_of(lambda _: kube.get(CONFIG_MAP))
        self.assertEqual((failure.reason, json.loads(failure.details)["code"]), ("Denied", 403))

    def test_an_assumed_wait_gives_none(self) -> None:
        host.wait.ready.return_value = SimpleNamespace()
        self.assertIsNone(wait.ready(CONFIG_MAP))

    def test_a_step_that_raises_ends_as_failed(self) -> None:
        with self.assertRaises(Error), report.step("Work"):
            raise Error("no")
        self.assertEqual(host.report.mock_calls, [call.begin_step("Work"), call.end_step(False)])


class Secrets(Case):
    def test_a_handle_never_becomes_text(self) -> None:
        value = secret.generate()
        ways: list[Callable[[], object]] = [
            lambda: f"{value}",
            lambda: f"{value:>9}",
            lambda: f"{value!r}",
            lambda: "%s" % value,  # noqa: UP031
            lambda: str({"password": value}),
            lambda: kube.apply(CONFIG_MAP | {"data": {"password": value}}),
        ]
        for index, way in enumerate(ways):
            with self.subTest(index), self.assertRaisesRegex(Error, "stays in the host"):
                way()
        host.kube.apply.assert_not_called()

    def test_a_secret_input_never_becomes_text(self) -> None:
        failure = self.failure_of(lambda input: f"{input['a']}", {"a": {"$secret": "/a"}})
        self.assertIn("stays in the host", failure.message)

    def test_a_secret_input_passes_through_to_the_output(self) -> None:
        given = {"a": {"$secret": "/a"}}
        self.assertEqual(run(lambda input: input, given), given)


class Meta(Case):
    def transition(self, holds: bool, message: str) -> tuple[bool, str]:
        """Sets a condition at second 0, and then this one at second 1."""
        host.context.now.side_effect = [0, 1000]
        database: Object = {"metadata": {}}
        meta.set_condition(database, "Ready", True, "Done")
        changed = meta.set_condition(database, "Ready", holds, "Done", message)
        return changed, database["status"]["conditions"][0]["lastTransitionTime"]

    def test_the_same_condition_is_no_change(self) -> None:
        self.assertEqual(self.transition(True, ""), (False, "1970-01-01T00:00:00Z"))

    def test_a_new_message_is_no_transition(self) -> None:
        self.assertEqual(self.transition(True, "still"), (True, "1970-01-01T00:00:00Z"))

    def test_a_new_status_is_a_transition(self) -> None:
        self.assertEqual(self.transition(False, ""), (True, "1970-01-01T00:00:01Z"))

    def test_a_finalizer_joins_the_others_at_the_version_read(self) -> None:
        host.kube.patch.return_value = "{}"
        metadata = {"name": "a", "resourceVersion": "7", "finalizers": ["theirs"]}
        meta.add_finalizer(CONFIG_MAP | {"metadata": metadata}, "ours")
        sent = [json.loads(text) for text in host.kube.patch.call_args.args[1:]]
        self.assertEqual(sent, [{"metadata": {"finalizers": ["theirs", "ours"]}}, {"resourceVersion": "7"}])

    def test_an_event_about_a_node_goes_to_the_default_namespace(self) -> None:
        host.context.now.return_value = 0
        host.kube.create.return_value = "{}"
        meta.event({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "uid": "1"}}, "Drained", "")
        self.assertEqual(json.loads(host.kube.create.call_args.args[0])["metadata"]["namespace"], "default")


class Exports(Case):
    def test_any_exception_becomes_a_failure_that_names_it(self) -> None:
        failure = self.failure_of(lambda input: input["absent"])
        self.assertEqual(failure.reason, "Failed")
        self.assertRegex(failure.message, r"^KeyError: 'absent'\nat .*test_sdk.py:\d+ in <lambda>$")

    def test_an_async_function_runs_to_its_end(self) -> None:
        async def answer(input: Object) -> int:
            return 7

        self.assertEqual(run(answer), 7)

    def test_a_kept_module_is_imported_once_its_file_is_gone(self) -> None:
        kept = _exports.KeptSources()
        with tempfile.TemporaryDirectory() as folder:
            package = Path(folder, "late")
            package.mkdir()
            (package / "__init__.py").write_text("from .inner import ANSWER")
            (package / "inner.py").write_text("ANSWER = 42")
            kept.keep(folder)
        with patch.object(sys, "meta_path", [*sys.meta_path, kept]):
            self.assertEqual(importlib.import_module("late").ANSWER, 42)
