// Colour sweeps of a dense graph, in which every site is a hub, by a block that has the chain to
// itself.
//
// They give the bits of sweep.cuh, but keep each site's coarse field and touch a row only when its
// site flips. A window of sites is drawn for at once, and again from after its first flip.

#include "general/sweep.cuh"

// Adds `factor` times the weight of each of a hub's edges to the field at its end.
INLINE void spread(const Table& table, u32 hub, u32 factor, u32* fields) {
    auto add = [&](u32 entry, u32) INLINED {
        u32 first = LANES == 1 ? Table::IRREGULAR : table.summaries[entry / CHUNK * 2],
            changes[LANES];
        Word change = load(table.coarse + entry) * factor;
        if (first == Table::IRREGULAR) {
            store(changes, change);
            KEEP_ROLLED
            for (u32 lane = 0; lane < LANES; ++lane) {
                u32 slot = table.ends[entry + lane];
                if (LANES > 1 || slot != GHOST) fields[slot] += changes[lane];
            }
        } else if (first != GHOST) {
            u32* at = fields + first + entry % CHUNK;
            store(at, load(at) + change);
        }
    };
    for_each_word(CHUNK * table.bounds[hub], CHUNK * table.bounds[hub + 1], {0, 1}, add);
}

PHASE void sum_fields(const Layout layout, const Table table, const u8* spins, u32* fields) {
    if (threadIdx.x == 0) fields[GHOST] = 0;
    for (u32 hub = threadIdx.x; hub < layout.sites; hub += blockDim.x) {
        Word field = splat(0);
        for_each_pull(
            table, SpinReader(spins), hub, {0, 1},
            [&](Word ups, Word weight, u32) INLINED { field += negate_where(ups ^ 1, weight); });
        fields[1 + hub] = sum_lanes(field);
    }
}

// The least value of the first `threads`, which are at most a warp. Every thread must call this,
// with a barrier between two calls.
INLINE u32 least_of_first(u32 threads, u32 value) {
#ifdef __CUDACC__
    __shared__ u32 least;
    if (threadIdx.x < threads) {
        // Values rise with the thread, but for those that are all ones.
        u32 offers = __ballot_sync(~0u >> (WARP - threads), value != ~0u);
        if (threadIdx.x == (offers ? lowest_bit(offers) : 0)) least = value;
    }
    __syncthreads();
    value = least;
#elif defined(THREADED_BLOCKS)
    __shared__ u32 values[32];
    if (threadIdx.x < threads) values[threadIdx.x] = value;
    __syncthreads();
    for (u32 thread = 0; thread < threads; ++thread) value = lesser(value, values[thread]);
#endif
    return value;
}

template <Rule RULE>
PHASE void sweep_dense(const Layout layout, const Table table, u8* spins, const Rate rate,
                       const Stream stream, u32* fields, const u8* held) {
    constexpr u32 MOST_THREADS = LANES == 1 ? 32 : 1, NO_FLIP = ~0u;
    u32 threads = lesser(blockDim.x, MOST_THREADS), window = threads * LANES,
        own = threadIdx.x * LANES;
    u32 slack = table.fine ? layout.sites : 0;
#ifdef THREADED_BLOCKS
    __shared__ u32 high_bits[(HIGHS_PER_DRAW + 1) * MOST_THREADS * LANES];
#else
    u32 high_bits[(HIGHS_PER_DRAW + 1) * MOST_THREADS * LANES] = {};
#endif
    for (u32 first = 0; first < layout.sites; first += HIGHS_PER_DRAW * window) {
        if (own < window) {
            Random<Word> random =
                stream.draw(count_from(first / HIGHS_PER_DRAW + own) * CHUNK, HIGH_DRAW);
            for (u32 k = 0; k < HIGHS_PER_DRAW; ++k) {
                Word high = pop_high(random);
                for (u32 lane = 0; lane < LANES; ++lane)
                    high_bits[HIGHS_PER_DRAW * (own + lane) + k] = lane_of(high, lane);
            }
        }
        __syncthreads();
        // Twice the first hub of a Word that flips, plus its new spin.
        auto first_flip = [&](u32 hub, u32 end) INLINED {
            u32 count = lanes_before(hub, end);
            Flags present = count_from(0) < count;
            Word old = load_bytes(spins + 1 + hub, count), reversed = field_flips_sign<RULE>(old);
            Word local_field = negate_where(reversed, load_where(present, fields + 1 + hub, splat(0)));
            Word success = bernoulli_lanes<RULE>(
                rate, local_field, slack, load(high_bits + (hub - first)), stream, 1 + hub,
                [&](u32 at) INLINED {
                    const u32* bounds = table.bounds + lesser(hub + at, end - 1);
                    i64 exact = table.field(spins, CHUNK * bounds[0], CHUNK * bounds[1], 1);
                    return lane_of(reversed, at) ? -exact : exact;
                });
            Word flips = present ? next_spin<RULE>(old, success) ^ old : splat(0);
            if (CLAMPED) flips &= ~load_bytes(held + 1 + hub, count);
            if (!any(flips)) return NO_FLIP;
            hub += first_nonzero_lane(flips);
            return 2 * hub + (spins[1 + hub] ^ 1);
        };
        for (u32 hub = first, end = lesser(first + HIGHS_PER_DRAW * window, layout.sites);
             hub < end;) {
            bool takes_part = own < window && hub + own < end;
            u32 flip = least_of_first(threads, takes_part ? first_flip(hub + own, end) : NO_FLIP);
            if (flip == NO_FLIP) hub += window;
            else {
                hub = flip / 2;
                if (threadIdx.x == 0) spins[1 + hub] = flip % 2;
                spread(table, hub++, flip % 2 ? 2 : -2, fields);
            }
            __syncthreads();
        }
    }
}
