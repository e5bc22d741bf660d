"""The kernel that applies the cell and facet terms of `interior_penalty`, for C components in D dimensions.

For each cell, it takes the values and gradients of the cell's nodes and its neighbours' to the points of its rules,
forms the fluxes there, and tests them with its own basis. It works in the precision of `values`, but first subtracts
its first node's value in double precision, so that a large translation costs no digits. It multiplies by
`gain[0]` then, and by its inverse `gain[1]` at the end, to stay in range. `Layout` describes the arrays.

Kronbichler and Kormann, "Fast matrix-free evaluation of discontinuous Galerkin finite element operators", 2019.
"""

from typing import Any

import numpy as np

from hybridsolve.facade.backend import Array, Loop, SizedKernel, inlined
from hybridsolve.facade.lanes import (
    SUMS,
    lane_count,
    lane_roots,
    lane_sums,
    load_doubles,
    load_lanes,
    local,
    pointer,
    splat,
    store_lanes,
)
from hybridsolve.facade.strips import prefetch

JETS, MOST_NODES = 4, 125
FIRST_NODE, NODES, MATERIAL, MAP_NODES, VOLUME_TABLE, CELL_FIELDS = range(6)
OTHER_CELL, OWN_TABLE, OTHER_TABLE, FACET_FIELDS = range(4)
OWN_WEIGHT, OTHER_WEIGHT, OWN_PENALTY, OTHER_PENALTY, ABSOLUTE_PENALTY, FACTORS = range(6)
POINTS, BASIS, MAP_BASIS, WEIGHTS, NORMAL, TABLE_FIELDS = range(6)
OWN, EARLIER, LATER, SOLVE, BLOCKS = (1 << bit for bit in range(5))
"""The flags of `mode`."""
MOST_UNKNOWNS = 3 * MOST_NODES + 16
WIDE = 16


@inlined
def _subtract(out: Any, values: Any, origins: Any, gain: float, size: int) -> None:
    """The last lanes overlap those before, so that nothing beyond the values is read."""
    for begin in range(0, size if size >= SUMS else 0, SUMS):
        i = begin if begin + SUMS <= size else size - SUMS
        store_lanes(out, i, (load_doubles(values, i, SUMS) - load_doubles(origins, i, SUMS)) * gain)
    for i in range(size if size < SUMS else 0):
        out[i] = (values[i] - origins[i]) * gain


@inlined
def _interpolate(jets: Any, basis: Any, nodes: int, nodal: Any, components: int, dimension: int) -> None:
    for m in range(components * JETS):
        jets[m] = splat(basis, 0.0)
    for i in range(nodes):
        for m in range(1 + dimension):
            own = load_lanes(basis, (i * JETS + m) * lane_count(basis))
            for c in range(components):
                jets[c * JETS + m] += own * nodal[i * components + c]


@inlined
def _invert_map(
    inverse: Any, jets: Any, basis: Any, nodes: int, points: Any, offsets: Any, affine: Any, dimension: int
) -> Any:
    """Fill the (reference axis, axis) inverse Jacobian, and return the determinant. An affine cell has no `nodes`."""
    if not nodes:
        for m in range(dimension * dimension):
            inverse[m] = splat(basis, affine[m])
        return splat(basis, affine[dimension * dimension])
    for i in range(nodes):
        for k in range(dimension):
            offsets[i * dimension + k] = points[i * dimension + k] - points[k]
    _interpolate(jets, basis, nodes, offsets, dimension, dimension)
    determinant = splat(basis, 0.0)
    for m in range(dimension):
        for k in range(dimension):
            k1, k2, m1, m2 = (k + 1) % dimension * JETS, (k + 2) % 3 * JETS, (m + 1) % dimension + 1, (m + 2) % 3 + 1
            if dimension == 2:
                inverse[m * 2 + k] = jets[k1 + m1] * (1.0 if k == m else -1.0)
            else:
                inverse[m * 3 + k] = jets[k1 + m1] * jets[k2 + m2] - jets[k1 + m2] * jets[k2 + m1]
        determinant += inverse[m * dimension] * jets[1 + m]
    scale = 1.0 / determinant
    for m in range(dimension * dimension):
        inverse[m] = inverse[m] * scale
    return determinant


