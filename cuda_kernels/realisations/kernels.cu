// A step of many realisations of the disorder, one in each bit: tempering swaps, a cluster move if
// there is one, Metropolis sweeps, and measurements. A block takes one rung of one bundle.
//
// Spins, energies and headings have two halves. A step reads its own rung and its partner's in one
// half and writes the other, so no block waits for another.

#include "realisations/clusters.cuh"
#include "realisations/metropolis.cuh"
#include "realisations/moments.cuh"

// The arrays of a rung's slots in a half: (replica, bit, word).
struct Walkers {
    u32* spins;
    u64* energies;
    // 0 before a configuration's first visit to the hot end, 1 after it, 2 after the cold end.
    u32* headings;
};

// A rung's `tallies` count its swaps with the next hotter one, then the round trips that end in it.
INLINE void swap(const Rung& rung, u32 number, u32 partner, Walkers own, Walkers other, Walkers next, u32* tallies) {
    __shared__ u32 swapped[REPLICAS * LANES];
    for (u32 word = threadIdx.x; word < REPLICAS * LANES; word += blockDim.x) swapped[word] = 0;
    __syncthreads();
    bool is_colder = partner < number;
    const u32* colder = rung.own + (partner > number) * RUNG_WORDS;
    Stream stream{colder[KEY], colder[KEY + 1], rung.step, PURPOSE_SWAPS, 0};
    double variate = 0;
    for (u32 item = threadIdx.x; item < REPLICAS * 32; item += blockDim.x) {
        u32 slot = item * BUNDLE;
        if (blockDim.x > 1 || item % 32 == 0) variate = exponential_variate(stream.draw(item / 32));
        Longs rise = load_wide<Longs>(other.energies + slot) - load_wide<Longs>(own.energies + slot);
        Doubles cost = as_doubles(is_colder ? rise : -rise) * double_at(colder + GAP);
        Word accepted = partner == number ? splat(0) : ~(Word)i32_of(where_negative(variate - cost));
        Word heading = blend(accepted, load(other.headings + slot), load(own.headings + slot));
        store(tallies + slot, load(tallies + slot) + (accepted & is_colder));
        if (number <= rung.plan.hot_end) {
            u32* round_trips = tallies + REPLICAS * SLOTS + slot;
            store(round_trips, load(round_trips) + (heading >> 1));
            heading = splat(1);
        } else if (number + 1 == rung.plan.rungs) heading = (heading | heading << 1) & 2;
        store(next.headings + slot, heading);
        or_word(swapped + item / 32 * LANES, accepted & 1u << item % 32);
    }
    __syncthreads();
    for (u32 item = threadIdx.x; item < rung.plan.sites * REPLICAS; item += blockDim.x) {
        u64 at = u64(item) * BUNDLE;
        store(rung.spins + at, blend(load(swapped + item % REPLICAS * LANES), load(other.spins + at), load(own.spins + at)));
    }
    __syncthreads();
}

// With no `sweeps`, it only totals the energies of the half that the step would read.
KERNEL realisations_step(Plan plan, u64 step, u32 sweeps, u32 seed_bound, u32 measures, const u32* tables,
                         const u32* disorder, const u64* constants, u32* spins, u64* energies, u32* headings,
                         u32* tallies, u64* sums, u32* histograms, u32* scratch) {
    u64 block = blockIdx.x, bundle = block / plan.rungs;
    u32 number = block % plan.rungs, partner = (number + step) % 2 ? number - 1 : number + 1;
    if (partner >= plan.rungs) partner = number;
    // A bundle's disorder: its couplings, its sites' planes, and the two of its strata.
    u64 of_sites = plane_words(plan.rows, GROUP * COUPLING_PLANES);
    u64 of_strata = of_sites + (DIGITS ? plane_words(plan.sites, SITE_PLANES) : 0);
    KEEP_ROLLED
    for (u32 word = 0; word < BUNDLE; word += LANES) {
        auto walkers = [&](u64 half, u32 of_rung) INLINED {
            u64 at = (half % 2 * gridDim.x + bundle * plan.rungs + of_rung) * REPLICAS;
            return Walkers{spins + at * plan.sites * BUNDLE + word, energies + at * SLOTS + word, headings + at * SLOTS + word};
        };
        Walkers next = walkers(step + (sweeps > 0), number);
        const u32* own = disorder + bundle * (of_strata + 2 * BUNDLE) + word;
        Rung rung{plan, tables, tables + plan.of_rungs + SCALE_WORDS + number * RUNG_WORDS, own, own + of_sites,
                  next.spins, scratch + block * plan.scratch, step};
        if (sweeps) {
            swap(rung, number, partner, walkers(step, number), walkers(step, partner), next, tallies + block * 2 * REPLICAS * SLOTS + word);
            if (CLUSTERS && number >= plan.first_clustered) flip_clusters(rung, seed_bound, own + of_strata);
        }
        KEEP_ROLLED
        for (u32 substep = 0; substep < sweeps; ++substep) sweep(rung, substep);
        total_energies(rung, next.energies);
        if (!measures) continue;
        Counts counts{rung};
        counts.count();
        KEEP_ROLLED
        for (u32 bit = threadIdx.x; bit < 32; bit += blockDim.x) {
            u32 slot = bit * BUNDLE + word;
            add_moments(counts, bit, next.energies + bit * BUNDLE, constants + bundle * CONSTANTS * SLOTS + slot,
                        sums + block * (MOMENTS + 1) * SLOTS + slot, histograms + block * plan.cells * SLOTS + slot);
        }
        __syncthreads();
    }
}
