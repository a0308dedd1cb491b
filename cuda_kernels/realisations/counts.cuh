// Sums over the model. A thread counts a part of it in bit slices, for all realisations; another
// then adds up the parts for one bit of the word.

#include "realisations/rung.cuh"

constexpr int ENERGY_WIDTH = SIZE_DIGITS - 1 + digits_of(2 * PART_ROWS * GROUP);
constexpr int LINK_WIDTH = digits_of(PART_ROWS * GROUP), SEGMENT_WIDTH = digits_of(SEGMENT);
// The order parameter is measured on each pair or on each replica. A signal is one of those.
constexpr u32 UNITS = PAIRED ? PAIRS : REPLICAS, SIGNALS = PAIRED ? PAIRS + REPLICAS : REPLICAS;
// The weights of a segment, whose sites have one sign in the pattern and one place along an axis.
constexpr u32 PATTERN = 0, COSINE = 1, SINE = 2, WAVES = 3;

INLINE u32 parts_of(const Plan& plan) { return (plan.counted_rows + PART_ROWS - 1) / PART_ROWS; }

// Fills `at` with the count of each part and each of KINDS, to which add(total, row, kind) adds.
template <int WIDTH, u32 KINDS, class Add> INLINE void count_rows(const Rung& rung, u32* at, Add add) {
    u32 parts = parts_of(rung.plan);
    for (u32 task = threadIdx.x; task < parts * KINDS; task += blockDim.x) {
        Word total[WIDTH] = {};
        u32 part = task / KINDS, rows = rung.plan.counted_rows;
        u32 first = LANES == 1 ? part : part * PART_ROWS, stride = LANES == 1 ? parts : 1;
        u32 end = lesser(rows, first + PART_ROWS * stride);
        KEEP_ROLLED
        for (u32 row = first; row < end; row += stride) add(total, row, task % KINDS);
        store_digits(at + task * WIDTH * LANES, total);
    }
}

template <int WIDTH, u32 KINDS> INLINE Longs sum_of_parts(const Rung& rung, const u32* at, u32 kind, u32 bit) {
    Longs sum{};
    for (u32 part = 0; part < parts_of(rung.plan); ++part)
        sum += number_at<WIDTH>(at + (part * KINDS + kind) * WIDTH * LANES, bit);
    return sum;
}

// Each replica's sum of the sizes of unsatisfied couplings, over the rows that are counted.
INLINE void total_energies(const Rung& rung, u64* energies) {
    count_rows<ENERGY_WIDTH, REPLICAS>(rung, rung.scratch, [&](auto& total, u32 row, u32 replica) INLINED {
        rung.add_unsatisfied(total, row, replica, rung.spin(rung.owner(row), replica));
    });
    __syncthreads();
    for (u32 item = threadIdx.x; item < REPLICAS * 32; item += blockDim.x)
        store_wide(energies + item * BUNDLE, sum_of_parts<ENERGY_WIDTH, REPLICAS>(rung, rung.scratch, item / 32, item % 32));
    __syncthreads();
}

struct Projections {
    Longs plain, waves[WAVES];
};

struct Counts {
    const Rung& rung;

    INLINE const u32* axis_starts() const { return rung.tables + rung.plan.axis_starts; }
    INLINE u32* of_segment(u32 segment, u32 signal) const {
        return rung.scratch + (segment * SIGNALS + signal) * SEGMENT_WIDTH * LANES;
    }
    INLINE u32* of_links() const { return of_segment(axis_starts()[AXES ? AXES : 1], 0); }

    // The replicas of a glass are counted along the first axis only, for their magnetisation.
    INLINE void count() const {
        u32 segments = axis_starts()[AXES ? AXES : 1], of_units = segments * UNITS;
        for (u32 task = threadIdx.x; task < of_units + (SIGNALS - UNITS) * axis_starts()[1]; task += blockDim.x) {
            bool is_unit = task < of_units;
            u32 segment = is_unit ? task / UNITS : (task - of_units) / REPLICAS;
            u32 signal = is_unit ? task % UNITS : UNITS + (task - of_units) % REPLICAS;
            const u32* sites = rung.tables + rung.plan.segments + segment * SEGMENT;
            Word total[SEGMENT_WIDTH] = {};
            KEEP_ROLLED
            for (u32 first = 0; first < SEGMENT; first += 8)
                add_terms<8, 1>(total, [&](int k, int) INLINED {
                    u32 site = sites[first + k];
                    return PAIRED && is_unit ? rung.differs(site, signal) : rung.spin(site, signal % UNITS);
                });
            store_digits(of_segment(segment, signal), total);
        }
        if (PAIRED)
            count_rows<LINK_WIDTH, PAIRS>(rung, of_links(), [&](auto& total, u32 row, u32 pair) INLINED {
                Word own = rung.differs(rung.owner(row), pair);
                add_terms<GROUP, 1>(total, [&](int k, int) INLINED {
                    return (own ^ rung.differs(rung.neighbour(row, k), pair)) & rung.linked(row, k);
                });
            });
        __syncthreads();
    }

    // Of the sites at which a signal is 1.
    INLINE Projections along(u32 axis, u32 signal, u32 bit) const {
        Projections sums{};
        for (u32 segment = axis_starts()[axis]; segment < axis_starts()[axis + 1]; ++segment) {
            Longs count = number_at<SEGMENT_WIDTH>(of_segment(segment, signal), bit);
            sums.plain += count;
            UNROLL
            for (u32 wave = 0; wave < WAVES; ++wave)
                sums.waves[wave] += count * i64(i32(rung.tables[rung.plan.waves + segment * WAVES + wave]));
        }
        return sums;
    }

    INLINE Longs differing_links(u32 pair, u32 bit) const {
        return sum_of_parts<LINK_WIDTH, PAIRS>(rung, of_links(), pair, bit);
    }
};
