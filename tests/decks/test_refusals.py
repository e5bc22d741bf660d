"""What a deck may not hold is named, and no slip in a deck ends in a traceback."""

import random

import pytest

import dgfem
from deck_writer import STEEL, Block, step, written
from dgfem import InputError, SolveFailure
from dgfem.pipeline.cases import execute
from dgfem.pipeline.stand_in import run_job
from models import CASES

BLOCK, CLAMP = Block("C3D8", (2, 1, 1)), "*BOUNDARY\nLEFT, 1, 3\n"
PULL = step("STATIC", "*CLOAD\nRIGHT, 2, 1.\n")
CORNER = BLOCK.nodes(0, 4)[0]
TWICE = f"*NSET, NSET=RIGHT\n{CORNER}\n"
POINT = "*NODE, NSET=P\n9001, 6., 0., 0.\n"


def test_all_that_is_not_supported_is_named_in_one_message_with_its_lines(tmp_path):
    faults = {
        "*PLASTIC": "*PLASTIC (nonlinear material)",
        "*ELEMENT, TYPE=S4, ELSET=SKIN": "shells of type S4",
        "*ELEMENT, TYPE=C3D10M": "elements of type C3D10M",
        "*Contact Pair, interaction=A": "*CONTACT PAIR (contact)",
        "*CLAOD": "*CLAOD (is *CLOAD meant?)",
        "*STEP, NLGEOM": "*STEP, NLGEOM",
        "*MODAL DYNAMIC": "*MODAL DYNAMIC (dynamics)",
        "*CLOAD, FOLLOWER": "*CLOAD, FOLLOWER",
        "*HEAT TRANSFER": "*HEAT TRANSFER without STEADY STATE",
        "*INITIAL CONDITIONS, TYPE=STRESS": "*INITIAL CONDITIONS, TYPE=STRESS",
        "*DENSITY\n1., 20.\n2., 90.": "*DENSITY that depends on the temperature",
        "*DLOAD\n1, P1NU, 1.": "*DLOAD of type P1NU",
    }
    deck = written(tmp_path, BLOCK, STEEL, "\n".join(faults), "\n").with_suffix(".inp")
    with pytest.raises(InputError) as raised:
        dgfem.run(deck, out=tmp_path / "out")
    for card, name in faults.items():
        line = deck.read_text().rpartition(f"{card}\n")[0].count("\n") + 1 + ("P1NU" in card)
        assert f"line {line}: {name}" in str(raised.value)
    assert not (tmp_path / "out").exists()


MISTAKES = {
    "has no *STEP, and so is only a mesh": [CLAMP],
    "this *STEP has no *END STEP": [CLAMP, PULL.removesuffix("*END STEP\n")],
    "a step needs one of *STATIC": [CLAMP, "*STEP\n*END STEP\n"],
    "*CLOAD lies outside any step": [CLAMP, "*CLOAD\nRIGHT, 2, 1.\n", PULL],
    "'RIHGT' is no node set; did you mean 'RIGHT'?": [CLAMP, PULL.replace("RIGHT", "RIHGT")],
    "the deck has no node 77777": [CLAMP, PULL.replace("RIGHT", "77777")],
    "expected a finite number, not 'X'": [CLAMP, PULL.replace("1.", "x")],
    "*CLOAD has no direction 11": [CLAMP, PULL.replace(" 2,", " 11,")],
    "takes no moment, so its load would be lost": [CLAMP, PULL.replace(" 2,", " 4,")],
    "node 9001 belongs to no element and to no connection": [POINT, CLAMP, PULL.replace("RIGHT", "P")],
    "'A' is no amplitude": [CLAMP, PULL.replace("*CLOAD", "*CLOAD, AMPLITUDE=A")],
    "the body is free to move": [PULL],
    "the model is free to move in 2 ways, as at node 9001": [
        POINT.replace("0., 0.", "2., 3."),
        f"*ELEMENT, TYPE=SPRINGA, ELSET=S\n900, 9001, {CORNER}\n*SPRING, ELSET=S\n\n1.\n",
        CLAMP,
        PULL,
    ],
    "nothing resists the load on node 9001": [
        POINT,
        "*ELEMENT, TYPE=SPRING1, ELSET=S\n900, 9001\n*SPRING, ELSET=S\n1\n1.\n",
        CLAMP,
        PULL.replace("RIGHT", "P"),
    ],
    "element 900 needs one *SPRING": [POINT, "*ELEMENT, TYPE=SPRING1\n900, 9001\n", CLAMP, PULL],
    "the supports contradict a connection": [
        f"*EQUATION\n2\n{CORNER}, 1, 1., {BLOCK.nodes(0, 0)[0]}, 1, -1.\n",
        CLAMP,
        step("STATIC", f"*BOUNDARY\n{CORNER}, 1, 1, 0.1\n"),
    ],
    "tie 'T' finds no node within": ["*TIE, NAME=T\nSLEFT, SRIGHT\n", CLAMP, PULL],
    "material 'Lead' needs *ELASTIC": [
        "*MATERIAL, NAME=Lead\n*SOLID SECTION, ELSET=EALL, MATERIAL=Lead\n",
        CLAMP,
        PULL,
    ],
    "materials.0.nu: Poisson's ratio must lie": [
        "*MATERIAL, NAME=Gum\n*ELASTIC\n1., 0.5\n*SOLID SECTION, ELSET=EALL, MATERIAL=Gum\n",
        CLAMP,
        PULL,
    ],
    "a PERTURBATION step with other supports": [
        CLAMP,
        PULL,
        step("FREQUENCY\n1", "*BOUNDARY\nRIGHT, 1\n", options=", PERTURBATION"),
    ],
    "elements of type CPS4 beside those of type C3D8": [Block("CPS4", tag="2", first=1001), CLAMP, PULL],
}


