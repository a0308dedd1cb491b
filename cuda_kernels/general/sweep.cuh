// Updates all sites of one colour, by heat-bath (Glauber, J. Math. Phys. 4, 294 (1963)) or by
// Metropolis's rule (Metropolis and others, J. Chem. Phys. 21, 1087 (1953)).
//
// A site's high bits are those of its chunk and lane, and its low bits are drawn at its slot. The
// whole block sums the field of a hub. Other chunks come in stacks of DEPTH, whose columns
// alternate in the table: so a GPU thread has many loads under way, and uses a whole Philox output.

#include "general/bundles.cuh"
#include "team.cuh"

// Heat-bath's Bernoulli draw is the new spin. Metropolis's says whether to flip.
template <Rule RULE, class T> INLINE T field_flips_sign(T spin) {
    return RULE == METROPOLIS ? spin : T{};
}
template <Rule RULE, class T> INLINE T next_spin(T spin, T success) {
    return RULE == METROPOLIS ? spin ^ success : success;
}

template <Rule RULE, class Low>
INLINE u32 updated_spin(const Rate& rate, u32 spin, i64 field, u32 high, Low low) {
    i64 local_field = field * (1 - 2 * i32(field_flips_sign<RULE>(spin)));
    return next_spin<RULE, u32>(spin, bernoulli<RULE>(rate, local_field, high, low));
}

// Calls add(spins at the ends, coarse weights, entry) for a thread's edges of a hub.
template <class Reader, class Add>
INLINE void for_each_pull(const Table& table, const Reader& reader, u32 hub, Crew crew, Add add) {
    auto visit = [&](u32 entry, u32) INLINED {
        u32 column = entry / CHUNK, lane = entry % CHUNK;
        add(table.end_spins(reader, column, lane), table.coarse_weights(column, lane), entry);
    };
    for_each_word(CHUNK * table.bounds[hub], CHUNK * table.bounds[hub + 1], {0, 1}, visit, crew);
}

// What a member's Bernoulli draws are made with.
struct alignas(16) Bath {
    u32 key0, key1;
    float rate;  // for a unit of Fields
};

// A GPU thread has too few registers for those of a wide bundle, so they are [member][bundle].
#if WIDTH > 1 && defined(THREADED_BLOCKS)
constexpr u32 BATH_STRIDE = MOST_BUNDLES;
#else
constexpr u32 BATH_STRIDE = 1;
#endif

// On a GPU a whole colour waits for its slowest draw. So where a site's sums take one register, they
// are kept for the rare draw that needs the exact field, which spares it several waits for memory.
constexpr bool KEEPS_SUMS = LANES == 1 && (WIDTH == 1 || BYTE_FIELDS);

