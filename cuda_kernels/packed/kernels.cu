// The kernels of bit-packed square and cubic lattices. Arrays hold one chain after another.
//
// `torus_steps` and `torus_sweeps` run many whole steps in a launch. Each other kernel is one phase,
// with `parts` blocks to a chain: where a step fills a GPU, they gain from taking fewer registers.

#include "packed/chain.cuh"
#include "packed/jump.cuh"

KERNEL torus_randomise(Torus torus, u32 parts, u32* spins, const u32* keys, const u8* wanted) {
    Chain chain = Chain::of_block(torus, parts);
    if (wanted[chain.number])
        randomise_spins(torus, chain.share, chain.planes(spins), chain.stream(keys, 0, PURPOSE_START));
}

// In these variants, heat-bath would spill from 128 registers.
#if HAS_FIELD || COUPLING_SIGN == 0 || (DIMENSION == 3 && (FLAT || (COUPLING_SIGN < 0 && WRAPPING))) || \
    __CUDA_ARCH__ != 900
#define GLAUBER_KERNEL LARGE_KERNEL
#else
#define GLAUBER_KERNEL KERNEL
#endif

GLAUBER_KERNEL torus_glauber(Torus torus, u32 parts, u32* spins, const u32* signs, const u32* keys,
                             const u64* probabilities, u64 step, u32 half_sweep) {
    if (!FLAT) Chain::of_block(torus, parts).glauber(spins, signs, keys, probabilities, step, half_sweep, 1);
}

KERNEL torus_measure(Torus torus, u32 parts, const u32* spins, const u32* signs, const u32* modes,
                     u64* totals) {
    Chain::of_block(torus, parts).measure(spins, signs, modes, totals);
}

KERNEL torus_bonds(Torus torus, u32 parts, const u32* spins, const u32* signs, const u32* keys,
                   const u64* probabilities, u64 step, u32* bonds) {
    Chain::of_block(torus, parts).bonds(spins, signs, keys, probabilities, step, 0, 2 * BOND_PLANES, bonds);
}

SMALL_KERNEL torus_label(Torus torus, u32 parts, const u32* keys, u64 step, i64* labels, u32* bonds,
                   Code* codes, u64* forest, u32* slots_used) {
    Chain chain = Chain::of_block(torus, parts);
    label_tiles(torus, chain.share, chain.clusters(bonds, codes, forest, slots_used),
                chain.stream(keys, step, PURPOSE_FLIPS), chain.labels(labels));
}

KERNEL torus_merge(Torus torus, u32 parts, u64* totals, u32* bonds, Code* codes, u64* forest,
                   u32* slots_used) {
    Chain chain = Chain::of_block(torus, parts);
    chain.merge(chain.clusters(bonds, codes, forest, slots_used), totals);
}

KERNEL torus_flip(Torus torus, u32 parts, u32* spins, u32* bonds, Code* codes, u64* forest,
                  u32* slots_used) {
    Chain chain = Chain::of_block(torus, parts);
    chain.flip(chain.clusters(bonds, codes, forest, slots_used), spins);
}

KERNEL torus_resolve(Torus torus, u32 parts, i64* labels, u32* bonds, Code* codes, u64* forest,
                     u32* slots_used) {
    Chain chain = Chain::of_block(torus, parts);
    resolve_labels(torus, chain.share, chain.clusters(bonds, codes, forest, slots_used),
                   chain.labels(labels));
}

// `rates` are doubles: what a chain's jump costs, over its sum of spins. `totals` is for scratch.
KERNEL torus_jump(Torus torus, Teams teams, u64* counters, u32* spins, const u32* signs, const u32* keys,
                  u64 step, Batch batch, u64* log, const u64* rates, u64* totals) {
    Replicas replicas{batch, nullptr, log};
    ChainTeam team(torus, teams, replicas, counters);
    auto own_totals = [&](const Chain& chain) INLINED { return totals + u64(chain.position) * TOTALS; };
    if (JUMP_HAS_COST) {
        team.share_parts(0, 1, [&](const Chain& chain) INLINED {
            for (u32 total = threadIdx.x; total < TOTALS; total += blockDim.x) own_totals(chain)[total] = 0;
        });
        team.barrier();
        team.share_walks(0, [&](const Chain& chain) INLINED { chain.measure(spins, signs, nullptr, totals); });
        team.barrier();
    }
    team.share_walks(0, [&](const Chain& chain) INLINED {
        double cost =
            JUMP_HAS_COST ? same_bits<double>(rates[chain.number]) * sum_of_spins(torus, own_totals(chain)) : 0;
        if (heat_bath_accepts(cost, chain.stream(keys, step, PURPOSE_JUMPS), 0))
            jump(torus, chain.share, chain.planes(spins));
    });
    team.disband();
}

