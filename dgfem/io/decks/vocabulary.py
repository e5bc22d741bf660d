"""What a deck may hold, and the one message that names all that it holds beyond that.

Keywords and parameters are in capitals and without spaces, as cards have them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dgfem.errors import InputError, meant_by
from dgfem.io.meshes.formats.abaqus_cards import Card, reals, words
from dgfem.io.meshes.formats.abaqus_elements import READ_CONNECTORS, refused_family
from dgfem.io.meshes.formats.abaqus_keywords import PARAMETERS, SECTIONS
from dgfem.io.meshes.formats.deck import Line
from dgfem.mesh.listed import Formulation
from dgfem.model.model import Idealization

MOST_LINES, MOST_REFUSALS = 5, 40
_TIMED = "AMPLITUDE TIMEDELAY OP=MOD|NEW"
MESH = {
    **{keyword: " ".join(names) for keyword, names in PARAMETERS.items()},
    "ELEMENT": "TYPE ELSET INPUT",
    "INSTANCE": "NAME PART",
    **dict.fromkeys(("ENDPART", "ENDINSTANCE", "ENDASSEMBLY"), ""),
    "TRANSFORM": "NSET TYPE=R|C",
    "ORIENTATION": "NAME SYSTEM=RECTANGULAR|CYLINDRICAL DEFINITION=COORDINATES",
    "SOLIDSECTION": "ELSET MATERIAL ORIENTATION OFFSET",
    "EQUATION": "",
    "TIE": "NAME POSITIONTOLERANCE ADJUST=YES|NO TYPE NOROTATION NOTHICKNESS",
    "RIGIDBODY": "NSET ELSET PINNSET TIENSET REFNODE ROTNODE",
    "COUPLING": "CONSTRAINTNAME REFNODE SURFACE ORIENTATION",
    "KINEMATIC": "",
    "DISTRIBUTING": "WEIGHTINGMETHOD=UNIFORM COUPLING=CONTINUUM",
    "DISTRIBUTINGCOUPLING": "ELSET",
    "SPRING": "ELSET ORIENTATION",
    "MASS": "ELSET",
}
"""Each keyword's parameters, with their values if only some are allowed. These cards go with a mesh `as_deck`."""
PROPERTIES = {
    "ELASTIC": "TYPE=ISOTROPIC|ORTHOTROPIC|ENGINEERINGCONSTANTS|ANISOTROPIC",
    "DENSITY": "",
    "EXPANSION": "ZERO TYPE=ISOTROPIC|ORTHOTROPIC|ANISOTROPIC",
    "CONDUCTIVITY": "TYPE=ISOTROPIC|ORTHOTROPIC|ANISOTROPIC",
}
PROCEDURES = {
    "STATIC": "SOLVER DIRECT TIMERESET",
    "FREQUENCY": "SOLVER=SPOOLES|PARDISO|PASTIX|ARPACK|TAUCS|SGI STORAGE EIGENSOLVER NORMALIZATION SIM "
    "ACOUSTICCOUPLING",
    "BUCKLE": "SOLVER EIGENSOLVER",
    "HEATTRANSFER": "STEADYSTATE SOLVER DIRECT TIMERESET DELTMX",
}
LOADS = {
    **dict.fromkeys(("BOUNDARY", "CLOAD", "DLOAD", "DSLOAD", "TEMPERATURE", "DFLUX", "DSFLUX", "CFLUX"), _TIMED),
    **dict.fromkeys(("FILM", "SFILM"), f"{_TIMED} FILMAMPLITUDE FILMTIMEDELAY"),
}
LOADS["BOUNDARY"] += " TYPE=DISPLACEMENT"
KNOWN = MESH | PROPERTIES | PROCEDURES | LOADS
KNOWN |= {
    "MATERIAL": "NAME",
    "STEP": "NAME PERTURBATION NLGEOM=NO INC INCF AMPLITUDE=RAMP|STEP",
    "ENDSTEP": "",
    "AMPLITUDE": "NAME TIME=STEPTIME|TOTALTIME DEFINITION=TABULAR",
    "INITIALCONDITIONS": "TYPE=TEMPERATURE",
}
WITHOUT_EFFECT = {"HEADING", "PREPRINT", "SPECIFICHEAT", "PHYSICALCONSTANTS", "DAMPING", "CONTROLS", "TIMEPOINTS"}
"""On a linear and steady answer, whatever their parameters."""
REQUESTS = {"NODEPRINT", "ELPRINT", "NODEFILE", "ELFILE", "NODEOUTPUT", "ELEMENTOUTPUT", "OUTPUT"}
UNSERVED = {"SECTIONPRINT", "FACEPRINT", "CONTACTPRINT", "CONTACTFILE", "CONTACTOUTPUT", "ENERGYOUTPUT"}
UNSERVED |= {"ENERGYPRINT", "ENERGYFILE", "MONITOR", "PRINT", "RESTART"}
LABELS = {
    "DLOAD": r"P[1-6]?|GRAV|CENTRIF|B[XYZ]",
    "DSLOAD": r"P[1-6]?",
    "DFLUX": r"S[1-6]?|BF",
    "DSFLUX": r"S",
    "FILM": r"F[1-6]?",
    "SFILM": r"F",
}
CONSTANT_COUNTS = {
    "ELASTIC": {"ISOTROPIC": 2, "ORTHOTROPIC": 9, "ENGINEERINGCONSTANTS": 9, "ANISOTROPIC": 21},
    "DENSITY": {"": 1},
    **{keyword: {"ISOTROPIC": 1, "ORTHOTROPIC": 3, "ANISOTROPIC": 6} for keyword in ("EXPANSION", "CONDUCTIVITY")},
}
_FAMILIES = [
    (r"CONTACT.*|SURFACE(INTERACTION|BEHAVIOR)|FRICTION|GAP.*|CLEARANCE|CHANGE(FRICTION|SURFACEBEHAVIOR)", "contact"),
    (r".*PLASTIC.*|CREEP|CYCLICHARDENING|VISCO.*|HYPER.*|USERMATERIAL|DEPVAR", "nonlinear material"),
    (r".*DYNAMICS?|MODALDAMPING|DASHPOT|COMPLEXFREQUENCY|BASEMOTION", "dynamics"),
    (r"(SHELL|BEAM|MEMBRANE).*SECTION|NODALTHICKNESS|NORMAL", "shells and beams"),
    (r"RADIATE|VIEWFACTOR", "radiation"),
    (r"CFD|FLUID.*|SPECIFICGASCONSTANT|BOUNDARYF|MASSFLOW|TRANSFORMF|VALUESATINFINITY", "fluids"),
    (r"(UN)?COUPLEDTEMPERATURE-DISPLACEMENT", "write a *HEAT TRANSFER step and a *STATIC step in its place"),
    (r"CYCLICSYMMETRYMODEL|SELECTCYCLICSYMMETRYMODES", "cyclic symmetry"),
]


