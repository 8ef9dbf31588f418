"""Seeded random programs, each with its own naive expansion. Nothing here comes from crnlang.

A program is written and expanded together: every statement is made for a known list of `rows`, one dict of loop
variables for each pass of the loops around it. Rates are never negative and vanish with their reactants.
"""

import math
import random
from collections import Counter
from typing import NamedTuple

import formulas as f
import numpy as np
from formulas import STATE, TIME, Formula, binary, call, literal

NAMES = [
    *("pi", "gamma", "beta", "E", "I", "N", "S", "lambda", "time", "α", "Ω", "deg", "t", "x", "k", "e1B", "E1", "inf"),
    *("byproduct", "format", "rate", "exp", "sum", "np", "rhs", "X0", "None", "R1", "X_1", "X", "X'", "_y", "d", "dt"),
    *("compartment", "use", "units", "avogadro", "`for`", "`NF-κB`", '`a<b & "c"`', "`2 {x}`", "`#1 100%\\`"),
]
LABELS = ["red", "green", "blue", "H1", "H2", "A", "C", "G", "T", "β", '"in"', '"5\' end"', '"<b>"', '"x#y"']
VARIABLES = "ijlmnabcghuvw"
ONE = literal(1)
CALLER = "caller"  # in a module, the environment of the statement that made the instance


class Family(NamedTuple):
    name: str  # as it is written
    members: list  # tuples of integers and labels
    value: object  # of a member and an environment
    name_of: object = None  # likewise, for a species that a module knows by another name

    def shown(self, member, env):
        return self.name_of(member, env) if self.name_of else shown(self.name, member)


class Clauses(NamedTuple):
    text: str
    names: list
    rows: object  # of an environment: the environments inside the clauses


class Reaction(NamedTuple):
    left: Counter
    right: Counter
    rate: Formula
    env: dict
    mass_action: bool
    volume: float


class Event(NamedTuple):
    name: str
    timing: dict  # a formula after each of `at`, `every`, `until`, `when`, `delay` and `priority` that is written
    switches: dict
    env: dict
    assignments: list  # of a target's name, a formula, and the loop variables


def shown(name, indices):
    return name.strip("`") + (f"[{','.join(map(str, indices))}]" if indices else "")


class Program:
    """`text`, and what it should compile to."""

    def __init__(self):
        self.text = ""
        self.start = {}  # by species, in state order
        self.constant = set()
        self.volumes = {}
        self.reactions = []
        self.rules = {}
        self.derived = {}
        self.subnetworks = {}
        self.events = []  # in the order of the file, with its loops written out

    @property
    def species(self):
        return list(self.start)

    @property
    def x0(self):
        return np.array(list(self.start.values()), float)

    def _moment(self, t, x):
        return {STATE: dict(zip(self.start, np.asarray(x).tolist())), TIME: t}

    def _complex_rhs(self, t, x):
        moment = self._moment(t, x)
        change = dict.fromkeys(self.start, 0)
        for left, right, rate, env, mass_action, volume in self.reactions:
            flux = volume * rate.value(env | moment)
            if mass_action:
                flux *= math.prod(moment[STATE][name] ** count for name, count in left.items())
            for name in {*left, *right} - self.constant:
                change[name] += (right[name] - left[name]) * flux / self.volumes.get(name, 1)
        for name, (rate, env) in self.rules.items():
            change[name] = rate.value(env | moment)
        return np.array(list(change.values()), complex)

    def rhs(self, t, x):
        return self._complex_rhs(t, x).real

    def jacobian(self, t, x):
        return np.array([self._complex_rhs(t, x + 1e-30j * step).imag * 1e30 for step in np.eye(len(x))]).T

    def derived_values(self, t, x):
        return {name: value(self._moment(t, x)).real for name, value in self.derived.items()}

    def after_events(self, share, t, x):
        """The state after the doses that come at this share of `moment`."""
        state = dict(zip(self.start, x))
        for _, timing, _, _, assignments in self.events:
            if timing["at"].value({}) == share:
                moment = self._moment(t, list(state.values()))
                state |= {target: complex(formula.value(row | moment)).real for target, formula, row in assignments}
        return np.array(list(state.values()))

    def event_values(self, t, x):
        """For each event its name, its timing and switches, and what it would set its targets to."""
        moment = self._moment(t, x)
        return [
            (
                name,
                {word: complex(formula.value(env | moment)).real for word, formula in timing.items()} | switches,
                {target: complex(formula.value(row | moment)).real for target, formula, row in assignments},
            )
            for name, timing, switches, env, assignments in self.events
        ]


