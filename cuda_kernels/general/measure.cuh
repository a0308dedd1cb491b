// Sums over a chain, in 64-bit integers, so that no order of addition changes them.

#include "general/bundles.cuh"
#include "trail.cuh"

// The coarse and fine parts of -H, the up spins (the ghost too), and the spins off the pattern.
// A cosine and a sine sum follow for each Fourier axis.
constexpr int COUNTS = 4;

// What spins are compared with: the order pattern unless it is all up, and for each Fourier axis a
// word a slot with a signed 16-bit cosine below a sine.
struct Probes {
    const u8* pattern;
    const u32* modes;
    u32 fourier_axes;

    INLINE u32 totals() const { return COUNTS + 2 * fourier_axes; }
};

// Where the sums of a step go: [position][total], with nothing for positions past the last chain.
struct Totals {
    u64* row;
    u32 chains, count;

    template <u32 COUNT>
    INLINE void add(const Bundle& bundle, u32 first, const u64 (&values)[WIDTH][COUNT]) const {
        bundle.sum(values, [&](u32 k, u32 which, u64 sum) INLINED {
            u32 position = bundle.position + k;
            if (position < chains && sum)
                atomicAdd(row + u64(position) * count + first + which, sum);
        });
    }
};

// The energy per spin, by the very operations of GeneralEngine._observables.
INLINE double energy_of(const Layout& layout, const u64* totals) {
    i64 sites = layout.sites, total_spin = 2 * i64(totals[2]) - (sites + 2);
    double weight = double(i64(totals[0])) * -double(1ll << FINE_BITS) - double(i64(totals[1]));
    weight -= double(total_spin * total_spin - sites) * (double(layout.pair_weight) / 2);
    double energy = weight / double(sites);
    for (const u32* factor = layout.unit; factor < layout.unit + 6; factor += 2)
        energy *= same_bits<double>(u64(factor[1]) << 32 | factor[0]);
    return energy;
}

// Calls use(read(first)) for each Word of this thread among `count` items, which fill whole Words.
// A GPU thread reads several before it uses one.
template <class Read, class Use>
INLINE void for_each_loaded(u32 count, const Bundle& bundle, Read read, Use use) {
    constexpr u32 AT_ONCE = LANES == 1 ? 4 : 1;
    auto [first, last] = Slice(0, count, bundle.share, CHUNK);
    u32 stride = bundle.crew.size * LANES;
    if (bundle.crew.rank >= bundle.crew.size) return;
    KEEP_ROLLED
    for (u32 item = first + bundle.crew.rank * LANES; item < last; item += AT_ONCE * stride) {
        decltype(read(0)) values[AT_ONCE];
        UNROLL
        for (u32 k = 0; k < AT_ONCE; ++k)
            values[k] = read(k ? lesser(item + k * stride, last - 1) : item);
        UNROLL
        for (u32 k = 0; k < AT_ONCE; ++k)
            if (k == 0 || item + k * stride < last) use(values[k]);
    }
}

// Counts the slots at which two positions differ, or at which the first is up if there is no other.
// A lone chain is read four slots at a time.
INLINE u64 count_differences(const Layout& layout, const Bundle& bundle, const u8* spins,
                             const u8* others) {
    auto read = [&](const u8* position, u32 first) INLINED {
        if (WIDTH == 1) return load((const u32*)position + first);
        u32 k = u64(position) % WIDTH;
        return member(BundleReader{(const u32*)(position - k), bundle.side_by_side}.from(first), k);
    };
    Word count = splat(0);
    for_each_loaded(
        layout.pitch * WIDTH / 4, bundle,
        [&](u32 first) INLINED {
            return read(spins, first) ^ (others ? read(others, first) : splat(0));
        },
        [&](Word differ) INLINED { count += WIDTH == 1 ? count_bits(differ) : differ; });
    return sum_lanes(count);
}

INLINE void add_energies(const Layout& layout, const Table& edges, const Bundle& bundle,
                         const Totals& totals) {
    LongSum coarse[WIDTH], fine[WIDTH];
    const auto reader = bundle.reader(layout);
    auto visit = [&](u32 first_octet, u32 end_octet, u32 lane) INLINED {
        KEEP_ROLLED
        for (u32 octet = first_octet; octet < end_octet; ++octet) {
            const Table rest = edges.from_column(OCTET * octet);
            Word all_differ = splat(0);  // bit 8 k + column
            Fields sums;
            for_each_edge(
                rest, reader, lane,
                [&](u32 column, const Owners& owners, Word, Word differ, Word weight) INLINED {
                    all_differ |= differ << column;
                    sums.add(differ, weight);
                    // Only one site's sum is sure to fit.
                    if (LANES > 1 && !owners.closes()) return;
                    UNROLL
                    for (u32 k = 0; k < WIDTH; ++k) coarse[k].add(sums[k]);
                    sums = {};
                });
            if (!has_fine(edges)) continue;
            const u32* weights = edges.fine + (CHUNK * OCTET * octet + lane);
            KEEP_ROLLED  // or the registers run out
            for (u32 half = 0; half < OCTET; half += OCTET / 2) {
                UNROLL
                for (u32 column = 0; column < OCTET / 2; ++column) {
                    Word weight = load(weights + CHUNK * half + CHUNK * column);
                    UNROLL
                    for (u32 k = 0; k < WIDTH; ++k)
                        fine[k].add(
                            negate_where(all_differ >> half >> (8 * k + column) & 1, weight));
                }
            }
        }
    };
    for_each_span(0, edges.octets, bundle.share, visit, bundle.crew);
    u64 values[WIDTH][2];
    UNROLL
    for (u32 k = 0; k < WIDTH; ++k)
        values[k][0] = -coarse[k].total() << Fields::SHIFT, values[k][1] = fine[k].total();
    totals.add(bundle, 0, values);
}

