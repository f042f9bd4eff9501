"""The one loop that opens inputs and runs their tasks, on every core, for every command."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from ogive._support.errors import OgiveError
from ogive._support.notes import Note
from ogive._support.parallel import closing_pieces, run_in_order
from ogive.readers import files
from ogive.readers.batches import RowBatch
from ogive.readers.options import ReadOptions
from ogive.readers.paths import Input
from ogive.readers.protocols import Reader, Summariser, Task
from ogive.readers.retyping import retyped

# Told how many more bytes are done, and how many there are in all, if that is known.
Progress: TypeAlias = Callable[[int, int | None], None]
Gatherer = TypeVar("Gatherer", bound=Summariser)


class Pass(Protocol[Gatherer]):
    """What a command does with each table and each span of rows."""

    @property
    def gathers_files(self) -> bool:
        """Whether many small files may share a summariser, which then does not keep their rows."""

    def tasks(self, reader: Reader) -> Iterator[Task]:
        """Called for the first table before any other, and then on any thread."""

    def summariser(self) -> Gatherer:
        """A new one, for one span, on any thread."""

    def take(self, summariser: Gatherer) -> None:
        """Called for one span at a time, in order."""


def no_progress(done: int, total: int | None) -> None:
    pass


class _Span(NamedTuple):
    """`run` hands its rows to a summariser, and returns the bytes that they stand for."""

    label: str | None
    run: Callable[[Summariser], int]


class _Preparing(NamedTuple):
    """Does for the batches of every format what their readers leave undone."""

    summariser: Summariser
    options: ReadOptions
    file: str | None

    def add(self, batch: RowBatch) -> None:
        if self.options.missing:
            batch = batch.without(self.options.missing)
        if self.options.types:
            batch = retyped(batch, self.options)
        self.summariser.add(batch if self.file is None else batch.in_file(self.file))


class Scan(Generic[Gatherer]):
    """One pass over a table. Notes name their files if the table `has_several_files`."""

    def __init__(
        self,
        job: Pass[Gatherer],
        options: ReadOptions,
        threads: int | None,
        has_several_files: bool = False,
    ) -> None:
        self._job = job
        self._options = options
        self._threads = threads
        self._has_several_files = has_several_files

    def run_object(self, reader: Reader) -> None:
        self._run((self._span_of(None, task) for task in self._job.tasks(reader)), lambda _: None)

    def run_files(self, inputs: Sequence[Input], progress: Progress = no_progress) -> None:
        sizes = [files.file_size(each) for each in inputs]
        total = None if None in sizes else sum(filter(None, sizes))
        self._has_several_files |= len(inputs) > 1
        with contextlib.ExitStack() as lasting:
            self._run(self._spans(inputs, sizes, lasting), lambda done: progress(done, total))

    def _run(self, spans: Generator[_Span, None, None], progress: Callable[[int], None]) -> None:
        def work(span: _Span) -> tuple[str | None, Gatherer, int]:
            summariser = self._job.summariser()
            return span.label, summariser, span.run(summariser)

        def take(done: tuple[str | None, Gatherer, int]) -> None:
            label, summariser, size = done
            with files.naming(label, system_errors=False):
                self._job.take(summariser)
            progress(size)

        with closing_pieces(spans) as pending:
            run_in_order(pending, work, take, self._threads)

    def _spans(
        self, inputs: Sequence[Input], sizes: Sequence[int | None], lasting: contextlib.ExitStack
    ) -> Generator[_Span, None, None]:
        """The input alone fixes them, so no result depends on the threads."""
        limits = self._options.sizes
        small: list[Input] = []
        for index, (given, size) in enumerate(zip(inputs, sizes, strict=True)):
            is_small = size is not None and size <= limits.small_file_bytes
            is_gathered = is_small and index > 0 and self._job.gathers_files
            if small and (not is_gathered or len(small) == limits.span_files):
                yield self._span_of_files(small)
                small = []
            if is_gathered:
                small.append(given)
                continue
            with contextlib.closing(self._tasks_of(given, lasting)) as tasks:
                for task in tasks:
                    yield self._span_of(given.label, task)
        if small:
            yield self._span_of_files(small)

    def _tasks_of(self, given: Input, lasting: contextlib.ExitStack) -> Generator[Task, None, None]:
        with files.naming(given.label), files.open_input(given, self._options, lasting) as table:
            if table.notes:
                yield Task.ready(RowBatch(0, {}, notes=table.notes))
            yield from self._job.tasks(table.reader)
            if late := tuple(note for note in table.file.notes if note not in table.notes):
                yield Task.ready(RowBatch(0, {}, notes=late))
            if table.file.has_grown:
                left_out = "and the rows that were added are left out"
                note = Note("grew", f"{given.label} grew while it was read, {left_out}")
                yield Task.ready(RowBatch(0, {}, notes=(note,)))

    def _span_of(self, label: str | None, task: Task) -> _Span:
        return _Span(label, functools.partial(self._run_task, label, task))

    def _run_task(self, label: str | None, task: Task, summariser: Summariser) -> int:
        file = label if self._has_several_files else None
        with files.naming(label):
            task.summarise(_Preparing(summariser, self._options, file))
        return task.size

    def _span_of_files(self, small: list[Input]) -> _Span:
        label = small[0].label if len(small) == 1 else f"{small[0].label} to {small[-1].label}"
        return _Span(label, functools.partial(self._run_small_files, small))

    def _run_small_files(self, small: list[Input], summariser: Summariser) -> int:
        with contextlib.ExitStack() as lasting:
            try:
                tasks = _merged(self._labelled_tasks(small, lasting))
                return sum(self._run_task(label, task, summariser) for label, task in tasks)
            except OgiveError:
                # A merged task has only the name of its first file, so find the one at fault.
                spare = self._job.summariser()
                for label, task in self._labelled_tasks(small, lasting):
                    self._run_task(label, task, spare)
                raise

    def _labelled_tasks(
        self, inputs: list[Input], lasting: contextlib.ExitStack
    ) -> Iterator[tuple[str, Task]]:
        for given in inputs:
            with contextlib.closing(self._tasks_of(given, lasting)) as tasks:
                for task in tasks:
                    yield given.label, task


def _merged(tasks: Iterable[tuple[str, Task]]) -> Iterator[tuple[str, Task]]:
    waiting: tuple[str, Task] | None = None
    for label, task in tasks:
        both = None if waiting is None else waiting[1].merged(task)
        if waiting is not None and both is not None:
            waiting = waiting[0], both
            continue
        if waiting is not None:
            yield waiting
        waiting = label, task
    if waiting is not None:
        yield waiting
