// N single-site updates, each of which sees the last: random-site Glauber on any model, and every
// local update of the complete graph. One thread runs a chain.
//
// Update t draws at index t: words 0 and 1 choose the site, word 2 has the high bits, word 3 the low.

#include "general/sweep.cuh"

// On a large complete graph, a Word of updates moves the total spin so little that their outcomes
// are mostly the same for every total within reach. Returns those outcomes, and UNSETTLED elsewhere.
template <Rule RULE>
INLINE Word settled_outcomes(const Layout& layout, const Table& rows, const u8* spins,
                          const Rate& rate, i32 magnetization, const u32* slots, u32 count,
                          Word high) {
    if (LANES == 1 || layout.sites < 16 * LANES || count < LANES) return splat(UNSETTLED);
    Word field = splat(layout.pair_weight * magnetization >> FINE_BITS);
    if (rows.bounds[layout.sites + 1]) {
        u32 own_fields[LANES];
        for (u32 lane = 0; lane < LANES; ++lane)
            own_fields[lane] = rows.row_field(spins, slots[lane]) >> FINE_BITS;
        field += load(own_fields);
    }
    if (RULE == METROPOLIS) field = negate_where(load_bytes(spins + slots[0]), field);
    u32 reach = (greater(layout.pair_weight, -layout.pair_weight) * 2 * LANES >> FINE_BITS) + 3;
    return settle_lanes<RULE>(rate, field, reach, high);
}

// Makes the updates from `begin` to `end`. On the complete graph it returns the total spin, which
// a sweep's next piece must be given.
template <Rule RULE, bool RANDOM_SITES, bool ALL_PAIRS>
PHASE i32 update_in_turn(const Layout layout, const Table rows, u8* spins, const Rate rate,
                         const Stream stream, u32 begin, u32 end, i32 magnetization = 0,
                         const u8* held = nullptr) {
    static_assert(RULE == HEAT_BATH || !RANDOM_SITES, "a site must not come twice");
    if (ALL_PAIRS && begin == 0) magnetization = 2 * count_ups(layout, spins) - layout.sites;

    for (u32 first = begin; first < end; first += LANES) {
        Random<Word> random = stream.draw(count_from(first));
        u32 slots[LANES];
        for (u32 lane = 0; lane < LANES; ++lane) {
            slots[lane] = 1 + (RANDOM_SITES ? choose(layout.sites, random, lane) : first + lane);
            if (RANDOM_SITES && !ALL_PAIRS) rows.prefetch_row(slots[lane]);
        }
        u32 count = lanes_before(first, end), outcomes[LANES];
        store(outcomes, ALL_PAIRS ? settled_outcomes<RULE>(layout, rows, spins, rate, magnetization,
                                                     slots, count, random.word[2] & 0xffff)
                               : splat(UNSETTLED));
        KEEP_ROLLED
        for (u32 lane = 0; lane < count; ++lane) {
            auto word = [&](int k) { return lane_of(random.word[k], lane); };
            u32 slot = slots[LANES == 1 ? 0 : lane], outcome = outcomes[LANES == 1 ? 0 : lane];
            if (CLAMPED && held[slot]) continue;
            i32 spin = spins[slot], next = next_spin<RULE, u32>(spin, outcome);
            if (!ALL_PAIRS || outcome == UNSETTLED) {
                i64 field = rows.row_field(spins, slot);
                if (ALL_PAIRS) field += layout.pair_weight * (magnetization - (2 * spin - 1));
                next = updated_spin<RULE>(rate, spin, field, word(2) & 0xffff,
                                          [&] { return word(3); });
            }
            spins[slot] = next;
            magnetization += 2 * (next - spin);
        }
    }
    return ALL_PAIRS ? magnetization : 0;
}
