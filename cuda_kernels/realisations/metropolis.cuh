// Metropolis sweeps. A Philox call serves a site's four replicas, and all realisations share it.
// A flip costs twice (load - 2 unsatisfied), and is made if the level reaches half that. One site
// in eight is passed over, since a fixed order is not ergodic otherwise.

#include "realisations/rung.cuh"

#if DIGITS == 0

// With all sizes 1, the random number says how many couplings must be unsatisfied.
struct Acceptance {
    static constexpr int WIDTH = digits_of(GROUP + 1);
    u32 needed[LANES];

    INLINE void draw(const Rung& rung, Word random) {
        Word count = splat((GROUP + 1) / 2);
        UNROLL
        for (int level = GROUP; level > 0; level -= 2) count -= ((random >> 1) - rung.own[BOUNDS + level - 1]) >> 31;
        store(needed, count | ((random & 7) - 1) >> (32 - WIDTH));
    }

    INLINE Word flips(const Rung& rung, u32 site, u32 replica, u32 lane) const {
        Word broken[WIDTH], enough = splat(~0u);
        rung.add_unsatisfied<true>(broken, site, replica, rung.spin(site, replica));
        UNROLL
        for (int digit = 0; digit < WIDTH; ++digit)
            enough = at_least(broken[digit], shared_digit(needed[lane], digit), enough);
        return enough;
    }
};

#else

struct Acceptance {
    Levels<LOAD_DIGITS> levels;
    u32 tried[LANES];

    INLINE void draw(const Rung& rung, Word random) {
        levels.draw(rung, random);
        store(tried, (random & 7) != 0 ? splat(~0u) : splat(0));
    }

    // The total is half of level + 2 unsatisfied.
    INLINE Word flips(const Rung& rung, u32 site, u32 replica, u32 lane) const {
        Word total[LOAD_DIGITS + 1], own = rung.spin(site, replica);
        for_digits<LOAD_DIGITS + 1>([&](int digit) INLINED { total[digit] = levels.digit(lane, digit + 1); });
        rung.for_each_row(site, [&](u32 row) INLINED { rung.add_unsatisfied<false, FIELD_DIGITS>(total, row, replica, own); });
        Word enough = levels.digit(lane, 0) | ~rung.of_site(site, LOAD);
        for_digits<LOAD_DIGITS - 1>([&](int digit) INLINED {
            enough = at_least(total[digit], rung.of_site(site, LOAD + digit + 1), enough);
        });
        return (enough | total[LOAD_DIGITS - 1] | total[LOAD_DIGITS]) & rung.present(site) & tried[lane];
    }
};

#endif

// A site's replicas share the loads of its couplings. Where those would not fit in registers, a GPU
// gives each replica a thread, and the four threads share them.
constexpr u32 SITE_THREADS = BUNDLE == 1 && DIGITS > 2 ? REPLICAS : 1, OWN_REPLICAS = REPLICAS / SITE_THREADS;

INLINE void sweep(const Rung& rung, u32 substep) {
    Stream stream = rung.stream(PURPOSE_GLAUBER, substep);
    const u32* starts = rung.tables + rung.plan.colour_starts;
    for (u32 colour = 0; colour < rung.plan.colours; ++colour) {
        u32 end = starts[colour + 1];
        for (u32 item = starts[colour] * SITE_THREADS + threadIdx.x * LANES; item < end * SITE_THREADS; item += blockDim.x * LANES) {
            u32 first = item / SITE_THREADS, own = item % SITE_THREADS;
            Random<Word> random = stream.draw(count_from(first));
            UNROLL
            for (u32 other = 1; other < SITE_THREADS; ++other)
                if (other == own) random.word[0] = random.word[other];
            Acceptance acceptance[OWN_REPLICAS];
            UNROLL
            for (u32 k = 0; k < OWN_REPLICAS; ++k) acceptance[k].draw(rung, random.word[k]);
            u32 lanes = lesser(LANES, end - first);
            KEEP_ROLLED
            for (u32 lane = 0; lane < lanes; ++lane) {
                Word spins[OWN_REPLICAS];
                u32 site = first + lane;
                UNROLL
                for (u32 k = 0; k < OWN_REPLICAS; ++k)
                    spins[k] = rung.spin(site, own + k) ^ acceptance[k].flips(rung, site, own + k, lane);
                UNROLL
                for (u32 k = 0; k < OWN_REPLICAS; ++k) store(rung.spin_at(site, own + k), spins[k]);
            }
        }
        __syncthreads();
    }
}