def generate(seed, jumps=True, events=False, modules=False, doses=False):
    """With `jumps`, some programs have rates that jump with the state, over which no solver is exact.

    `modules` also draws lists of species, products and tables. `doses` are events that are tame enough to simulate:
    they come at multiples of the param `moment`.
    """
    return _Generator(seed, jumps, events, modules, doses).program


class _Generator:
    def __init__(self, seed, jumps, events, modules, doses):
        self.modules, self.doses, self.definitions, self.instances = modules, doses, [], 0
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.program = Program()
        self.unused = self.random.sample(NAMES, len(NAMES)) + [f"Y{n}" for n in range(30)]
        self.taken = set()
        self.sets, self.integers, self.params, self.species, self.lets = [], [], [], [], []
        self.functions, self.compartments = [], []
        self.jumps = self.chance(0.4) and jumps
        lines = self.flat_file() if self.chance(0.1) and not (events or modules or doses) else self.templated_file()
        for _ in self.some(1, 2) if modules and not self.compartments else ():
            own, expand = self.instance([{}], [], lambda env: "")
            lines += own
            self.program.events += expand({})
        lines += self.definitions + (self.events() if events or doses else []) + ["param moment = 1"] * doses
        self.program.text = "".join(
            line + self.pick([""] * 6 + ["  # A -> B [1]; {", "\n", " #"]) + "\n" for line in lines
        )

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, least, most):
        return range(self.random.randint(least, most))

    def new_name(self):
        self.taken.add(self.unused[0])
        return self.unused.pop(0)

    # Files

    def flat_file(self):
        self.species = [self.species_family(self.new_name(), [()]) for _ in self.some(1, 6)]
        lines = []
        for family in self.species:
            name, value, mode = shown(family.name, ()), self.number(), self.pick(["i", "initial", " initial", "c"])
            self.program.start[name] = value.value({})
            self.program.constant |= {name} if mode == "c" else set()
            lines.append(f"{family.name} @{mode} {value.text}")
        return lines + ["; ".join(self.reaction([{}], []) for _ in self.some(1, 3)) for _ in self.some(1, 5)]

    def templated_file(self):
        # All names are chosen first, since a declared `time` or `pi` hides the built-in in the whole file.
        self.taken |= set(self.unused[:24])
        free = [self.integer() for _ in self.some(0, 2)]
        free += [self.plain_set() for _ in self.some(1, 3)] + [self.tuple_set() for _ in self.some(0, 1)]
        free += [self.param() for _ in self.some(0, 3)] + [self.function() for _ in self.some(0, 1)]
        if self.chance(0.15):
            free += [self.compartment() for _ in self.some(1, 2)]
        lines = [line for _ in self.some(2, 4) for line in self.declare_species()]
        lines += [self.let() for _ in self.some(0, 2)]
        if self.chance(0.2):
            lines += self.rate_rule()
        lines += [line for _ in self.some(1, 4) for line in self.statement([{}], [], 0)]
        for line in free:
            lines.insert(self.pick([0, len(lines)]), line)
        return lines

    # Declarations

    def integer(self):
        name, value = self.new_name(), self.random.randint(1, 3)
        self.integers.append(literal(value, name))
        return f"param {name} = {value}"

    def plain_set(self):
        if self.chance(0.6):
            labels = self.random.sample(LABELS, self.random.randint(1, 3))
            members = literal([(label.strip('"'),) for label in labels], f"{{{', '.join(labels)}}}")
        elif self.chance(0.5):
            numbers = self.random.sample(range(-1, 6), self.random.randint(1, 4))
            members = literal([(n,) for n in numbers], f"{{{', '.join(map(str, numbers))}}}")
        else:
            members = self.range([{}], [])
        return self.named_set(members.text, members.value({}))

    def tuple_set(self):
        clauses = self.clauses([{}], most=2, keep=True)
        names = self.random.sample(clauses.names, min(2, len(clauses.names)))
        members = list(dict.fromkeys(tuple(row[name] for name in names) for row in clauses.rows({})))
        if self.chance(0.6):
            return self.named_set(f"{{{f.group(names)} for {clauses.text}}}", members)
        self.random.shuffle(members)
        texts = [f.group([self.index_literal(part).text for part in member]) for member in members]
        return self.named_set("{" + self.pick([", ", ",\n  "]).join(texts) + "}", members)

    def named_set(self, text, members):
        name = self.new_name()
        self.sets.append(literal(members, name))
        return f"set {name} = {text}"

    def head(self, lone):
        """A new name, its head in a declaration, and a row for each member."""
        name = self.new_name()
        if self.chance(lone):
            return name, name, {(): {}}
        clauses = self.clauses([{}], most=2, keep=True)
        return name, f"{name}[{clauses.text}]", {tuple(row[v] for v in clauses.names): row for row in clauses.rows({})}

    def values(self, lone):
        """As `head`, but a whole declaration, and a value for each member."""
        plain = [members for members in self.sets if len(members.value({})[0]) == 1]
        if self.chance(0.25):
            name, axes = self.new_name(), [self.pick(plain) for _ in self.some(1, 2)]
            members = [()]
            for axis in axes:
                members = [member + part for member in members for part in axis.value({})]
            values = [self.random.randint(1, 40) / 16 for _ in members]
            array = np.reshape(values, [len(axis.value({})) for axis in axes]).tolist()
            return name, f"{name}[{', '.join(axis.text for axis in axes)}]", str(array), dict(zip(members, values))
        name, head, rows = self.head(lone)
        formula = self.quantity(list(rows.values()), 2, live=False)
        return name, head, formula.text, {member: formula.value(row).real for member, row in rows.items()}

    def param(self):
        name, head, text, values = self.values(lone=0.5)
        self.params.append(Family(name, list(values), lambda member, _: values[member]))
        return f"param {head} = {text}"

    def function(self):
        name, (a, b) = f"hill{len(self.functions)}", map(f.variable, self.random.sample(VARIABLES, 2))
        body = binary(a, "/", binary(binary(literal(0.5), "+", b), "+", a))
        self.functions.append((name, lambda x, y: body.value({a.text: x, b.text: y})))
        return f"function {name}({a.text}, {b.text}) = {body.text}"

    def compartment(self):
        name, size = self.new_name(), self.pick([0.5, 1, 2, 10])
        self.compartments.append((name, size))
        return f"compartment {name} = {size}"

    def species_family(self, name, members):
        return Family(name, members, lambda member, env: env[STATE][shown(name, member)])

    def declare_species(self):
        name, head, text, values = self.values(lone=0.35)
        keyword = "constant" if self.species and self.chance(0.25) else "species"
        family, names = self.species_family(name, list(values)), [shown(name, member) for member in values]
        self.species.append(family)
        if self.compartments and self.chance(0.8):
            (home, size), as_amount = self.pick(self.compartments), self.chance(0.25)
            head += f" in {home}" + " as amount" * as_amount
            self.program.volumes |= dict.fromkeys(names, 1 if as_amount else size)
        is_given = self.chance(0.8)
        self.program.start |= {name: value * is_given for name, value in zip(names, values.values())}
        self.program.constant |= set(names) if keyword == "constant" else set()
        lines = [f"{keyword} {head}" + f" = {text}" * is_given]
        if (family.members != [()] or not is_given) and self.chance(0.3):
            (place, text), value, mode = self.reference(family, [{}]), self.number(), self.pick(["initial", "constant"])
            self.program.start[shown(name, place({}))] = value.value({})
            self.program.constant |= {shown(name, place({}))} if mode == "constant" else set()
            lines.append(f"{text} @{mode} {value.text}")
        return lines

    def let(self):
        name, head, rows = self.head(lone=0.6)
        formula = (
            self.total(list(rows.values()), 2, True) if self.chance(0.5) else self.quantity(list(rows.values()), 2)
        )

        def value(member, env):
            return formula.value(rows[member] | {STATE: env[STATE], TIME: env[TIME]})

        self.lets.append(Family(name, list(rows), value))
        self.program.derived |= {shown(name, member): lambda env, m=member: value(m, env) for member in rows}
        return f"let {head} = {formula.text}"

    def rate_rule(self):
        name = self.new_name()
        own = self.read(self.species_family(name, [()]), [{}])
        self.program.start[shown(name, ())] = -0.5
        rate = binary(self.quantity([{}], 2), "-", own)
        self.program.rules[shown(name, ())] = rate, {}
        square = f.power(own, literal(2))
        self.lets.append(Family(square.at(f.ATOM), [()], lambda _, env: square.value(env)))
        return [f"variable {name} = -0.5", f"d/dt {name} = {rate.text}"]

    # Modules

    def instance(self, outer, subnetworks, prefix):
        """The lines that make instances of a new module, and a function from loop variables to their events.

        `prefix` gives, from the caller's environment, what stands before its private names.
        """
        self.instances += 1
        name, module, sets = f"unit{self.instances}", f"part{self.instances}", self.sets
        # Over tuples, the order of the members would not be that of the loop.
        self.sets = [members for members in sets if len(members.value({})[0]) == 1]
        loop = self.clauses(outer, most=2 - len(subnetworks), keep=True) if self.chance(0.7) else None
        self.sets = sets
        rows = [row for env in outer for row in loop.rows(env)] if loop else outer
        if not rows or len(rows) > 12:
            return [], lambda env: []
        indices = loop.names if loop else []

        def own_prefix(env):
            return f"{prefix(env[CALLER])}{shown(name, [env[CALLER][one] for one in indices])}."

        count, whole, value = self.pick(VARIABLES), self.whole(rows), self.quantity(rows, 1, live=False)
        given = [self.argument(f"in{j}", self.pick(self.species), rows) for j in self.some(1, 2)]
        scale = Family(
            "scale", [()], lambda _, env: value.value(env[CALLER] | {k: env[k] for k in (STATE, TIME) if k in env})
        )
        head = [*(family.name for family, _ in given), count]
        arguments = [*(text for _, text in given), self.pick([f"{count} = ", ""]) + whole.text, f"scale = {value.text}"]

        def enter(row):
            return {count: whole.value(row), CALLER: row}

        saved = self.species, self.params, self.lets
        # The caller's own names are out of sight.
        self.species, self.params, self.lets = ([one for one in some if not one.name_of] for some in saved)
        self.species += [family for family, _ in given]
        self.params.append(scale._replace(name_of=True))
        subnetworks = [*subnetworks, ".".join([*subnetworks[-1:], name])]
        body, expand = self.module_body(list(map(enter, rows)), subnetworks, own_prefix)
        self.species, self.params, self.lets = saved
        self.definitions += [f"module {module}({', '.join(head)}, scale = 7) {{", *body, "}"]
        line = f"{shown(name, indices)}: {module}({', '.join(arguments)})"
        if not loop:
            return [line], lambda env: expand(enter(env))
        return [f"for {loop.text} {{ {line} }}"], lambda env: [a for row in loop.rows(env) for a in expand(enter(row))]

    def argument(self, name, family, rows):
        """A whole family or one member, as the module sees it, and as the caller writes it."""
        if self.chance(0.4):
            members, text, place = family.members, family.name, lambda member, _: member
        else:
            chosen, text = self.reference(family, rows)
            members, place = [()], lambda _, env: chosen(env[CALLER])
        return self.renamed(name, members, lambda one, env: family.shown(place(one, env), env[CALLER])), text

    def renamed(self, name, members, name_of):
        return Family(name, members, lambda member, env: env[STATE][name_of(member, env)], name_of)

    def module_body(self, rows, subnetworks, prefix):
        self.program.subnetworks[subnetworks[-1]] = 0
        members = self.pick([[()], [(1,), (2,)]])
        own, start = (
            self.renamed("own", members, lambda one, env: prefix(env) + shown("own", one)),
            self.quantity(rows, 1, False),
        )
        self.program.start |= {own.shown(one, row): start.value(row).real for row in rows for one in members}
        self.species += [own, own]
        lines = [f"species own{'[1..2]' * (len(members) > 1)} = {start.text}"]
        lines += [line for _ in self.some(1, 2) for line in self.statement(rows, subnetworks, 1, subnetworks[-1])]
        parts = [self.sequence(rows, 3, self.event)] if self.doses else []
        parts += [self.instance(rows, subnetworks, prefix)] if len(subnetworks) < 2 and self.chance(0.5) else []
        return lines + [line for own, _ in parts for line in own], lambda env: [a for _, of in parts for a in of(env)]

    def listed(self, rows):
        """A term that stands for a list of species."""
        clauses = self.clauses(rows, most=1)
        text, counts, _ = self.term(self.pick(self.species), [inner for row in rows for inner in clauses.rows(row)])

        def total(env):
            return sum(map(counts, clauses.rows(env)), Counter())

        return f"sum({text} for {clauses.text})", total, None

    # Statements

    def statement(self, rows, subnetworks, depth, module=None):
        kind = self.pick(
            ["for"] * 4 + ["subnetwork", "if", "reaction"]
            if depth == 0
            else ["reaction"] * 6 + ["for", "if", "subnetwork"]
        )
        if kind == "reaction" or (module and kind == "subnetwork") or depth > 2 or not rows:
            return [self.reaction(rows, subnetworks)]
        if kind == "for":
            clauses = self.clauses(rows, most=3 - depth)
            return self.block(
                f"for {clauses.text}", [r for row in rows for r in clauses.rows(row)], subnetworks, depth, module
            )
        if kind == "subnetwork":
            name = self.pick(["growth", "gamma", "decay"])
            self.program.subnetworks.setdefault(name, 0)
            index = f"[{self.pick(list(rows[0]))}]" if rows[0] and self.chance(0.5) else ""
            return self.block(f"subnetwork {name}{index}", rows, [*subnetworks, name], depth)
        condition = self.guard(rows)
        lines = self.block(f"if {condition.at(f.OR)}", list(filter(condition.value, rows)), subnetworks, depth, module)
        if self.chance(0.5):
            lines[-1:] = self.block(
                "} else", [row for row in rows if not condition.value(row)], subnetworks, depth, module
            )
        return lines

    def block(self, header, rows, subnetworks, depth, module=None):
        body = [line for _ in self.some(1, 2) for line in self.statement(rows, subnetworks, depth + 1, module)]
        return [header + " {", *(self.pick(["  ", "\t", ""]) + line for line in body), "}"]

    def reaction(self, rows, subnetworks):
        sizes = [self.pick([0, 1, 1, 1, 2]), self.pick([0, 1, 1, 1, 2]), self.pick([0, 0, 1, 2])]
        sizes[0] += not any(sizes[:2])
        # Which species comes first, and so whose volume counts, is plain only where none repeats.
        spare = self.random.sample(self.species, len(self.species)) if self.compartments else None
        left, right, catalysts = (
            [self.term(spare.pop() if spare else self.pick(self.species), rows) for _ in range(size) if spare != []]
            for size in sizes
        )
        arrow, rates, text = self.rates(rows, left)
        if self.modules and not self.compartments and rows and len(rows[0]) < 7 and self.chance(0.4):
            # A whole rate law need not vanish with a list among its reactants.
            self.pick([left, right, catalysts] if rates[0][1] else [right, catalysts]).append(self.listed(rows))
        for row in rows:
            sides = [self.counts(side + catalysts, row) for side in (left, right)]
            for rate, mass_action in rates:
                first = (left + right if rate is rates[0][0] else right + left)[0]
                volume = self.program.volumes.get(next(iter(self.counts([first], row)), None), 1)
                self.program.reactions.append(Reaction(*sides, rate, row, mass_action, volume))
                sides.reverse()
        for name in set(subnetworks):
            self.program.subnetworks[name] += len(rows) * len(rates)
        plus = self.pick([" + ", " + ", "+"])
        sides = [plus.join(term[0] for term in side) or self.pick(["", "0", "∅"]) for side in (left, right)]
        by = f" by {plus.join(term[0] for term in catalysts)}" if catalysts else ""
        return f"{sides[0]} {arrow} {sides[1]}{by}{text}"

    def counts(self, terms, row):
        counts = Counter()
        for _, own, _ in terms:
            counts.update(own(row))
        return counts

    def term(self, family, rows):
        place, text = self.reference(family, rows)
        count, prefix = ONE, ""
        if self.chance(0.2):
            count = literal(self.pick([2, 2, 3, 1.5]))
            prefix = count.text + self.pick(["", " "])
        elif self.chance(0.1) and not self.compartments:
            count = binary(self.whole(rows), "%", literal(3))
            prefix = f"({count.text}) "
        amount = Formula(text, lambda env: family.value(place(env), env))
        return prefix + text, lambda row: Counter({family.shown(place(row), row): count.value(row)}), amount

    def rates(self, rows, left):
        forward, backward = (self.quantity(rows, self.pick([0, 0, 1, 2]), live=False) for _ in range(2))
        if self.chance(0.1):
            return self.pick([("->", [(ONE, True)], ""), ("<=>", [(ONE, True), (literal(1), True)], "")])
        if self.chance(0.25):
            form = self.pick(["kf = {0}, kr = {1}", "{0}, {1}", "fw={0},bw={1}", "kr = {1}, kf = {0}"])
            return (
                "<=>",
                [(forward, True), (backward._replace(), True)],
                f" [{form.format(forward.text, backward.text)}]",
            )
        if self.chance(0.6):
            return "->", [(forward, True)], f" [{self.pick(['k = ', 'k=', ''])}{forward.text}]"
        law = self.quantity(rows, 3)
        for *_, amount in left:
            law = binary(law, "*", amount)
        return "->", [(law, False)], f" [rate = {law.text}]"

    # Events. Each method gives its lines, and a function from loop variables to what those lines stand for.

    def events(self):
        lines, expand = self.sequence([{}], 0, self.event)
        self.program.events += expand({})
        return ["param at = 1, when = 2, every = 3, until = 4", *lines]

    def sequence(self, rows, depth, simple):
        parts = [self.nested(rows, depth, simple) for _ in self.some(1, 4 if depth == 0 else 2)]
        return [line for lines, _ in parts for line in lines], lambda env: [a for _, of in parts for a in of(env)]

    def nested(self, rows, depth, simple):
        if depth > 2 or not rows or len(rows) > 20 or len(rows[0]) > 6 or self.chance(0.45):
            return simple(rows)
        if self.chance(0.7):
            clauses = self.clauses(rows, most=2)
            lines, expand = self.sequence([inner for row in rows for inner in clauses.rows(row)], depth + 1, simple)
            return [f"for {clauses.text} {{", *lines, "}"], lambda env: [
                a for r in clauses.rows(env) for a in expand(r)
            ]
        condition = self.guard(rows)
        (then, if_so), (otherwise, if_not) = (
            self.sequence([row for row in rows if bool(condition.value(row)) == truth], depth + 1, simple)
            for truth in (True, False)
        )
        lines = [f"if {condition.at(f.OR)} {{", *then, "} else {", *otherwise, "}"]
        return lines, lambda env: if_so(env) if condition.value(env) else if_not(env)

    def dose(self, rows):
        family, value, share = self.pick(self.species), self.quantity(rows, 1), self.pick([0.25, 0.25, 0.5, 0.75])
        place, text = self.reference(family, rows)
        value = binary(binary(self.read(family, rows), "/", literal(2)), "+", call("tanh", value))
        lines = [f"at {share} * moment {{ {text} = {value.text} }}"]
        return lines, lambda env: [
            Event("", {"at": literal(share)}, {}, env, [(family.shown(place(env), env), value, env)])
        ]

    def event(self, rows):
        if self.doses:
            return self.dose(rows)
        if self.chance(0.5):
            words = self.pick([["at"], ["at", "every"], ["at", "every", "until"]])
            timing = {word: binary(ONE, "+", self.quantity(rows, self.pick([0, 0, 1]), live=False)) for word in words}
            switches = {"values_at_trigger": True}
        else:
            timing = {"when": f.compare(self.quantity(rows, 1), self.pick("<>"), literal(0.8139))}
            switches = {"at_start": False, "persistent": False, "values_at_trigger": True}
        head = " ".join(f"{word} {formula.text}" for word, formula in timing.items())
        formulas = {word: self.quantity(rows, 1) for word in ("delay", "priority") if self.chance(0.2)}
        switches = {word: value for word, value in switches.items() if self.chance(0.2)}
        options = [f"{word} = {one.text}" for word, one in formulas.items()]
        options += [f"{word} = {str(value).lower()}" for word, value in switches.items()]
        name, indices = self.pick(["", "", "", "dose", "at"]), list(rows[0])[: self.pick([0, 1])] if rows else []
        label = f"{name}{f'[{indices[0]}]' if indices else ''}: " if name else ""
        # A body that sets something twice is drawn again.
        for _ in range(10):
            lines, expand = self.sequence(rows, 1, self.assignment)
            if all(len({target for target, *_ in expand(row)}) == len(expand(row)) for row in rows):
                break
        else:
            lines, expand = [], lambda env: []
        lines = [label + head + f" [{', '.join(options)}]" * bool(options) + " {", *lines, "}"]
        return lines, lambda env: [
            Event(name and shown(name, [env[one] for one in indices]), timing | formulas, switches, env, expand(env))
        ]

    def assignment(self, rows):
        params = [Family(name, [()], None) for name in ("at", "when", "every", "until")]
        family, value = self.pick(self.species * 2 + params), self.quantity(rows, self.pick([0, 0, 2]))
        place, text = self.reference(family, rows)
        return [f"{text} = {value.text}"], lambda env: [(shown(family.name, place(env)), value, env)]

    # Loops and indices

    def clauses(self, outer, most, keep=False):
        """With `keep`, some rows are always left."""
        text, names, steps, rows = "", [], [], outer
        for _ in self.some(1, most):
            if names and len(rows) > 6:
                break
            members = self.pick(self.sets) if self.chance(0.6) else self.range(rows, names if keep else None)
            width = max((len(member) for row in rows for member in members.value(row)), default=1)
            new = self.random.sample([name for name in VARIABLES if not rows or name not in rows[0]], width)
            steps.append(lambda row, new=new, of=members: [row | dict(zip(new, one)) for one in of.value(row)])
            text += f"{', ' if names else ''}{f.group(new)} in {members.text}"
            names, rows = names + new, [inner for row in rows for inner in steps[-1](row)]
            condition = self.guard(rows)
            if self.chance(0.3) and (any(map(condition.value, rows)) or (not keep and self.chance(0.3))):
                steps.append(lambda row, condition=condition: [row] if condition.value(row) else [])
                text, rows = f"{text} if {condition.at(f.OR)}", list(filter(condition.value, rows))
            if not rows:
                break

        def expand(env):
            found = [env]
            for step in steps:
                found = [inner for row in found for inner in step(row)]
            return found

        return Clauses(text, names, expand)

    def range(self, rows, kept):
        """A range that may depend on loop variables. It is empty in every row only if `kept` is None."""
        for _ in range(10):
            low = self.pick([ONE, ONE, literal(0), self.whole(rows)])
            members = f.span(low, self.whole(rows))
            sizes = [len(members.value(row)) for row in rows]
            if max(sizes) <= 4 and (any(sizes) or (kept is None and self.chance(0.1))):
                return members
        return f.span(ONE, literal(2))

    def variables(self, rows, kind):
        return [f.variable(name) for name, value in rows[0].items() if isinstance(value, kind)] if rows else []

    def whole(self, rows, depth=1):
        atoms = self.variables(rows, int) * 3 + self.integers + [literal(self.random.randint(1, 3))]
        if depth == 0 or self.chance(0.55):
            members = self.pick(self.sets) if self.sets and self.chance(0.05) else None
            return literal(len(members.value({})), f"len({members.text})") if members else self.pick(atoms)
        if self.chance(0.3):
            return binary(binary(self.whole(rows, 0), self.pick(["%", "//"]), literal(self.pick([2, 3]))), "+", ONE)
        return binary(self.pick(atoms), self.pick("++--*"), self.whole(rows, 0))

    def index_literal(self, value):
        is_bare = isinstance(value, int) or (value in LABELS and self.chance(0.9))
        return literal(value, str(value) if is_bare else f'"{value}"')

    def index(self, rows, example):
        """A formula of the same kind as the example."""
        if isinstance(example, int):
            return self.whole(rows) if self.chance(0.9) else literal(example)
        return self.pick([*self.variables(rows, str) * 4, self.index_literal(example)])

    def indices(self, family, rows):
        return [self.index(rows, part) for part in self.pick(family.members)]

    def reference(self, family, rows):
        """Indices that stay inside the family in every row, and the text of the reference."""
        for _ in range(30):
            indices = self.indices(family, rows)
            if rows and all(tuple(index.value(row) for index in indices) in family.members for row in rows):
                break
        else:
            indices = list(map(self.index_literal, self.pick(family.members)))
        text = f"[{self.pick([', ', ',']).join(index.text for index in indices)}]" if indices else ""
        return lambda env: tuple(index.value(env) for index in indices), family.name + text

    def guard(self, rows, depth=1):
        if depth and self.chance(0.3):
            left, right = self.guard(rows, 0), self.guard(rows, 0)
            return self.pick([f.logical(left, "and", right), f.logical(left, "or", right), f.opposite(left)])
        labels = self.variables(rows, str)
        if labels and self.chance(0.5):
            label = self.pick(labels)
            return f.compare(label, self.pick(["==", "!=", "!="]), self.index(rows, label.value(self.pick(rows))))
        if self.sets and self.chance(0.25):
            members = self.pick(self.sets)
            return f.member([self.index(rows, part) for part in self.pick(members.value({}))], members)
        return f.compare(self.whole(rows), self.pick(["==", "!=", *f.ORDERINGS]), self.whole(rows))

    # Quantities, none of which is ever negative

    def number(self):
        value = self.pick([1, 2, 0.5, 0.25, round(self.random.uniform(0.1, 3), 3)])
        return literal(value, self.pick([str(value), str(value), f"{value:.4e}", str(value).lstrip("0")]))

    def read(self, family, rows):
        place, text = self.reference(family, rows)
        return Formula(text, lambda env: family.value(place(env), env))

    def atom(self, rows, live):
        if live and "time" not in self.taken and self.chance(0.08):
            return Formula("time", lambda env: env[TIME])
        if live and self.chance(0.7):
            return self.read(self.pick(self.species + self.lets), rows)
        if self.params and self.chance(0.6):
            return self.read(self.pick(self.params), rows)
        if self.chance(0.25):
            whole = self.whole(rows)
            return self.pick([call("abs", whole), call("factorial", binary(whole, "%", literal(3)))])
        return literal(math.pi, "pi") if "pi" not in self.taken and self.chance(0.1) else self.number()

    def quantity(self, rows, depth, live=True):
        """With `live`, it may read the state and the time."""
        if depth == 0 or self.chance(0.15):
            return self.atom(rows, live)
        a, b = (self.quantity(rows, depth - 1, live) for _ in range(2))
        above_one = binary(ONE, "+", b)
        exponent = literal(self.pick([2, -1, 0.5, -1.5]))
        options = [
            lambda: binary(a, "+", b),
            lambda: binary(a, "*", b),
            lambda: binary(a, "/", above_one),
            lambda: binary(a, "/", above_one),
            lambda: f.power(binary(a, "-", b), literal(2), self.pick(["^", "**"])),
            lambda: self.pick([f.power, lambda *both: call("pow", *both)])(above_one, exponent),
            lambda: f.power(above_one, call("tanh", a)),
            lambda: call("exp", f.negated(a)),
            lambda: call(self.pick(["log", "ln", "log10", "sqrt", "atan", "asinh"]), above_one),
            lambda: binary(literal(2), self.pick("+-"), call(self.pick(["sin", "cos"]), call("atan", a))),
            lambda: call(self.pick(["min", "max"]), a, binary(b, "+", literal(0.0137))),
            lambda: call("abs", binary(a, "-", literal(0.7139))),
            lambda: f.choice(a, self.guard(rows), b),
            lambda: self.sheltered(rows, a, live),
            lambda: self.total(rows, depth - 1, live),
        ]
        if self.modules:
            options += [lambda: self.total(rows, 0, live, "prod"), lambda: self.lookup(a)] * 2
        for name, function in self.functions:
            text = f"{name}({a.text}, {b.text})"
            options.append(lambda t=text, g=function: Formula(t, lambda env: g(a.value(env), b.value(env))))
        if live and "time" not in self.taken:
            early = f.compare(
                Formula("time", lambda env: env[TIME]), self.pick("<>"), literal(self.pick([0.003, 0.61]))
            )
            options.append(lambda: f.choice(a, early, b))
        if self.jumps:
            high = f.compare(self.atom(rows, live), self.pick(list(f.ORDERINGS)), literal(0.8139))
            options += [
                lambda: f.choice(a, self.pick([high, f.logical(high, self.pick(["and", "or"]), self.guard(rows))]), b),
                lambda: binary(a, "*", self.pick([high, f.opposite(high)])),
                lambda: call(self.pick(["floor", "ceil"]), binary(a, "+", literal(0.0139))),
            ]
        return self.pick(options)()

    def sheltered(self, rows, otherwise, live):
        """`P[n - 1] if n > 1 else ...`: an index that is out of range in the rows that do not use it."""
        families = [one for one in self.params + self.species * live if isinstance((*one.members[0], "")[0], int)]
        families = [one for one in families if len(one.members[0]) == 1]
        if not families or not rows:
            return otherwise
        family, index = self.pick(families), self.whole(rows)
        inside = literal(family.members, f"{{{', '.join(str(n) for (n,) in family.members)}}}")
        then = Formula(f"{family.name}[{index.text}]", lambda env: family.value((index.value(env),), env))
        return f.choice(then, f.member([index], inside), otherwise)

    def lookup(self, x):
        knots, levels = [0.3139, 0.9139, 2.1139], [self.random.randint(1, 9) / 4 for _ in range(3)]
        function = self.pick(["interpolate", "stepwise"][: 1 + self.jumps])

        def value(env):
            at = x.value(env)
            for j in (1, 0):
                if knots[j] <= at.real < knots[j + 1]:
                    slope = (levels[j + 1] - levels[j]) / (knots[j + 1] - knots[j])
                    return levels[j] + (at - knots[j]) * slope * (function == "interpolate")
            return levels[0 if at.real < knots[0] else -1]

        return Formula(f"{function}({x.text}, {knots}, {levels})", value)

    def total(self, rows, depth, live, word="sum"):
        family, fold = self.pick(self.species) if live else None, {"sum": sum, "prod": math.prod}[word]
        if family and self.chance(0.2):
            return Formula(f"{word}({family.name})", lambda env: fold(family.value(one, env) for one in family.members))
        if not rows or len(rows) > 12 or len(rows[0]) > 6 or not self.sets:
            return self.atom(rows, live)
        clauses = self.clauses(rows, most=2)
        term = self.quantity([inner for row in rows for inner in clauses.rows(row)], min(depth, 1), live)
        return Formula(f"{word}({term.text} for {clauses.text})", lambda env: fold(map(term.value, clauses.rows(env))))
