"""Prints docs/python-reference.md, from the docstrings of the installed package."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import windrow as wr
from windrow._builder.statistics import Statistics

INTRODUCTION = """\
# Python reference

<!-- crates/python/reference.py makes this page from the docstrings. -->

[Python](python.md) has the rules for tables and types.
"""


def signature(function: Callable[..., Any]) -> str:
    """Without annotations, which name private types."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = str(inspect.Signature(parameters)).replace(", /", "")
    return re.sub(r"<object object at \w+>", "...", text)


def entry(heading: str, described: object) -> str:
    text = inspect.getdoc(described)
    if not text:
        raise SystemExit(f"{heading} has no docstring")
    # Markdown keeps the later paragraphs in the item only if they are indented.
    indented = re.sub(r"\n(?=.)", "\n  ", text)
    return f"- **`{heading}`** {indented}"


def section(title: str, text: str | None, entries: list[str]) -> str:
    return "\n\n".join([f"## {title}", text or "", "\n".join(entries)]) + "\n"


def methods(kind: type) -> list[str]:
    own = {name: it for name, it in vars(kind).items() if not name.startswith("_")}
    return [entry(name + signature(it), it) for name, it in own.items() if inspect.isfunction(it)]


def main() -> None:
    public = {name: getattr(wr, name) for name in wr.__all__}
    functions = [
        entry(name + signature(it), it)
        for name, it in public.items()
        if inspect.isfunction(it) or it is wr.config
    ]
    shortcuts = ", ".join(f"`{name}`" for name, it in public.items() if inspect.ismethod(it))
    errors = [
        entry(f"{name}({', '.join(base.__name__ for base in it.__bases__)})", it)
        for name, it in public.items()
        if inspect.isclass(it) and issubclass(it, Exception)
    ]
    print(
        INTRODUCTION,
        section("Functions", f"The module also has these of `over()`: {shortcuts}.", functions),
        section("Over", inspect.getdoc(wr.Over), methods(wr.Over)),
        section("Rolling", inspect.getdoc(wr.Rolling), methods(wr.Rolling)),
        section("Statistics", "`Over` and `Rolling` both have these.", methods(Statistics)),
        *(
            section(it.__name__, inspect.getdoc(it), methods(it))
            for it in (wr.Ewm, wr.Expr, wr.Live)
        ),
        section("Errors", "Each is also the built-in exception that it names.", errors),
        sep="\n",
        end="",
    )


if __name__ == "__main__":
    main()
