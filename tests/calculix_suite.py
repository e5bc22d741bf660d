"""Run CalculiX's own test decks where Debian's calculix-ccx-test put them, and compare with their reference files.

usage: python tests/calculix_suite.py [NAME ...]
Without names it runs all decks. It fails if one ends in a traceback, or is wrong and has no entry in `EXPLAINED`.
"""

import gzip
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from calculix_files import ccx, misfits, read_dat, read_frd
from dgfem import InputError, SolveFailure
from dgfem.pipeline.stand_in import run_job

SUITE = Path("/usr/share/doc/calculix-ccx-test/examples/test")
TOLERANCE = 1e-3
JUDGED = "displacements", "temperatures", "frequencies", "buckling factors"
IN_SCOPE = """
achtel2 achtel29 achtel9 achtelc achtelcas achteld achtelg achtelp aniso axial beam10p beam20p beam8b beam8f beam8p
beam8t beamb beamd beamd2 beamf beamf2 beamhtbf beamidset beamp2stage beampdepmpc beampic beampis beampo1 beampo2
beampset beamptied1 beamptied2 beamt beamt2 beamt3 c3d15 c3d6 dam disk2 dloadlinIf oneel20cf oneel20df oneel20fi
oneel20rs planestrain planestrain2 planestress planestress3 segment1 segment2 segmentf spring4
""".split()  # noqa: SIM905
EXPLAINED = {
    "beampic": "the reference is that of an iterative solver which stopped early",
    "dloadlinIf": "the reference is that of an older C3D8I; dgfem agrees with CalculiX 2.20",
    "planestress3": "CalculiX solves a solid whose thickness must vary smoothly, and dgfem solves plane stress",
}


def names():
    return sorted({path.name.partition(".inp")[0] for path in SUITE.glob("*.inp*")})


def unpacked(name, folder):
    """Return the job's path, without a suffix, in a folder that has its files."""
    for path in SUITE.glob(f"{name}.*"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        (folder / path.name.removesuffix(".gz")).write_bytes(content)
    return folder / name


def compared(name, folder, device="cpu"):
    """Return each printed quantity's largest misfit, over its largest value. Raise if the deck is refused."""
    job = unpacked(name, folder)
    run_job(str(job), device)
    found = misfits(read_dat(f"{job}.dat"), read_dat(f"{job}.dat.ref"))
    if not found.keys() & JUDGED:  # the reference prints none of these, so CalculiX is asked for them
        deck = Path(f"{job}.inp")
        deck.write_text(deck.read_text().upper().replace("*END STEP", "*NODE FILE,OUTPUT=2D\nU,NT\n*END STEP"))
        run_job(str(job), device)
        block, quantity = ("NDTEMP", "temperatures") if "*HEAT" in deck.read_text() else ("DISP", "displacements")
        ours, theirs = read_frd(f"{job}.frd").last(block), read_frd(f"{ccx(job)}.frd").last(block)
        differences = [np.subtract(values, theirs[node]) for node, values in ours.items()]
        found[quantity] = np.abs(differences).max() / np.abs([*theirs.values()]).max()
    return found


def is_right(found):
    return max(found[quantity] for quantity in found.keys() & JUDGED) <= TOLERANCE


def main(chosen):
    counts = Counter()
    for name in chosen or names():
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = compared(name, Path(folder))
                verdict = "right" if is_right(found) else "explained" if name in EXPLAINED else "WRONG"
                text = ", ".join(f"{quantity} {misfit:.0e}" for quantity, misfit in found.items())
            except (InputError, SolveFailure) as error:
                verdict, text = "refused", str(error).replace(f"{folder}/", "")
        counts[name in IN_SCOPE, verdict] += 1
        print(f"{name:20}{'*' if name in IN_SCOPE else ' '} {verdict:10}{text}", flush=True)
    for is_in_scope in (True, False):
        verdicts = ", ".join(f"{count} {verdict}" for (own, verdict), count in counts.items() if own == is_in_scope)
        print(f"{'In scope (*)' if is_in_scope else 'The others'}: {verdicts}")
    return any(verdict == "WRONG" for _, verdict in counts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
