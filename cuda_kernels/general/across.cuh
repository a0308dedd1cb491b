// Sweeps and totals of a whole group by one host thread, with a bundle in each lane of its Words.
//
// That is how a warp takes a group. A site's spins in all chains are then one load, and an edge's
// weight is the same in all lanes, so nothing is gathered. The bits are those of sweep.cuh.

#include "general/measure.cuh"
#include "general/sweep.cuh"

// Kernels that are built with ACROSS have groups of so many wide bundles, and a thread a block.
#ifndef ACROSS
#define ACROSS 0
#endif

#if ACROSS

// A Word of a group's bundles.
struct Abreast {
    u32* words;
    u32 position;  // of the first

    INLINE Abreast(const Groups& groups, u32 group, u32 first_bundle)
        : position(WIDTH * (ACROSS * group + first_bundle)) {
        words = (u32*)groups[position].first;
    }

    INLINE u32* row(u32 slot) const { return words + u64(slot) * ACROSS; }
    INLINE Bundle bundle(u32 lane, Share share) const {
        return {(u8*)(words + lane), position + WIDTH * lane, ACROSS, 1, share, {}};
    }
};

INLINE Word add_where_up(Word sum, Word spins, u32 k, u32 weight) {
    return (spins & 1u << 8 * k) != 0 ? sum + weight : sum;
}