class Kind(NamedTuple):
    idealization: Idealization | None
    formulation: Formulation


def element_kind(name: str) -> Kind | None:
    """Return that of a solid element's name, if it is supported."""
    solid = re.fullmatch(r"D?C3D(4|6|8[RI]?|10|15|20R?)", name)
    plane = re.fullmatch(r"(CPS|CPE|CAX|DC2D|DCAX)(3|4[RI]?|6|8R?)", name)
    formulation = {"R": Formulation.REDUCED, "I": Formulation.INCOMPATIBLE}.get(name[-1:], Formulation.FULL)
    if not plane:
        return Kind(None, formulation) if solid else None
    return Kind("axisymmetric" if "AX" in name else "plane_strain" if "E" in name else "plane_stress", formulation)


def plain(text: str) -> str:
    return "".join(text.split()).upper()


def value_of(card: Card, option: str) -> str:
    """Return an option's value in full. Left out, it is the first that is allowed; it is empty if it is none."""
    allowed = next((own.split("=")[1] for own in KNOWN[card.keyword].split() if own.startswith(f"{option}=")), "")
    given = plain(card.options.get(option, "")) or ("YES" if option == "NLGEOM" and option in card.options else "")
    return next((value for value in allowed.split("|") if value.startswith(given) or given.startswith(value)), "")


def constants(card: Card) -> list[tuple[float, ...]]:
    """Return a material's constants at each of its temperatures."""
    count = CONSTANT_COUNTS[card.keyword][value_of(card, "TYPE")]
    lines, step = [line for line in card.lines() if words(line)], count // 8 + 1
    if not lines or len(lines) % step:
        raise card.last_line.error(f"{name_of(card)} needs {count} numbers, eight to a line; complete them")
    numbers = [reals(line, 8) for line in lines]
    return [
        tuple(value for own in numbers[start : start + step] for value in own)[:count]
        for start in range(0, len(lines), step)
    ]


