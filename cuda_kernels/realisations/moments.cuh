// Adds a measurement to each realisation's sums. engines/realisations/moments.py is the twin, down
// to the order of the operations, and names and explains them.

#include "realisations/counts.cuh"

// What does not change in a realisation: the sums over all its couplings, links and sites.
constexpr u32 ALL_SIZES = 0, ALL_LINKS = 1, ALL_OF_PATTERN = 2, ALL_OF_WAVES = 3;
constexpr u32 CONSTANTS = ALL_OF_WAVES + 2 * AXES, MOMENTS = PAIRED ? 19 : 24;
// Doubles at the head of the rungs' table: what turns an energy, and a count, into one per spin.
constexpr u32 ENERGY_SCALE = 0, PER_SITE = 2, SCALE_WORDS = 4;
constexpr double PER_AXIS = 1.0 / (AXES ? AXES : 1);

template <u32 COUNT, class Term> INLINE Doubles sum_of(Term term) {
    Doubles sum = term(0);
    UNROLL
    for (u32 k = 1; k < COUNT; ++k) sum += term(k);
    return sum;
}

// Values of the four replicas, less their mean.
struct Centred {
    Doubles mean, of[REPLICAS];

    template <class Term> INLINE Centred(Term term) {
        mean = sum_of<REPLICAS>(term) * 0.25;
        UNROLL
        for (u32 replica = 0; replica < REPLICAS; ++replica) of[replica] = term(replica) - mean;
    }
    INLINE Doubles variance() const {
        return sum_of<REPLICAS>([&](u32 k) INLINED { return of[k] * of[k]; }) * (1.0 / 3);
    }
    INLINE Doubles variance_with(const Centred& other) const {
        return sum_of<REPLICAS>([&](u32 k) INLINED { return of[k] * of[k] * other.of[k]; }) * (2.0 / 3);
    }
};

INLINE Doubles connected(const Doubles (&overlaps)[UNITS]) {
    auto matching = [&](u32 k) INLINED { return overlaps[2 * k % UNITS] + overlaps[(2 * k + 1) % UNITS]; };
    return sum_of<3>([&](u32 k) INLINED {
        Doubles difference = matching(k) - matching(k + 1);
        return difference * difference;
    }) * (1.0 / 12);
}

// All four arrays begin at this bit's slot. The last of the `sums` is the lowest energy.
INLINE void add_moments(const Counts& counts, u32 bit, const u64* energies, const u64* constants, u64* sums, u32* histogram) {
    const Plan& plan = counts.rung.plan;
    const u32* scales = counts.rung.tables + plan.of_rungs;
    double per_site = double_at(scales + PER_SITE), per_wave = per_site * (1.0 / WAVE_UNIT);
    auto constant = [&](u32 which) INLINED { return load_wide<Longs>(constants + which * SLOTS); };
    auto energy_of = [&](u32 replica) INLINED {
        Longs total = 2 * load_wide<Longs>(energies + replica * SLOTS) - constant(ALL_SIZES);
        return as_doubles(total) * double_at(scales + ENERGY_SCALE);
    };
    auto add = [&](Doubles value) INLINED {
        store_wide(sums, load_wide<Doubles>(sums) + value);
        sums += SLOTS;
    };

    Centred energy([&](u32 k) INLINED { return energy_of(k); });
    Doubles m[REPLICAS], x[UNITS], power[UNITS] = {}, connected_power{}, connected_power_energy{};
    UNROLL
    for (u32 axis = 0; axis < (AXES ? AXES : 1); ++axis) {
        Doubles waves[2][UNITS];
        UNROLL
        for (u32 unit = 0; unit < UNITS; ++unit) {
            Projections sums = counts.along(axis, unit, bit);
            if (axis == 0) {
                x[unit] = as_doubles(constant(ALL_OF_PATTERN) - 2 * sums.waves[PATTERN]) * per_site;
                if (!PAIRED) m[unit % REPLICAS] = as_doubles(2 * sums.plain) * per_site - 1;
                u32 cells[LANES];
                store(cells, (Word)i32_of(sums.plain) >> plan.cell_shift);
                for (u32 lane = 0; PAIRED && lane < LANES; ++lane) ++histogram[cells[lane] * SLOTS + lane];
            }
            UNROLL
            for (int k = 0; k < (AXES ? 2 : 0); ++k) {
                waves[k][unit] = as_doubles(constant(ALL_OF_WAVES + 2 * axis + k) - 2 * sums.waves[COSINE + k]) * per_wave;
                power[unit] += waves[k][unit] * waves[k][unit] * PER_AXIS;
            }
        }
        UNROLL
        for (int k = 0; k < (AXES ? 2 : 0); ++k) {
            if (!plan.has_field) break;
            Centred wave([&](u32 replica) INLINED { return waves[k][replica]; });
            connected_power += (PAIRED ? connected(waves[k]) : wave.variance()) * PER_AXIS;
            if (!PAIRED) connected_power_energy += wave.variance_with(energy) * PER_AXIS;
        }
    }
    UNROLL
    for (u32 replica = 0; replica < REPLICAS; ++replica)
        if (PAIRED) m[replica] = as_doubles(2 * counts.along(0, UNITS + replica, bit).plain) * per_site - 1;

    Centred signed_m([&](u32 k) INLINED { return m[k]; });
    Centred abs_m([&](u32 k) INLINED { return absolute(m[k]); });
    add(energy.mean), add(energy.variance()), add(energy.variance_with(energy));
    add(signed_m.mean), add(signed_m.variance()), add(abs_m.mean), add(abs_m.variance());
    add(sum_of<REPLICAS>([&](u32 k) INLINED { return m[k] * m[k]; }) * 0.25);
    add(sum_of<REPLICAS>([&](u32 k) INLINED { return m[k] * m[k] * (m[k] * m[k]); }) * 0.25);

    auto add_with_energy = [&](auto value) INLINED {
        add(sum_of<UNITS>(value) * (1.0 / UNITS));
        add(sum_of<UNITS>([&](u32 k) INLINED {
            return value(k) * (PAIRED ? energy.of[first_of(k)] + energy.of[second_of(k)] : energy.of[k % REPLICAS]);
        }) * (1.0 / 3));
    };
    auto squared = [&](u32 k) INLINED { return x[k] * x[k]; };
    add_with_energy([&](u32 k) INLINED { return absolute(x[k]); });
    add_with_energy(squared);
    add_with_energy([&](u32 k) INLINED { return squared(k) * squared(k); });
    if (plan.has_field) add(connected_power), add(connected_power_energy);
    else add_with_energy([&](u32 k) INLINED { return power[k]; });

    if (PAIRED) {
        Longs differing{};
        for (u32 pair = 0; pair < PAIRS; ++pair) differing += counts.differing_links(pair, bit);
        add(connected(x)), add(1 - as_doubles(differing) / as_doubles(3 * constant(ALL_LINKS)));
    } else {
        Centred order([&](u32 k) INLINED { return absolute(x[k]); }), signed_order([&](u32 k) INLINED { return x[k]; });
        if (plan.has_field) add(signed_order.variance()), add(signed_order.variance_with(energy));
        else add_with_energy(squared);
        add(order.variance()), add(order.variance_with(energy));
        add(energy.of[0] + energy.of[1]), add(order.of[0] + order.of[1]), add(x[0] - x[1]);
    }
    Doubles lowest = lower(lower(energy_of(0), energy_of(1)), lower(energy_of(2), energy_of(3)));
    store_wide(sums, lower(load_wide<Doubles>(sums), lowest));
}
