// Searches for ground states. A stage of a search anneals CHAINS chains by Metropolis sweeps, keeps
// the best state of each, and then crosses those into one. gpu_ising/engines/annealing has the twin.
//
// Memory. A site has WIDTH bytes; bit k of byte `lane` is set if chain 16 k + lane is down. Sites
// are in order of colour, and within it of falling degree. A search runs in a slot of each array.
// Threads. A thread takes a Word of a site's bytes, and so eight chains a lane. A slot has a team
// of `blocks`.
// Draws. One at (step: 2^32 stage + sweep, substep: search, index: a byte) has 16 bits a chain.

#include "forest.cuh"
#include "philox.cuh"
#include "team.cuh"

constexpr u32 WIDTH = 16, DEPTH = 8, CHAINS = WIDTH * DEPTH, WORDS = WIDTH / LANES;

// A GPU thread has the loads for several edges under way at once.
#ifdef __CUDACC__
#define UNROLL_LOADS _Pragma("unroll 4")
#else
#define UNROLL_LOADS
#endif

// Each phase has `parts` tasks. If all couplings are small multiples of a quantum, `byte_run` of
// them can be summed in a byte.
struct Extent {
    u32 region, sites, entries, colours, parts, byte_run, quantum_low, quantum_high;
};

// A slot takes the steps from `made` to `stop`. The floats of its schedule follow.
struct Plan {
    Extent size;
    u32 number, depth, sweeps, made, stop;
};

// `entries` has an edge's far end and -2 J in its row's unit, or J in quanta. `rows` has a site's
// local field when all spins are up, and its unit in that of the exact `weights` and `fields`.
// `colours` has the first site of each, and the end of those that a whole block updates together.
struct Landscape {
    Extent size;
    const u32 *starts, *entries, *rows, *colours;
    const i64 *weights, *fields;

    INLINE u32 end_of(u32 entry) const { return entries[2 * u64(entry)]; }

    // The landscape in another region of the tables, of which this one is the first.
    INLINE Landscape in_region(const Extent& own) const {
        u64 site = u64(own.region) * size.sites, entry = u64(own.region) * size.entries, padded = site + own.region;
        return {own, starts + padded, entries + 2 * entry, rows + 2 * site, colours + 2 * padded, weights + entry, fields + site};
    }
};

#ifdef VECTOR_WORDS

// Sums of 64 bits, of the even lanes and of the odd.
struct Changes {
    typedef i64 Longs __attribute__((vector_size(4 * LANES)));
    Longs even{}, odd{};

    INLINE static Longs times(Longs low_halves, u32 factor) {
#ifdef __AVX512F__
        return (Longs)_mm512_mul_epi32((__m512i)low_halves, (__m512i)splat(factor));
#else
        return (Longs)_mm256_mul_epi32((__m256i)low_halves, (__m256i)splat(factor));
#endif
    }
    INLINE void add(Word change, u32 unit) {
        typedef u64 Unsigned __attribute__((vector_size(4 * LANES)));
        even += times((Longs)change, unit), odd += times((Longs)((Unsigned)change >> 32), unit);
    }
    INLINE i64 of(u32 lane) const { return (lane % 2 ? odd : even)[lane / 2]; }
};

#else

struct Changes {
    i64 sum = 0;

    INLINE void add(Word change, u32 unit) { sum += i64(i32(change)) * i32(unit); }
    INLINE i64 of(u32) const { return sum; }
};

#endif

// For each of a lane's chains, a sum from -127 to 127 of the weights of neighbours that are down.
struct ByteSums {
    static constexpr u32 ONES = 0x01010101;

    Word low = splat(128 * ONES), high = low;

#ifdef MASKED_BYTES
    // Each quarter of a vector has one bit of every lane.
    INLINE void add(const u8* spins, u32 weight) {
        Word down = (Word)_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i*)spins)) >> count_from(0) / 4;
        low += (down & ONES) * weight, high += (down >> 4 & ONES) * weight;
    }
    INLINE Word of(u32 k) const {
        Word quarter = (Word)_mm512_permutex2var_epi32((__m512i)low, (__m512i)(count_from(0) / 4 + 4 * k), (__m512i)high);
        return (quarter >> count_from(0) % 4 * 8 & 0xff) - 128;
    }