@pytest.mark.parametrize("message", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_names_the_deck_and_the_cause(message, tmp_path):
    with pytest.raises(InputError) as raised:
        dgfem.run(f"{written(tmp_path, BLOCK, STEEL, *MISTAKES[message])}.inp")
    assert message in str(raised.value)
    assert "job.inp" in str(raised.value)


@pytest.mark.parametrize(
    ("setting", "cards", "message"),
    [
        ("accuracy.tolerance=0.01", "", "nodal_force: is given node by node, and accuracy would make other nodes"),
        ("discretization.method=sipg", "*RIGID BODY, NSET=RIGHT\n", "RIGID BODY need its own elements"),
        ("mesh.scale=2", "", "does not go with 'as_deck'"),
    ],
)
def test_a_setting_that_the_deck_does_not_allow_is_refused(setting, cards, message, tmp_path):
    with pytest.raises(InputError, match=message):
        execute(f"{written(tmp_path, BLOCK, STEEL, cards, CLAMP, PULL)}.inp", None, "cpu", [setting])


def test_a_set_that_repeats_a_node_loads_it_once_and_says_so(tmp_path):
    result = dgfem.run(f"{written(tmp_path, BLOCK, STEEL, TWICE, CLAMP, PULL)}.inp")
    assert result.load_cases["step1"].applied.force == [0, 4, 0]
    assert "lists some nodes twice" in result.warnings[0]


def test_output_that_is_not_served_gets_a_warning(tmp_path):
    prints = "*EL FILE\nS, PEEQ\n*SECTION PRINT, SURFACE=STOP, NAME=A\nSOF\n*NODE PRINT, NSET=NOWHERE\nU\n"
    pull = step("STATIC", "*CLOAD\nRIGHT, 2, 1.\n", prints)
    result = dgfem.run(f"{written(tmp_path, BLOCK, STEEL, CLAMP, pull)}.inp")
    assert [any(word in warning for warning in result.warnings) for word in ("PEEQ", "SECTION PRINT", "NOWHERE")] == [
        True
    ] * 3


EVERYTHING = [
    Block("C3D8I", (1, 1, 1)),
    Block("C3D10", (1, 1, 1), shift=4.0, tag="2", first=101),
    STEEL,
    "*NODE, NSET=P\n901, 9., 0., 0.\n902, 9., 1., 1.\n*TIE, NAME=T, POSITION TOLERANCE=0.1\nSLEFT2, SRIGHT\n"
    "*ORIENTATION, NAME=O\n1., 1., 0., 0., 1., 0.\n*TRANSFORM, NSET=RIGHT2, TYPE=C\n0., -1., -1., 1., -1., -1.\n"
    "*COUPLING, REF NODE=901, SURFACE=SRIGHT2, CONSTRAINT NAME=C\n*DISTRIBUTING\n1, 6\n"
    "*ELEMENT, TYPE=SPRING2, ELSET=S\n900, 901, 902\n*SPRING, ELSET=S, ORIENTATION=O\n1, 1\n10.\n"
    "*ELEMENT, TYPE=MASS, ELSET=M\n901, 901\n*MASS, ELSET=M\n1e-8\n*EQUATION\n2\n902, 2, 1., 901, 2, -1.\n"
    "*AMPLITUDE, NAME=A\n0., 0., 1., 2.\n*INITIAL CONDITIONS, TYPE=TEMPERATURE\nNALL, 20.\n",
    CLAMP,
    step(
        "HEAT TRANSFER, STEADY STATE", "*BOUNDARY\nLEFT, 11, 11, 30.\n*FILM\n1, F2, 20., 5.\n*DFLUX\nEALL, BF, 1.\n", ""
    ),
    step(
        "STATIC",
        "*CLOAD, AMPLITUDE=A\n901, 1, -1.\n*DSLOAD\nSTOP, P, 1.\n*DLOAD\nEALL, GRAV, 1., 0, 0, 1\n",
    ),
    step("FREQUENCY\n2", "", "*NODE FILE\nU\n*EL FILE\nS\n", ", PERTURBATION"),
    step("BUCKLE\n1", "*CLOAD\n901, 1, -1.\n*TEMPERATURE\nRIGHT, 21.\n", ""),
]
WORDS = [
    "",
    "0",
    "-1",
    "1",
    "2",
    "7",
    "11",
    "901",
    "1e30",
    "1e-30",
    "nan",
    "9" * 25,
    "x",
    "NALL",
    "EALL",
    "STOP",
    "S",
    "P",
    "é\x1b",
]


def mutated(text, draw):
    """Slips mostly go below the long tables, which the tests of meshes spoil."""
    lines = text.splitlines()
    start = draw.choice([0, *[next(k for k, line in enumerate(lines) if line.startswith("*SOLID"))] * 4])
    for _ in range(draw.choice([1, 1, 2])):
        place, other = (draw.randrange(min(start, len(lines) - 1), len(lines)) for _ in range(2))
        fields = lines[place].replace("=", "=,").split(",")
        match draw.randrange(7):
            case 0:
                del lines[place]
            case 1:
                lines.insert(place, lines[other])
            case 2:
                lines[place] = lines[place][: draw.randrange(len(lines[place]) + 1)]
            case 3:
                lines[place], lines[other] = lines[other], lines[place]
            case _:
                fields[draw.randrange(len(fields))] = draw.choice(WORDS)
                lines[place] = ",".join(fields).replace("=,", "=")
    return "\n".join(lines) + "\n"


def fuzz(folder, seeds):
    """Return how many decks ran."""
    texts = ["".join(map(str, EVERYTHING)), (CASES / "sensor_arm.inp").read_text()]
    plane = Block("CAX8R", (2, 1), shift=1.0), STEEL, CLAMP, step("STATIC", "*DLOAD\n1, P3, 1.\n*CLOAD\nRIGHT, 1, 2.\n")
    texts, count = [texts[0], *texts, "".join(map(str, plane))], 0
    for seed in seeds:
        (folder / "job.inp").write_text(mutated(texts[seed % 4], random.Random(seed)), "utf-8")
        try:
            run_job(str(folder / "job"), "cpu") if seed % 3 else dgfem.run(folder / "job.inp", device="cpu")
            count += 1
        except (InputError, SolveFailure):
            pass
    return count


def test_the_deck_with_everything_runs(tmp_path, device):
    result = dgfem.run(f"{written(tmp_path, *EVERYTHING)}.inp", device=device)
    assert [own.problem for own in result.steps.values()] == ["heat", "elasticity", "vibration", "buckling"]


def test_a_spoilt_deck_runs_or_is_refused(tmp_path):
    assert 20 < fuzz(tmp_path, range(200)) < 180
