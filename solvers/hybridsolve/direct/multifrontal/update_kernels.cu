#define RESIDENT_BLOCKS 3

__device__ void divide_rows(Thread t, const int* members, int pieces, const long long* fronts, int tile, double* panels,
                            double* mirror, double* mirror_work, const double* pivots) {
    __shared__ double memory[WARPS][TILE * (TILE + 4)];
    const Front front(fronts, members[t.item / pieces]);
    const Column column = front.panel_column(tile);
    const int width = column.width;
    const Block solved{memory[t.item % WARPS], TILE + 4};
    const Transposed inverse{rows_of(mirror, column, TILE * tile)}, factor{{mirror_work + front.spare_tile(), width}};
    const bool negative = t.lane < width && pivots[front.first + TILE * tile + t.lane] < 0;
    for (int top = TILE * tile + width + TILE * (t.item % pieces); top < front.height; top += TILE * pieces) {
        const Block given = rows_of(panels, column, top);
        const int rows = min(TILE, front.height - top);
        Product<4>(t, rows, width).add(width, given, inverse).assign_to(solved);
        Product<4>(t, rows, width).add(width, solved, factor).subtract_from(given);
        Product<4>(t, rows, width).add(width, given, inverse).write(solved, 1.0, solved);
        if (t.lane < width)
            for (int i = 0; i < rows; ++i) given(i, t.lane) = negative ? -solved(i, t.lane) : solved(i, t.lane);
        t.sync();
    }
}

__device__ void subtract_columns(Thread t, const int* members, int pieces, const long long* fronts, int first_source,
                                 int last_source, int last_target, double* panels, double* mirror, double* work,
                                 const double* pivots) {
    const Front front(fronts, members[t.item / pieces]);
    const int shift = last_target ? 0 : front.pivots, first_target = last_target ? last_source : 0;
    const int height = front.height - shift, sources = min(last_source, tile_count(front.pivots));
    const int targets = (last_target ? min(last_target, tile_count(front.pivots)) : tile_count(height)) - first_target;
    // Four neighbouring warps take two by two tiles, and so share their operands in the cache.
    const int across = (targets + 1) / 2, units = 4 * across * ((tile_count(height) - first_target + 1) / 2);
    for (int unit = t.item % pieces; unit < units; unit += pieces) {
        const int left = unit / 4 % across, target = first_target + 2 * left + unit % 2;
        const int top = TILE * (first_target + 2 * (left + unit / 4 / across) + unit / 2 % 2);
        if (top >= height || top < TILE * target || target >= first_target + targets) continue;
        const bool is_whole = top + TILE <= height && TILE * (target + 1) <= (last_target ? front.pivots : height);
        const Column out = last_target ? front.panel_column(target) : front.update_column(target);
        Product<4> product(t, min(TILE, height - top), out.width);
        for (int source = first_source; source < sources; ++source) {
            const Column column = front.panel_column(source);
            const Block right = rows_of(mirror, column, shift + TILE * target);
            const unsigned negative =
                __ballot_sync(~0u, t.lane < column.width && pivots[front.first + TILE * source + t.lane] < 0);
            const Block rows = rows_of(panels, column, shift + top);
            if (is_whole && column.width == TILE && !negative && !(((size_t)rows.corner | (size_t)right.corner) % 16))
                product.add_tiles(rows.corner, right.corner);
            else
                product.add(column.width, rows,
                            [&](int k, int j) { return negative >> k & 1 ? -right(j, k) : right(j, k); });
        }
        product.subtract_from(rows_of(last_target ? panels : work, out, top));
    }
}
