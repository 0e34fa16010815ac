"""The exceptions that plugins raise."""

from __future__ import annotations


class AnsibleError(Exception):
    message = ""

    def __init__(self, message: str = "", *_: object, **__: object) -> None:
        super().__init__(message)
        self.message = message


class AnsibleOptionsError(AnsibleError):
    pass


class AnsibleParserError(AnsibleError):
    pass


class AnsibleAssertionError(AnsibleError, AssertionError):
    pass


class AnsibleRuntimeError(AnsibleError):
    pass


class AnsibleFileNotFound(AnsibleRuntimeError):
    pass


class AnsibleTypeError(AnsibleRuntimeError, TypeError):
    pass


class AnsibleTemplateError(AnsibleRuntimeError):
    pass


class AnsibleUndefinedVariable(AnsibleTemplateError):
    pass


class AnsibleTemplatePluginError(AnsibleTemplateError):
    pass


AnsibleFilterError = AnsibleLookupError = AnsibleTemplatePluginError
AnsibleFilterTypeError = AnsibleTypeError
