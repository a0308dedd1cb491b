// Sums over pairs of sites: those a given distance apart in one chain, or those of an edge in many.

#include "lanes.cuh"

INLINE u64 count_equal(const u32* first, const u32* second, u32 length, Share share) {
    Word counts = splat(0);
    u32 leftover = 0;
    for_each_word(0, length, share, [&](u32 at, u32 count) INLINED {
        if (LANES == 1 || count == LANES)
            counts += load(first + at) == load(second + at) ? splat(1) : splat(0);
        else
            for (u32 i = at; i < at + count; ++i) leftover += first[i] == second[i];
    });
    return sum_lanes(counts) + leftover;
}

// Counts the pairs of sites, a given distance apart, that hold the same key: a cluster or a spin.
//
// Keys are [chain][site], with the axis in question outermost, so a distance is a shift of the whole
// array. Matches are [chain][shift], and `parts` blocks share each of them.
KERNEL count_matches(const u32* keys, u32 sites, u32 periodic, const u32* shifts, u32 shift_count,
                     u32 parts, u64* matches) {
    u32 pair = blockIdx.x / parts, shift = shifts[pair % shift_count];
    Share share{blockIdx.x % parts, parts};
    const u32* own = keys + u64(pair / shift_count) * sites;
    u64 count = count_equal(own, own + shift, sites - shift, share);
    if (periodic) count += count_equal(own + sites - shift, own, shift, share);
    add_to_total(matches + pair, count);
}

// A host's way to pack up to 32 members from wide groups: eight that lie side by side are one load.
INLINE void pack_runs(const u8* spins, u32 slots, u32 group_size, const i64* positions, u32 members,
                      Share share, u32* written, u32 stride) {
    const Slice own(0, slots, share);
    for (u32 slot = own.first; slot < own.last; ++slot) written[u64(slot) * stride] = 0;
    for (u32 member = 0, run; member < members; member += run) {
        u32 position = positions[member], skipped = position % 8, most = lesser(8 - skipped, members - member);
        for (run = 1; run < most && positions[member + run] == position + run;) ++run;
        u32 place = position & (group_size - 1);
        const u8* first = spins + u64(position - place) * slots + (place - skipped);
        for (u32 slot = own.first; slot < own.last; ++slot) {
            u64 bytes = load_four(first + u64(slot) * group_size) |
                        u64(load_four(first + u64(slot) * group_size + 4)) << 32;
            u32 bits = bytes * 0x0102040810204080ull >> 56;
            written[u64(slot) * stride] |= (bits >> skipped & ((1u << run) - 1)) << member;
        }
    }
}

// Turns bytes into bits, [row][slot][word], so that one instruction compares 64 chains.
//
// `spins` is [group][slot][position in the group], in groups of a power of two, with 1 for up.
// Down is 0, or in groups of one -1.
// `positions` is [row][member]. Each word of each row has `parts` blocks.
KERNEL pack_chains(const i8* spins, u32 slots, u32 group_size, const i64* positions, u32 members,
                   u32 parts, u64* bits) {
    u32 halves = (members + 63) / 64 * 2, half = blockIdx.x / parts % halves;
    u32 row = blockIdx.x / parts / halves, begin = lesser(32 * half, members);
    const i64* own = positions + u64(row) * members + begin;
    u32* written = (u32*)bits + u64(row) * slots * halves + half;
    const Share share{blockIdx.x % parts, parts};
    if (LANES > 1 && group_size >= 8)
        return pack_runs((const u8*)spins, slots, group_size, own, lesser(members - begin, 32u), share,
                         written, halves);
    for_each_word(0, slots, share, [&](u32 first, u32 count) INLINED {
        Word word = splat(0);
        for (u32 member = lesser(members - begin, 32u); member-- > 0;) {
            u32 position = own[member], place = position & (group_size - 1);
            const u8* group = (const u8*)spins + u64(position - place) * slots;
            Word bytes = splat(0);
            if (LANES > 1 && group_size == 1) bytes = load_bytes(group + first, count);
            else if (LANES > 1 && group_size == 4 && count == LANES)
                bytes = load((const u32*)group + first) >> 8 * place;
            else
                for (u32 lane = 0; lane < count; ++lane)
                    set_lane(bytes, lane, group[u64(first + lane) * group_size + place]);
            word = 2 * word + ((bytes ^ bytes >> 1) & 1);  // a byte is 1, 0 or -1
        }
        for (u32 lane = 0; lane < count; ++lane)
            written[u64(first + lane) * halves] = lane_of(word, lane);
    });
}

// For each row of such bits, adds the sum of s over its members at each of `sites` slots, and then
// that of s s' at each of `pairs` pairs of slots. `listed` has those slots, and `sums` is
// [row][site or pair]. Each row has `parts` blocks.
KERNEL add_products(const u64* bits, u32 slots, u32 members, const u32* listed, u32 sites, u32 pairs,
                    u32 parts, i64* sums) {
    const u32 row = blockIdx.x / parts, words = (members + 63) / 64;
    const Share share{blockIdx.x % parts, parts};
    bits += u64(row) * slots * words, sums += row * (u64(sites) + pairs);
    auto add = [&](u32 words) INLINED {
        const Slice own_sites(0, sites, share), own_pairs(0, pairs, share);
        for (u32 site = own_sites.first + threadIdx.x; site < own_sites.last; site += blockDim.x) {
            i64 ups = 0;
            for (u32 k = 0; k < words; ++k) ups += __popcll(bits[u64(listed[site]) * words + k]);
            sums[site] += 2 * ups - members;
        }
        const u32* ends = listed + sites;
        for (u64 pair = own_pairs.first + threadIdx.x; pair < own_pairs.last; pair += blockDim.x) {
            const u64 *first = bits + u64(ends[2 * pair]) * words;
            const u64 *second = bits + u64(ends[2 * pair + 1]) * words;
            i64 differing = 0;
            for (u32 k = 0; k < words; ++k) differing += __popcll(first[k] ^ second[k]);
            sums[sites + pair] += members - 2 * differing;
        }
    };
    // The usual batches get loops of a known length.
    if (words == 1) add(1);
    else if (words == 2) add(2);
    else add(words);
}
