// What a learning loop changes between steps: the weights in a table, and the clamped spins.

#include "general/tables.cuh"

// Gives each of a table's entries `weights[sources[entry]]`, as its coarse and fine part.
KERNEL graph_weigh(u32* words, const u32* sources, u32 entries, const i64* weights) {
    const Table table(words);
    u32 *coarse = const_cast<u32*>(table.coarse), *fine = const_cast<u32*>(table.fine);
    for_each_word(0, entries, {blockIdx.x, gridDim.x}, [&](u32 first, u32) INLINED {
        constexpr i64 HALF = 1ll << (FINE_BITS - 1);
        i64 own[LANES];
        u32 highs[LANES], lows[LANES];
        UNROLL
        for (u32 lane = 0; lane < LANES; ++lane) own[lane] = weights[sources[first + lane]];
        for (u32 lane = 0; lane < LANES; ++lane)
            highs[lane] = (own[lane] + HALF) >> FINE_BITS, lows[lane] = own[lane];
        store(coarse + first, load(highs));
        store(fine + first, load(lows) - (load(highs) << FINE_BITS));
    });
}

// Position p follows row `rows[p]` of `signs`, which is [row][site] with 0 for a free spin. Its other
// spins are set, and marked in `held`. Both arrays are laid out as in bundles.cuh, in groups of a
// power of two. Each position has `parts` blocks.
KERNEL graph_clamp(const i8* signs, const i64* rows, const i32* slot_of_site, u32 sites, u32 pitch,
                   u32 group_size, u32 parts, u8* spins, u8* held) {
    u32 position = blockIdx.x / parts, place = position & (group_size - 1);
    u64 first = u64(position - place) * pitch + place;
    const i8* own = signs + rows[position] * sites;
    auto [begin, end] = Slice(0, sites, {blockIdx.x % parts, parts});
    for (u32 site = begin + threadIdx.x; site < end; site += blockDim.x) {
        u64 at = first + u64(slot_of_site[site]) * group_size;
        i8 sign = own[site];
        held[at] = sign != 0;
        spins[at] = (sign > 0) | (spins[at] & (sign == 0));
    }
}
