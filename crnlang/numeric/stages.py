"""Sorts a tape's instructions by when they must run, and finds the ones that can switch or hide a pulse.

A *switch* is a comparison, `floor` or `ceil` of something that moves. It keeps its value until the solver restarts,
so what follows from switches and params alone does not move, and the right-hand side is smooth within every step.

A moving cell is a function of one *source*: time, a species, or the last cell on its way in which two sources met.
"""

from __future__ import annotations

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.tape import (
    ABS,
    ADD,
    ATAN,
    CEIL,
    COS,
    COSH,
    DIV,
    EXP,
    FLOOR,
    IF,
    LT,
    MAX,
    MIN,
    MUL,
    NE,
    NEG,
    POW,
    SIN,
    SQRT,
    TAN,
    TANH,
)
from crnlang.numeric.types import I32, I64, U32

# What a cell moves with.
STATE, TIME = 1, 2
MOVES = STATE | TIME
# What it is as a function of those: it may be negative; it is no polynomial; it may have a maximum or a minimum.
SIGNED, _CURVED, _TURNS = 4, 8, 16
# What it is.
SWITCH, PULSE, KINK = 32, 64, 1024
# How it follows from its operands. It `JOINS` two sources, and so is one itself; it is `MONOTONE` in a cell that both
# are linear in, as x / (K + x) is; or it `BENDS`, which is to be more than a sum, a product or a quotient of sources.
JOINS, MONOTONE, BENDS = 2048, 4096, 8192
# What needs it: anything at all, the right-hand side, or the search for switches and pulses.
NEEDED, FLOWING, WATCHED = 128, 256, 512

_INHERITED = MOVES | SIGNED | _CURVED | _TURNS


@hot_kernel
def classify(tape: U32, flags: I32, sources: I32, bases: I32, curves: I64, frozen: int) -> None:
    """Spreads the inputs' flags forwards through the rows of the tape, and the results' flags backwards.

    `sources` and `bases` start as each moving input's own cell, and -1 elsewhere. They become the cell's source, and
    the cell that it is a linear function of. `curves` gets a bit for each source in which some factor of the cell is
    curved. Only jumps in what moves with `frozen` become switches.
    """
    for row in range(len(tape)):
        code, result, a, b = tape[row, 0], tape[row, 1], tape[row, 2], tape[row, 3]
        own = (flags[a] | flags[b] | flags[tape[row, 4]]) & _INHERITED | (SIGNED if code == NEG else 0)
        if not own & MOVES:
            flags[result] |= own
        elif own & frozen and (LT <= code <= NE or code in (FLOOR, CEIL)):
            flags[result] |= SWITCH
        else:
            first, second = sources[a], sources[b]
            joins = first != second and first != -1 and second != -1
            # Whether one thing pulls both operands. Formulas of several species share one too often for that to count.
            is_shared = first == second and (bases[a] == bases[b] or not flags[first] & JOINS)
            is_shared |= flags[a] & flags[b] & TIME != 0
            is_shared |= curves[a] & curves[b] != 0  # as the edges of a window are in `E * on * off`
            sources[result] = result if joins else max(first, second)
            is_scaled = (second == -1 and code in (ADD, MUL, DIV, NEG)) or (first == -1 and code in (ADD, MUL))
            is_linear = is_scaled or (code == ADD and bases[a] == bases[b])
            bases[result] = max(bases[a], bases[b]) if is_linear else result
            is_monotone = bases[a] == bases[b] and code in (ADD, DIV)  # in that base
            own |= JOINS * joins | MONOTONE * is_monotone | KINK * (code in (ABS, MIN, MAX))
            own |= BENDS * (not is_linear and not (joins and code in (ADD, MUL, DIV, IF)))
            flags[result] |= own | _shape(code, flags[a], flags[b], is_shared and not (is_monotone and code == DIV))
            curves[result] = curves[a] | curves[b] if code in (MUL, DIV, NEG) else 0
            if flags[result] & _CURVED and not joins:
                curves[result] |= 1 << sources[result] % 63
    for row in range(len(tape) - 1, -1, -1):
        own = flags[tape[row, 1]]
        if (own & SWITCH and own & NEEDED) or (own & PULSE and own & FLOWING):
            own = flags[tape[row, 1]] = own | WATCHED
        needs = NEEDED | (FLOWING | WATCHED if own & MOVES else WATCHED if own & SWITCH else 0)
        for operand in range(2, 5):
            flags[tape[row, operand]] |= own & needs


@inline
def _shape(code: int, a: int, b: int, is_shared: bool) -> int:
    """The flags that an operator adds to those of its operands.

    Error control notices a polynomial from afar, and a monotone function at the end of a step. Only what is neither
    can rise and fall unseen. So can a step as steep as an exponential makes, if a species turns just at its edge.
    """
    is_polynomial = code in (ADD, MUL, NEG, IF) or (not b & MOVES and (code == DIV or (code == POW and not a & _TURNS)))
    may_fall = SIGNED | _CURVED
    may_cancel = is_shared and code != IF and a & may_fall != 0 and (b & may_fall != 0 or code == DIV)
    turns = may_cancel or code in (ABS, MIN, MAX, SIN, COS, TAN, COSH) or (code == POW and a & SIGNED != 0)
    is_signed = not is_polynomial and code not in (DIV, POW, EXP, SQRT, ABS, MIN, MAX)
    added = (0 if is_polynomial else _CURVED) | (_TURNS if turns else 0) | (SIGNED if is_signed else 0)
    is_pulse = (a | b | added) & (_CURVED | _TURNS) == _CURVED | _TURNS and (turns or not is_polynomial)
    is_pulse |= code in (EXP, TANH, ATAN) and a & STATE != 0
    return added | (PULSE if is_pulse else 0)