// Calls visit(spins, spins off the pattern, weights if any) for each Word of this thread's slots.
template <class Visit>
INLINE void for_each_deviation(const Layout& layout, const Bundle& bundle, const u8* pattern,
                               const u32* weights, Visit visit) {
    struct Slots {
        Word spins, wanted, weights;
    };
    const auto reader = bundle.plain_reader();
    auto read = [&](u32 first) INLINED {
        return Slots{reader.from(first), pattern ? load_bytes(pattern + first) : splat(1),
                     weights ? load(weights + first) : splat(0)};
    };
    for_each_loaded(layout.pitch, bundle, read, [&](const Slots& slots) INLINED {
        visit(slots.spins, slots.spins ^ (WIDTH == 1 ? slots.wanted : -slots.wanted & reader.UP),
              slots.weights);
    });
}

INLINE void add_counts(const Layout& layout, const Bundle& bundle, const u8* pattern,
                       const Totals& totals) {
    u64 values[WIDTH][2] = {};
    if (WIDTH == 1) {
        values[0][0] = count_differences(layout, bundle, bundle.spins, nullptr);
        if (pattern) values[0][1] = count_differences(layout, bundle, bundle.spins, pattern);
    } else {
        Word ups[WIDTH] = {}, astray[WIDTH] = {};
        for_each_deviation(layout, bundle, pattern, nullptr,
                           [&](Word spins, Word off, Word) INLINED {
                               UNROLL
                               for (u32 k = 0; k < WIDTH; ++k)
                                   ups[k] += member(spins, k), astray[k] += member(off, k);
                           });
        UNROLL
        for (u32 k = 0; k < WIDTH; ++k)
            values[k][0] = sum_lanes(ups[k]), values[k][1] = pattern ? sum_lanes(astray[k]) : 0;
    }
    totals.add(bundle, 2, values);
}

// Adds the weights of the slots that agree with the pattern.
INLINE void add_mode(const Layout& layout, const Bundle& bundle, const Probes& probes, u32 axis,
                     const Totals& totals) {
    const u32* weights = probes.modes + u64(axis) * layout.pitch;
    LongSum cosines[WIDTH], sines[WIDTH];
    for_each_deviation(layout, bundle, probes.pattern, weights,
                       [&](Word, Word off, Word both) INLINED {
                           Word cosine = ((both & 0xffff) ^ 0x8000) - 0x8000,
                                sine = (both >> 16 ^ 0x8000) - 0x8000;
                           UNROLL
                           for (u32 k = 0; k < WIDTH; ++k) {
                               Word agrees = member(off, k) - 1;
                               cosines[k].add(cosine & agrees), sines[k].add(sine & agrees);
                           }
                       });
    u64 values[WIDTH][2];
    UNROLL
    for (u32 k = 0; k < WIDTH; ++k)
        values[k][0] = cosines[k].total(), values[k][1] = sines[k].total();
    totals.add(bundle, COUNTS + 2 * axis, values);
}

PHASE void count_totals(const Layout layout, const Table edges, const Bundle bundle,
                        const Probes probes, const Totals totals) {
    add_energies(layout, edges, bundle, totals);
    add_counts(layout, bundle, probes.pattern, totals);
    KEEP_ROLLED
    for (u32 axis = 0; axis < probes.fourier_axes; ++axis)
        add_mode(layout, bundle, probes, axis, totals);
}

// Takes the bundle's positions for the numbers of chains. Adds the sites at which the positions
// `pair(chain, 0)` and `pair(chain, 1)` differ to `*total(chain)`.
template <class Pair, class Total>
INLINE void count_overlaps(const Layout& layout, const Groups& groups, const Bundle& bundle,
                           u32 chains, Pair pair, Total total) {
    u64 values[WIDTH][1];
    UNROLL
    for (u32 k = 0; k < WIDTH; ++k) {
        u32 chain = lesser(bundle.position + k, chains - 1);
        values[k][0] = count_differences(layout, bundle, groups[pair(chain, 0)].first,
                                         groups[pair(chain, 1)].first);
    }
    bundle.sum(values, [&](u32 k, u32, u64 sum) INLINED {
        if (bundle.position + k < chains) atomicAdd(total(bundle.position + k), sum);
    });
}

// Takes the bundle's positions for the numbers of chains. Writes the spins at `position(chain)`
// into a step of the trail.
template <class Position>
INLINE void leave_trail(const Groups& groups, const Bundle& bundle, Position position,
                        const TrailOf<u32>& trail, u32 step) {
    if (bundle.crew.rank >= bundle.crew.size) return;
    auto [first, last] = Slice(0, trail.words, bundle.share);
    KEEP_ROLLED
    for (u32 chain = bundle.position; chain < lesser(bundle.position + WIDTH, trail.chains); ++chain) {
        const u8* spins = groups[position(chain)].first;
        u32 k = u64(spins) % WIDTH, *own = trail.first_word(step, chain);
        const BundleReader reader{(const u32*)(spins - k), bundle.side_by_side};
        KEEP_ROLLED
        for (u32 word = first + bundle.crew.rank; word < last; word += bundle.crew.size) {
            u32 up = 0;
            KEEP_ROLLED
            for (u32 half = 0; half < 32; half += 16) {
                UNROLL
                for (u32 bit = 0; bit < 16; bit += LANES) {
                    u32 slot = 32 * word + half + bit;
                    Word read = WIDTH == 1 ? load_bytes(spins + slot) : member(reader.from(slot), k);
                    up |= u32(nonzero_lanes(read)) << bit << half;
                }
            }
            own[u64(word) * STRETCH] = up;
        }
    }
}