#else
    INLINE void add(const u8* spins, u32 weight) {
        Word down = load_bytes(spins);
        low += ((down & 15) * 0x204081 & ONES) * weight, high += ((down >> 4) * 0x204081 & ONES) * weight;
    }
    INLINE Word of(u32 k) const { return ((k < 4 ? low : high) >> k % 4 * 8 & 0xff) - 128; }
#endif
};

INLINE bool is_alone(const Landscape& model) { return model.size.parts == 1 && blockDim.x == 1; }

INLINE void add_shared(const Landscape& model, i64* total, i64 value) {
    if (is_alone(model)) *total += value;
    else if (value) atomicAdd((u64*)total, u64(value));
}

template <class Visit> INLINE void for_each_site(u32 sites, Share share, Visit visit) {
    auto [first, last] = Slice(0, afresh(sites), share);
    for (u32 site = first + afresh(threadIdx.x); site < last; site += blockDim.x) visit(site);
}

template <class Visit> INLINE void at_each_site(const Landscape& model, Team& team, Visit visit) {
    u32 parts = model.size.parts;
    team.phase(parts, [&](u32 part) INLINED { for_each_site(model.size.sites, {part, parts}, visit); });
}

// The chains of one search. `energies` has half of each one's H, less that of all spins up, and
// then the lowest of those so far. `improved` marks the chains whose spins are their best, and
// have yet to be copied to `best`.
struct Chains {
    u8 *spins, *best, *improved;
    i64* energies;
};

// One thread's part in a sweep.
struct Sweeper {
    Landscape model;
    Chains chains;
    Stream stream;
    float rate;
    u32 lane;
    Word improved = load_bytes(chains.improved + lane);
    Changes changes[DEPTH] = {};

    INLINE void add_edges(Word (&fields)[DEPTH], u32 first, u32 last, u32 stride) const {
        const u8* spins = pin_address(chains.spins + lane);
        if (model.size.byte_run) {
            for (u32 entry = first; entry < last;) {
                ByteSums sums;
                UNROLL_LOADS
                for (u32 stop = lesser(last, entry + model.size.byte_run * stride); entry < stop; entry += stride) {
                    auto [end, weight] = load_pair(model.entries, entry);
                    sums.add(strided(spins, end, WIDTH), weight);
                }
                UNROLL
                for (u32 k = 0; k < DEPTH; ++k) fields[k] += sums.of(k);
            }
            return;
        }
        UNROLL_LOADS
        for (u32 entry = first; entry < last; entry += stride) {
            auto [end, weight] = load_pair(model.entries, entry);
            Word down = load_bytes(strided(spins, end, WIDTH));
            UNROLL
            for (u32 k = 0; k < DEPTH; ++k) fields[k] = (down & 1 << k) != 0 ? fields[k] + weight : fields[k];
        }
    }

    // What a site's update reads besides its edges. It is loaded first, while those are under way.
    struct Own {
        u64 at;
        Pair row;
        Word down, best;
    };

    INLINE Own own(u32 site) const {
        u64 at = u64(site) * WIDTH + lane;
        Word best = any(improved) ? load_bytes(chains.best + at) : splat(0);
        return {at, load_pair(model.rows, site), load_bytes(chains.spins + at), best};
    }

    // On a GPU, brings an entry that is soon wanted into the nearest cache. The value is of no use,
    // but `decide` takes it, or the load would be dropped.
    INLINE u32 fetch_early(u32 entry) const {
#ifdef __CUDACC__
        return model.end_of(lesser(entry, model.size.entries - 1));
#else
        return 0;
#endif
    }

