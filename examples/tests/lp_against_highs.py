"""Compares lp with HiGHS on seeded random models. SciPy includes HiGHS.

HiGHS solves each model as it was drawn. lp solves that, and a copy in which every row, every column
and the objective have been scaled by up to a million either way.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, milp

INF = np.inf


@dataclass
class Model:
    matrix: np.ndarray
    costs: np.ndarray
    sides: np.ndarray
    bounds: np.ndarray

    def with_row(self, row, lower, upper):
        return replace(
            self, matrix=np.vstack([self.matrix, row]), sides=np.vstack([self.sides, [lower, upper]])
        )

    def with_column(self, column, cost):
        matrix, bounds = np.column_stack([self.matrix, column]), np.vstack([self.bounds, [0, INF]])
        return Model(matrix, np.append(self.costs, cost), self.sides, bounds)

    def scaled(self, rows, columns, objective):
        matrix, costs = self.matrix * rows[:, None] * columns, self.costs * columns * objective
        return Model(matrix, costs, self.sides * rows[:, None], self.bounds / columns[:, None])

    def by_highs(self, costs=None):
        rows, bounds = LinearConstraint(self.matrix, *self.sides.T), Bounds(*self.bounds.T)
        costs = self.costs if costs is None else costs
        result = milp(costs, constraints=rows, bounds=bounds, options={"presolve": False})
        # This status means that it could not tell.
        return milp(costs, constraints=rows, bounds=bounds) if result.status == 4 else result

    def text(self):
        def terms(values):
            return " ".join(f"{it:+.17g} x{j}" for j, it in enumerate(values) if it or j == 0)

        every_cost = " ".join(f"{it:+.17g} x{j}" for j, it in enumerate(self.costs))
        rows = [f"{a:.17g} <= {terms(it)} <= {b:.17g}" for it, (a, b) in zip(self.matrix, self.sides)]
        bounds = [f"{a:.17g} <= x{j} <= {b:.17g}" for j, (a, b) in enumerate(self.bounds)]
        return "\n".join(["Minimize", every_cost, "Subject To", *rows, "Bounds", *bounds, "End"])


def around(random, centres, chances):
    """Limits about a point: none, lower, upper, both, or equal."""
    kind = random.choice(5, len(centres), p=chances)
    slack = random.integers(0, 6, (len(centres), 2)) * (kind != 4)[:, None]
    lower = np.where(np.isin(kind, [0, 2]), -INF, centres - slack[:, 0])
    return np.column_stack([lower, np.where(kind < 2, INF, centres + slack[:, 1])])


def general(random):
    """Feasible, with every kind of row and column, and mostly bounded."""
    m, n = random.integers(2, 30, 2)
    matrix = random.integers(-9, 10, (m, n)) * (random.random((m, n)) < random.uniform(0.15, 0.8))
    x = random.integers(0, 8, n) * (random.random(n) < 0.7)
    sides = around(random, matrix @ x, [0, 0.3, 0.3, 0.15, 0.25])
    bounds = around(random, x, [0.1, 0.5, 0.05, 0.3, 0.05])

    def multipliers(limits):
        values = random.integers(0, 5, limits.shape) * np.isfinite(limits)
        return values[:, 0] - values[:, 1]

    costs = multipliers(sides) @ matrix + multipliers(bounds)
    if random.random() < 0.2:
        costs = random.integers(-9, 10, n)
    return Model(matrix * 1.0, costs * 1.0, sides, bounds)


def planning(random):
    """The most profit from some resources, or the cheapest diet, with numbers of many sizes."""
    m, n = random.integers(2, 20, 2)
    matrix = 10 ** random.uniform(-1.5, 1.5, (m, n)) * (random.random((m, n)) < 0.6)
    amounts, costs = 10 ** random.uniform(1, 4, m), 10 ** random.uniform(-1, 2, n)
    bounds = np.tile([0, INF], (n, 1))
    if random.random() < 0.5:
        return Model(matrix, -costs, np.column_stack([np.full(m, -INF), amounts]), bounds)
    return Model(matrix, costs, np.column_stack([amounts, np.full(m, INF)]), bounds)


def transport(random):
    a, b = random.integers(2, 8, 2)
    matrix = np.vstack([np.kron(np.eye(a), np.ones(b)), np.kron(np.ones(a), np.eye(b))])
    supply, demand = random.integers(10, 1000, a), random.integers(10, 1000, b)
    demand = np.floor(demand * supply.sum() / demand.sum() * random.choice([0.7, 1, 1, 1.01]))
    sides = np.array([[-INF, it] for it in supply] + [[it, INF] for it in demand])
    return Model(matrix, random.integers(0, 50, a * b) * 1.0, sides, np.tile([0, INF], (a * b, 1)))


def balances(random):
    """Flows of very different sizes through a network, whose balances have the side zero."""
    nodes, arcs = random.integers(3, 15), random.integers(15, 40)
    matrix = np.zeros((nodes, arcs))
    for arc in matrix.T:
        arc[random.choice(nodes, 2, replace=False)] = -1, random.choice([1, 1, 0.9])
    bounds = np.column_stack([np.zeros(arcs), 10 ** random.uniform(0, 5, arcs)])
    return Model(matrix, random.integers(-10, 20, arcs) * 1.0, np.zeros((nodes, 2)), bounds)


def growth(random):
    """Each value is a multiple of the last, so the problem looks infeasible for a long time."""
    n = random.integers(3, 7)
    matrix = np.eye(n) - np.diag(random.uniform(2, 5, n - 1), -1)
    sides = np.column_stack([np.eye(n)[0], np.full(n, INF)])
    model = Model(matrix, np.eye(n)[-1], sides, np.tile([0, INF], (n, 1)))
    return model.with_row(np.ones(n), 1, INF)


def shortage(random):
    """Large amounts, of which a few units cannot be delivered, at a penalty."""
    model, size = transport(random), 10.0 ** random.integers(1, 5)
    is_demand = np.isfinite(model.sides[:, 0])
    sides = model.sides * size
    sides[-1, 0] += sides[~is_demand, 1].sum() - sides[is_demand, 0].sum() + random.integers(1, 100)
    model = replace(model, sides=sides)
    for column in np.eye(len(sides))[is_demand]:
        model = model.with_column(column, 1e6)
    return model


def loose_row(random, model):
    return model.with_row(random.integers(1, 9, len(model.costs)), -INF, 10 ** random.uniform(6, 12))


def loose_bounds(random, model):
    far = 10.0 ** random.integers(6, 11)
    return replace(model, bounds=model.bounds.clip(-far, far))


def penalty(random, model):
    column = np.eye(len(model.sides))[random.integers(len(model.sides))] * random.choice([-1, 1])
    return model.with_column(column, 10.0 ** random.integers(4, 8))


def large_neighbour(random, model):
    """A column that must be large, and has nothing to do with the rest."""
    model = model.with_column(np.zeros(len(model.sides)), 1)
    return model.with_row(np.eye(len(model.costs))[-1], 10 ** random.uniform(4, 7), INF)


def second_block(random, model):
    other = general(random)
    sides, bounds = np.vstack([model.sides, other.sides]), np.vstack([model.bounds, other.bounds])
    costs = np.append(model.costs, other.costs * 10 ** random.uniform(-3, 3))
    return Model(block_diag(model.matrix, other.matrix), costs, sides, bounds)


def joined_giant(random, model):
    """A transport problem with far larger amounts and as much smaller costs, which one entry joins to the rest."""
    giant, size = transport(random), 10 ** random.uniform(2, 6)
    matrix = block_diag(model.matrix, giant.matrix)
    matrix[len(model.sides), 0] = 1
    sides = np.vstack([model.sides, giant.sides * size])
    bounds = np.vstack([model.bounds, giant.bounds.clip(0, 1e4 * size)])
    return Model(matrix, np.append(model.costs, giant.costs * 10 / size), sides, bounds)


def contradiction(random, model):
    """Asks for a little more than the optimum."""
    best = model.by_highs()
    if best.status != 0:
        return model
    return model.with_row(model.costs, -INF, best.fun - (1 + abs(best.fun)) * 10 ** random.uniform(-2.5, 0))


def draw(random):
    family = random.choice([general, general, planning, transport, balances, growth, shortage])
    model, names = family(random), []
    for change in [contradiction, second_block, joined_giant, penalty, large_neighbour, loose_row, loose_bounds]:
        # A row made of penalties and ordinary costs often keeps a contradiction from being proved within the limit.
        if random.random() < 0.2 and (family, change) != (shortage, contradiction):
            model = change(random, model)
            names.append(change.__name__)
    return model, names


def check_ray(model, solution):
    """A proof must hold in the user's units."""

    def products(matrix, ray):
        values = matrix @ ray
        return np.where(abs(values) <= 2e-12 * (abs(matrix) @ abs(ray)), 0, values)

    def least(factors, limits):
        return sum(it * (a if it > 0 else b) for it, (a, b) in zip(factors, limits) if it)

    def is_open(moves, limits):
        return all(np.isinf(b if it > 0 else a) for it, (a, b) in zip(moves, limits) if it)

    if solution["status"] == "infeasible":
        y = np.array([it["ray"] for it in solution["rows"]])
        return least(y, model.sides) + least(-products(model.matrix.T, y), model.bounds) > 0
    x = np.array([it["ray"] for it in solution["columns"]])
    return model.costs @ x < 0 and is_open(x, model.bounds) and is_open(products(model.matrix, x), model.sides)


