"""Blocks, branches, loops and barriers, for invocations whose control flow may diverge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim.findings import KernelError, Site
from wgslbuild.running.sim.machine import ALL, Evaluate, Execute, Machine, union
from wgslbuild.running.sim.values import Array, where
from wgslbuild.running.sim.variables import CompiledVariable

Branch = tuple[Evaluate | None, Execute]
"""A condition and a body. `else` and `default` have no condition."""


class BasicBlock(NamedTuple):
    """Statements of which only the last can jump, so all run if the first does."""

    number: int
    steps: int
    statements: Sequence[Execute]


class OutOfSteps(Exception):
    """The step limit was reached. The innermost loop that used over half of it is blamed."""


def block(basic_blocks: Sequence[BasicBlock]) -> Execute:
    def execute(m: Machine) -> bool:
        for number, steps, statements in basic_blocks:
            m.executed.add(number)
            m.steps += steps
            for observer in m.observers:
                observer.block(m, number)
            for statement in statements:
                if statement(m):
                    return True
        return False

    return execute


def branches(choices: Sequence[Branch]) -> Execute:
    def execute(m: Machine) -> bool:
        before = m.mask
        waiting: Array | None = before
        finished, jumped = [], False
        for condition, body in choices:
            m.mask = waiting
            taken, waiting = m.split(condition(m)) if condition else (waiting, None)
            if taken is not None:
                m.mask = taken
                if body(m):
                    jumped = True
                else:
                    jumped = jumped or m.mask is not taken
                    finished.append(m.mask)
            if waiting is None:
                break
        if not jumped:
            m.mask = before
            return False
        for mask in finished:
            waiting = union(waiting, mask)
        m.mask = waiting
        return waiting is None

    return execute


def switch(selector: Evaluate, slot: int, choose: Execute) -> Execute:
    def execute(m: Machine) -> bool:
        before, outer = m.mask, m.broken
        m.slots[slot], m.broken = selector(m), None
        remaining = m.broken if choose(m) else union(m.mask, m.broken)
        m.broken = outer
        return m.rejoin(before, remaining)

    return execute


def loop(
    condition: Evaluate | None, body: Execute, continuing: Execute | None, steps: int, site: Site
) -> Execute:
    def repeat(m: Machine) -> None:
        while True:
            m.steps += steps
            if m.steps > m.step_limit:
                raise OutOfSteps
            if condition:
                staying, leaving = m.split(condition(m))
                if leaving is not None:
                    m.broken = union(m.broken, leaving)
                    if staying is None:
                        return
                    m.mask = staying
            before, m.continued = m.mask, None
            if body(m):
                if m.rejoin(before, m.continued):
                    return
            elif m.continued is not None:
                m.rejoin(before, m.mask | m.continued)
            if continuing and continuing(m):
                return
            for observer in m.observers:
                observer.round(m)

    def execute(m: Machine) -> bool:
        before, outer, started = m.mask, (m.broken, m.continued), m.steps
        m.broken = None
        for observer in m.observers:
            observer.loop(m, entering=True)
        try:
            repeat(m)
        except OutOfSteps:
            if started > m.step_limit // 2:
                raise
            raise endless(m, site) from None
        for observer in m.observers:
            observer.loop(m, entering=False)
        remaining = m.broken
        m.broken, m.continued = outer
        return m.rejoin(before, remaining)

    return execute


def endless(m: Machine, site: Site) -> KernelError:
    invocation, _ = m.first(ALL if m.mask is None else m.mask)
    return KernelError(
        "step-limit",
        f"the simulator reached its step limit with {invocation} still in this loop",
        site,
        "check that the loop ends; --timeout raises the limit for a kernel that is only slow",
    )


def break_(m: Machine) -> bool:
    m.broken = union(m.broken, m.mask)
    return True


def continue_(m: Machine) -> bool:
    m.continued = union(m.continued, m.mask)
    return True


def exit_(m: Machine) -> bool:
    m.exited = union(m.exited, m.mask)
    return True


def return_(value: Evaluate | None, slot: int) -> Execute:
    def execute(m: Machine) -> bool:
        if value:
            new, old = value(m), m.slots[slot]
            m.slots[slot] = new if old is None else where(m.mask, new, old)
        return True

    return execute


def call(
    parameters: Sequence[int], arguments: Sequence[Evaluate], body: Execute, result: int
) -> Evaluate:
    only = arguments[0] if len(arguments) == 1 else None

    def evaluate(m: Machine) -> object:
        slots, mask, control = m.slots, m.mask, m.control
        # An argument may call the same function, so none is stored before all are known.
        if only:
            slots[parameters[0]] = only(m)
        else:
            for slot, value in zip(parameters, [given(m) for given in arguments], strict=True):
                slots[slot] = value
        slots[result] = None
        body(m)
        m.mask, value = mask, slots[result]
        if m.control is not control:
            value = value if value is None else m.tracer.trace(value, m.control)
            m.control = control
        return value

    return evaluate


def decided_by_conditions(
    statement: Execute, assigned: Sequence[CompiledVariable], jumps: bool
) -> Execute:
    """Wraps an `if`, `switch` or loop, to trace a fault from its conditions to its effects.

    If a condition is unreliable, so is every variable that the statement could have assigned, even
    in a branch that was not taken. If the statement `jumps` out, the code after it is unreliable
    too, up to the end of the enclosing loop or function.
    """
    slots = [variable.slot for variable in assigned if not variable.in_memory]
    buffer = next((variable for variable in assigned if variable.space == "storage"), None)

    def execute(m: Machine) -> bool | None:
        control = m.control
        ended = statement(m)
        if m.control is not control:
            if buffer:  # a write that did not happen has no address to mark
                m.log.guards |= dict.fromkeys(m.tracer.faults(m.control), buffer)
            for slot in slots:
                if m.slots[slot] is not None:
                    m.slots[slot] = m.tracer.trace(m.slots[slot], m.control)
            if not jumps:
                m.control = control
        return ended

    return execute


def barrier(space: str, variables: Sequence[CompiledVariable], site: Site) -> Evaluate:
    """`variables` is still growing during compilation, so it is filtered only at run time."""

    def evaluate(m: Machine) -> None:
        for observer in m.observers:
            observer.barrier(m, space, site)
        if m.is_part:
            return
        workgroups = None if m.mask is ALL else _arrived(m, site)
        for variable in variables:
            if variable.space == space and (races := m.slots[variable.slot].races):
                races.barrier(m, workgroups)

    return evaluate


def _arrived(m: Machine, site: Site) -> Array | None:
    """A mask of the workgroups at a barrier, or `None` if that is all those still running."""
    mask: Array = np.broadcast_to(m.mask, m.shape)
    arrived = mask.all(axis=1)
    if np.count_nonzero(absent := mask.any(axis=1)[:, None] & ~mask):
        invocation, _ = m.first(absent)
        message = f"{invocation} does not reach this barrier, and others of its workgroup do"
        raise KernelError("wgsl", message, site, "a barrier must be in uniform control flow")
    ended = False if m.exited is None else np.broadcast_to(m.exited, m.shape).all(axis=1)
    return None if (arrived | ended).all() else arrived