    // A spin flips if its cost times the rate is below -log2 of a uniform number. That logarithm is
    // the float's own bits, which are linear between powers of 2 and the same on every device.
    // The first sweep has no rate, and flips half of the spins.
    INLINE void decide(const Own& site, const Word (&fields)[DEPTH], u32 fetched) {
        auto [all_up, unit] = site.row;
        Word flips = splat(fetched >> 31);
        if (any(improved)) store_bytes(chains.best + site.at, blend(improved, site.down, site.best));
        Random<Word> random = stream.draw(count_from(site.at));
        u32 log_of_one = same_bits<u32>(rate ? 0x1p16f : 0x1p15f);
        u32 factor = model.size.byte_run ? -2 * i32(shift_across(model.size.quantum_low, model.size.quantum_high, highest_bit(unit))) : 1;
        float own_rate = rate * to_real(unit);
        UNROLL
        for (u32 k = 0; k < DEPTH; ++k) {
            Word uniform = (k < 4 ? random.word[k % 4] & 0xffff : random.word[k % 4] >> 16) | 1;
            Word field = fields[k] * factor + all_up, cost = (site.down & 1 << k) != 0 ? -field : field;
            Flags flip = to_real(cost) * own_rate < to_real(log_of_one - same_bits<Word>(to_real(uniform)));
            flips = flip ? flips | 1 << k : flips;
            changes[k].add(flip ? cost : splat(0), unit);
        }
        store_bytes(chains.spins + site.at, site.down ^ flips);
    }

    // Updates every `stride`th site from `site` on.
    INLINE void update(u32 site, u32 end, u32 stride) {
        if (site >= end) return;
        for (u32 first = model.starts[site], last = model.starts[site + 1]; site < end; site += stride) {
            u32 next = lesser(site + stride, end - 1), next_first = model.starts[next], next_last = model.starts[next + 1];
            Own loaded = own(site);
            u32 fetched = fetch_early(first + stride * (last - first) + 4 * lane);
            Word fields[DEPTH] = {};
            add_edges(fields, first, last, 1);
            decide(loaded, fields, fetched);
            first = next_first, last = next_last;
        }
    }

#ifdef THREADED_BLOCKS
    // Each of the block's crews sums some of the edges. `sums` is zero before and after.
    INLINE void update_together(u32 site, u32 crew, u32 crews, u32* sums) {
        Own loaded = crew == 0 ? own(site) : Own{};
        u32 last = model.starts[site + 1], fetched = fetch_early(last + 4 * threadIdx.x);
        Word fields[DEPTH] = {};
        if (crew < crews) {
            add_edges(fields, model.starts[site] + crew, last, crews);
            UNROLL
            for (u32 k = 0; k < DEPTH; ++k) block_add(sums + k * WIDTH + lane, fields[k] + (fetched >> 31));
        }
        __syncthreads();
        if (crew == 0) {
            UNROLL
            for (u32 k = 0; k < DEPTH; ++k) fields[k] = sums[k * WIDTH + lane], sums[k * WIDTH + lane] = 0;
            decide(loaded, fields, 0);
        }
        __syncthreads();
    }
#endif

    INLINE void hand_in() const {
        UNROLL
        for (u32 k = 0; k < DEPTH; ++k)
            for (u32 own = 0; own < LANES; ++own)
                add_shared(model, chains.energies + k * WIDTH + afresh(lane) + own, changes[k].of(own));
    }
};

// Updates this block's share of some colours. The threads that take one site form a crew.
PHASE void sweep(const Landscape& model, Chains chains, Stream stream, float rate, u32 first_colour,
                 u32 last_colour, Share share) {
    const Crew block;
    u32 width = lesser(block.size, WORDS), crews = block.size / width;
#ifdef THREADED_BLOCKS
    __shared__ u32 sums[CHAINS];
    for (u32 chain = block.rank; chain < CHAINS; chain += block.size) sums[chain] = 0;
    __syncthreads();
#endif
    for (u32 first_word = 0; first_word < WORDS; first_word += width) {
        u32 word = first_word + block.rank % width, crew = word < WORDS ? block.rank / width : crews;
        Sweeper sweeper{model, chains, stream, rate, word % WORDS * LANES};
        for (u32 colour = first_colour; colour < last_colour; ++colour) {
            u32 begin = model.colours[2 * colour], end = model.colours[2 * colour + 2];
#ifdef THREADED_BLOCKS
            u32 hubs = model.colours[2 * colour + 1];
            for (u32 site = begin + share.part; site < hubs; site += share.parts)
                sweeper.update_together(site, crew, crews, sums);
            begin = hubs;
#endif
            auto [first, last] = Slice(begin, end, share);
            if (crew < crews) sweeper.update(first + crew, last, crews);
            __syncthreads();
        }
        sweeper.hand_in();
    }
}

