"""Parts that Dask holds: on a cluster's workers or, with no client, on this machine.

Dask is imported only once it is needed.
"""

import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from importlib.util import find_spec
from typing import Any, NamedTuple
from weakref import WeakSet

from snapline import progress
from snapline.data import budget
from snapline.data.parts import LocalParts, P, Parts, listed, same
from snapline.data.source import T, add
from snapline.data.spill import Store
from snapline.data.threads import serial_blas

# How many results one task adds up. So few go straight to the caller.
_FAN_IN = 32
_checked: "WeakSet[Any]" = WeakSet()  # the clients whose clusters have snapline


def is_dask(data: Any) -> bool:
    """Whether this is a Dask array, dataframe or series."""
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "ndim")


class _Key(NamedTuple):
    """A piece that is the result of a task in the graph."""

    key: Any

    def keys(self) -> list[Any]:
        return [self.key]

    def value(self, results: dict[Any, Any]) -> Any:
        return results[self.key]


class _Call(NamedTuple):
    """A piece that is made from others. All its steps run as one task."""

    function: Callable[..., Any]
    arguments: Sequence[Any]

    def keys(self) -> list[Any]:
        return [key for a in self.arguments if _is_piece(a) for key in a.keys()]  # noqa: SIM118

    def value(self, results: dict[Any, Any]) -> Any:
        return self.function(
            *(a.value(results) if _is_piece(a) else a for a in self.arguments)
        )


class DaskParts(Parts[P]):
    """Pieces that tasks of a Dask graph compute.

    The scheduler knows how each was made, and makes it again if its worker dies.
    """

    def __init__(self, graph: dict[Any, Any], pieces: Iterable[_Key | _Call]) -> None:
        self._graph, self._pieces = graph, list(pieces)

    @classmethod
    def of(cls, data: Any) -> "DaskParts[Any]":
        """Return the partitions of a dataframe, an array's row blocks, or delayeds."""
        from dask.base import flatten
        from dask.highlevelgraph import HighLevelGraph

        if hasattr(data, "chunks"):
            data = whole_rows(data)
            keys = flatten(data.__dask_keys__())
            return cls(dict(data.__dask_graph__()), map(_Key, keys))
        pieces = data.to_delayed() if is_dask(data) else data
        graphs = {id(piece.dask): piece.dask for piece in pieces}
        graph = dict(HighLevelGraph.merge(*graphs.values()))
        return cls(graph, (_Key(piece.key) for piece in pieces))

    @classmethod
    def from_loaders(cls, loaders: Iterable[Callable[[], T]]) -> "DaskParts[T]":
        """Return pieces that the workers load by calling these functions."""
        return DaskParts({}, (_Call(load, ()) for load in loaders))

    def __len__(self) -> int:
        return len(self._pieces)

    def __iter__(self) -> Iterator[P]:
        step = budget.pieces_at_once()
        for start in range(0, len(self), step):
            yield from self.pick(range(len(self))[start : start + step]).gather()

    def map(self, function: Callable[..., T], *each: Iterable[Any]) -> "DaskParts[T]":
        graph, columns = self._graph, list(each)
        for index, column in enumerate(each):
            if isinstance(column, DaskParts):
                graph, columns[index] = graph | column._graph, column._pieces
        rows = zip(self._pieces, *columns, strict=True)
        return DaskParts(graph, (_Call(function, row) for row in rows))

    def pick(self, positions: Iterable[int]) -> "DaskParts[P]":
        return DaskParts(self._graph, (self._pieces[i] for i in positions))

    def group(self, groups: Iterable[Iterable[int]]) -> "DaskParts[list[P]]":
        members = ([self._pieces[i] for i in group] for group in groups)
        return DaskParts(self._graph, (_Call(listed, pieces) for pieces in members))

    def keep(self) -> Parts[P]:
        return keep_together(self)[0]

    def gather(self) -> list[P]:
        graph, keys = self._tasks()
        if not (client := _client()):
            return _run_here(graph, keys)
        from distributed import as_completed

        futures = client.get(graph, keys, sync=False)
        for done, future in enumerate(as_completed(futures), 1):
            if future.status != "finished":
                break  # `gather` says why
            progress.advance(done / len(futures))
        return list(client.gather(futures))

    def total(self) -> P:
        parts: DaskParts[Any] = self
        while len(parts) > _FAN_IN:
            graph, keys = parts._tasks()
            groups = (
                range(len(keys))[i : i + _FAN_IN] for i in range(0, len(keys), _FAN_IN)
            )
            parts = DaskParts(graph, map(_Key, keys)).group(groups).map(_added)
        return _added(parts.gather())

    def as_graph(self, ndim: int = 1) -> tuple[Any, str]:
        """Return a graph and a name, with the pieces keyed like an array's chunks."""
        from dask.highlevelgraph import HighLevelGraph

        graph, keys = self.map(same)._tasks((0,) * (ndim - 1))
        return HighLevelGraph.from_collections(keys[0][0], graph), keys[0][0]

    def _tasks(self, suffix: tuple[int, ...] = ()) -> tuple[dict[Any, Any], list[Any]]:
        """Return a graph with a task for each piece, and the keys of those."""
        from dask.task_spec import Task, TaskRef

        graph, keys, name = dict(self._graph), [], f"snapline-{uuid.uuid4().hex}"
        for index, piece in enumerate(self._pieces):
            if isinstance(piece, _Key):
                keys.append(piece.key)
                continue
            keys.append(key := (name, index, *suffix))
            needs = map(TaskRef, piece.keys())
            graph[key] = Task(key, partial(_evaluate, piece), *needs)
        return graph, keys


