"""Telling what a file is from its start or its suffix, for a file that was given as something else."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

HEAD_BYTES = 20_000

_AS_MESH = "give it its own suffix, and name it as the 'mesh' of a case"
_BY_GMSH = "convert it, as with: gmsh {file} -save -o {msh}"
_FROM_ANSYS = "export the mesh from Ansys as Nastran bulk data"
_AFTER_COMMENTS = r"\A(?:\s*+#.*+)*+\s*+"


class FileKind(NamedTuple):
    what: str
    suffixes: str
    signature: str = ""
    """A pattern that the start of such a file has, in any letter case."""
    reader: str = ""
    """The module of `dgfem.io.meshes.formats` that reads it."""
    remedy: str = ""
    """How to get a mesh from it, if there is no reader."""
    geometry: str = ""
    """Gmsh's name of the format, if it is CAD geometry that dgfem meshes."""

    def advice(self, path: Path) -> str:
        names = {"file": path.name, "msh": f"{path.stem}_mesh.msh"}
        return self.remedy.format_map({key: shlex.quote(name) for key, name in names.items()})


MATRIX = FileKind("a Matrix Market file", ".mtx .mm", r"\A%%?MatrixMarket", remedy="give it to 'dgfem solve'")
KINDS = [
    MATRIX,
    FileKind(
        "an LS-DYNA deck", ".k .key .dyn", r"^\*(KEYWORD|ELEMENT_S)", remedy="export the mesh as Nastran bulk data"
    ),
    FileKind("a Gmsh mesh", ".msh .msh2 .msh4", r"^\$MeshFormat", "gmsh"),
    FileKind("an Abaqus or CalculiX deck", ".inp", r"^ *\*(NODE|HEADING|ELEMENT|INCLUDE|PART)\b", "abaqus"),
    FileKind("a MED file", ".med .rmed", r"(?s)\A.HDF.*ENS_MAA", "med"),
    FileKind("a Nastran deck", ".bdf .nas .dat .fem", r"^(BEGIN +BULK|CEND\s*$|GRID\*?[ ,\t]+\d+[ ,\t])", "nastran"),
    FileKind("a Medit mesh", ".mesh", r"^ *MeshVersionFormatted", "medit"),
    FileKind("a legacy VTK file", ".vtk", r"\A# *vtk +DataFile", "vtk_legacy"),
    FileKind("a VTU file", ".vtu", r"<VTKFile[^>]*\WUnstructuredGrid", "vtu"),
    FileKind("an XDMF file", ".xdmf .xmf", r"<Xdmf\b", "xdmf"),
    FileKind("a Netgen mesh", ".vol", _AFTER_COMMENTS + r"mesh3d\s", "netgen"),  # it may end with its BREP
    FileKind("STEP geometry", ".step .stp", r"\AISO-10303-21", remedy=_AS_MESH, geometry="step"),
    FileKind("IGES geometry", ".iges .igs", r"\A.{72}S[ 0]{6}1", remedy=_AS_MESH, geometry="iges"),
    FileKind("OpenCASCADE geometry", ".brep .brp", r"^CASCADE Topology", remedy=_AS_MESH, geometry="brep"),
    FileKind("a Gmsh script", ".geo", remedy="mesh it first, as with: gmsh {file} -3 -order 2 -o {msh}"),
    FileKind(
        "a CAD program's own file",
        ".sldprt .sldasm .x_t .x_b .sat .prt .catpart .ipt .f3d .fcstd .3dm .dwg .dxf",
        remedy="export the solid as STEP, and name that file",
    ),
    FileKind(
        "a surface of facets",
        ".stl .obj .ply .off .3mf",
        r"\Asolid\b.*\s+facet\b",
        remedy="mesh the volume inside it with Gmsh or Salome, or better the CAD part that it came from",
    ),
    FileKind("an I-DEAS universal file", ".unv", r"\A\s*-1\s+(151|164|2411|2420|781)\s", "unv"),
    FileKind("a Gmsh mesh of format 1", "", r"^\$NOD\s", remedy=_BY_GMSH),
    FileKind("a binary Medit mesh", ".meshb", r"\A\x01\0\0\0[\x01-\x04]\0\0\0\x03\0", "medit_binary"),
    FileKind("a TetGen mesh", ".ele .node", reader="tetgen"),
    FileKind(
        "an AVS UCD mesh",
        ".ucd .avs",
        _AFTER_COMMENTS + r"\d+([ \t]+\d+){4}[ \t\r]*\n\s*\d+([ \t]+[-+.\de]+){3}\s",
        "avs_ucd",
    ),
    FileKind("an Ansys Fluent mesh", ".cas", r"\A\s*\(\d\s", "fluent"),
    FileKind("an Ansys APDL file", ".cdb", r"^(NBLOCK,|/PREP7|/BATCH)", remedy=_FROM_ANSYS),
    FileKind("an Exodus mesh", ".e .exo .ex2 .g .gen", r"(?s)\A(CDF|.HDF).*num_el_blk", "exodus"),
    FileKind("a CGNS mesh", ".cgns", remedy=_BY_GMSH),
    FileKind("an SU2 mesh", ".su2", r"^NDIME *=", "su2"),
    FileKind("a DOLFIN mesh", "", r"<dolfin\b", "dolfin"),
    FileKind("a FLAC3D grid", ".f3grid", reader="flac3d"),
    FileKind("a Kratos model", ".mdpa", reader="kratos"),
    FileKind("a MOAB mesh", ".h5m", reader="moab"),
    FileKind("a PERMAS model", ".dato .post", reader="permas"),
    FileKind("a Tecplot file", ".tec", r"^ *VARIABLES *= *\W?X\b", reader="tecplot"),
    FileKind("an AFLR grid", ".ugrid", reader="ugrid"),
    FileKind("an MFEM mesh", "", r"\AMFEM .*mesh", remedy="save it from MFEM with PrintVTK"),
    FileKind("a COMSOL mesh", ".mphtxt .mphbin", remedy="export the mesh from COMSOL as Nastran bulk data"),
    FileKind("a CalculiX result file", ".frd", remedy="name the .inp deck that it came from"),
    FileKind(
        "a VTK data set of another kind than .vtu",
        ".vtp .vts .vtr .vti .vtm .pvtu .pvd .vtkhdf",
        r"<VTKFile[^>]*\W(PolyData|PUnstructuredGrid|StructuredGrid|RectilinearGrid|ImageData|Collection)",
        remedy="merge it into one unstructured grid in ParaView, and save that as .vtu",
    ),
    FileKind("a file of HDF5 data", ".h5 .hdf5", remedy="name the .xdmf file that describes it"),
    FileKind("a compressed file", ".gz .zip .bz2 .xz .7z", r"\A(\x1f\x8b|PK\x03\x04)", remedy="unpack it first"),
    FileKind("a Git LFS pointer", "", r"\Aversion \S+git-lfs", remedy="fetch the file itself with: git lfs pull"),
]
"""Where two signatures fit, the earlier wins."""


def kind_by_suffix(path: Path) -> FileKind | None:
    return next((kind for kind in KINDS if path.suffix.lower() in kind.suffixes.split()), None)


def kind_of(path: Path) -> FileKind | None:
    """Go by the content, and failing that by the suffix."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    fitting = [k for k in KINDS if k.signature and re.search(k.signature, head, re.IGNORECASE | re.MULTILINE)]
    return fitting[0] if fitting else kind_by_suffix(path)


def is_deck(path: Path) -> bool:
    """Tell whether a file that was given in place of a case is a CalculiX or Abaqus deck."""
    with suppress(OSError):
        if path.suffix.lower() not in (".yaml", ".yml") and path.is_file() and (kind := kind_of(path)):
            with path.open("rb") as file:
                return kind.reader == "abaqus" and b"*" in file.read(HEAD_BYTES)
    return False
