"""Checks a module's arguments against its argument_spec."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ansible.module_utils._errand.conversions import CONVERTERS
from ansible.module_utils.parsing.convert_bool import BOOLEANS_FALSE, BOOLEANS_TRUE


class AnsibleFallbackNotFound(Exception):
    pass


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
    elif value not in (None, "") and not isinstance(value, bool):
        yield str(value)


def _type_name(wanted: Any) -> str:
    return str(getattr(wanted, "__name__", wanted))


class Validation:
    """Goes on after an error, so that every secret is known before the first error is shown."""

    def __init__(self, module_name: str) -> None:
        self.module_name = module_name
        self.errors: list[str] = []
        self.unsupported: list[str] = []
        self.warnings: list[str] = []
        self.deprecations: list[dict[str, Any]] = []
        self.secrets: set[str] = set()
        self.aliases: dict[str, str] = {}

    def first_error(self) -> str | None:
        return next(iter(self.errors + self.unsupported), None)

    def check(self, spec: dict[str, Any], rules: Mapping[str, Any], params: dict[str, Any], parents: list[str]) -> None:
        """Converts `params` in place, and fills in the defaults."""
        problems: list[str] = []
        for name, option in spec.items():
            self._gather(name, option, params, parents)
        self._note_unsupported(spec, params, parents)
        problems += _conflicts(rules, params)
        for name, option in spec.items():
            if name not in params and option.get("default") is not None:
                params[name] = option["default"]
        missing = sorted(name for name, option in spec.items() if option.get("required") and name not in params)
        if missing:
            problems.append("missing required arguments: " + ", ".join(missing))
        given = [(name, option) for name, option in spec.items() if name in params]
        problems += [problem for name, option in given for problem in _convert(name, option, params)]
        problems += [problem for name, option in given for problem in _choose(name, option, params)]
        problems += _unmet(rules, params)
        place = " found in " + " -> ".join(parents) if parents else ""
        self.errors += [problem + place for problem in problems]
        for name, option in spec.items():
            params.setdefault(name, None)
            if option.get("no_log"):
                self.secrets.update(_strings_in(params[name]))
            if option.get("options") is not None:
                self._check_nested(name, option, params, parents)

    def _gather(self, name: str, option: dict[str, Any], params: dict[str, Any], parents: list[str]) -> None:
        """Takes an option's value from its fallback or its aliases."""
        if name not in params and option.get("fallback", [None])[0]:
            function, *extras = option["fallback"]
            positional: Any = next((extra for extra in extras if not isinstance(extra, dict)), [])
            try:
                params[name] = function(*positional, **next((it for it in extras if isinstance(it, dict)), {}))
            except AnsibleFallbackNotFound:
                pass
        for alias in option.get("aliases") or []:
            if not parents:
                self.aliases[alias] = name
            if alias in params and alias != name:
                if name in params:
                    self.warnings.append(f"Both option {name} and its alias {alias} are set.")
                params[name] = params[alias]
        for alias in option.get("deprecated_aliases") or []:
            if alias["name"] in params:
                self._deprecate(f"Alias '{alias['name']}'", alias.get("version"), alias.get("date"))
        if name in params and (option.get("removed_in_version") or option.get("removed_at_date")):
            self._deprecate(f"Param '{name}'", option.get("removed_in_version"), option.get("removed_at_date"))
        if option.get("no_log"):
            self.secrets.update(_strings_in(params.get(name)))

    def _deprecate(self, subject: str, version: str | None, date: str | None) -> None:
        message = f"{subject} is deprecated. See the module docs for more information"
        self.deprecations.append({"msg": message, "version": version, "date": date})

    def _note_unsupported(self, spec: dict[str, Any], params: dict[str, Any], parents: list[str]) -> None:
        aliases = sorted(alias for option in spec.values() for alias in option.get("aliases") or [])
        unknown = sorted(".".join([*parents, str(name)]) for name in params if name not in spec and name not in aliases)
        if unknown:
            supported = ", ".join(sorted(spec)) + (f" ({', '.join(aliases)})" if aliases else "")
            self.unsupported.append(
                f"Unsupported parameters for ({self.module_name}) module: {', '.join(unknown)}. "
                f"Supported parameters include: {supported}."
            )

    def _check_nested(self, name: str, option: dict[str, Any], params: dict[str, Any], parents: list[str]) -> None:
        if params[name] is None and option.get("apply_defaults") and option.get("type") == "dict":
            params[name] = {}
        for element in params[name] if isinstance(params[name], list) else [params[name]]:
            if isinstance(element, dict):
                self.check(option["options"], option, element, [*parents, name])


def _convert(name: str, option: dict[str, Any], params: dict[str, Any]) -> Iterator[str]:
    value, wanted, elements = params[name], option.get("type") or "str", option.get("elements")
    if value is None and not option.get("required") and option.get("default") is None:
        return
    subject = f"argument '{name}'"
    try:
        params[name] = (wanted if callable(wanted) else CONVERTERS[wanted])(value)
        if elements and wanted == "list":
            subject, wanted, converted = f"Elements value for option '{name}'", elements, []
            for value in params[name]:
                converted.append((wanted if callable(wanted) else CONVERTERS[wanted])(value))
            params[name] = converted
    except (TypeError, ValueError) as error:
        given = type(value).__name__
        yield f"{subject} is of type {given} and we were unable to convert to {_type_name(wanted)}: {error}"


def _choose(name: str, option: dict[str, Any], params: dict[str, Any]) -> Iterator[str]:
    if option.get("choices") is None:
        return
    choices = list(option["choices"])
    listed = ", ".join(map(str, choices))
    if isinstance(params[name], list):
        strays = ", ".join(str(item) for item in params[name] if item not in choices)
        if strays:
            yield f"value of {name} must be one or more of: {listed}. Got no match for: {strays}"
    elif params[name] not in choices:
        # YAML has read `yes` or `off` as a boolean, which then became text.
        words = {"True": BOOLEANS_TRUE, "False": BOOLEANS_FALSE}.get(str(params[name]), frozenset())
        meant = [choice for choice in choices if choice in words]
        if len(meant) == 1:
            params[name] = meant[0]
        else:
            yield f"value of {name} must be one of: {listed}, got: {params[name]}"


def _conflicts(rules: Mapping[str, Any], params: dict[str, Any]) -> Iterator[str]:
    groups = [group for group in rules.get("mutually_exclusive") or [] if len(set(group) & set(params)) > 1]
    if groups:
        yield "parameters are mutually exclusive: " + ", ".join("|".join(group) for group in groups)


def _unmet(rules: Mapping[str, Any], params: dict[str, Any]) -> Iterator[str]:
    for group in rules.get("required_together") or []:
        if 0 < sum(name in params for name in group) < len(group):
            yield "parameters are required together: " + ", ".join(group)
    for group in rules.get("required_one_of") or []:
        if not any(name in params for name in group):
            yield "one of the following is required: " + ", ".join(group)
    for name, value, needed, *one_is_enough in rules.get("required_if") or []:
        missing = [other for other in needed if other not in params]
        is_unmet = len(missing) == len(needed) if any(one_is_enough) else bool(missing)
        if name in params and params[name] == value and is_unmet:
            amount = "any" if any(one_is_enough) else "all"
            yield f"{name} is {value} but {amount} of the following are missing: {', '.join(missing)}"
    for name, needed in (rules.get("required_by") or {}).items():
        missing = [other for other in ([needed] if isinstance(needed, str) else needed) if params.get(other) is None]
        if params.get(name) is not None and missing:
            yield f"missing parameter(s) required by '{name}': {', '.join(missing)}"
