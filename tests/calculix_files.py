"""Running CalculiX, and reading its .dat and .frd files by their columns."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

HEADING = re.compile(r" ([a-z ]+?) (?:\(.*\) )?for ?set ?(\S+) and time +(\S+)")
SERVED = "displacements", "temperatures", "frequencies", "buckling factors", "forces", "stresses"


def ccx(job):
    """Run CalculiX on a copy of JOB.inp, and return that job's path."""
    theirs = Path(f"{job}_ccx")
    shutil.copy(f"{job}.inp", f"{theirs}.inp")
    said = subprocess.run(["ccx", theirs.name], cwd=theirs.parent, capture_output=True, text=True).stdout
    assert "*ERROR" not in said, said[-1000:]
    return theirs


def read_dat(path):
    """Return each table by its quantity, set, time and repeat, as values by the numbers before them.

    The shapes of modes are left out, since their sign and size are free.
    """
    tables, rows, modal_time, columns = {}, {}, None, slice(None)
    for line in Path(path).read_text().splitlines():
        if match := HEADING.match(line):
            modal_time, rows, columns = match[3] if modal_time == "next" else modal_time, {}, slice(None)
            key = match[1], match[2], float(match[3])
            if match[3] != modal_time:
                tables[*key, sum(own[:3] == key for own in tables)] = rows
        elif "O U T P U T" in line:
            name, columns = ("buckling factors", slice(1)) if "B U C K" in line else ("frequencies", slice(2, 3))
            tables[name, "", 0, sum(own[0] == name for own in tables)] = rows = {}
        elif "N U M B E R" in line or "F A C T O R S" in line:
            modal_time, rows = "next" if "N U M B E R" in line else modal_time, {}
        elif values := re.findall(r"-?\d\.\d+E[-+]\d+", line):
            rows[tuple(int(word) for word in line.split() if word.isdigit())] = [*map(float, values)][columns]
    return {key: rows for key, rows in tables.items() if rows}


def misfits(ours, theirs):
    """Return by quantity the largest difference over the largest value. Earlier increments of a step are not ours."""
    differences, sizes = {}, {}
    for key, rows in theirs.items():
        if key in ours or (key[0] in SERVED and not any(own[:2] == key[:2] and own[2] > key[2] for own in ours)):
            # CalculiX prints zeros for the numbers in a set that are no nodes.
            difference = np.abs([np.subtract(ours[key].get(own, 0), values) for own, values in rows.items()]).max()
            differences[key[0]] = max(differences.get(key[0], 0), difference)
            sizes[key[0]] = max(sizes.get(key[0], 0), np.abs([*rows.values()]).max())
    return {quantity: difference / (sizes[quantity] or 1) for quantity, difference in differences.items()}


class Frd(NamedTuple):
    nodes: dict
    elements: dict
    """Each one's type, material and nodes."""
    blocks: list
    """Each one's name, its header lines and its values by node."""

    def last(self, name):
        return [values for own, _, values in self.blocks if own == name][-1]


def read_frd(path):
    found, header, rows = Frd({}, {}, []), [], None
    for line in Path(path).read_text().splitlines():
        if line[:6] in ("    2C", "    3C"):
            rows = found.nodes if line[4] == "2" else found.elements
        elif line[:6] in ("    1P", "  100C") or line[:3] == " -5":
            header = [] if line[5:10] == "PSTEP" else header
            header.append(line)
        elif line[:3] == " -4":
            header.append(line)
            found.blocks.append((line[5:13].strip(), header, rows := {}))
        elif line[:3] == " -1" and rows is found.elements:
            rows[int(line[3:13])] = element = [int(line[13:18]), int(line[23:28])]
        elif line[:3] == " -2":
            element += [int(line[start : start + 10]) for start in range(3, len(line), 10)]
        elif line[:3] == " -1":
            rows[int(line[3:13])] = [float(line[start : start + 12]) for start in range(13, len(line), 12)]
    return found