// A step is a cluster move if there are CLUSTERS, `sweeps` Glauber sweeps, and a measurement if
// `totals` is given, with the swaps and overlaps that `batch` asks for. `strength` and `field` are
// the bits of |J| and h. `swept` is the torus as it is cut for half-sweeps.
// With stored signs there may be a `trail`, in which the first step is number `trail_step`. Each of
// its words holds `joined` short ones of the planes.
template <bool CLUSTERS>
INLINE void run_steps(const Torus& torus, const Teams& teams, u64* counters, const Torus& swept, u32* spins,
                      const u32* signs, const u32* keys, const u64* probabilities, u64 first_step, u32 steps,
                      u32 sweeps, const u32* modes, u64* totals, const Batch& batch, const u64* gaps, u64* log,
                      u64 strength, u64 field, const Flat& flat, const u32* tables, u32* trail, u32 trail_step,
                      u32 joined, const Clusters& all = {}) {
    Replicas replicas{batch, gaps, log};
    ChainTeam team(torus, teams, replicas, counters);
    u32 together = FLAT && !CLUSTERS && !totals ? steps : 1;
    KEEP_ROLLED
    for (u32 row = 0; row < steps; row += together) {
        u64 step = first_step + row;
        // Opening bonds only reads the spins, as the measurements of the last step may still do.
        if constexpr (CLUSTERS) {
            auto clusters = [&](const Chain& chain) INLINED {
                return chain.clusters(all.bonds, all.codes, all.forest, all.slots_used);
            };
            team.bond_phase(row, [&](const Chain& chain, u32 first, u32 count) INLINED {
                chain.bonds(spins, signs, keys, probabilities, step, first, count, all.bonds);
            });
            team.tile_phase(row, [&](const Chain& chain) INLINED {
                label_tiles(torus, chain.share, clusters(chain), chain.stream(keys, step, PURPOSE_FLIPS),
                            nullptr);
            });
            if (WRAPPING || count_tiles(torus) > 1)
                team.tile_phase(row, [&](const Chain& chain) INLINED {
                    chain.merge(clusters(chain), totals ? totals + u64(row) * batch.chains * TOTALS : nullptr);
                });
            team.tile_phase(row, [&](const Chain& chain) INLINED { chain.flip(clusters(chain), spins); });
        }
        u64* own_totals = totals ? totals + u64(row) * batch.chains * TOTALS : nullptr;
        team.sweep(row, step, together, sweeps, swept, flat, tables, spins, signs, keys, probabilities, totals,
                   [&](const Chain& chain) INLINED { chain.measure(spins, signs, modes, own_totals); });
        if (!totals) continue;
        auto energy = [&](u64 position) INLINED {
            return energy_from(torus, own_totals + position * TOTALS, same_bits<double>(strength),
                               same_bits<double>(field));
        };
        team.join_replicas(row, step, keys, energy, [&](const Chain& chain, u64 partner, u64* total) INLINED {
            count_differences(torus, chain.share, chain.planes(spins), spins + partner * plane_words(torus),
                              total);
        });
        if (COUPLING_SIGN == 0 && trail)
            team.leave_trail(row, {trail, batch.chains, u32(plane_words(torus)) >> highest_bit(joined)},
                             trail_step + row, [&](const Chain& chain, u32 word) INLINED {
                                 const u32* own = chain.planes(spins) + word * joined;
                                 u32 bits = 0;
                                 for (u32 k = 0; k < joined; ++k) bits |= own[k] << (32 * k >> highest_bit(joined));
                                 return bits;
                             });
    }
    team.disband();
}

GLAUBER_KERNEL torus_steps(Torus torus, Teams teams, u64* counters, Torus swept, u32* spins, const u32* signs,
                           const u32* keys, const u64* probabilities, u64 first_step, u32 steps, u32 sweeps,
                           const u32* modes, u64* totals, Batch batch, const u64* gaps, u64* log, u64 strength,
                           u64 field, Flat flat, const u32* tables, u32* trail, u32 trail_step, u32 joined,
                           u32* bonds, Code* codes, u64* forest, u32* slots_used) {
    run_steps<true>(torus, teams, counters, swept, spins, signs, keys, probabilities, first_step, steps,
                    sweeps, modes, totals, batch, gaps, log, strength, field, flat, tables, trail, trail_step, joined,
                    {bonds, codes, forest, slots_used});
}

// Without the shared memory of labelling, many more small chains fit a multiprocessor.
GLAUBER_KERNEL torus_sweeps(Torus torus, Teams teams, u64* counters, Torus swept, u32* spins, const u32* signs,
                            const u32* keys, const u64* probabilities, u64 first_step, u32 steps, u32 sweeps,
                            const u32* modes, u64* totals, Batch batch, const u64* gaps, u64* log, u64 strength,
                            u64 field, Flat flat, const u32* tables, u32* trail, u32 trail_step, u32 joined) {
    run_steps<false>(torus, teams, counters, swept, spins, signs, keys, probabilities, first_step, steps,
                     sweeps, modes, totals, batch, gaps, log, strength, field, flat, tables, trail, trail_step, joined);
}
