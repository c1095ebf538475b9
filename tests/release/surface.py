"""The public surface as text. `python -m tests.release.surface` rewrites the snapshot."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import msgspec
import typer

import lcm_repo
from lcm_repo.cli.app import app

SNAPSHOT = Path(__file__).with_name("surface.txt")
MODULES = [
    "lcm_repo",
    "lcm_repo.aio",
    "lcm_repo.maintenance",
    "lcm_repo.summarizers",
    "lcm_repo.integrations.hermes",
    "lcm_repo.integrations.openai_agents",
    "lcm_repo.integrations.pydantic_ai",
]
PROTOCOLS = {"__len__", "__contains__", "__enter__", "__aenter__", "__copy__", "__deepcopy__"}


def exported():
    for name in MODULES:
        module = import_module(name)
        yield from ((f"{name}.{each}", getattr(module, each)) for each in module.__all__)


def repositories():
    with lcm_repo.open(":memory:") as store:
        for name in dir(store):
            if not name.startswith("_") and _ours(kind := type(getattr(store, name))):
                yield f"lcm_repo.Store.{name}", kind


def public_objects():
    """Each public name with its object: functions, classes, and the classes' own members."""
    for name, value in sorted([*exported(), *repositories()]):
        yield name, value
        if inspect.isclass(value):
            own = {member for kind in value.__mro__ if _ours(kind) for member in vars(kind)}
            for member in sorted(own):
                if not member.startswith("_") or member in PROTOCOLS:
                    yield f"{name}.{member}", inspect.getattr_static(value, member)


def _ours(kind):
    return kind.__module__.startswith("lcm_repo")


def _signature(function):
    """Names, order and defaults. Annotations are left out, as Pythons print them differently."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    text = str(inspect.Signature([each for each in parameters if each.name != "self"]))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text)


def _line(name, value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return f"{name}: {', '.join(base.__name__ for base in value.__bases__)}"
    if inspect.isclass(value):
        made_by_users = "Store" not in name.split(".")
        return name + _signature(value) if made_by_users else name
    if inspect.isfunction(value):
        return name + _signature(value) + " async" * inspect.iscoroutinefunction(value)
    return name


def _is_field(name, objects):
    owner, _, member = name.rpartition(".")
    return isinstance(objects.get(owner), type(msgspec.Struct)) and (
        member in objects[owner].__struct_fields__
    )


def text():
    objects = dict(public_objects())
    lines = [_line(name, each) for name, each in objects.items() if not _is_field(name, objects)]
    for name, command in typer.main.get_command(app).commands.items():
        flags = ("/".join([*each.opts, *each.secondary_opts]) for each in command.params)
        lines.append(" ".join(["lcm-repo", name, *flags]))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    SNAPSHOT.write_text(text())
