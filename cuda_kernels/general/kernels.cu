// The kernels of the general engine.
//
// `graph_steps` runs many whole steps in a launch, on teams of blocks (team.cuh). The others make
// one part of a move, for steps that fill the device or are too long for a launch.
// Of the three tables, `edges` has each edge once, `neighbours` has it at both ends, and `rows`
// does too but without columns.

#include "general/across.cuh"
#include "general/chain.cuh"
#include "general/measure.cuh"
#include "team.cuh"

static_assert(WIDTH == 1 || (BY_COLOUR && CLUSTER_MOVE == NO_CLUSTERS), "only sweeps share loads");
static_assert(!CLAMPED || CLUSTER_MOVE == NO_CLUSTERS, "a cluster would take clamped spins along");

// STEPS_KERNEL is KERNEL, or LARGE_KERNEL where registers would spill. Off sm_90 they also would for
// any wide bundle with a word for each field.
#if WIDTH > 1 && !BYTE_FIELDS && __CUDA_ARCH__ != 900
#undef STEPS_KERNEL
#define STEPS_KERNEL LARGE_KERNEL
#endif

// How the work is cut up.
struct Shape {
    u32 bundles;  // in a group
    u32 parts;    // tasks that share a group's phase; with one, a task is a group's whole step
    u32 colours;
    u32 team_groups;  // that keep in step
    u32 team_blocks;
};

struct Task {
    u32 group;
    Share share;
};