// Marks the chains that are at their lowest.
INLINE void judge(Chains chains, bool is_first) {
    for (u32 lane = afresh(threadIdx.x); lane < WIDTH; lane += blockDim.x) {
        u32 improved = 0;
        for (u32 k = 0; k < DEPTH; ++k) {
            i64* energy = chains.energies + k * WIDTH + lane;
            bool is_lowest = is_first || energy[0] <= energy[CHAINS];
            energy[CHAINS] = is_lowest ? energy[0] : energy[CHAINS];
            improved |= u32(is_lowest) << k;
        }
        chains.improved[lane] = improved;
    }
}

// Lists the chains from the lowest up.
INLINE void rank(const i64* lowest, u8* order) {
    for (u32 chain = threadIdx.x; chain < CHAINS; chain += blockDim.x) {
        u32 before = 0;
        KEEP_ROLLED
        for (u32 other = 0; other < CHAINS; ++other) before += lowest[other] < lowest[chain] + (other < chain);
        order[before] = chain;
    }
}

// Improves a state, a byte a site, with the parts of another. A domain is a connected set of sites
// on all of which the two differ, or agree. Domains of one kind do not touch, so each is reversed
// or not by its own gain. While that goes on, bit 1 of a site's byte is set if the two differ.
struct Crossing {
    const Landscape& model;
    u8* state;
    u32* forest;
    i64* costs;

    INLINE void join(Share share) const {
        Unions unions(forest, share);
        for_each_site(model.size.sites, share, [&](u32 site) INLINED {
            u32 kind = state[site] & 2, last = model.starts[site + 1];
            for (u32 entry = model.starts[site], end; entry < last && (end = model.end_of(entry)) < site; ++entry)
                unions.add_one(site, (state[end] & 2) == kind ? end : site);
        });
        unions.finish();
    }

    // Half of what it costs to reverse each domain of a kind, at its least site.
    INLINE void weigh(u32 kind, Share share) const {
        u32 domain = 0;
        i64 cost = 0;
        for_each_site(model.size.sites, share, [&](u32 site) INLINED {
            if ((state[site] & 2) != kind) return;
            i64 field = model.fields[site];
            for (u32 entry = model.starts[site], last = model.starts[site + 1]; entry < last; ++entry) {
                i64 other = state[model.end_of(entry)] ^ kind;
                field += model.weights[entry] * ((other >> 1) - (other >> 1 & other) * 2);
            }
            if (u32 root = point_at_root(forest, site); root != domain)
                add_shared(model, costs + domain, cost), domain = root, cost = 0;
            cost += state[site] & 1 ? -field : field;
        });
        add_shared(model, costs + domain, cost);
    }

    // `other(site)` is 1 where the other state is down. Ties go to it, which gives later ones a chance.
    template <class Other> INLINE void take_from(Team& team, Other other) const {
        u32 parts = model.size.parts;
        at_each_site(model, team, [&](u32 site) INLINED {
            state[site] |= (state[site] ^ other(site)) << 1, forest[site] = site, costs[site] = 0;
        });
        team.phase(parts, [&](u32 part) INLINED { join({part, parts}); });
        KEEP_ROLLED
        for (u32 kind = 2; kind <= 2; kind -= 2) {
            team.phase(parts, [&](u32 part) INLINED { weigh(kind, {part, parts}); });
            at_each_site(model, team, [&](u32 site) INLINED {
                u32 bits = state[site], flip = ((bits & 2) == kind) & (costs[forest[site]] < i64(kind / 2));
                state[site] = (bits ^ flip) & (kind | 1);
            });
        }
    }
};