template <Rule RULE> struct ColourUpdate {
    const Layout& layout;
    const Table& table;
    const Bundle& bundle;
    const Chains& chains;
    u32 sweep;
    const Bath* baths;

    // Updates one site of one member, given its exact field. A draw that is known to be close goes
    // without an estimate, so that its random bits and its probability are computed side by side.
    template <bool IS_CLOSE>
    INLINE void update_site(u32 k, u32 chunk, u32 lane, u32 slot, i64 field) const {
        u32 chain = chains.at(bundle.position + k);
        Stream stream = chains.stream(chain, PURPOSE_GLAUBER, sweep);
        Rate rate = chains.rate(chain);
        u8& spin = bundle.of_member(k)[slot];
        if (chains.clamp.holds(spin)) return;
        u32 own = RULE == METROPOLIS ? spin & 1 : 0, high = draw_high(stream, chunk, lane);
        auto low = [&]() INLINED { return stream.draw(slot, LOW_DRAW).word[0]; };
        if (IS_CLOSE)
            spin =
                own ^ is_below(high, low(), exact_probability<RULE>(rate.exact, own ? -field : field));
        else spin = updated_spin<RULE>(rate, own, field, high, low);
    }

    template <class Reader> INLINE void update_hub(const Reader& reader, u32 chunk) const {
        Fields coarse;
        LongSum fine[WIDTH];
        for_each_pull(
            table, reader, chunk, bundle.crew, [&](Word ups, Word weight, u32 entry) INLINED {
                coarse.add(ups, weight);
                if (!has_fine(table)) return;
                UNROLL
                for (u32 k = 0; k < WIDTH; ++k)
                    fine[k].add(negate_where(member(ups, k) ^ 1, load(table.fine + entry)));
            });
        u64 fields[WIDTH][1];
        UNROLL
        for (u32 k = 0; k < WIDTH; ++k)
            fields[k][0] =
                i32(sum_lanes(coarse[k])) * (1ll << (FINE_BITS + Fields::SHIFT)) + fine[k].total();
        bundle.sum(fields, [&](u32 k, u32, i64 field) INLINED {
            update_site<false>(k, chunk, 0, layout.first_slots[chunk], field);
        });
    }

    template <class Reader>
    INLINE void sum_fields(const Reader& reader, u32 begin, u32 end, u32 lane,
                           Fields (&fields)[DEPTH]) const {
        constexpr u32 AT_ONCE = DEPTH > 1 || LANES > 1 ? DEPTH : WIDTH > 1 ? 4 : OCTET;
        if (LANES > 1 || !table.is_scattered || (DEPTH == 1 && end - begin < AT_ONCE)) {
            KEEP_ROLLED
            for (u32 column = begin; column < end; column += AT_ONCE)
                table.from_column(column).for_each_column<AT_ONCE>(
                    reader, lane, AT_ONCE == DEPTH ? DEPTH : end - column,
                    [&](u32 d, Word, Word spins, Word weight) INLINED {
                        fields[d % DEPTH].add(spins, weight);
                    });
            return;
        }
        // Summaries are no use here. The next columns' ends arrive together with these spins.
        if (begin == end) return;
        u32 slots[AT_ONCE];
        auto read_ends = [&](u32 column) INLINED {
            const u32* ends = strided(table.ends + lane, column, CHUNK);
            UNROLL
            for (u32 d = 0; d < AT_ONCE; ++d) slots[d] = ends[CHUNK * d];
        };
        read_ends(begin);
        KEEP_ROLLED
        for (u32 column = begin; column < end; column += AT_ONCE) {
            // A lone chunk's last columns overlap those before them, which then count as spare.
            u32 first = DEPTH > 1 ? column : lesser(column, end - AT_ONCE);
            const u32* coarse = strided(table.coarse + lane, first, CHUNK);
            Word spins[AT_ONCE], weights[AT_ONCE];
            UNROLL
            for (u32 d = 0; d < AT_ONCE; ++d)
                spins[d] = reader.from(slots[d]), weights[d] = load(coarse + CHUNK * d);
            read_ends(lesser(column + AT_ONCE, end - AT_ONCE));
            UNROLL
            for (u32 d = 0; d < AT_ONCE; ++d)
                fields[d % DEPTH].add(spins[d], first + d < column && DEPTH == 1 ? splat(0) : weights[d]);
        }
    }

    // The chunks from `first_chunk` to `end_chunk`, which are no hubs and so follow without gaps.
    template <class Reader>
    INLINE void update_chunks(const Reader& reader, u32 first_chunk, u32 end_chunk, u32 first_slot,
                              u32 sites) const {
        constexpr u32 WORDS = CHUNK / LANES;
        const Share share = bundle.share;
        const Crew crew = bundle.crew;
        u32 first_stack = first_chunk / DEPTH, end_stack = (end_chunk - 1) / DEPTH + 1;
        // Deep stacks share no draws, so they are dealt out a Word at a time.
        u32 first_item = share.part * crew.size + crew.rank;
        u32 items = (end_stack - first_stack) * WORDS;
        if (crew.rank >= crew.size || (DEPTH > 1 && first_item >= items)) return;

        Random<Word> high_bits[WIDTH] = {};

        auto update_stack = [&](u32 stack, u32 lane, bool follows_on) INLINED {
            u32 chunk = DEPTH * stack;
            u32 begin = table.bounds[greater(chunk, first_chunk)];
            u32 end = table.bounds[lesser(chunk + DEPTH, end_chunk)];
            // A chunk before the first has a huge offset, and so no sites.
            auto offset = [&](u32 d) INLINED { return CHUNK * (chunk + d - first_chunk) + lane; };
            auto count = [&](u32 d) INLINED { return lanes_before(offset(d), sites); };

            Word all_own = splat(0);  // bit 8 k + d
            UNROLL
            for (u32 d = 0; d < DEPTH; ++d)
                if (RULE == METROPOLIS)
                    all_own |= reader.from(first_slot + offset(d), count(d)) << d;
            auto own = [&](u32 d) INLINED {
                return DEPTH == 1 ? all_own : all_own >> d & Reader::UP;
            };
            Word all_free = splat(0);  // in the same bits
            if (CLAMPED) {
                Bundle marks = bundle;
                marks.spins = chains.clamp.marks(bundle.spins);
                UNROLL
                for (u32 d = 0; d < DEPTH; ++d) {
                    Word held = marks.plain_reader().from(first_slot + offset(d), count(d));
                    all_free |= (count_from(0) < count(d) ? held ^ Reader::UP : splat(0)) << d;
                }
                if (!any(all_free)) end = begin;
            }
            Fields fields[DEPTH];
            sum_fields(reader, begin, end, lane, fields);
            chunk = afresh(chunk);
            UNROLL
            for (u32 d = 0; d < DEPTH; ++d)
                if (RULE == METROPOLIS) fields[d].negate(own(d));

            // A member's verdicts end up in the top bit of its byte.
            Word success[DEPTH] = {}, failure[DEPTH] = {};
            auto judge = [&](u32 k, Random<Word>& random, u32 slack) INLINED {
                const Bath bath = baths[k * BATH_STRIDE];
                Stream stream{bath.key0, bath.key1, chains.step, PURPOSE_GLAUBER, sweep};
                if (!follows_on || chunk % HIGHS_PER_DRAW == 0)
                    random = draw_high_bits(stream, chunk, count_from(lane));
                UNROLL
                for (u32 d = 0; d < DEPTH; ++d) {
                    Verdict<RULE, Word> verdict(bath.rate * fields[d].last(-slack),
                                                bath.rate * fields[d].last(slack),
                                                pop_high(random));
                    success[d] = push_top_bits(success[d], verdict.success, 8);
                    failure[d] = push_top_bits(failure[d], verdict.failure, 8);
                    fields[d].advance();
                }
            };
            auto judge_all = [&](u32 slack) INLINED {
                if (DEPTH > 1) {
                    KEEP_ROLLED  // or the registers run out
                    for (u32 k = WIDTH; k-- > 0;) judge(k, high_bits[0], slack);
                } else {
                    UNROLL
                    for (u32 k = 1; k <= WIDTH; ++k) judge(WIDTH - k, high_bits[WIDTH - k], slack);
                }
            };
            if (has_fine(table)) judge_all((end - begin) / DEPTH / 2 + 1);
            else judge_all(0);

            Word unsettled = splat(0);  // bit 8 k + 7 - d
            UNROLL
            for (u32 d = 0; d < DEPTH; ++d) {
                u32 slot = first_slot + offset(d);
                Word next = own(d) ^ (success[d] >> 7 & Reader::UP);
                if (CLAMPED) next = blend(all_free >> d & Reader::UP, next, reader.from(slot, count(d)));
                bundle.write(slot, next, count(d));
                unsettled |= (~(success[d] | failure[d]) & Reader::UP << 7) >> d;
            }
            for_each_bit(unsettled, [&](u32 at, u32 bit) INLINED {
                u32 k = bit / 8, d = 7 - bit % 8;
                if (at >= count(d)) return;
                i64 field;
                if (KEEPS_SUMS && !has_fine(table)) {
                    Fields kept = fields[0];
                    UNROLL
                    for (u32 other = 1; other < DEPTH; ++other)
                        if (other == d) kept = fields[other];
                    Word sum = negate_where(member(own(d), k), kept[WIDTH == 1 ? 0 : k]);
                    field = i32(lane_of(sum, at)) * (1ll << (FINE_BITS + Fields::SHIFT));
                } else {
                    field = table.field(bundle.of_member(k), CHUNK * (begin + d) + lane + at,
                                        CHUNK * end, CHUNK * DEPTH);
                }
                update_site<true>(k, chunk + d, lane + at, first_slot + offset(d) + at, field);
            });
        };

        if (DEPTH > 1) {
            KEEP_ROLLED
            for (u32 item = first_item; item < items; item += share.parts * crew.size)
                update_stack(first_stack + item / WORDS, item % WORDS * LANES, false);
        } else {
            auto update_span = [&](u32 first, u32 end, u32 lane) INLINED {
                for (u32 stack = first; stack < end; ++stack)
                    update_stack(stack, lane, stack > first);
            };
            for_each_span(first_stack, end_stack, share, update_span, crew);
        }
    }
};

