// What a block works on: four replicas at one temperature, of a bundle of 32 BUNDLE realisations.
//
// Each bit of a word is a realisation. Sites are numbered by colour, and the last is a ghost that
// stays down, to which fields are couplings. A site has a row of GROUP neighbours, and with
// MORE_ROWS further ones. A coupling is a sign and a size of DIGITS binary digits; with none, all
// sizes are 1. The lowest FIELD_DIGITS are zero except in fields, which are then last in their rows.
// Numbers of one realisation each lie in slots, as [quantity][bit][word].
// gpu_ising/engines/realisations/ builds the tables, and has the twin.

#include "realisations/arithmetic.cuh"
#include "variates.cuh"

constexpr u32 REPLICAS = 4, PAIRS = 6, SLOTS = 32 * BUNDLE;
constexpr int SIZE_DIGITS = DIGITS ? DIGITS : 1;
// The planes of a coupling, and of a site. A site's load is the sum of its couplings' sizes.
constexpr u32 NEGATIVE = 0, LINKED = 1, SIZE = 2, COUPLING_PLANES = DIGITS ? 2 + DIGITS : 1;
constexpr u32 PRESENT = 0, LOAD = 1, SITE_PLANES = 1 + LOAD_DIGITS;

// Lengths, and where each table begins.
struct Plan {
    u32 sites;
    u32 rows;
    u32 counted_rows;
    u32 colours;
    u32 rungs;
    u32 hot_end;
    u32 first_clustered;
    u32 has_field;
    u32 cells;
    u32 cell_shift;
    u32 scratch;
    u32 colour_starts;
    u32 edges;
    u32 owners;
    u32 more_rows;
    u32 in_order;
    u32 axis_starts;
    u32 segments;
    u32 waves;
    u32 of_rungs;
};

// What each rung has in the tables: a key, two doubles, and the bounds of the levels.
constexpr u32 KEY = 0, LEVEL_SCALE = 2, GAP = 4, BOUNDS = 6, RUNG_WORDS = 22;

INLINE double double_at(const u32* at) { return same_bits<double>(u64(at[1]) << 32 | at[0]); }

#ifdef VECTOR_WORDS
INLINE Word peek_word(const u32* at) { return load(at); }
INLINE void poke_word(u32* at, Word word) { store(at, word); }
INLINE void or_word(u32* at, Word word) { store(at, load(at) | word); }
#else
INLINE Word peek_word(const u32* at) { return block_peek(at); }
INLINE void poke_word(u32* at, Word word) { block_poke(at, word); }
INLINE void or_word(u32* at, Word word) { block_or(at, word); }
#endif

// Planes are laid out as [run][plane][row in the run][word], so a row's lie at fixed distances.
// A warp reads a run of rows at once, and a host thread reads through one row.
constexpr u32 RUN = BUNDLE == 1 ? 32 : 1;

INLINE u64 plane_words(u32 rows, u32 planes) { return u64((rows + RUN - 1) / RUN) * planes * RUN * BUNDLE; }
INLINE Word plane_of(const u32* all, u32 row, u32 planes, u32 plane) {
    return load(all + (u64(row / RUN) * planes * RUN + row % RUN) * BUNDLE + plane * RUN * BUNDLE);
}

// The pairs 01, 23, 02, 13, 03, 12: each two in a row take all four replicas.
INLINE u32 first_of(u32 pair) { return 0x101020 >> 4 * pair & 3; }
INLINE u32 second_of(u32 pair) { return first_of(pair) ^ (1 + pair / 2); }

// On a GPU, one load takes all four.
struct alignas(BUNDLE == 1 ? 16 : 4) SiteSpins {
    u32 of[REPLICAS][BUNDLE];
};

struct Rung {
    const Plan& plan;
    const u32 *tables, *own, *couplings, *site_planes;
    u32 *spins, *scratch;
    u64 step;