template <Rule RULE> struct AbreastUpdate {
    // Sites whose sums fill half the registers.
    static constexpr u32 AT_ONCE = LANES == 16 ? 4 : 2;

    const Layout& layout;
    const Table& table;
    const Abreast& abreast;
    const Chains& chains;
    u32 sweep;
    Word key0[WIDTH], key1[WIDTH];
    Reals rates[WIDTH];
    // The draws of eight chunks, for their first `lanes_drawn` lanes.
    Random<Word> drawn[CHUNK][WIDTH];
    u32 octet = 0, lanes_drawn = 0;

    INLINE AbreastUpdate(const Layout& layout, const Table& table, const Abreast& abreast,
                         const Chains& chains, u32 sweep)
        : layout(layout), table(table), abreast(abreast), chains(chains), sweep(sweep) {
        for (u32 k = 0; k < WIDTH; ++k) {
            u32 firsts[LANES], seconds[LANES], own_rates[LANES];
            KEEP_ROLLED
            for (u32 lane = 0; lane < LANES; ++lane) {
                u32 chain = chains.at(abreast.position + WIDTH * lane + k);
                Stream stream = chains.stream(chain, PURPOSE_GLAUBER);
                firsts[lane] = stream.key0, seconds[lane] = stream.key1;
                own_rates[lane] = same_bits<u32>(chains.rate(chain).per_coarse_unit);
            }
            key0[k] = load(firsts), key1[k] = load(seconds);
            rates[k] = same_bits<Reals>(load(own_rates));
        }
    }

    INLINE void next_sweep() { ++sweep, lanes_drawn = 0; }

    __attribute__((noinline)) void draw(u32 chunk, u32 lanes) {
        if (chunk / HIGHS_PER_DRAW != octet) octet = chunk / HIGHS_PER_DRAW, lanes_drawn = 0;
        for (; lanes_drawn < lanes; ++lanes_drawn) {
            const Stream common{0, 0, chains.step, PURPOSE_GLAUBER, sweep};
            Random<Word> random[WIDTH];
            UNROLL
            for (u32 k = 0; k < WIDTH; ++k)
                random[k] = common.counter(splat(CHUNK * octet + lanes_drawn), HIGH_DRAW);
            KEEP_ROLLED
            for (int round = 0; round < PHILOX_ROUNDS; ++round) {
                UNROLL
                for (u32 k = 0; k < WIDTH; ++k) philox_round(random[k].word, key0[k], key1[k], round);
            }
            UNROLL
            for (u32 k = 0; k < WIDTH; ++k) drawn[lanes_drawn][k] = random[k];
        }
    }

    INLINE void update_chunk(u32 chunk) {
        u32 first_slot = layout.first_slots[chunk], sites = layout.first_slots[chunk + 1] - first_slot;
        if (CLAMPED && !has_free_spin(first_slot, sites)) return;
        draw(chunk, sites);
        if (sites == 1) return update_sites<1, 1>(chunk, 0, first_slot, 1);
        for (u32 lane = 0; lane < sites; lane += AT_ONCE)
            update_sites<AT_ONCE, CHUNK>(chunk, lane, first_slot + lane, lesser(sites - lane, AT_ONCE));
    }

  private:
    INLINE Word marks(u32 slot) const {
        return load((const u32*)chains.clamp.marks((const u8*)abreast.row(slot)));
    }

    INLINE bool has_free_spin(u32 first_slot, u32 sites) const {
        Word held = splat(BundleReader::UP);
        for (u32 slot = first_slot; slot < first_slot + sites; ++slot) held &= marks(slot);
        return any(held ^ BundleReader::UP);
    }

    // The first `count` of SITES sites from this lane on. A site's entries are STRIDE apart.
    template <u32 SITES, u32 STRIDE>
    INLINE void update_sites(u32 chunk, u32 first_lane, u32 first_slot, u32 count) const {
        const u32 begin = CHUNK * table.bounds[chunk] + first_lane, end = CHUNK * table.bounds[chunk + 1];
        Word ups[SITES][WIDTH] = {};
        u32 totals[SITES] = {};
        KEEP_ROLLED
        for (u64 entry = begin; entry < end; entry += STRIDE) {
            UNROLL
            for (u32 site = 0; site < SITES; ++site) {
                Word spins = load(abreast.row(table.ends[entry + site]));
                u32 weight = table.coarse[entry + site];
                totals[site] += weight;
                UNROLL
                for (u32 k = 0; k < WIDTH; ++k) ups[site][k] = add_where_up(ups[site][k], spins, k, weight);
            }
        }
        Word fields[SITES][WIDTH];
        UNROLL
        for (u32 i = 0; i < SITES * WIDTH; ++i)
            fields[i / WIDTH][i % WIDTH] = 2 * ups[i / WIDTH][i % WIDTH] - totals[i / WIDTH];
        KEEP_ROLLED
        for (u32 site = 0; site < count; ++site)
            decide(chunk, first_lane + site, first_slot + site, fields[site], begin + site, end, STRIDE);
    }

    INLINE void decide(u32 chunk, u32 lane, u32 slot, const Word (&fields)[WIDTH], u32 begin, u32 end,
                       u32 stride) const {
        constexpr u32 UP = BundleReader::UP;
        const Word old = load(abreast.row(slot)), own = field_flips_sign<RULE>(old);
        // A member's verdicts end up in the top bit of its byte.
        Word success = splat(0), failure = splat(0);
        auto judge_all = [&](u32 slack) INLINED {
            UNROLL
            for (u32 later = 0; later < WIDTH; ++later) {
                u32 k = WIDTH - 1 - later;
                Word field = negate_where(member(own, k), fields[k]);
                Word high = drawn[lane][k].word[chunk % 4] >> chunk / 4 % 2 * 16 & 0xffff;
                Verdict<RULE, Word> verdict(rates[k] * to_real(field - slack),
                                            rates[k] * to_real(field + slack), high);
                success = push_top_bits(success, verdict.success, 8);
                failure = push_top_bits(failure, verdict.failure, 8);
            }
        };
        if (table.fine) judge_all((end + stride - begin) / stride / 2 + 1);
        else judge_all(0);
        Word next = own ^ (success >> 7 & UP);
        store(abreast.row(slot), CLAMPED ? blend(marks(slot), old, next) : next);
        for_each_bit(~(success | failure) & UP << 7, [&](u32 at, u32 bit) INLINED {
            settle(abreast.bundle(at, {0, 1}), bit / 8, chunk, lane, slot, begin, end, stride);
        });
    }

    __attribute__((noinline)) void settle(const Bundle bundle, u32 k, u32 chunk, u32 lane, u32 slot,
                                          u32 begin, u32 end, u32 stride) const {
        ColourUpdate<RULE>{layout, table, bundle, chains, sweep, nullptr}.template update_site<true>(
            k, chunk, lane, slot, table.field(bundle.of_member(k), begin, end, stride));
    }
};