@inlined
def _gradient(out: Any, jets: Any, inverse: Any, components: int, dimension: int) -> None:
    for a in range(components):
        for k in range(dimension):
            total = jets[a * JETS + 1] * inverse[k]
            for m in range(1, dimension):
                total += jets[a * JETS + 1 + m] * inverse[m * dimension + k]
            out[a * dimension + k] = total


@inlined
def _flux(out: Any, gradient: Any, law: Any, isotropic: int, components: int, dimension: int) -> None:
    """`law` is lambda and mu, or else the (component, axis, component, axis) tensor."""
    size = components * dimension
    if isotropic:
        trace = gradient[0] * law[0]
        for a in range(1, dimension):
            trace += gradient[a * dimension + a] * law[0]
        for a in range(dimension):
            for k in range(dimension):
                total = (gradient[a * dimension + k] + gradient[k * dimension + a]) * law[1]
                out[a * dimension + k] = total + trace if a == k else total
    else:
        for row in range(size):
            total = gradient[0] * law[row * size]
            for column in range(1, size):
                total += gradient[column] * law[row * size + column]
            out[row] = total


@inlined
def _is_wanted(mode: int, color: int, own: int) -> bool:
    return bool(mode & (EARLIER if color <= own else LATER))


@SizedKernel
def apply_cells(D: int, C: int, ISOTROPIC: int, N: int, OWNS: int) -> Loop:
    """out = beta y + alpha A x, times D^-1 with `SOLVE`, in all cells or in those of `rows`.

    Those come in runs of `listed` cells, which are done in order, and in which -1 stands for none. A GPU's runs are
    single cells.

    A has the cell's `OWN` columns and those of `EARLIER` and of `LATER` colours, as `mode` flags them. With `BLOCKS`,
    `out` takes the listed cells' transposed diagonal blocks instead. A cell that has rows in the stored matrix reads
    those. `N` and `OWNS` only tell the CUDA twin what it may leave out; here they are 0 and 1.
    """

    def loop(
        start: int,
        stop: int,
        rows: Array,
        listed: int,
        mode: int,
        colors: Array,
        cells: Array,
        affine: Array,
        geometry: Array,
        map_stride: int,
        widest: int,
        facet_starts: Array,
        facets: Array,
        factors: Array,
        tables: Array,
        values: Array,
        laws: Array,
        theta: float,
        indptr: Array,
        indices: Array,
        data: Array,
        order: int,
        owners: Array,
        inverse_starts: Array,
        inverses: Array,
        gain: Array,
        alpha: float,
        x: Array,
        beta: float,
        y: Array,
        out: Array,
    ) -> None:
        zero, lanes = splat(values, 0.0), lane_count(values)
        sums, totals, origin = local(zero, MOST_UNKNOWNS), local(0.0, MOST_UNKNOWNS), local(0.0, MOST_UNKNOWNS)
        own_values, other_values = local(values[0], MOST_UNKNOWNS), local(values[0], MOST_UNKNOWNS)
        solved, jets, map_jets, inverse = local(0.0, WIDE), local(zero, 12), local(zero, 12), local(zero, 9)
        other_inverse, gradient, flux, opening = local(zero, 9), local(zero, 9), local(zero, 9), local(zero, 9)
        mean, normal, jump, tested = local(zero, 9), local(zero, 3), local(zero, 3), local(zero, 12)
        law_size = 2 if ISOTROPIC else C * D * C * D
        for item in range(start * (listed or 1), stop * (listed or 1)):
            cell = np.int64(rows[item] if listed else item)
            if cell < 0:
                continue
            # The hardware does not foresee a backward sweep, so the next cells' data are asked for.
            coming = later = cell
            if listed > 2 and item + 2 < len(rows) and rows[item + 1] >= 0 and rows[item + 2] >= 0:
                coming, later = np.int64(rows[item + 1]), np.int64(rows[item + 2])
                number = np.int64(facet_starts[later])
                prefetch(facets, number * FACET_FIELDS, 6 * FACET_FIELDS)
                prefetch(factors, number * FACTORS, 6 * FACTORS)
                prefetch(y, np.int64(cells[later * CELL_FIELDS]) * C, widest * C)
                for place in range(facet_starts[coming], facet_starts[coming + 1]):
                    other = np.int64(facets[place * FACET_FIELDS])
                    prefetch(x, np.int64(cells[other * CELL_FIELDS]) * C, widest * C + 4)
                    prefetch(affine, other * (D * D + 1), D * D + 1)
            record = pointer(cells, cell * CELL_FIELDS)
            first, nodes, color = np.int64(record[FIRST_NODE]) * C, np.int64(record[NODES]), colors[cell]
            size, top, law = nodes * C, first // order, pointer(laws, record[MATERIAL] * law_size)
            is_stored, begin, end = indptr[top + 1] > indptr[top], facet_starts[cell], facet_starts[cell + 1]
            has_origin = not is_stored and mode & EARLIER and mode & LATER
            for i in range(widest):
                for c in range(C):
                    origin[i * C + c] = pointer(x, first)[c] if has_origin else 0.0
            if mode & OWN:
                _subtract(own_values, pointer(x, first), origin, gain[0], size)
            for column in range(size if mode & BLOCKS else 1):
                for i in range(0, size, SUMS):
                    for m in range(SUMS):
                        sums[i + m], totals[i + m] = zero, 0.0
                for row in range(size // order if is_stored else 0):
                    for k in range(indptr[top + row], indptr[top + row + 1]):
                        left, block = np.int64(indices[k]) * order, pointer(data, np.int64(k) * order * order)
                        other = owners[indices[k]]
                        if mode & BLOCKS:
                            for i in range(order if left <= first + column < left + order else 0):
                                totals[row * order + i] = block[i * order + first + column - left]
                        elif mode & OWN if other == cell else _is_wanted(mode, colors[other], color):
                            for i in range(order):
                                total = 0.0
                                for j in range(order):
                                    total += block[i * order + j] * pointer(x, left)[j]
                                totals[row * order + i] += total
                for place in range(begin - (mode & OWN), begin - 1 if is_stored else end):
                    if mode & SOLVE:
                        share = size * size // (end - begin) + 1
                        prefetch(inverses, inverse_starts[coming] + (place - begin) * share, share)
                    number = np.int64(place if place >= begin else 0)
                    facet, factor = pointer(facets, number * FACET_FIELDS), pointer(factors, number * FACTORS)
                    other = np.int64(facet[OTHER_CELL]) if place >= begin else cell
                    beyond = pointer(cells, other * CELL_FIELDS)
                    reads_other = place >= begin and _is_wanted(mode, colors[other], color)
                    if not (reads_other or mode & OWN):
                        continue
                    table = pointer(
                        tables, (facet[OWN_TABLE] if place >= begin else record[VOLUME_TABLE]) * TABLE_FIELDS
                    )
                    for point in range(0, table[POINTS], lanes):
                        basis = pointer(values, table[BASIS] + point * nodes * JETS)
                        maps = pointer(values, table[MAP_BASIS] + point * record[MAP_NODES] * JETS)
                        at = pointer(geometry, cell * map_stride), pointer(affine, cell * (D * D + 1))
                        weight = _invert_map(inverse, map_jets, maps, record[MAP_NODES], at[0], other_values, at[1], D)
                        weight *= load_lanes(pointer(values, table[WEIGHTS]), point)
                        for m in range(9):
                            mean[m], jump[m % 3] = zero, zero
                        if mode & OWN:
                            if mode & BLOCKS:
                                for m in range(C * JETS):
                                    unit = load_lanes(basis, (column // C * JETS + m % JETS) * lanes)
                                    jets[m] = unit if m // JETS == column % C else zero
                            else:
                                _interpolate(jets, basis, nodes, own_values, C, D)
                            _gradient(gradient, jets, inverse, C, D)
                            _flux(mean, gradient, law, ISOTROPIC, C, D)
                            for a in range(C):
                                jump[a] = jets[a * JETS]
                        if place < begin:
                            for a in range(C):
                                tested[a * JETS] = zero
                            for m in range(C * D):
                                flux[m] = mean[m] * weight
                        else:
                            square = zero
                            for k in range(D):
                                along = zero
                                for m in range(D):
                                    along += inverse[m * D + k] * pointer(values, table[NORMAL])[m]
                                normal[k], square = along, square + along * along
                            length = lane_roots(square)
                            weight, scale = weight * length, 1.0 / length
                            for m in range(C * D):
                                gradient[m] = zero
                            if reads_other:
                                its = pointer(tables, facet[OTHER_TABLE] * TABLE_FIELDS)
                                maps = pointer(values, its[MAP_BASIS] + point * beyond[MAP_NODES] * JETS)
                                at = pointer(geometry, other * map_stride), pointer(affine, other * (D * D + 1))
                                _invert_map(
                                    other_inverse, map_jets, maps, beyond[MAP_NODES], at[0], other_values, at[1], D
                                )
                                other_basis = pointer(values, its[BASIS] + point * beyond[NODES] * JETS)
                                nodal = pointer(x, np.int64(beyond[FIRST_NODE]) * C)
                                _subtract(other_values, nodal, origin, gain[0], beyond[NODES] * C)
                                _interpolate(jets, other_basis, beyond[NODES], other_values, C, D)
                                _gradient(gradient, jets, other_inverse, C, D)
                                for a in range(C):
                                    jump[a] = jump[a] - jets[a * JETS]
                            for k in range(D):
                                normal[k] = normal[k] * scale
                                for a in range(C):
                                    m = a * D + k
                                    opening[m] = jump[a] * normal[k]
                                    gradient[m] = (
                                        gradient[m] * factor[OTHER_WEIGHT] - opening[m] * factor[OTHER_PENALTY]
                                    )
                            _flux(flux, opening, law, ISOTROPIC, C, D)
                            _flux(opening, gradient, pointer(laws, beyond[MATERIAL] * law_size), ISOTROPIC, C, D)
                            scale = weight * (theta * factor[OWN_WEIGHT])
                            for a in range(C):
                                force = jump[a] * factor[ABSOLUTE_PENALTY]
                                for k in range(D):
                                    m = a * D + k
                                    own = mean[m] * factor[OWN_WEIGHT] - flux[m] * factor[OWN_PENALTY]
                                    force, flux[m] = force - (own + opening[m]) * normal[k], flux[m] * scale
                                tested[a * JETS] = force * weight
                        for a in range(C):
                            for m in range(D):
                                along = zero
                                for k in range(D):
                                    along += flux[a * D + k] * inverse[m * D + k]
                                tested[a * JETS + 1 + m] = along
                        for i in range(nodes):
                            for a in range(C):
                                along = sums[i * C + a]
                                for m in range(1 + D):
                                    along += tested[a * JETS + m] * load_lanes(basis, (i * JETS + m) * lanes)
                                sums[i * C + a] = along
                result = pointer(out, (item * size + column) * size if mode & BLOCKS else first)
                for i in range(0, size, SUMS):
                    store_lanes(totals, i, (load_doubles(totals, i, SUMS) + lane_sums(sums, i) * gain[1]) * alpha)
                for i in range(size if beta else 0):
                    totals[i] += beta * pointer(y, first)[i]
                for i in range(0 if mode & SOLVE else size):
                    result[i] = totals[i]
                for i in range(0, size if mode & SOLVE else 0, WIDE):
                    columns = pointer(inverses, inverse_starts[cell] + i)
                    step = load_doubles(columns, 0, WIDE) * totals[0]
                    for j in range(1, size):
                        step += load_doubles(columns, j * size, WIDE) * totals[j]
                    store_lanes(solved, 0, step)
                    for j in range(i, i + WIDE if i + WIDE < size else size):
                        result[j] = solved[j - i] + origin[j]

    return loop
