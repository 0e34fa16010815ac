"""Runs one callback plugin for a whole run. errand's report/python/messages.rs describes the events."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import logging
import os
import signal
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from typing import Any

from ansible import constants
from ansible.executor.stats import AggregateStats
from ansible.playbook.handler import Handler
from ansible.playbook.included_file import IncludedFile
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import callback_loader
from ansible.utils import color
from ansible.utils.display import Display

from errand_worker import channel, core, requests, setup
from errand_worker.callback_objects import Objects
from errand_worker.callback_variables import questions

# Ansible's exit code for an error that it did not expect.
UNEXPECTED = 250

_listener: Listener


def load(
    name: str, is_stdout: bool, is_enabled: bool, extra_vars: dict[str, Any], has_colours: bool, prints_to_stderr: bool
) -> dict[str, Any]:
    global _listener
    _prepare_output(has_colours, prints_to_stderr)
    _have_servers_answer_at_once()
    inherited_handler = signal.getsignal(signal.SIGINT)
    try:
        kind = callback_loader.get(name, class_only=True)
        if kind is None:
            raise LookupError("ansible-core finds no callback of that name.")
        waits = getattr(kind, "CALLBACK_NEEDS_ENABLED", getattr(kind, "CALLBACK_NEEDS_WHITELIST", False))
        if not is_stdout and (getattr(kind, "CALLBACK_TYPE", "") == "stdout" or (waits and not is_enabled)):
            return {"state": "idle"}
        plugin = callback_loader.get(name) if is_stdout else kind()
        wanted = constants.config.get_plugin_vars("callback", plugin._load_name)
        objects = Objects(extra_vars)
        templar = core.templar(extra_vars, objects.loader)
        options = {key: templar.template(extra_vars[key]) for key in wanted if key in extra_vars}
        plugin._init_callback_methods()
        core.version.set_callback_options(plugin, options)
    except SystemExit as error:
        return {"state": "exited", "error": requests.describe(error)}
    _listener = Listener(plugin, objects, inherited_handler)
    return {"state": "active", "methods": sorted(plugin._implemented_callback_methods)}


def hear(event: dict[str, Any]) -> list[dict[str, Any]]:
    """Gives the exceptions that the plugin has raised."""
    _listener.faults = []
    with questions.allowed():
        getattr(_listener, event.pop("kind"))(**event)
    return _listener.faults


def _have_servers_answer_at_once() -> None:
    """ARA talks to a web server of its own, whose every answer would wait 40 ms for TCP's acknowledgement."""
    server: Any = socketserver.TCPServer
    accept = server.get_request

    def get_request(self: Any) -> Any:
        connection, address = accept(self)
        # A Unix socket has no such option.
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection, address

    server.get_request = get_request


def _prepare_output(has_colours: bool, prints_to_stderr: bool) -> None:
    if prints_to_stderr:
        os.dup2(2, 1)
    # The fork server, which set these up, has no terminal.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    color.ANSIBLE_COLOR = has_colours
    display = Display()
    display._set_column_width()
    # errand has printed the warnings that come with a result.
    display._warning = display._deprecated = lambda *_: None
    tell = setup.tell

    def tell_and_wait(kind: str, message: object) -> None:
        tell(kind, message)
        with contextlib.suppress(channel.Refused):
            questions.ask("progress")

    setup.tell = tell_and_wait