// Where a colour's hubs and other chunks begin and end.
struct Colour {
    u32 first_hub, first_chunk, end_chunk, first_slot, sites;

    INLINE Colour(const Layout& layout, u32 colour) {
        const u32* bounds = layout.colour_bounds + 2 * colour;
        first_hub = bounds[0], first_chunk = bounds[1], end_chunk = bounds[2];
        first_slot = layout.first_slots[first_chunk],
        sites = layout.first_slots[end_chunk] - first_slot;
    }
};

// Updates `count` colours from this one on, through further sweeps if need be. Only a block that
// has the bundle to itself may take several, and not with deep stacks, which need the registers.
// It passes the gate before it reads a spin.
template <Rule RULE>
PHASE void update_colours(const Layout layout, const Table table, const Bundle bundle,
                          const Chains chains, u32 sweep, u32 number, u32 count, const Gate gate) {
    Colour colour(layout, number);
    auto bath_of = [&](u32 k) INLINED {
        u32 chain = chains.at(bundle.position + k);
        Stream stream = chains.stream(chain, PURPOSE_GLAUBER);
        return Bath{stream.key0, stream.key1,
                    chains.rate(chain).per_coarse_unit * (1 << Fields::SHIFT)};
    };
#if WIDTH > 1 && defined(THREADED_BLOCKS)
    __shared__ Bath all_baths[WIDTH * MOST_BUNDLES];
    Bath* baths = all_baths + bundle.position / WIDTH % MOST_BUNDLES;
    if (bundle.crew.rank < bundle.crew.size)
        for (u32 k = bundle.crew.rank; k < WIDTH; k += bundle.crew.size)
            baths[k * BATH_STRIDE] = bath_of(k);
    __syncthreads();
#else
    Bath baths[WIDTH];
    for (u32 k = 0; k < WIDTH; ++k) baths[k] = bath_of(k);
#endif
    gate.pass();

    KEEP_ROLLED
    for (u32 left = count; left > 0;) {
        const ColourUpdate<RULE> update{layout, table, bundle, chains, sweep, baths};
        // The last blocks have the fewest other chunks.
        KEEP_ROLLED
        for (u32 hub = colour.first_hub + (bundle.share.parts - 1 - bundle.share.part);
             hub < colour.first_chunk; hub += bundle.share.parts)
            update.update_hub(bundle.plain_reader(), hub);
        if (colour.sites)
            update.update_chunks(bundle.reader(layout), colour.first_chunk, colour.end_chunk,
                                 colour.first_slot, colour.sites);
        if (DEPTH > 1 || --left == 0) return;
        if (++number == layout.colours) number = 0, ++sweep;
        colour = Colour(layout, number);
        __syncthreads();
    }
}
