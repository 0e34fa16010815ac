"""Makes ansible-core's own playbook, play, role, block and task objects from errand's outlines of them.

errand has loaded and checked all of it, so the objects are filled in directly. Each task has every keyword that applies
to it, and takes nothing from its parents.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.playbook import Playbook
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.handler_task_include import HandlerTaskInclude
from ansible.playbook.loop_control import LoopControl
from ansible.playbook.play import Play
from ansible.playbook.role import Role
from ansible.playbook.role_include import IncludeRole
from ansible.playbook.task import Task
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.loader import connection_loader

from errand_worker import core
from errand_worker.callback_variables import Variables
from errand_worker.definitions import fill

Outline = dict[str, Any]

_CLASSES = {kind.__name__: kind for kind in (Task, Handler, TaskInclude, HandlerTaskInclude, IncludeRole)}


class Objects:
    def __init__(self, extra_vars: dict[str, Any]) -> None:
        # It has no vault passwords.
        self.loader = DataLoader()
        self.variables = Variables(self.loader, extra_vars)
        self.plays: dict[int, Any] = {}
        self.tasks: dict[int, Any] = {}
        self._roles: dict[tuple[str, int], Any] = {}

    def playbook(self, name: str, folder: str, plays: list[Outline]) -> Any:
        made = Playbook(self.loader)
        made._file_name, made._basedir = name, folder
        made._entries = [self._play(outline) for outline in plays]
        self.loader.set_basedir(folder)
        return made

    def start_play(self, number: int, keywords: Outline, batch: list[str], folder: str, files: list[str]) -> Any:
        play = self.plays[number]
        fill(play, keywords)
        self.loader.set_basedir(folder)
        # Only the names count: ARA records these files.
        self.loader._FILE_CACHE = _FileNames(files)
        self.variables.start_batch(batch)
        return play

    def add_steps(self, play: int, include: int | None, steps: list[Outline]) -> None:
        self._blocks(steps, self.plays[play], None if include is None else self.tasks[include])

    def named_task(self, number: int, name: str | None) -> Any:
        task = self.tasks[number]
        task.name = name or task.name
        return task

    def task_for_host(self, number: int, keywords: Outline) -> Any:
        task = copy.copy(self.tasks[number])
        if "connection" in keywords:
            keywords["connection"] = _full_connection_name(keywords["connection"])
        fill(task, keywords)
        return task

    def status_task(self, job: object) -> Any:
        """The task under which Ansible polls a background job."""
        return self._adopt(Task(), {"action": "async_status", "args": {"jid": job}, "loop_control": LoopControl()})

    def _adopt(self, made: Any, keywords: Outline, origin: list[Any] | None = None) -> Any:
        made._loader, made._variable_manager, made._squashed = self.loader, self.variables, True
        if origin and origin[0].startswith("/"):
            made._origin = core.version.origin(*origin)
        fill(made, keywords)
        return made

    def _play(self, outline: Outline) -> Any:
        play = self.plays[outline["number"]] = self._adopt(Play(), outline["keywords"], outline["origin"])
        self.variables.numbers[play._uuid] = outline["number"]
        play._ds = outline["keywords"]
        play.roles = [self._role(role, play) for role, _ in outline["roles"]]
        for role, (_, steps) in zip(play.roles, outline["roles"]):
            role._task_blocks = self._blocks(steps, play, None)
        self._blocks(outline["fact_gathering"], play, None)
        for section in ("pre_tasks", "tasks", "post_tasks", "handlers"):
            setattr(play, section, self._blocks(outline[section], play, None))
        return play

    def _role(self, outline: Outline, play: Any) -> Any:
        key = play._uuid, outline["number"]
        if key not in self._roles:
            role = self._roles[key] = self._adopt(Role(play=play), {})
            role._role_name, role._role_path = outline["name"], outline["path"]
            role._role_collection = outline["collection"]
        return self._roles[key]

    def _blocks(self, steps: list[Outline], play: Any, include: Any) -> list[Any]:
        """As in Ansible, tasks that follow one another outside a block share one."""
        blocks = []
        for is_explicit, run in itertools.groupby(steps, lambda step: step.get("is_explicit", False)):
            outlines = list(run)
            if not is_explicit:
                outlines = [{"keywords": {}, "sections": [outlines, [], []]}]
            blocks += [self._block(outline, play, include) for outline in outlines]
        return blocks

    def _block(self, outline: Outline, play: Any, parent: Any) -> Any:
        block = self._adopt(Block(play=play, parent_block=parent), outline["keywords"])
        for name, steps in zip(("block", "rescue", "always"), outline["sections"]):
            make = {"task": self._task, "block": self._block}
            setattr(block, name, [make[step["kind"]](step, play, block) for step in steps])
        return block

    def _task(self, outline: Outline, play: Any, block: Any) -> Any:
        role, keywords = outline["role"] and self._role(outline["role"], play), outline["keywords"]
        task = _CLASSES[outline["class"]](block=block, role=role)
        block._role = block._role or role
        task.get_vars = keywords.pop("inherited_vars", {}).copy
        task.loop_control = LoopControl()
        fill(task.loop_control, keywords.pop("loop_control", {}))
        self.tasks[outline["number"]] = self._adopt(task, keywords, outline["origin"])
        self.variables.numbers[task._uuid] = outline["number"]
        task._ds, task._resolved_action = outline["entry"], outline["resolved_action"]
        if isinstance(task, IncludeRole):
            task._role_name = task.args.get("name", task.args.get("role"))
        elif isinstance(task, TaskInclude) and "file" in task.args:
            task.args["_raw_params"] = task.args.pop("file")
        return task


class _FileNames(dict):  # type: ignore[type-arg]
    """A loader's cache that lists files without holding them, so that the loader reads one when it is asked to."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(dict.fromkeys(names))

    def __contains__(self, name: object) -> bool:
        return self.get(name) is not None


@functools.cache
def _full_connection_name(name: str) -> str:
    with contextlib.suppress(AnsibleError):
        return connection_loader.find_plugin_with_context(name).resolved_fqcn or name
    return name
