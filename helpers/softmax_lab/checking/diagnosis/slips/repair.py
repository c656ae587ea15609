"""A change to a kernel, written so that it can be made in every case's IR, whatever sizes were folded into that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ....simulator import program as ir
from .listing import Entry, Key, Listing, Path, at


@dataclass(frozen=True)
class Site:
    key: Key
    path: Path
    head: Any = None  # what must stand there, as `head_of` gives it


def head_of(node: Any) -> Any:
    return (type(node), node.name) if isinstance(node, ir.Op) else type(node)


def site_of(entry: Entry, path: Path) -> Site:
    return Site(entry.key, path, head_of(at(entry.statement, path)))


# A template says what to put at a site. It is an `ir.Op` of templates, a plain value, or one of these.
@dataclass(frozen=True)
class Old:
    """What stood at the site, or a part of that."""

    path: Path = ()


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Computed:
    """function(the statement's entry, what stood at the site, *args). It may raise LookupError."""

    function: Callable[..., Any]
    args: tuple[Any, ...] = ()


OLD, FIRST, SECOND = Old(), Old(("args", 0)), Old(("args", 1))


def op(name: str, *args: Any) -> ir.Op:
    """With the type of what stood at the site."""
    return ir.Op(name, args, "")


def filled(template: Any, old: Any, entry: Entry) -> Any:
    match template:
        case Old(path):
            return at(old, path)
        case Variable(name):
            return entry.variables[name]
        case Computed(function, args):
            return function(entry, old, *args)
        case ir.Op(name, args, dtype):
            return ir.Op(name, tuple(filled(each, old, entry) for each in args), dtype or old.dtype)
    return template


def borrowed(entry: Entry, _old: Any, site: Site) -> Any:
    """What stands at another site, with each name meaning what it means here."""
    source = entry.listing.entries[site.key]

    def renamed(node: Any) -> Any:
        is_local = isinstance(node, ir.Var) and source.variables.get(node.name) is node
        return entry.variables[node.name] if is_local else node

    node = at(source.statement, site.path)
    return ir.rewrite(ir.Load(node.buffer, node.indices) if isinstance(node, ir.Store) else node, renamed)


def buffer_named(entry: Entry, _old: Any, name: str) -> ir.Buffer:
    return entry.buffers[name]


@dataclass(frozen=True)
class Repair:
    mistake: str  # of the slip that it undoes
    doubt: float  # the lower, the likelier; each unit is about a factor of 5
    changes: tuple[tuple[Site, Any], ...]
    resembles: tuple[str, ...] = ()  # the mistakes of understanding that this repair would mend
    line: ir.Line | None = None  # where that is not the line of the changed statement

    def lines(self, listing: Listing) -> list[ir.Line]:
        changed = {listing.entries[site.key].statement.line for site, _ in self.changes}
        return [self.line] if self.line else sorted(changed)

    def made_in(self, listing: Listing) -> ir.Program | None:
        """The same program if the repair changes nothing in it. None if the repair does not fit it."""
        program = listing.program
        try:
            for site, template in self.changes:
                entry = listing.entries[site.key]
                old = at(program, entry.path + site.path)
                if site.head not in (None, head_of(old)):
                    return None
                if (new := filled(template, old, entry)) != old:
                    program = _with(program, entry.path + site.path, new)
        except (LookupError, AttributeError):
            return None
        return program


def _knows_its_threads(loop: ir.Parallel) -> bool:
    return hasattr(loop.thread, "cache_info") and loop.thread.cache_info().currsize > 0


def _with(node: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    step, part = path[0], _with(at(node, path[:1]), path[1:], new)
    if isinstance(step, int):
        return (*node[:step], part, *node[step + 1 :])
    if isinstance(node, ir.Parallel) and not _knows_its_threads(node):
        node = replace(node, thread=lambda: None)  # a repair that brings a conflict is not worth a layout
    if step == "indices":
        node = replace(node, unguarded=())  # TileLang guards an index that is no longer a constant
    return replace(node, **{step: part})
