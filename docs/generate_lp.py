"""Writes a random linear program with a known optimum: generate_lp.py NONZEROS [--uneven] > problem.mps"""

import sys

import numpy as np

PER_COLUMN = 10

random = np.random.default_rng(0)
columns = int(sys.argv[1]) // PER_COLUMN
band = columns // 2 // (PER_COLUMN - 1)
rows = band * (PER_COLUMN - 1) + 1

# A column has an entry in each band of rows, and one in the last row, which is thus very long.
at = random.integers(band, size=(columns, PER_COLUMN))
if sys.argv[2:] == ["--uneven"]:
    # The rows' lengths then follow a power law.
    at = (band * (at / band) ** 4).astype(int)
at += band * np.arange(PER_COLUMN)
at[:, -1] = rows - 1
values = random.choice([-3, -2, -1, 1, 2, 3], size=at.shape)

# Minimise c x with A x >= b and x >= 0. These x and y are feasible and complementary.
x = random.integers(1, 5, columns) * (random.random(columns) < 0.2)
y = random.integers(1, 5, rows) * (random.random(rows) < 0.7)
b = np.bincount(at.ravel(), (values * x[:, None]).ravel(), rows) - (y == 0)
c = (values * y[at]).sum(axis=1) + (x == 0)

write = sys.stdout.write
write(f"* The optimum is {c @ x}.\nROWS\n N cost\n")
sys.stdout.writelines(f" G r{i}\n" for i in range(rows))
write("COLUMNS\n")
for j, (cost, places, entries) in enumerate(zip(c.tolist(), at.tolist(), values.tolist())):
    write(f" x{j} cost {cost}\n" + "".join(f" x{j} r{i} {a}\n" for i, a in zip(places, entries)))
write("RHS\n")
sys.stdout.writelines(f" b r{i} {side:.0f}\n" for i, side in enumerate(b.tolist()))
write("ENDATA\n")
