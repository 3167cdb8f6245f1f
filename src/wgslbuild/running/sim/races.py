"""Finds data races by WGSL's memory model: https://www.w3.org/TR/WGSL/#memory-model

Two accesses race if they touch one cell, come from different invocations, at least one writes, and
no barrier orders them. A barrier orders one address space within one workgroup. A cell is a scalar
or a whole vector. Each access is identified by a tag: see `machine.py`.

The order in which the simulator ran the accesses does not matter. So reads are queued, and checked
against the writes at the next barrier. If there were no writes, the reads are never examined.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim.machine import LOCAL_SHIFT, WORKGROUP_SHIFT, Machine
from wgslbuild.running.sim.values import Array

# Queued reads are checked early when they hold this many array items, counting an overhead each.
_LISTED_LIMIT = 2**21
_LISTING_OVERHEAD = 512
_ALL_TABLES = 2


class Clash(NamedTuple):
    """Some accesses, as parallel arrays. `racing` is the mask of those that are in a race."""

    cells: Array
    tags: Array
    racing: Array
    others: Array
    """The tag of the access that each races with."""


class Table:
    """For each cell, the tags of up to two writers and two readers. 0 is no access.

    Two are enough: if they are not ordered with each other, any new access races with at least one.
    The arrays for the second reader and the second writer are made only when one is needed.
    """

    def __init__(self, size: int, shift: int, cleared: bool, one_workgroup: bool = False) -> None:
        """Two accesses are ordered if their tags are equal above bit `shift`.

        A table that is `cleared` at barriers tracks the cells in use, to clear only those. With
        `one_workgroup`, races between different workgroups are left to another table.
        """
        self._size = size
        self._shift = shift
        self._one_workgroup = one_workgroup
        self.writers: list[Array] = []
        self.readers: list[Array] = []
        self.written = False
        self._touched: list[Array] | None = [] if cleared else None
        """The cells used since the last `clear`, or `None` if they are not tracked."""
        self._touched_count = 0

    def write(self, cells: Array, tags: Array) -> tuple[Clash | None, Clash | None, list[Clash]]:
        """Records writes. Returns their races with earlier writes, each other, and reads."""
        earlier = self.check(cells, tags)
        last = self._array(self.writers, 0)
        last[cells] = tags
        self.written = True
        self._touch(cells)
        together = self._clash(last.take(cells), cells, tags)
        # Writing the same value twice is only a warning. The overwritten writer is kept, so that
        # it is still an error if the last writer goes on to read the cell or to change it.
        if earlier:
            self._array(self.writers, 1)[cells[earlier.racing]] = earlier.others[earlier.racing]
        if together:
            self._array(self.writers, 1)[cells[together.racing]] = tags[together.racing]
        reads = (self._clash(readers.take(cells), cells, tags) for readers in self.readers)
        return earlier, together, [clash for clash in reads if clash]

    def check(self, cells: Array, tags: Array) -> Clash | None:
        """The accesses that race with an earlier write."""
        if not self.written:
            return None
        others = self.writers[0].take(cells)
        if len(self.writers) > 1:
            others = np.where(self._racing(others, tags), others, self.writers[1].take(cells))
        return self._clash(others, cells, tags)

    def remember(self, cells: Array, tags: Array) -> None:
        """Records reads, for later writes to be checked against."""
        first = self._array(self.readers, 0)
        held = first.take(cells)
        first[cells] = np.where(held, held, tags)
        differing = (first.take(cells) ^ tags) >> self._shift != 0
        if np.count_nonzero(differing):
            self._array(self.readers, 1)[cells[differing]] = tags[differing]
        self._touch(cells)

    def clear(self, keep: Callable[[Array], Array] | None = None) -> None:
        """Forgets all accesses, except the tags for which `keep` is true."""
        tables = [*self.writers, *self.readers]
        if self._touched == [] or not tables:
            return
        cells: Array = slice(None) if self._touched is None else np.concatenate(self._touched)
        self._touched, self._touched_count = [], 0
        if keep is None:
            for table in tables:
                table[cells] = 0
            self.written = False
            return
        if isinstance(cells, slice):
            cells = np.arange(self._size)
        left = np.zeros(len(cells), bool)
        for table in tables:
            tags = table[cells]
            kept = (tags != 0) & keep(tags)
            table[cells] = tags * kept
            left |= kept
        self._touch(cells[left])

    def copy_rows(self, row: "Table", workgroups: Array) -> None:
        """Fills this table with a copy of `row` for each workgroup, and clears `row`."""
        if row._touched == []:
            return
        numbers = (workgroups - workgroups[0])[:, None] << WORKGROUP_SHIFT
        self.writers, self.readers = (
            [((tags + numbers) * (tags != 0)).ravel() for tags in arrays]
            for arrays in (row.writers, row.readers)
        )
        self.written, self._touched = row.written, None
        row.clear()

    def _array(self, arrays: list[Array], index: int) -> Array:
        if len(arrays) == index:
            arrays.append(np.zeros(self._size, np.int64))
        return arrays[index]

    def _touch(self, cells: Array) -> None:
        if self._touched is not None:
            self._touched.append(cells)
            self._touched_count += len(cells) + 64
            if self._touched_count > max(self._size // 4, 2**14):
                self._touched = None

    def _clash(self, others: Array, cells: Array, tags: Array) -> Clash | None:
        if not np.count_nonzero(others) or not np.count_nonzero(others != tags):
            return None
        racing = self._racing(others, tags)
        return Clash(cells, tags, racing, others) if np.count_nonzero(racing) else None

    def _racing(self, others: Array, tags: Array) -> Array:
        differences = others ^ tags
        racing = (differences >= 1 << self._shift) & (others != 0)
        if self._one_workgroup:
            racing &= differences < 1 << WORKGROUP_SHIFT
        return racing


class Races:
    """Tracks the accesses to one variable. `report` is called for reads that race with writes."""

    def __init__(self, report: Callable[[Machine, Clash], None]) -> None:
        self.tables: list[Table] = []
        self.one_row = False
        """True while all workgroups make the same accesses. Only the first is then checked."""
        self._report = report
        self._base: Array | None = None
        self._reads: list[tuple[Array, Array, int]] = []
        self._listed = 0

    def read(self, m: Machine, cell: Array, mask: Array, tag: int) -> None:
        self._reads.append((cell, mask, tag))
        self._listed += _LISTING_OVERHEAD + mask.size + (0 if type(cell) is int else cell.size)
        if self._listed > _LISTED_LIMIT:
            self._check_reads(m, _ALL_TABLES)

    def expect(self, m: Machine, cell: Array, mask: Array) -> None:
        """Prepares the tables for an access, in case they must grow to hold it."""

    def barrier(self, m: Machine, workgroups: Array | None) -> None:
        """`workgroups` is a mask of those that have reached the barrier, or `None` for all."""
        raise NotImplementedError

    def _check_reads(self, m: Machine, remembering: int) -> None:
        """Checks the queued reads, and records them in the first `remembering` tables."""
        reads, self._reads, self._listed = self._reads, [], 0
        if not reads or not (remembering or any(table.written for table in self.tables)):
            return
        m.steps += 12 * len(reads)
        for cell, mask, _ in reads:
            self.expect(m, cell, mask)
        for cells, tags in self._joined(m, reads):
            for table in self.tables:
                if clash := table.check(cells, tags):
                    self._report(m, clash)
            for table in self.tables[:remembering]:
                table.remember(cells, tags)

    def _joined(
        self, m: Machine, reads: list[tuple[Array, Array, int]]
    ) -> Iterator[tuple[Array, Array]]:
        """The reads' cells and tags. Small arrays are concatenated, to make fewer numpy calls."""
        together = max(1, 2**14 // m.tags.size)
        for start in range(0, len(reads), together):
            cells, tags = [], []
            for cell, mask, tag in reads[start : start + together]:
                active = m.active(mask, self.one_row)
                own = self._base is None or self.one_row
                cells.append(active.pick(cell if own else cell + self._base))
                tags.append(active.tags | tag)
            yield np.concatenate(cells), np.concatenate(tags)


def _waiting(m: Machine, workgroups: Array | None) -> Callable[[Array], Array] | None:
    """A test for the tags of the workgroups that have not reached a barrier."""
    if workgroups is None:
        return None
    return lambda tags: (
        ~workgroups.take(m.workgroups.searchsorted(tags >> WORKGROUP_SHIFT), mode="clip")
    )


class StorageRaces(Races):
    """The accesses to a buffer during one dispatch.

    If the kernel has a `storageBarrier`, there are two tables. The first finds races between
    workgroups, and is never cleared. The second finds those within one, and barriers clear it.
    """

    def __init__(self, size: int, barriers: bool, report: Callable[[Machine, Clash], None]) -> None:
        super().__init__(report)
        self.tables = [Table(size, WORKGROUP_SHIFT if barriers else LOCAL_SHIFT, cleared=False)]
        if barriers:
            self.tables.append(Table(size, LOCAL_SHIFT, cleared=True, one_workgroup=True))

    def barrier(self, m: Machine, workgroups: Array | None) -> None:
        self._check_reads(m, 1 if workgroups is None else _ALL_TABLES)
        self.tables[1].clear(_waiting(m, workgroups))

    def end_batch(self, m: Machine, last: bool) -> None:
        self._check_reads(m, 0 if last else 1)
        for table in self.tables[1:]:
            table.clear()


class WorkgroupRaces(Races):
    """The accesses to a workgroup variable in one batch. `base` is where each copy starts."""

    def __init__(self, size: int, base: Array, report: Callable[[Machine, Clash], None]) -> None:
        super().__init__(report)
        self._base = base
        self._row = Table(size, LOCAL_SHIFT, cleared=True)
        self._rows = Table(size * len(base), LOCAL_SHIFT, cleared=True)
        self.tables, self.one_row = [self._row], True

    def expect(self, m: Machine, cell: Array, mask: Array) -> None:
        if self.one_row and (_has_rows(cell) or _has_rows(mask)):
            self.widen(m)

    def widen(self, m: Machine) -> None:
        """Switches from one table for all workgroups to a separate row for each."""
        if self.one_row:
            self._rows.copy_rows(self._row, m.workgroups)
            self.tables, self.one_row = [self._rows], False

    def barrier(self, m: Machine, workgroups: Array | None) -> None:
        if workgroups is None:
            self._check_reads(m, 0)
            self.tables[0].clear()
            self.tables, self.one_row = [self._row], True
        else:
            self.widen(m)
            self._check_reads(m, _ALL_TABLES)
            self._rows.clear(_waiting(m, workgroups))


def _has_rows(scalar: Array) -> bool:
    return type(scalar) is np.ndarray and len(scalar) > 1
