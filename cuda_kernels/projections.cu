// Sums over a trail of spins: for an order parameter of any pattern, and for the Fourier modes and
// the edges of an overlap.
//
// The steps of a stretch are the lanes of a Word, or neighbouring threads. Slots of one word that
// are summed alike form a term, and are counted together.

#include "lanes.cuh"
#include "trail.cuh"

// The lower halves of the weights of so many terms sum to less than 2^32.
constexpr u32 RUN = 1 << 11;

// For engines that leave no trail themselves. Spins are [chain][site], of +1 and -1.
KERNEL mark(const i8* spins, u32 sites, u32 chains, u32 step, u32 parts, u32* trail) {
    u32 chain = blockIdx.x / parts, words = (sites + 31) / 32;
    const i8* own = spins + u64(chain) * sites;
    u32* marked = TrailOf<u32>{trail, chains, words}.first_word(step, chain);
    Slice slice(0, words, {blockIdx.x % parts, parts});
    for (u32 word = slice.first + threadIdx.x; word < slice.last; word += blockDim.x) {
        u32 up = 0;
        for (u32 bit = 0; bit < lesser(32u, sites - 32 * word); ++bit)
            up |= u32(own[32 * word + bit] > 0) << bit;
        marked[u64(word) * STRETCH] = up;
    }
}

// Slots that have the same weights in two rows.
struct alignas(16) SlotTerm {
    u32 word, mask;
    i32 weights[2];
};

// Edges from slots of a word to those `shift` bits higher, round the other word. Each is there
// `times` times.
struct alignas(16) EdgeTerm {
    u32 word, mask, other;
    u32 shift : 5, times : 27;
};

// A sum of signed weights for each lane, in two Words.
struct SplitSum {
    Word wrapped = splat(0), high = splat(0);

    INLINE void add(Word count, i32 weight) {
        wrapped += count * u32(weight), high += count * u32(weight >> 16);
    }
    INLINE u64 total(u32 lane) const {
        u32 upper = lane_of(high, lane);
        return (u64(i64(i32(upper))) << 16) + (lane_of(wrapped, lane) - (upper << 16));
    }
};

struct Counts {
    u32 chains;
    u32 words;
    u32 pairs;
    u32 rows;
    u32 steps;
    u32 parts;  // blocks that share a pair's stretch
};

// A pair of chains marks the slots at which they differ; a chain that is paired with itself, those
// that are up. `terms` are those of each two rows and then the edges', each beginning at its
// `starts`. Sums are [row][pair][step], in two's complement: of the weights of the marked slots,
// and in one row more, of the edges with one marked end.
KERNEL project(const u32* trail, Counts counts, const u32* pairs, const u32* terms,
               const u32* starts, u64* sums) {
    u32 task = blockIdx.x / counts.parts, pair = task % counts.pairs;
    u32 begin = task / counts.pairs * STRETCH, end = lesser(begin + STRETCH, counts.steps);
    Share share{blockIdx.x % counts.parts, counts.parts};
    // So many threads take the steps of a term, and each such crew takes terms of its own.
    u32 across = lesser<u32>((end - begin - 1) / LANES + 1, blockDim.x);
    u32 rank = threadIdx.x / across, crews = blockDim.x / across;
    if (rank >= crews) return;

    const TrailOf<const u32> spins{trail, counts.chains, counts.words};
    for (u32 step = begin + threadIdx.x % across * LANES; step < end; step += across * LANES) {
        const u32* own = spins.first_word(step, pairs[2 * pair]);
        const u32* other = spins.first_word(step, pairs[2 * pair + 1]);
        u32 paired = own == other ? 0 : ~0u;
        auto marked = [&](u64 word) INLINED {
            return load(own + word * STRETCH) ^ (load(other + word * STRETCH) & paired);
        };
        auto add = [&](u32 row, auto total) INLINED {
            u64* at = sums + (u64(row) * counts.pairs + pair) * counts.steps + step;
            u32 lanes = lanes_before(step, end);
            if (crews * share.parts == 1 && lanes == LANES)
                for (u32 lane = 0; lane < LANES; ++lane) at[lane] += total(lane);
            else
                for (u32 lane = 0; lane < lanes; ++lane) atomicAdd(at + lane, total(lane));
        };

        const u32* start = starts;
        for (u32 row = 0; row < counts.rows; row += 2, ++start) {
            auto [first, last] = Slice(start[0], start[1], share);
            for (u32 from = first + rank; from < last; from += RUN * crews) {
                SplitSum totals[2];
                for (u32 at = from, to = lesser(last, from + RUN * crews); at < to; at += crews) {
                    const SlotTerm term = ((const SlotTerm*)terms)[at];
                    Word count = count_bits(marked(term.word) & term.mask);
                    totals[0].add(count, term.weights[0]), totals[1].add(count, term.weights[1]);
                }
                add(row, [&](u32 lane) INLINED { return totals[0].total(lane); });
                if (row + 1 < counts.rows)
                    add(row + 1, [&](u32 lane) INLINED { return totals[1].total(lane); });
            }
        }

        auto [first, last] = Slice(start[0], start[1], share);
        Word broken = splat(0);
        for (u32 at = first + rank; at < last; at += crews) {
            const EdgeTerm term = ((const EdgeTerm*)terms)[at];
            Word ends = marked(term.other);
            Word differ = marked(term.word) ^ shift_across(ends, ends, term.shift);
            broken += count_bits(differ & term.mask) * u32(term.times);
        }
        if (first + rank < last)
            add(counts.rows, [&](u32 lane) INLINED { return u64(lane_of(broken, lane)); });
    }
}