def solve(command, model):
    """Gives lp's summary and its solution."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_text(model.text())
        command = [*command, "in", "--json", "--solution", "out", "--iteration-limit", "1000000"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert run.returncode in (0, 3, 4), run.stderr
        return json.loads(run.stdout), json.loads(Path(folder, "out").read_text())


def trials(command, tolerance, seed):
    """Gives the right status, the iterations, and the objective's error in tolerances, which is infinite for any other fault."""
    random = np.random.default_rng(seed)
    model, changes = draw(random)
    best = model.by_highs()
    is_feasible = model.by_highs(0 * model.costs).status == 0
    expected = "optimal" if best.status == 0 else "unbounded" if is_feasible else "infeasible"
    rows, columns, (factor,) = (10 ** random.uniform(-6, 6, it) for it in [*model.matrix.shape, 1])
    for version, unit in [(model, 1), (model.scaled(rows, columns, factor), factor)]:
        summary, solution = solve([*command, "--tolerance", str(tolerance)], version)
        if summary["status"] != expected:
            error = INF
        elif expected == "optimal":
            size = abs(best.fun) if abs(best.fun) > 1e-6 else 1
            error = abs(summary["objective"] / unit - best.fun) / size / tolerance
        else:
            error = 0 if check_ray(version, solution) else INF
        if error > 10:
            print(f"seed {seed} {changes}, in units of {unit:.0e}: {expected} {best.fun}, but {summary}")
        yield expected, summary["iterations"], error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--models", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tolerance", type=float, default=1e-4)
    parser.add_argument("--backend", default="host")
    it = parser.parse_args()
    command, seeds = [it.program.resolve(), "--backend", it.backend], range(it.first_seed, it.first_seed + it.models)
    results = [result for seed in seeds for result in trials(command, it.tolerance, seed)]
    for status in sorted({result[0] for result in results}):
        iterations, errors = np.array([result[1:] for result in results if result[0] == status]).T
        print(
            f"{status}: {sum(errors <= 10)} of {len(errors)} right, off by at most {max(errors):.1f} tolerances;",
            f"{np.median(iterations):.0f} iterations in the median, and at most {max(iterations):.0f}",
        )
    sys.exit(any(result[2] > 10 for result in results))


if __name__ == "__main__":
    main()
