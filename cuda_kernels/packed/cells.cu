// The kernels of bit-packed lattices with a unit cell, whose spins are the planes of packed/flat.cuh.
// Arrays hold one chain after another.
//
// A small lattice is swept IN_BUNDLES, on a copy. Any other is swept where it lies.

#include "packed/cell_totals.cuh"
#include "packed/steps.cuh"

constexpr u32 PROBABILITIES = SITE_KINDS * FLAT_CLASSES;

// The chain that this block works on. Its spins and totals are at `position`.
struct Chain {
    const Cells& cells;
    u32 number, position;
    Share share;

    // For a launch of one phase.
    INLINE static Chain of_block(const Cells& cells, u32 parts) {
        return {cells, blockIdx.x / parts, blockIdx.x / parts, {blockIdx.x % parts, parts}};
    }

    template <class T> INLINE T* planes(T* all) const { return all + position * cells.chain_words; }

    INLINE void glauber(const Flat& flat, const u32* tables, u32* spins, const u32* keys,
                        const u64* probabilities, Passes passes, Gate gate = {}) const {
        __shared__ BundleDraws draws;
        draws.fill(keys + 2 * u64(number), probabilities + u64(number) * PROBABILITIES, PROBABILITIES, 1, 0);
        gate.pass();
        __syncthreads();
        update_planes<false>(flat, tables, share, planes(spins), draws, passes);
    }
};

// Bit b of plane p is site origins[b] + origins[bits + p]. A chain has `pitch` bytes, of which its sites
// take those from `first` on: 1 for up, and else `down`.
KERNEL cell_unpack(Cells cells, Flat flat, u32 parts, const u32* spins, const u32* origins, u8* bytes,
                   u64 pitch, u32 first, u32 down) {
    Chain chain = Chain::of_block(cells, parts);
    u32 bits = cells.width * cells.rows;
    for (u32 plane = 0; plane < flat.planes; ++plane) {
        const u32* words = chain.planes(spins) + plane * flat.pitch;
        u8* own = bytes + chain.position * pitch + first + origins[bits + plane];
        for (u32 bit = chain.share.begin(bits) + threadIdx.x, end = chain.share.end(bits); bit < end;
             bit += blockDim.x)
            own[origins[bit]] = down + (words[bit / 32] >> bit % 32 & 1) * (1 - down);
    }
}

KERNEL cell_pack(Cells cells, Flat flat, u32 parts, u32* spins, const u32* origins, const u8* bytes, u64 pitch,
                 u32 first) {
    Chain chain = Chain::of_block(cells, parts);
    u32 bits = cells.width * cells.rows, items = flat.planes * flat.words;
    for (u32 item = chain.share.begin(items) + threadIdx.x, end = chain.share.end(items); item < end;
         item += blockDim.x) {
        u32 plane = item / flat.words, word = item % flat.words, up = 0;
        const u8* own = bytes + chain.position * pitch + first + origins[bits + plane];
        for (u32 bit = 32 * word; bit < lesser(32 * word + 32, bits); ++bit)
            up |= u32(own[origins[bit]] == 1) << bit % 32;
        chain.planes(spins)[plane * flat.pitch + word] = up;
    }
}

// One pass. Where that fills a GPU, it gains from taking fewer registers than whole steps.
KERNEL cell_glauber(Cells cells, Flat flat, u32 parts, const u32* tables, u32* spins, const u32* keys,
                    const u64* probabilities, u64 step, u32 pass) {
    if constexpr (!IN_BUNDLES)
        Chain::of_block(cells, parts).glauber(flat, tables, spins, keys, probabilities, {step, 1, pass, 1});
}

LARGE_KERNEL cell_measure(Cells cells, Flat flat, u32 parts, const u32* tables, const u32* spins,
                          const u32* pattern, const u32* modes, u64* totals) {
    Chain chain = Chain::of_block(cells, parts);
    count_totals(cells, flat, tables, chain.share, chain.planes(spins), pattern, modes,
                 totals + u64(chain.position) * TOTALS);
}

// A step is `sweeps` heat-bath sweeps, and a measurement if `totals` is given, with the swaps and
// overlaps that `batch` asks for. `bundled` and its tables describe the copies. With a `trail`, whose
// words are those of the planes without their spares, the first step is its number `trail_step`.
LARGE_KERNEL cell_steps(Cells cells, Teams teams, u64* counters, Flat flat, const u32* tables, Flat bundled,
                        const u32* bundled_tables, u32* spins, const u32* keys, const u64* probabilities,
                        u64 first_step, u32 steps, u32 sweeps, const u32* pattern, const u32* modes, u64* totals,
                        Batch batch, const u64* gaps, u64* log, Energies energies, u32* trail, u32 trail_step) {
    Replicas replicas{batch, gaps, log};
    StepTeam<Chain, Cells> team(cells, teams, replicas, counters);
    u32 together = teams.sweep_parts == 1 && !totals ? steps : 1, passes = sweeps * flat.planes;
    KEEP_ROLLED
    for (u32 row = 0; row < steps; row += together) {
        u64 step = first_step + row, *own_totals = totals ? totals + u64(row) * batch.chains * TOTALS : nullptr;
        auto measure = [&](const Chain& chain) INLINED {
            if (totals)
                count_totals(cells, flat, tables, chain.share, chain.planes(spins), pattern, modes,
                             own_totals + u64(chain.position) * TOTALS);
        };
        team.barrier();
        if constexpr (IN_BUNDLES) {
            team.sweep_bundles(row, step, together, sweeps, bundled, bundled_tables, spins, keys, probabilities,
                               PROBABILITIES, measure);
        } else {
            KEEP_ROLLED
            for (u32 pass = 0, each = teams.sweep_parts == 1 ? passes : 1; pass < passes; pass += each) {
                team.share_chains(row, teams.sweep_parts, 1, [&](const Chain& chain, u32, Gate gate) INLINED {
                    chain.glauber(flat, tables, spins, keys, probabilities, {step, together, pass, each}, gate);
                });
                team.barrier();
            }
            if (totals) team.share_walks(row, measure);
        }
        if (!totals) continue;
        auto energy = [&](u64 position) INLINED {
            return energy_from(cells, own_totals + position * TOTALS, energies);
        };
        team.join_replicas(row, step, keys, energy, [&](const Chain& chain, u64 partner, u64* total) INLINED {
            const u32 *own = chain.planes(spins), *other = spins + partner * cells.chain_words;
            Word count = {};
            for (u32 word = chain.share.begin(cells.chain_words, 32) + threadIdx.x * LANES,
                     end = chain.share.end(cells.chain_words, 32);
                 word < end; word += blockDim.x * LANES)
                count += count_bits(load(own + word) ^ load(other + word));
            add_to_total(total, sum_lanes(count));
        });
        if (trail)
            team.leave_trail(row, {trail, batch.chains, flat.planes * flat.words}, trail_step + row,
                             [&](const Chain& chain, u32 word) INLINED {
                                 return chain.planes(spins)[word / flat.words * flat.pitch + word % flat.words];
                             });
    }
    team.disband();
}