class Listener:
    """It has one method for each kind of message."""

    def __init__(self, plugin: Any, objects: Objects, inherited_handler: object) -> None:
        self.plugin, self.objects, self.inherited_handler = plugin, objects, inherited_handler
        self.faults: list[dict[str, Any]] = []

    def guarded(self, name: str, work: Callable[[], object]) -> None:
        try:
            work()
        except channel.Closed:
            raise
        except BaseException as error:
            self.faults.append({"method": name, "error": requests.describe(error), "exit_status": _exit_status(error)})

    def send(self, event: str, *arguments: Any, **named: Any) -> None:
        for name in (event, "v2_on_any"):
            if name in self.plugin._implemented_callback_methods and not self.plugin.disabled:
                self.guarded(event, lambda: getattr(self.plugin, name)(*arguments, **named))  # noqa: B023

    def playbook(self, name: str, folder: str, plays: list[dict[str, Any]]) -> None:
        self.send("v2_playbook_on_start", self.objects.playbook(name, folder, plays))

    def plain(self, method: str, arguments: list[Any]) -> None:
        self.send(method, *arguments)

    def play(self, play: int, keywords: dict[str, Any], batch: list[str], folder: str, files: list[str]) -> None:
        started = self.objects.start_play(play, keywords, batch, folder, files)
        if batch:
            self.guarded("set_play_context", lambda: self.plugin.set_play_context(PlayContext(started)))
        self.send("v2_playbook_on_play_start", started)

    def steps(self, play: int, include: int | None, steps: list[dict[str, Any]]) -> None:
        self.objects.add_steps(play, include, steps)

    def task(self, task: int, name: str | None) -> None:
        started = self.objects.named_task(task, name)
        if isinstance(started, Handler):
            self.send("v2_playbook_on_handler_task_start", started)
        else:
            self.send("v2_playbook_on_task_start", started, is_conditional=False)

    def host_start(self, task: int, host: str) -> None:
        self.send("v2_runner_on_start", self.objects.variables.host(host), self.objects.tasks[task])

    def result(
        self,
        methods: list[str],
        task: int,
        host: str,
        keywords: dict[str, Any],
        result: dict[str, Any],
        is_summary: bool,
        is_ignored: bool,
        error: str | None,
    ) -> None:
        own_task, own_host = self.objects.task_for_host(task, keywords), self.objects.variables.host(host)
        if methods == ["v2_runner_on_async_poll"]:
            own_task = self.objects.status_task(result.get("ansible_job_id"))
        core.version.summarise_messages(result, error)
        for method in methods:
            # Each method gets a copy, since callbacks take results apart.
            made = self.plugin._current_task_result = core.version.callback_result(
                own_host, own_task, result, is_summary
            )
            if method == "v2_runner_on_failed":
                self.send(method, made, ignore_errors=is_ignored)
            else:
                self.send(method, made)
        self.plugin._current_task_result = None
        if isinstance(own_task, Handler) and not any("item" in method for method in methods):
            self.objects.tasks[task].notified_hosts[:] = [it for it in own_task.notified_hosts if it != own_host]

    def notify(self, task: int, name: str | None, host: str) -> None:
        handler, notifier = self.objects.named_task(task, name), self.objects.variables.host(host)
        handler.notify_host(notifier)
        self.send("v2_playbook_on_notify", handler, notifier)

    def include(self, task: int, name: str, hosts: list[str], vars: dict[str, Any]) -> None:
        source = self.objects.tasks[task]
        included = IncludedFile(name, {}, vars, source, is_role=type(source).__name__ == "IncludeRole")
        included._hosts = [self.objects.variables.host(host) for host in hosts]
        self.send("v2_playbook_on_include", included)

    def stats(self, counts: dict[str, dict[str, int]], custom: dict[str, Any]) -> None:
        totals = AggregateStats()
        vars(totals).update(counts, custom=custom)
        self.send("v2_playbook_on_stats", totals)

    def end(self, was_signalled: bool) -> None:
        """Does what Python does for a plugin when Ansible exits."""
        handler = signal.getsignal(signal.SIGINT)
        if was_signalled and callable(handler) and handler is not self.inherited_handler:
            with contextlib.suppress(BaseException):
                handler(signal.SIGINT, None)
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        logging.shutdown()
        self.plugin = None
        _flush_files()
        gc.collect()


def _flush_files() -> None:
    for thing in gc.get_objects():
        if issubclass(type(thing), io.IOBase):
            with contextlib.suppress(Exception):
                thing.flush()


def _exit_status(error: BaseException) -> int | None:
    """For an exception that ends Ansible. It only warns of the others."""
    if isinstance(error, SystemExit):
        return error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
    return UNEXPECTED if isinstance(error, AssertionError) or not isinstance(error, Exception) else None
