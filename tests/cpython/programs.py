"""Random functions that are both Python and kcc, and mean the same in each.

Their integers stay small, every name is assigned before it is read, and every index is in range.
`note` records the order in which things are evaluated.
"""

import random

HEAD = """
def note(log, value):
    log[0] = (log[0] * 31 + value) % 1000003
    return value

def apply(function, value, times=1):
    for _ in range(times):
        value = function(value) % 101
    return value
"""
VARIABLES = ("a", "b", "c", "d")


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = HEAD.splitlines()
        self.callable = []
        self.count = 0

    def pick(self, *choices):
        """One of the choices; a function among them is called."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def fresh(self):
        self.count += 1
        return f"k{self.count}"

    def function(self, name):
        self.lines.append(f"def {name}(x, y, log, a, b=3):")
        # Constants, which the compiler follows for as long as it can.
        self.lines.append(
            f"    c, d, pair, flag = {self.pick(0, 1, 'a')}, {self.pick(0, 2)}, (1, b), False"
        )
        self.suite(1, 3, VARIABLES, in_loop=False)
        self.lines.append(
            "    return (a + 3 * b + 5 * c + 7 * d + pair[0] - pair[1] + flag) % 101"
        )
        self.callable.append(name)

    def number(self, depth, names):
        if depth == 0:
            return self.pick(
                *names,
                *names,
                "0",
                "1",
                "2",
                "-3",
                "len(x)",
                "pair[0]",
                "pair[-1]",
                "x[-1]",
            )

        def sub(*more):
            return self.number(self.random.randrange(depth), (*names, *more))

        def test(*more):
            return self.condition(depth - 1, (*names, *more))

        k = self.fresh()
        return self.pick(
            lambda: f"({sub()} {self.pick('+', '-', '*', '&', '|', '^')} {sub()})",
            lambda: f"({sub()} {self.pick('//', '%')} {self.pick(2, 3, -4, 7)})",
            lambda: f"({sub()} if {test()} else {sub()})",
            lambda: f"({sub()} {self.pick('and', 'or')} {sub()})",
            lambda: f"int({test()})",
            lambda: f"note(log, {sub()})",
            lambda: f"{self.pick('x', 'y', 'x[::-1]')}[{sub()} % 6]",
            lambda: f"({sub()}, {sub()}, 4)[{sub()} % 3]",
            lambda: f"{self.pick('min', 'max')}({sub()}, {sub()})",
            lambda: f"len(x[{sub()}:{self.pick('', sub)}:{self.pick(1, 2, -1, -3)}])",
            lambda: (
                f"sum({sub(k)} for {k} in {self.items(names)}{self.pick('', lambda: ' if ' + test(k))})"
            ),
            lambda: (
                f"int({self.pick('any', 'all')}({test(k)} for {k} in {self.items(names)}))"
            ),
            lambda: f"max({sub(k)} for {k} in {self.pick('x', 'range(2)', 'pair')})",
            lambda: (
                f"apply(lambda {k}: {sub(k)}, {sub()}, times={self.pick(1, 2, 'a % 3')})"
            ),
            lambda: (
                f"{self.pick(*self.callable)}(y, x, log, {sub()} % 101)"
                if self.callable
                else sub()
            ),
        )

    def condition(self, depth, names):
        def number():
            return self.number(depth, names)

        def compare():
            return f"{self.pick('<', '<=', '==', '!=', '>')} {number()}"

        simple = f"({number()} {compare()})"
        return self.pick(
            simple,
            simple,
            "flag",
            lambda: f"({number()} {compare()} {compare()})",
            lambda: f"(not {number()})",
            lambda: f"({number()} {self.pick('in', 'not in')} (1, {number()}))",
            lambda: f"({simple} {self.pick('and', 'or')} {self.condition(0, names)})",
        )

    def items(self, names):
        some = self.number(0, names)
        ranges = (
            "0",
            "1",
            "3",
            f"{some} % 4",
            f"{some} % 5, 0, -2",
            f"1, 4, {some} % 2 + 1",
        )
        others = (
            "x[:3]",
            f"y[{some} % 6 :: 2]",
            "pair",
            f"(2, {some})",
            "reversed(range(3))",
        )
        return self.pick(*(f"range({bounds})" for bounds in ranges), *others)

    def suite(self, indent, depth, names, in_loop):
        for _ in range(self.random.randint(1, 3) + 2 * (indent == 1)):
            form = self.random.randrange(10 if depth else 5)
            if form < 4:
                self.write(indent, self.simple(names))
            elif form == 4:
                jumps = ("break", "continue") * 2 * in_loop
                self.write(indent, f"if {self.condition(1, names)}:")
                self.write(
                    indent + 1,
                    self.pick(*jumps, f"return {self.number(1, names)} % 101"),
                )
            elif form < 7:
                heads = [
                    f"{word} {self.condition(1, names)}:" for word in ("if", "elif")
                ]
                for head in heads[: self.random.randint(1, 2)] + [
                    "else:"
                ] * self.random.randrange(2):
                    self.write(indent, head)
                    self.suite(indent + 1, depth - 1, names, in_loop)
            else:
                self.loop(indent, depth - 1, names, in_loop)
        if indent > 1 and self.random.randrange(12) == 0:
            self.write(indent, self.pick(*("break", "continue") * in_loop, "return a"))

    def simple(self, names):
        one, other = self.pick(*VARIABLES), self.pick(*VARIABLES)
        first, second = (f"{self.number(depth, names)} % 101" for depth in (2, 1))
        return self.pick(
            f"{one} = {first}",
            f"{one} = {self.pick(0, 1, other)}",
            f"{one} += {self.pick(1, second)}; {one} %= 101",
            f"{one} = {other} = {first}",
            f"{one}, {other} = {other}, {first}",
            f"{one}, x[{one} % 6] = {first}, {second}",
            f"y[{second} % 6] ^= {first}",
            f"pair = {self.pick('pair[::-1]', f'({one}, {second})')}",
            f"{one}, {other} = pair",
            f"flag = {self.pick('True', 'not flag', lambda: self.condition(1, names))}",
            f"{one} = ({other} := {second}) - {other} // 2",
            "x, y = y, x",
        )

    def loop(self, indent, depth, names, in_loop):
        k, other, form = self.fresh(), self.fresh(), self.random.randrange(6)
        inner = (*names, k)
        if form == 0:
            self.write(indent, f"{k} = 0")
            self.write(
                indent,
                f"while {self.pick('True', f'{k} < 3', lambda: self.condition(1, names))}:",
            )
            self.write(indent + 1, f"{k} += 1")
            self.write(indent + 1, f"if {k} > 3: break")
        elif form == 1:
            both = self.pick(
                f"enumerate({self.items(names)})", f"zip({self.items(names)}, y)"
            )
            self.write(indent, f"for {k}, {other} in {both}:")
            inner = (*inner, other)
        elif form == 2:
            self.write(indent, f"for {self.pick(*VARIABLES)} in {self.items(names)}:")
            inner = names
        else:
            self.write(indent, f"for {k} in {self.items(names)}:")
        self.suite(indent + 1, depth, inner, in_loop=True)
        if self.random.randrange(5) == 0:
            self.write(indent, "else:")
            self.suite(indent + 1, 0, names, in_loop)

    def write(self, indent, text):
        self.lines.append("    " * indent + text)


def generate(seed):
    """A file whose function `main` takes two arrays of six, a log of one, and a number."""
    program = Program(seed)
    for name in ("helper", "main"):
        program.function(name)
    return "\n".join(program.lines) + "\n"
