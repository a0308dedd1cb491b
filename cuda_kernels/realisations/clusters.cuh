// Cluster moves of all realisations at once. The clusters that hold one of some random seeds are
// flooded through their open bonds, until nothing grows, and flipped. Neither the bonds nor the
// seeds' law changes with the flip, so it is its own inverse; and the flood's order decides no bit.
//
// PAIRED: Houdayer's clusters, in which two replicas are everywhere alike or everywhere opposite.
// Else those of Fortuin and Kasteleyn in one replica.

#include "realisations/rung.cuh"

// Sites that vote on whether the flood covers most of the model.
constexpr u32 VOTERS = 63;

struct Flood {
    const Rung& rung;

    INLINE u32* member(u32 site) const { return rung.scratch + site * LANES; }
    INLINE u32* open(u32 row, u32 k) const {
        u32 entry = LANES == 1 ? k * rung.plan.rows + row : row * GROUP + k;
        return member(rung.plan.sites) + entry * LANES;
    }
    // The last pass in which a neighbour grew.
    INLINE u32* woken(u32 site) const { return member(rung.plan.sites + rung.plan.rows * GROUP) + site; }

    INLINE void open_equal_overlaps(u32 pair) const {
        for (u32 row = threadIdx.x; row < rung.plan.rows; row += blockDim.x) {
            Word own = rung.differs(rung.owner(row), pair);
            UNROLL
            for (u32 k = 0; k < GROUP; ++k)
                store(open(row, k), ~(own ^ rung.differs(rung.neighbour(row, k), pair)) & rung.linked(row, k));
        }
    }

    // Realisations of a magnet are so alike that shared bonds would make their clusters alike. So
    // each of four `strata` reverses the two top bits of the random number in its own way.
    INLINE void open_satisfied(u32 replica, const u32* strata) const {
        Stream stream = rung.stream(PURPOSE_BONDS, replica);
        Word odd = load(strata), upper = load(strata + BUNDLE);
        u32 rows = rung.plan.rows;
        for (u32 first = threadIdx.x * LANES; first < rows; first += blockDim.x * LANES) {
            KEEP_ROLLED
            for (u32 k = 0; k < GROUP; ++k) {
                Word random = stream.draw(load(rung.tables + rung.plan.edges + k * rows + first)).word[0];
                Levels<SIZE_DIGITS> levels[4];
                UNROLL
                for (u32 stratum = 0; stratum < 4; ++stratum) levels[stratum].draw(rung, random ^ stratum << 30);
                for (u32 lane = 0, row = first; lane < lesser(LANES, rows - first); ++lane, ++row) {
                    Word closed = splat(~0u);
                    for_digits<SIZE_DIGITS>([&](int digit) INLINED {
                        auto of = [&](u32 stratum) INLINED { return levels[stratum].digit(lane, digit); };
                        Word level = blend(upper, blend(odd, of(3), of(2)), blend(odd, of(1), of(0)));
                        closed = at_least(level, rung.size(row, k, digit), closed);
                    });
                    closed |= rung.unsatisfied(row, k, replica, rung.spin(rung.owner(row), replica));
                    store(open(row, k), ~closed);
                }
            }
        }
    }

    // In a field only opposite spins can change places.
    INLINE Word may_flip(u32 site, u32 unit) const {
        return PAIRED && rung.plan.has_field ? rung.differs(site, unit) : rung.present(site);
    }

    INLINE void sow(u32 unit, u32 seed_bound) const {
        Stream stream = rung.stream(PURPOSE_FLIPS, unit);
        u32 sites = rung.plan.sites;
        for (u32 first = threadIdx.x * LANES; first < sites; first += blockDim.x * LANES) {
            u32 random[LANES];
            store(random, stream.draw(count_from(first)).word[0]);
            for (u32 lane = 0, site = first; lane < lesser(LANES, sites - first); ++lane, ++site) {
                bool is_seed = random[lane] < seed_bound && site + 1 < sites;
                store(member(site), is_seed ? may_flip(site, unit) : splat(0));
                *woken(site) = 0;
            }
        }
    }

    // Threads go through runs of sites in the model's own order, forth and back by turns.
    INLINE void grow(u32* last_growth) const {
        u32 sites = rung.plan.sites, each = (sites + blockDim.x - 1) / blockDim.x;
        u32 begin = lesser(threadIdx.x * each, sites), end = lesser(begin + each, sites);
        for (u32 pass = 1; pass == 1 || block_peek(last_growth) + 1 >= pass; ++pass) {
            for (u32 place = begin; place < end; ++place) {
                u32 site = rung.tables[rung.plan.in_order + (pass % 2 ? place : begin + end - 1 - place)];
                if (block_peek(woken(site)) + 1 < pass) continue;
                Word before = peek_word(member(site)), now = before;
                rung.for_each_row(site, [&](u32 row) INLINED {
                    UNROLL
                    for (u32 k = 0; k < GROUP; ++k) now |= load(open(row, k)) & peek_word(member(rung.neighbour(row, k)));
                });
                if (!any(now ^ before)) continue;
                poke_word(member(site), now);
                block_poke(last_growth, pass);
                rung.for_each_row(site, [&](u32 row) INLINED {
                    UNROLL
                    for (u32 k = 0; k < GROUP; ++k) block_poke(woken(rung.neighbour(row, k)), pass);
                });
            }
            __syncthreads();
        }
    }

    // Where the other clusters flip instead. The ghost stays down. And two replicas that exchanged
    // most of their spins would seem to have left their valleys, and to make round trips.
    INLINE Word inverted() const {
        u32 ghost = rung.plan.sites - 1;
        if (!PAIRED) return load(member(ghost));
        Word votes[digits_of(VOTERS)] = {};
        for (u32 first = 0; first < VOTERS; first += 7)
            add_terms<7, 1>(votes, [&](int k, int) INLINED { return load(member((first + k) * ghost / VOTERS)); });
        return votes[digits_of(VOTERS) - 1];
    }
};

INLINE void flip_clusters(const Rung& rung, u32 seed_bound, const u32* strata) {
    __shared__ u32 last_growth;
    Flood flood{rung};
    u32 first = PAIRED ? rung.step % 3 * 2 : 0;
    for (u32 unit = first; unit < first + (PAIRED ? 2 : REPLICAS); ++unit) {
        if (PAIRED) flood.open_equal_overlaps(unit);
        else flood.open_satisfied(unit, strata);
        flood.sow(unit, seed_bound);
        if (threadIdx.x == 0) last_growth = 0;
        __syncthreads();
        flood.grow(&last_growth);
        Word inverted = flood.inverted();
        for (u32 site = threadIdx.x; site + 1 < rung.plan.sites; site += blockDim.x) {
            Word flips = (load(flood.member(site)) ^ inverted) & flood.may_flip(site, unit);
            rung.flip(site, PAIRED ? first_of(unit) : unit, flips);
            if (PAIRED) rung.flip(site, second_of(unit), flips);
        }
        __syncthreads();
    }
}