// A stage's steps are its sweeps, one that picks the lowest chain, and crossings with the next
// lowest. A region of the tables, and a slot, have room for so many sites and entries.
KERNEL anneal(u32 sites, u32 length, const u32* starts, const u32* entries, const u32* rows, const u32* colours,
              const i64* weights, const i64* fields, u32 blocks, const u32* plans, u32 levels, u32 key0,
              u32 key1, u8* spins, u8* best, u8* marks, i64* energies, u8* states, u32* forests, i64* costs,
              u64* counters) {
    const Landscape tables{{0, sites, length}, starts, entries, rows, colours, weights, fields};
    Team team(counters, blocks);
    // Worked out where they are used, since the sweeps have no registers to spare.
    auto plan = [&]() INLINED {
        return (const Plan*)(plans + afresh(team.number) * (sizeof(Plan) / sizeof(u32) + levels + 1));
    };
    auto own_chains = [&]() INLINED {
        u64 slot = afresh(team.number), first = slot * sites * WIDTH;
        return Chains{spins + first, best + first, marks + slot * (WIDTH + CHAINS), energies + slot * 2 * CHAINS};
    };

    u32 step = plan()->made;
    if (step == 0 && plan()->stop) {
        const Chains chains = own_chains();
        at_each_site(tables.in_region(plan()->size), team, [&](u32 site) INLINED {
            for (u32 lane = 0; lane < WIDTH; ++lane) chains.spins[u64(site) * WIDTH + lane] = 0;
        });
        team.phase(1, [&](u32) INLINED {
            for (u32 chain = threadIdx.x; chain < CHAINS; chain += blockDim.x) chains.energies[chain] = 0;
        });
    }
    for (; step < lesser(plan()->stop, plan()->sweeps); ++step) {
        // A lone block takes all colours in one phase, and keeps its sums meanwhile.
        for (u32 colour = 0; colour < (plan()->size.parts == 1 ? 1 : plan()->size.colours); ++colour)
            team.phase(plan()->size.parts, [&](u32 part) INLINED {
                const Plan* own = plan();
                u32 level = step + 2 < own->sweeps ? u64(step) * levels / own->sweeps : levels, parts = own->size.parts;
                float rate = step ? same_bits<float>(((const u32*)(own + 1))[level]) : 0;
                Stream stream{key0, key1, u64(own->depth) << 32 | step, PURPOSE_ANNEALING, own->number};
                sweep(tables.in_region(own->size), own_chains(), stream, rate, colour,
                      parts == 1 ? own->size.colours : colour + 1, {part, parts});
            });
        team.phase(1, [&](u32) INLINED { judge(own_chains(), step == 0); });
    }

    const Landscape model = tables.in_region(plan()->size);
    const Chains chains = own_chains();
    const u64 first = u64(afresh(team.number)) * sites;
    const Crossing crossing{model, states + first, forests + first, costs + first};
    u8* order = chains.improved + WIDTH;
    auto best_of = [&](u32 place, u32 site) INLINED -> u32 {
        return chains.best[u64(site) * WIDTH + order[place] % WIDTH] >> order[place] / WIDTH & 1;
    };
    for (u32 sweeps = plan()->sweeps, stop = plan()->stop; step < stop; ++step) {
        if (step > sweeps) {
            crossing.take_from(team, [&](u32 site) INLINED { return best_of(step - sweeps, site); });
            continue;
        }
        team.phase(1, [&](u32) INLINED { rank(chains.energies + CHAINS, order); });
        at_each_site(model, team, [&](u32 site) INLINED {
            for (u32 lane = 0; lane < WIDTH; lane += LANES) {
                u8 *own = chains.best + u64(site) * WIDTH + lane, *last = chains.spins + u64(site) * WIDTH + lane;
                store_bytes(own, blend(load_bytes(chains.improved + lane), load_bytes(last), load_bytes(own)));
            }
            crossing.state[site] = best_of(0, site);
        });
    }
    team.disband();
}

// Improves `state` with the parts of `other`.
KERNEL cross(u32 sites, u32 length, const u32* starts, const u32* entries, const u32* rows, const u32* colours,
             const i64* weights, const i64* fields, u32 blocks, const u32* extent, u8* state, const u8* other,
             u32* forest, i64* costs, u64* counters) {
    const Landscape tables{{0, sites, length}, starts, entries, rows, colours, weights, fields};
    const Landscape model = tables.in_region(*(const Extent*)extent);
    Team team(counters, blocks);
    Crossing{model, state, forest, costs}.take_from(team, [&](u32 site) INLINED -> u32 { return other[site]; });
    team.disband();
}