// As `update_colours`, for all bundles of a group.
template <Rule RULE>
PHASE void update_colours_across(const Layout layout, const Table table, const Groups groups,
                                 u32 group, Share share, const Chains chains, u32 sweep,
                                 u32 first_colour, u32 count) {
    for (u32 first = 0; first < ACROSS; first += LANES) {
        const Abreast abreast(groups, group, first);
        if (abreast.position >= chains.replicas.batch.chains) return;
        AbreastUpdate<RULE> update(layout, table, abreast, chains, sweep);
        for (u32 left = count, number = first_colour; left > 0; --left) {
            const Colour colour(layout, number);
            const Slice own(colour.first_hub, colour.end_chunk, share);
            for (u32 chunk = own.first; chunk < own.last; ++chunk) update.update_chunk(chunk);
            if (++number == layout.colours) number = 0, update.next_sweep();
        }
    }
}

// Adds `value(k)`, signed, times `factor` to this total of each member `k`.
template <class Value>
INLINE void add_to_totals(const Totals& totals, const Abreast& abreast, u32 which, i64 factor,
                          Value value) {
    for (u32 k = 0; k < WIDTH; ++k) {
        u32 values[LANES];
        store(values, value(k));
        for (u32 lane = 0; lane < LANES; ++lane)
            if (u32 position = abreast.position + WIDTH * lane + k; position < totals.chains)
                atomicAdd(totals.row + u64(position) * totals.count + which,
                          u64(i32(values[lane]) * factor));
    }
}

// Adds the sum of weight * s * s' over some columns, so few that the weights' halves fit a lane.
PHASE void add_bonds(const Table edges, const u32* weights, u32 begin, u32 end, const Abreast abreast,
                     const Totals totals, u32 which) {
    Word lows[WIDTH] = {}, highs[WIDTH] = {};
    u32 all_lows = 0, all_highs = 0;
    for (u32 column = begin; column < end; ++column) {
        const Owners owners(edges, column);
        for (u32 lane = 0, entry = CHUNK * column; lane < CHUNK; ++lane, ++entry) {
            Word differ = load(abreast.row(owners.slot(lane))) ^ load(abreast.row(edges.ends[entry]));
            u32 low = weights[entry] & 0xffff, high = i32(weights[entry]) >> 16;
            all_lows += low, all_highs += high;
            UNROLL
            for (u32 k = 0; k < WIDTH; ++k) {
                lows[k] = add_where_up(lows[k], differ, k, low);
                highs[k] = add_where_up(highs[k], differ, k, high);
            }
        }
    }
    const Word sums[2][WIDTH] = {{lows[0], lows[1], lows[2], lows[3]},
                                 {highs[0], highs[1], highs[2], highs[3]}};
    add_to_totals(totals, abreast, which, 1, [&](u32 k) { return all_lows - 2 * sums[0][k]; });
    add_to_totals(totals, abreast, which, 1 << 16, [&](u32 k) { return all_highs - 2 * sums[1][k]; });
}

// As `count_totals`, for all bundles of a group.
PHASE void count_totals_across(const Layout layout, const Table edges, const Groups groups, u32 group,
                               Share share, const Probes probes, const Totals totals) {
    constexpr u32 MOST_COLUMNS = (1 << 15) / CHUNK - 1;
    const Slice columns(0, OCTET * edges.octets, share), slots(0, layout.sites + 1, share);
    for (u32 first = 0; first < ACROSS; first += LANES) {
        const Abreast abreast(groups, group, first);
        if (abreast.position >= totals.chains) return;
        for (u32 begin = columns.first; begin < columns.last; begin += MOST_COLUMNS) {
            u32 end = lesser(begin + MOST_COLUMNS, columns.last);
            add_bonds(edges, edges.coarse, begin, end, abreast, totals, 0);
            if (edges.fine) add_bonds(edges, edges.fine, begin, end, abreast, totals, 1);
        }
        Word ups[WIDTH] = {}, astray[WIDTH] = {};
        for (u32 slot = slots.first; slot < slots.last; ++slot) {
            Word spins = load(abreast.row(slot));
            Word off = probes.pattern ? spins ^ probes.pattern[slot] * BundleReader::UP : splat(0);
            UNROLL
            for (u32 k = 0; k < WIDTH; ++k) ups[k] += member(spins, k), astray[k] += member(off, k);
        }
        add_to_totals(totals, abreast, 2, 1, [&](u32 k) { return ups[k]; });
        add_to_totals(totals, abreast, 3, 1, [&](u32 k) { return astray[k]; });
        for (u32 axis = 0; axis < probes.fourier_axes; ++axis)
            for (u32 lane = 0; lane < LANES; ++lane)
                add_mode(layout, abreast.bundle(lane, share), probes, axis, totals);
    }
}