// A step is the cluster move if `clusters` is set, `sweeps` local sweeps, a measurement, swaps and
// overlaps. Totals are [row][position][total], and if they are null a step ends after its moves.
// With a `trail`, the first step is its number `trail_step`.
STEPS_KERNEL graph_steps(const u32* layout_words, const u32* edges, const u32* neighbours,
                         const u32* rows, const u8* pattern, const u32* modes, u32 fourier_axes,
                         u8* spins, const u32* keys, const u64* rates, Batch batch, const u64* gaps,
                         u64* log, const u64* powers, const u32* flips, u32* work, u8* bonds,
                         Shape shape, u64 first_step, u32 first_row, u32 steps, u32 clusters,
                         u32 sweeps, u64* counters, u64* totals, u8* held, u32* trail,
                         u32 trail_step) {
    const Probes probes{pattern, modes, fourier_axes};
    const Replicas replicas{batch, gaps, log};
    Team team(counters, shape.team_blocks);
    // The team's first group and its tasks in a phase are kept out of the registers.
    __shared__ u32 first_group, tasks;
    u32 parts = shape.parts;
    if (threadIdx.x == 0) {
        u32 groups = (batch.chains - 1) / (WIDTH * shape.bundles) + 1;
        first_group = team.number * shape.team_groups;
        tasks = parts * lesser(shape.team_groups, groups - first_group);
    }
    __syncthreads();
    auto work_of = [&](u32 task) INLINED {
        if (task < parts) return Task{first_group, {task, parts}};
        return Task{first_group + task / parts, {task % parts, parts}};
    };

    // A step's stages are the phases of the cluster move, the colours of each sweep, and measuring.
    // With one part and shallow stacks, all colours of all sweeps are a single stage.
    bool keeps_fields =
        WIDTH == 1 && DEPTH == 1 && BY_COLOUR && CLUSTER_MOVE == NO_CLUSTERS && work;
    bool by_colour = BY_COLOUR && !keeps_fields, as_one = by_colour && DEPTH == 1 && parts == 1;
    u32 colours = by_colour ? shape.colours : 1;
    u32 first_local = !clusters ? 0 : BY_BONDS ? Chain::PHASES : 1;
    u32 end_local = first_local + (as_one ? sweeps > 0 : sweeps * colours);
    u32 stages = end_local + (totals != nullptr);

    for (u32 row = first_row; row < first_row + steps; ++row) {
        auto step = [&]() INLINED { return first_step + (afresh(row) - first_row); };
        auto own_totals = [&]() INLINED {
            return totals + u64(afresh(row)) * batch.chains * probes.totals();
        };
        auto run_stage = [&](u32 stage, u32 group, Share share, Gate gate) INLINED {
            // Read anew by each task, so that no registers hold it in between.
            const Chains chains{keys, rates, replicas, afresh(row), step(), {spins, held}};
            const Layout layout = chains.layout(layout_words, group);
            const Groups groups{spins, layout.pitch, afresh(shape.bundles)};
            auto own = [&](const u32* words) INLINED {
                return chains.table(words, group * groups.size());
            };
            u32 local = stage - first_local, sweep = local < colours ? 0 : local / colours;
            bool is_local = stage >= first_local && stage < end_local;
            // A colour's task gets ready while it waits, unless it awaits its chains from the
            // swaps.
            bool is_colour = by_colour && is_local;
            if (!is_colour || batch.swaps) gate.pass(), gate = {};

            if (CLUSTER_MOVE != NO_CLUSTERS && stage < first_local) {
                Chain chain(layout, chains, group, share);
                if (BY_BONDS) chain.move_clusters(stage, Table(own(edges)), spins, work, bonds);
                else chain.grow_clusters(own(rows), spins, powers, flips, work);
            } else if (is_local && keeps_fields) {
                Chain(layout, chains, group)
                    .sweep_keeping_fields(Table(own(neighbours)), spins, work, sweep,
                                          row == first_row && sweep == 0);
            } else if (is_local && !BY_COLOUR) {
                if (share.part == 0 && threadIdx.x == 0)
                    Chain(layout, chains, group)
                        .update_sites(own(rows), spins, sweep, 0, layout.sites);
            } else {
#if MANY_MODELS  // else even a copy of the pointers makes deep stacks spill
                const u32 *tables[] = {own(neighbours), own(edges)}, *neighbours = tables[0], *edges = tables[1];
#endif
#if ACROSS
                gate.pass();
                if (is_colour)
                    update_colours_across<LOCAL_RULE>(layout, Table(neighbours), groups, group, share,
                                                      chains, sweep, local - sweep * colours,
                                                      as_one ? sweeps * colours : 1);
                else
                    count_totals_across(layout, Table(edges), groups, group, share, probes,
                                        {own_totals(), batch.chains, probes.totals()});
#else
                groups.for_each_bundle(group, share, [&](const Bundle& bundle) INLINED {
                    if (is_colour)
                        update_colours<LOCAL_RULE>(layout, Table(neighbours), bundle, chains,
                                                   sweep, local - sweep * colours,
                                                   as_one ? sweeps * colours : 1, gate);
                    else
                        count_totals(layout, Table(edges), bundle, probes,
                                     {own_totals(), batch.chains, probes.totals()});
                });
#endif
            }
        };
        u32 together = parts == 1 ? stages : 1;
        for (u32 first = 0; first < stages; first += together) {
            team.share_early(tasks, [&](u32 task, Gate gate) INLINED {
                auto [group, share] = work_of(task);
                KEEP_ROLLED
                for (u32 stage = first; stage < first + together; ++stage, gate = {}) {
                    if (stage > first) __syncthreads();
                    run_stage(stage, group, share, gate);
                }
            });
            team.barrier();
        }
        if (totals && batch.swaps)
            team.phase(1, [&](u32) INLINED {
                replicas.swap(afresh(row), step(), keys, [&](u32 position) INLINED {
                    return energy_of(Layout(layout_words),
                                     own_totals() + u64(position) * probes.totals());
                });
            });
        if (totals && (batch.overlaps || trail))
            team.phase(tasks, [&](u32 task) INLINED {
                const Layout layout(layout_words);
                const Groups groups{spins, layout.pitch, afresh(shape.bundles)};
                auto pair = [&](u32 chain, u32 other) INLINED {
                    return replicas.position(afresh(row) + 1,
                                             other ? replicas.partner(chain) : chain);
                };
                auto total = [&](u32 chain) INLINED {
                    return replicas.differing(afresh(row) + 1, chain);
                };
                auto [group, share] = work_of(task);
#if ACROSS
                if (trail)
                    leave_trail_across(
                        groups, group, share,
                        [&](u32 position) { return replicas.chain_at(row + 1, position); },
                        {trail, batch.chains, layout.pitch / 32}, trail_step + (row - first_row));
                if (batch.overlaps)
                    count_overlaps_across(layout, groups, group, share, batch.chains, pair, total);
#else
                groups.for_each_bundle(group, share, [&](const Bundle& bundle) INLINED {
                    if (trail)
                        leave_trail(
                            groups, bundle, [&](u32 chain) INLINED { return pair(chain, 0); },
                            {trail, batch.chains, layout.pitch / 32},
                            trail_step + (afresh(row) - first_row));
                    if (batch.overlaps)
                        count_overlaps(layout, groups, bundle, batch.chains, pair, total);
                });
#endif
            });
    }
    team.disband();
}