def keep_together(*several: DaskParts[Any]) -> list[Parts[Any]]:
    """Keep several sets of parts, computing just once what they have in common."""
    graph = {key: task for parts in several for key, task in parts._graph.items()}
    joined = DaskParts[Any](graph, (p for parts in several for p in parts._pieces))
    kept: Parts[Any]
    if client := _client():
        graph, keys = joined._tasks()
        futures = client.get(graph, keys, sync=False)
        kept = DaskParts(dict(zip(keys, futures, strict=True)), map(_Key, keys))
    else:
        kept = _keep_here(joined)
    positions = iter(range(len(kept)))
    return [kept.pick([next(positions) for _ in parts._pieces]) for parts in several]


def whole_rows(array: Any) -> Any:
    """Return a Dask array whose chunks each have all the columns."""
    if array.ndim != 2 or array.numblocks[1] == 1:
        return array
    return array.rechunk({1: -1})


def _keep_here(parts: DaskParts[P]) -> LocalParts[P]:
    graph = parts._graph
    # An array that was persisted, or made from one in memory, needs no second copy.
    if all(
        isinstance(piece, _Key) and hasattr(graph[piece.key], "shape")
        for piece in parts._pieces
    ):
        return LocalParts(partial(piece.value, graph) for piece in parts._pieces)
    store, lock = Store(), threading.Lock()

    def put(piece: P) -> Callable[[], P]:
        with lock:
            return store.put(piece)

    try:
        return LocalParts(parts.map(put).gather())
    except BaseException:
        store.close()
        raise


def _run_here(graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
    from dask import threaded
    from dask.optimization import cull

    with serial_blas:
        return list(threaded.get(cull(graph, keys)[0], keys))


def _client() -> Any:
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    if client is not None and client not in _checked:
        _require_snapline(client)
        _checked.add(client)
    return client


def _require_snapline(client: Any) -> None:
    """Without it, the scheduler and the workers fail while they unpickle a task."""

    def is_installed() -> bool:  # a local function travels whole
        return find_spec("snapline") is not None

    found = {"the scheduler": client.run_on_scheduler(is_installed)}
    found |= {f"the worker {at}": ok for at, ok in client.run(is_installed).items()}
    if lacking := [place for place, ok in found.items() if not ok]:
        raise ImportError(
            f"snapline is not installed on {lacking[0]}. Install the same version on "
            "the Dask scheduler and on every worker."
        )


def _is_piece(value: Any) -> bool:
    return isinstance(value, _Key | _Call)


def _evaluate(piece: _Call, *results: Any) -> Any:
    return piece.value(dict(zip(piece.keys(), results, strict=True)))


def _added(results: list[P]) -> P:
    return reduce(add, results)
