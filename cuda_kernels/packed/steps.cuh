// Shares the phases of a step out among a team's blocks, on any lattice.

#include "replicas.cuh"
#include "team.cuh"
#include "trail.cuh"
#include "packed/bundles.cuh"

// How a launch of many steps is cut into teams and tasks.
struct Teams {
    u32 blocks;       // of each team
    u32 chains;       // of each team but the last, which may have fewer
    u32 sweep_parts;  // tasks for each chain in a pass of a sweep,
    u32 walk_parts;   // in another phase that goes through its words,
    u32 tile_parts;   // and in one that goes through tiles
};

// Tasks are handed a Chain{lattice, number, position, share}. Its spins take plane_words(lattice).
template <class Chain, class Lattice> struct StepTeam : Team {
    const Lattice& lattice;
    const Teams& teams;
    const Replicas& replicas;
    u32 chains;

    INLINE StepTeam(const Lattice& lattice, const Teams& teams, const Replicas& replicas, u64* counters)
        : Team(counters, teams.blocks), lattice(lattice), teams(teams), replicas(replicas),
          chains(lesser(teams.chains, replicas.batch.chains - number * teams.chains)) {}

    // Shares out task(chain, k, gate) for k below `count` and each part of each chain, as placed in `row`.
    template <class Task> INLINE void share_chains(u32 row, u32 parts, u32 count, Task task) {
        // Unpinned, each phase's count would be hoisted out of the loop of steps, and spill.
        share_early(pin(chains) * parts * count, [&](u32 index, Gate gate) INLINED {
            u32 piece = teams.chains * count == 1 ? 0 : index / parts,
                own = number * teams.chains + piece / count;
            if (replicas.batch.swaps) gate.pass(), gate = {};
            task(Chain{lattice, own, replicas.position(row, own), {index - piece * parts, parts}},
                 piece % count, gate);
        });
    }

    template <class Task> INLINE void share_parts(u32 row, u32 parts, Task task) {
        share_chains(row, parts, 1, [&](const Chain& chain, u32, Gate gate) INLINED {
            gate.pass();
            task(chain);
        });
    }

    template <class Task> INLINE void share_walks(u32 row, Task task) {
        share_parts(row, teams.walk_parts, task);
    }

    // The swaps and overlaps that end a step, once its measurements have been shared out.
    // They take energy(position), and call count_differences(chain, its partner's position, total).
    template <class Energy, class Count>
    INLINE void join_replicas(u32 row, u64 step, const u32* keys, Energy energy, Count count_differences) {
        if (replicas.batch.swaps) {
            barrier();
            phase(1, [&](u32) INLINED { replicas.swap(row, step, keys, energy); });
        }
        if (replicas.batch.overlaps)
            share_walks(row + 1, [&](const Chain& chain) INLINED {
                count_differences(chain, u64(replicas.position(row + 1, replicas.partner(chain.number))),
                                  replicas.differing(row + 1, chain.number));
            });
    }

    // After `join_replicas`, writes each word_of(chain, word) into a step of the trail.
    template <class Read> INLINE void leave_trail(u32 row, const TrailOf<u32>& trail, u32 step, Read word_of) {
        share_walks(row + 1, [&](const Chain& chain) INLINED {
            u32 *own = trail.first_word(step, chain.number), end = chain.share.end(trail.words);
            for (u32 word = chain.share.begin(trail.words) + threadIdx.x; word < end; word += blockDim.x)
                own[u64(word) * STRETCH] = word_of(chain, word);
        });
    }

    // The sweeps of `steps` steps on flat planes, and then measure(chain) with the whole chain as its
    // share, which spares a barrier between blocks. A chain has `stride` probabilities.
    template <class Measure>
    INLINE void sweep_bundles(u32 row, u64 step, u32 steps, u32 sweeps, const Flat& flat, const u32* tables,
                              u32* spins, const u32* keys, const u64* probabilities, u32 stride,
                              Measure measure) {
        __shared__ BundleDraws draws;
        __shared__ u64 starts[MOST_MEMBERS];
        __shared__ Word copy[BUNDLE_WORDS / LANES + 2];
        u32 bits = member_bits_of(flat), *words = (u32*)copy + (flat.pitch << bits);
        share_early((chains + (1 << bits) - 1) >> bits, [&](u32 bundle, Gate gate) INLINED {
            u32 first = number * teams.chains + (bundle << bits);
            u32 members = lesser(1u << bits, chains - (bundle << bits));
            if (sweeps)
                draws.fill(keys + 2 * u64(first), probabilities + u64(first) * stride, stride, members, bits);
            gate.pass();
            if (sweeps) {
                for (u32 m = threadIdx.x; m < members; m += blockDim.x)
                    starts[m] = replicas.position(row, first + m) * plane_words(lattice);
                __syncthreads();
                copy_to_bundle(flat, tables, spins, starts, members, words);
                __syncthreads();
                update_planes<true>(flat, tables, {0, 1}, words, draws, {step, steps, 0, sweeps * flat.planes});
                __syncthreads();
                copy_from_bundle(flat, tables, words, starts, members, spins);
                __syncthreads();
            }
            KEEP_ROLLED
            for (u32 own = first; own < first + members; ++own)
                measure(Chain{lattice, own, replicas.position(row, own), {0, 1}});
        });
        barrier();
    }
};