    INLINE Stream stream(u32 purpose, u32 substep) const {
        return {own[KEY], own[KEY + 1], step, purpose, substep};
    }

    INLINE u32* spin_at(u32 site, u32 replica) const { return ((SiteSpins*)spins)[site].of[replica]; }
    INLINE Word spin(u32 site, u32 replica) const { return load(spin_at(site, replica)); }
    INLINE void flip(u32 site, u32 replica, Word where) const {
        store(spin_at(site, replica), spin(site, replica) ^ where);
    }
    INLINE Word differs(u32 site, u32 pair) const {
        return spin(site, first_of(pair)) ^ spin(site, second_of(pair));
    }

    INLINE u32 neighbour(u32 row, u32 k) const { return tables[k * plan.rows + row]; }
    INLINE u32 owner(u32 row) const { return MORE_ROWS ? tables[plan.owners + row] : row; }

    INLINE Word coupling(u32 row, u32 k, u32 plane) const {
        return plane_of(couplings, row, COUPLING_PLANES * GROUP, plane * GROUP + k);
    }
    INLINE Word of_site(u32 site, u32 plane) const { return plane_of(site_planes, site, SITE_PLANES, plane); }
    INLINE Word present(u32 site) const { return DIGITS ? of_site(site, PRESENT) : splat(~0u); }
    INLINE Word linked(u32 row, u32 k) const { return DIGITS ? coupling(row, k, LINKED) : splat(~0u); }
    INLINE Word size(u32 row, u32 k, int digit) const {
        return DIGITS ? coupling(row, k, SIZE + digit) : splat(~0u);
    }

    INLINE Word unsatisfied(u32 row, u32 k, u32 replica, Word own_spin) const {
        return parity(own_spin, spin(neighbour(row, k), replica), coupling(row, k, NEGATIVE));
    }

    template <class Visit> INLINE void for_each_row(u32 site, Visit visit) const {
        visit(site);
        if (!MORE_ROWS) return;
        const u32* more = tables + plan.more_rows + site;
        for (u32 row = more[0]; row < more[1]; ++row) visit(row);
    }

    // Adds the sizes of a row's unsatisfied couplings.
    template <bool FRESH = false, int LONE = 0, int WIDTH>
    INLINE void add_unsatisfied(Word (&total)[WIDTH], u32 row, u32 replica, Word own_spin) const {
        Word broken[GROUP];
        UNROLL
        for (u32 k = 0; k < GROUP; ++k) broken[k] = unsatisfied(row, k, replica, own_spin);
        add_terms<GROUP, SIZE_DIGITS, FRESH, LONE>(total, [&](int k, int digit) INLINED {
            return broken[k] & size(row, k, digit);
        });
    }
};

// A level is a whole number that reaches k with the Boltzmann probability of breaking a coupling
// of size k. It has at most LEVEL_DIGITS digits. Few levels are told by their bounds.
template <int LEVEL_DIGITS> struct Levels {
    static constexpr u64 HIGHEST = (1ull << LEVEL_DIGITS) - 1;
    u32 low[LANES], high[LANES];

    INLINE void draw(const Rung& rung, Word random) {
        Word uniform = random >> 1, level = splat(0);
        if constexpr (LEVEL_DIGITS <= 4) {
            UNROLL
            for (u32 k = 0; k < HIGHEST; ++k) level += (uniform - rung.own[BOUNDS + k]) >> 31;
        } else {
            Doubles variate = -portable_log((as_doubles(widened(uniform)) + 0.5) * 0x1p-31);
            Longs whole = rounded_down(lower(variate * double_at(rung.own + LEVEL_SCALE), Doubles{} + double(HIGHEST)));
            level = (Word)i32_of(whole);
            store(high, (Word)i32_of(whole >> 32));
        }
        store(low, level);
    }

    INLINE Word digit(u32 lane, int digit) const {
        return digit >= LEVEL_DIGITS ? splat(0) : shared_digit((digit < 32 ? low : high)[lane], digit % 32);
    }
};