def name_of(card: Card) -> str:
    """Return the keyword as the deck spells it."""
    return " ".join(card.line.text.partition(",")[0].upper().split())[:40]


def survey(cards: list[Card], only_mesh: bool = False) -> list[str]:
    """Raise for all that would change the answer and is not supported. Return warnings about the rest."""
    refused, warnings = dict[str, list[Line]](), dict[str, str]()
    sets = {card.options.get("ELSET", "").upper() for card in cards if card.keyword in ("ELEMENT", "ELSET")}
    for card in cards:
        if card.keyword in UNSERVED and "READ" not in card.options:
            if plain(card.options.get("FREQUENCY", "")) != "0":
                warnings.setdefault(
                    card.keyword, card.line.placed(f"{name_of(card)} is not served, and writes nothing")
                )
        elif card.keyword in SECTIONS - KNOWN.keys() and card.options.get("ELSET", "").upper() not in sets:
            warnings[card.line.text] = card.line.placed(f"{name_of(card)} names no elements, and has no effect")
        elif card.keyword not in WITHOUT_EFFECT | REQUESTS and (not only_mesh or _goes_with_the_mesh(card)):
            for line, what in _unsupported(card):
                refused.setdefault(what, []).append(line)
    if refused:
        listed = [f"{_lines_text(lines)}: {what}" for what, lines in refused.items()]
        more = [f"and {len(listed) - MOST_REFUSALS} more"] * (len(listed) > MOST_REFUSALS)
        raise InputError(
            f"dgfem runs linear analyses of solids, and cannot run these: {'; '.join(listed[:MOST_REFUSALS] + more)}. "
            "Remove them, or run the deck in CalculiX or Abaqus"
        )
    return list(warnings.values())


def _goes_with_the_mesh(card: Card) -> bool:
    """A case has its own materials and steps, but would miss a connection that is passed over."""
    return card.keyword in MESH or card.keyword in ("MPC", "KINEMATICCOUPLING", "CONTACTPAIR", "CONTACT")


def _unsupported(card: Card) -> Iterator[tuple[Line, str]]:
    name = name_of(card)
    if card.keyword not in KNOWN:
        why = next((why for pattern, why in _FAMILIES if re.fullmatch(pattern, card.keyword)), None)
        near = meant_by(card.keyword, [*KNOWN, *REQUESTS])
        is_slip = near and abs(len(near) - len(card.keyword)) <= 2
        yield card.line, f"{name} ({why})" if why else f"{name} (is *{near} meant?)" if is_slip else name
        return
    allowed = {own.partition("=")[0]: "=" in own for own in KNOWN[card.keyword].split()}
    for option, value in card.options.items():
        if option not in allowed or (allowed[option] and not value_of(card, option)):
            yield card.line, f"{name}, {option[:40]}{'=' * bool(value)}{value[:40].upper()}"
    if card.keyword == "ELEMENT" and not (element_kind(own := card.required("TYPE").upper()) or own in READ_CONNECTORS):
        yield card.line, f"{refused_family(own)} of type {own[:40]}"
    elif card.keyword == "HEATTRANSFER" and "STEADYSTATE" not in card.options:
        yield card.line, f"{name} without STEADY STATE"
    elif card.keyword in PROPERTIES and value_of(card, "TYPE") in CONSTANT_COUNTS[card.keyword]:
        if len(set(constants(card))) > 1:
            yield card.line, f"{name} that depends on the temperature"
    elif card.keyword in LABELS and card.options.keys() <= allowed.keys():
        for line in card.lines():
            if (fields := words(line))[1:] and not re.fullmatch(LABELS[card.keyword], label := plain(fields[1])):
                yield line, f"{name} of type {label[:40]}"


def _lines_text(lines: list[Line]) -> str:
    shown = [f"{line.number}{' of ' * bool(line.file)}{line.file}" for line in lines[:MOST_LINES]]
    return f"line{'s' * (len(lines) > 1)} {', '.join(shown)}" + f" and {len(lines) - MOST_LINES:,} more" * (
        len(lines) > MOST_LINES
    )