// A phase of Swendsen-Wang with `parts` blocks to a chain. These need few registers, so that more
// threads hide the latency of the forest.
template <Chain::Phase STAGE>
INLINE void cluster_phase(const u32* layout_words, const u32* edges, u8* spins,
                          const Chains& chains, u32* forests, u8* bonds, u32 parts) {
    if (!BY_BONDS) return;
    const Layout layout(layout_words);
    Chain(layout, chains, blockIdx.x / parts, {blockIdx.x % parts, parts})
        .move_clusters(STAGE, Table(chains.table(edges, blockIdx.x / parts)), spins, forests, bonds);
}

KERNEL graph_open(const u32* layout, const u32* edges, u8* spins, const u32* keys, const u64* rates,
                  Batch batch, u64* log, u32 row, u64 step, u32* forests, u8* bonds, u32 parts) {
    Chains chains{keys, rates, {batch, nullptr, log}, row, step};
    cluster_phase<Chain::OPEN>(layout, edges, spins, chains, forests, bonds, parts);
}

KERNEL graph_join(const u32* layout, const u32* edges, u8* spins, const u32* keys, const u64* rates,
                  Batch batch, u64* log, u32 row, u64 step, u32* forests, u8* bonds, u32 parts) {
    Chains chains{keys, rates, {batch, nullptr, log}, row, step};
    cluster_phase<Chain::JOIN>(layout, edges, spins, chains, forests, bonds, parts);
}

KERNEL graph_flip(const u32* layout, const u32* edges, u8* spins, const u32* keys, const u64* rates,
                  Batch batch, u64* log, u32 row, u64 step, u32* forests, u8* bonds, u32 parts) {
    Chains chains{keys, rates, {batch, nullptr, log}, row, step};
    cluster_phase<Chain::FLIP>(layout, edges, spins, chains, forests, bonds, parts);
}

// A piece of a Wolff step, or of the pilot, with a block to a chain.
KERNEL graph_flip_piece(const u32* layout_words, const u32* rows, u8* spins, const u32* keys,
                        const u64* rates, Batch batch, u64* log, u32 row, u64 step, u32* work,
                        const u64* powers, u32* flips, u32 purpose, u32 rounds, u64 budget,
                        u64* all_progress) {
    if (CLUSTER_MOVE != WOLFF || (COMPLETE && threadIdx.x)) return;
    const Chains chains{keys, rates, {batch, nullptr, log}, row, step};
    const Layout layout = chains.layout(layout_words, blockIdx.x);
    rows = chains.table(rows, blockIdx.x);
    Chain chain(layout, chains, blockIdx.x);
    WolffProgress *kept = (WolffProgress*)all_progress + blockIdx.x, progress = *kept;
    if (!COMPLETE) __syncthreads();
    auto wolff = chain.grower(rows, spins, powers, work, chain.stream(purpose));
    resume(wolff, progress);
    flip_a_piece(wolff, chain.stream(purpose), rounds, progress, flips + chain.number, budget, [](u64) {});
    note(wolff, progress);
    if (threadIdx.x == 0) *kept = progress;
}

// A piece of a sweep of single-site updates, with a block to a chain.
KERNEL graph_sweep_piece(const u32* layout_words, const u32* rows, u8* spins, const u32* keys,
                         const u64* rates, Batch batch, u64* log, u32 row, u64 step,
                         i32* magnetizations, u32 sweep, u32 begin, u32 end, u8* held) {
    if (BY_COLOUR || threadIdx.x) return;
    const Chains chains{keys, rates, {batch, nullptr, log}, row, step, {spins, held}};
    const Layout layout = chains.layout(layout_words, blockIdx.x);
    rows = chains.table(rows, blockIdx.x);
    i32& total = magnetizations[blockIdx.x];
    total = Chain(layout, chains, blockIdx.x).update_sites(rows, spins, sweep, begin, end, total);
}

KERNEL graph_overlap(const u32* layout_words, u8* spins, u32 chains, u32 bundles, u32 parts,
                     const i64* partners, u64* differing) {
    const Layout layout(layout_words);
    const Groups groups{spins, layout.pitch, bundles};
    auto pair = [&](u32 chain, u32 other) INLINED { return other ? u32(partners[chain]) : chain; };
    auto total = [&](u32 chain) INLINED { return differing + chain; };
    groups.for_each_bundle(blockIdx.x / parts, {blockIdx.x % parts, parts},
                           [&](const Bundle& bundle) INLINED {
                               count_overlaps(layout, groups, bundle, chains, pair, total);
                           });
}