// As `count_overlaps`, for all chains of a group. Up to eight whose positions lie side by side, as
// do their partners', are compared in one word.
template <class Pair, class Total>
INLINE void count_overlaps_across(const Layout& layout, const Groups& groups, u32 group, Share share,
                                  u32 chains, Pair pair, Total total) {
    constexpr u32 SIZE = WIDTH * ACROSS, MOST_IN_A_BYTE = 255;
    const Slice slots(1, layout.sites + 1, share);
    auto eight = [](const u8* bytes) INLINED { return load_four(bytes) | u64(load_four(bytes + 4)) << 32; };
    for (u32 chain = SIZE * group, end = lesser(chain + SIZE, chains), run; chain < end; chain += run) {
        u32 own = pair(chain, 0), other = pair(chain, 1);
        u32 most = lesser(lesser(end - chain, 8u), SIZE - greater(own % SIZE, other % SIZE));
        for (run = 1; run < most; ++run)
            if (pair(chain + run, 0) != own + run || pair(chain + run, 1) != other + run) break;
        // A word may reach into the next slot, of which a spare one follows the sites.
        const Strided first = groups[own], second = groups[other];
        u64 counts[8] = {};
        for (u32 begin = slots.first; begin < slots.last; begin += MOST_IN_A_BYTE) {
            u64 bytes = 0;
            for (u32 slot = begin; slot < lesser(begin + MOST_IN_A_BYTE, slots.last); ++slot)
                bytes += eight(&first[slot]) ^ eight(&second[slot]);
            for (u32 k = 0; k < 8; ++k) counts[k] += bytes >> 8 * k & 0xff;
        }
        for (u32 k = 0; k < run; ++k) atomicAdd(total(chain + k), counts[k]);
    }
}

// As `leave_trail`, but for the positions of a group, whose numbers are `chain_at(position)`.
template <class ChainAt>
INLINE void leave_trail_across(const Groups& groups, u32 group, Share share, ChainAt chain_at,
                               const TrailOf<u32>& trail, u32 step) {
    const Slice words(0, trail.words, share);
    for (u32 first = 0; first < ACROSS; first += LANES) {
        const Abreast abreast(groups, group, first);
        u32 *own[WIDTH * LANES], count = 0;
        for (; count < WIDTH * LANES && abreast.position + count < trail.chains; ++count)
            own[count] = trail.first_word(step, chain_at(abreast.position + count));
        for (u32 word = words.first; count && word < words.last; ++word) {
            // Byte k of each of these holds eight slots of member k.
            Word eights[4] = {};
            UNROLL
            for (u32 bit = 0; bit < 32; ++bit)
                eights[bit / 8] |= (load(abreast.row(32 * word + bit)) & BundleReader::UP) << bit % 8;
            u32 up[WIDTH][LANES];
            UNROLL
            for (u32 k = 0; k < WIDTH; ++k) {
                Word bits = splat(0);
                for (u32 byte = 0; byte < 4; ++byte) bits |= (eights[byte] >> 8 * k & 0xff) << 8 * byte;
                store(up[k], bits);
            }
            for (u32 k = 0; k < count; ++k) own[k][u64(word) * STRETCH] = up[k % WIDTH][k / WIDTH];
        }
    }
}

#endif
