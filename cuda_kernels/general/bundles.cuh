// Chains side by side, so that they share the loads of tables and the sectors of their spins.
//
// The array of spins is [group][slot][position in the group]. A thread works on a bundle: WIDTH
// neighbouring positions, which is one or four, read as a byte or as the bytes of a u32. A group of
// wide bundles has a power of two of them, which neighbouring threads take.

#include "general/tables.cuh"
#include "replicas.cuh"

constexpr u32 MOST_BUNDLES = WIDTH == 1 ? 1 : 32;

// Reads the spins of a wide bundle, as SpinReader does those of one chain.
struct BundleReader {
    static constexpr u32 UP = 0x01010101;
    static constexpr bool is_packed = false;

    const u32* words;
    u32 stride;

    INLINE u32 at(u32 slot) const { return *strided(words, slot, stride); }

    INLINE Word from(u32 slot, u32 count = LANES) const {
        if (LANES > 1 && stride == 1 && count == LANES) return load(words + slot);
        Word word = splat(0);
        for (u32 lane = 0; lane < LANES; ++lane)
            if (lane < count) set_lane(word, lane, at(slot + lane));
        return word;
    }

    INLINE Word look_up(const u32* index) const {
        Word word = splat(0);
        UNROLL
        for (u32 lane = 0; lane < LANES; ++lane)
            set_lane(word, lane, stride == 1 ? words[index[lane]] : at(index[lane]));
        return word;
    }
};

// The spin of member `k` of a bundle, as 0 or 1.
INLINE Word member(Word spins, u32 k) { return WIDTH == 1 ? spins : spins >> 8 * k & 1; }

// Sums of coarse weight * spin on a Word of sites for each member, in units of 2^SHIFT. `last` is
// the last member's as floats, and `advance` puts the one before in its place. Bytes go round, so
// that all are back after WIDTH calls.
#if BYTE_FIELDS

// The weights are whole units, and their sizes add up to under 128 at any site. So a byte holds a
// sum, and one product serves all members.
struct Fields {
    static constexpr u32 SHIFT = 23, ZEROS = 0x80808080;

    Word bytes = splat(ZEROS);

    INLINE void add(Word spins, Word weight) {
        bytes += (2 * spins - BundleReader::UP) * shift_signed(weight, SHIFT);
    }
    INLINE void negate(Word ones) { bytes = (bytes ^ ones * 0xff) + ones; }
    INLINE Word operator[](u32 k) const {
        return shift_signed((bytes ^ ZEROS) << (24 - 8 * k), 24);
    }
    INLINE auto last(u32) const { return shifted_byte(bytes, WIDTH - 1) - (0x1p23f + 128); }
    INLINE void advance() { bytes = push_top_bits(bytes, bytes, 8); }
};

#else

struct Fields {
    static constexpr u32 SHIFT = 0;

    Word sums[WIDTH] = {};

    INLINE void add(Word spins, Word weight) {
        UNROLL
        for (u32 k = 0; k < WIDTH; ++k) sums[k] += member(spins, k) != 0 ? weight : -weight;
    }
    INLINE void negate(Word ones) {
        UNROLL
        for (u32 k = 0; k < WIDTH; ++k) sums[k] = negate_where(member(ones, k), sums[k]);
    }
    INLINE Word operator[](u32 k) const { return sums[k]; }
    INLINE auto last(u32 plus) const { return to_real(sums[WIDTH - 1] + plus); }
    INLINE void advance() {
        UNROLL
        for (u32 k = WIDTH - 1; k > 0; --k) sums[k] = sums[k - 1];
    }
};

#endif

INLINE bool has_fine(const Table& table) { return !BYTE_FIELDS && table.fine; }

// The spins of one position.
struct Strided {
    u8* first;
    u32 stride;

    INLINE u8& operator[](u32 slot) const { return *strided(first, slot, stride); }
};

// A thread's bundle, and the threads that share it.
struct Bundle {
    u8* spins;
    u32 position, side_by_side;  // of its first member; the bundles in its group
    u32 across;                  // bundles that the block works on at once
    Share share;
    Crew crew;

    INLINE Strided of_member(u32 k) const { return {spins + k, WIDTH * side_by_side}; }

#if WIDTH == 1
    INLINE SpinReader plain_reader() const { return spins; }
    INLINE SpinReader reader(const Layout& layout) const { return {spins, layout.pitch, share}; }
    INLINE void write(u32 slot, Word word, u32 count) const {
        store_bytes(spins + slot, word, count);
    }
#else
    INLINE BundleReader plain_reader() const { return {(const u32*)spins, side_by_side}; }
    INLINE BundleReader reader(const Layout&) const { return plain_reader(); }
    INLINE void write(u32 slot, Word word, u32 count) const {
        if (LANES > 1 && side_by_side == 1) return store_first((u32*)spins + slot, word, count);
        for (u32 lane = 0; lane < LANES; ++lane) {
            u32* at = strided((u32*)spins, slot + lane, side_by_side);
            if (lane < count) *at = lane_of(word, lane);
        }
    }
#endif

    // Sums COUNT values of each member over the crew. For each sum, one thread of the crew calls
    // use(member, which value, sum). Every thread of the block must call this.
    template <u32 COUNT, class Use>
    INLINE void sum(const u64 (&values)[WIDTH][COUNT], Use use) const {
        constexpr u32 SUMS = WIDTH * COUNT;
        if (blockDim.x == 1) {
            for (u32 i = 0; i < SUMS; ++i) use(i / COUNT, i % COUNT, values[i / COUNT][i % COUNT]);
            return;
        }
        __shared__ u64 all_sums[MOST_BUNDLES][SUMS];
        u64* sums = all_sums[threadIdx.x & (across - 1)];
        u32 first = crew.rank < crew.size ? crew.rank : SUMS;
        __syncthreads();
        for (u32 i = first; i < SUMS; i += crew.size) sums[i] = 0;
        __syncthreads();
        UNROLL
        for (u32 i = 0; i < SUMS; ++i) add_across(sums + i, values[i / COUNT][i % COUNT]);
        __syncthreads();
        KEEP_ROLLED
        for (u32 i = first; i < SUMS; i += crew.size) use(i / COUNT, i % COUNT, sums[i]);
    }

  private:
    INLINE void add_across(u64* total, u64 value) const {
#ifdef __CUDACC__
        if (blockDim.x % 32 == 0) {
            UNROLL
            for (u32 distance = 16; distance > 0; distance /= 2)
                if (distance >= across) value += __shfl_down_sync(0xffffffffu, value, distance);
            if (threadIdx.x % 32 >= across) return;
        }
        // Shared memory has no 64-bit addition of its own.
        u32 low = value, *halves = (u32*)total, carry = atomicAdd(halves, low) + low < low;
        atomicAdd(halves + 1, u32(value >> 32) + carry);
#else
        atomicAdd(total, value);
#endif
    }
};

// The spins of all positions. Those past the last chain fill up its group, and mean nothing.
struct Groups {
    u8* spins;
    u32 pitch, bundles;  // in a group

    INLINE u32 size() const { return WIDTH == 1 ? 1 : WIDTH * bundles; }

    INLINE Strided operator[](u32 position) const {
        u32 place = position & (size() - 1);
        return {spins + u64(position - place) * pitch + place, size()};
    }

    // Calls visit(bundle) for each bundle of a group that this thread has a part in. All threads of
    // the block make as many calls.
    template <class Visit> INLINE void for_each_bundle(u32 group, Share share, Visit visit) const {
        Crew block;
        u32 count = size() / WIDTH, bits = WIDTH == 1 ? 0 : highest_bit(lesser(count, block.size));
        u32 across = 1 << bits;
        Crew crew{block.rank >> bits, block.size >> bits};
        KEEP_ROLLED
        for (u32 first = 0; first < count; first += across) {
            u32 position = group * size() + WIDTH * (first + (block.rank & (across - 1)));
            visit(Bundle{(*this)[position].first, position, count, across, share, crew});
        }
    }
};

// Which spins are clamped: a byte for each, 1 if it is, laid out as they are. Only kernels that are
// built with CLAMPED read it.
#ifndef CLAMPED
#define CLAMPED 0
#endif

struct Clamp {
    const u8* spins;
    u8* held;

    INLINE u8* marks(const u8* own) const { return CLAMPED ? held + (own - spins) : nullptr; }
    INLINE bool holds(const u8& spin) const { return CLAMPED && *marks(&spin); }
};

// The key and temperature that each position has during a step. With MANY_MODELS nothing is swapped,
// a group holds one model, and the rates are followed by each chain's model and its pair weight.
struct Chains {
    const u32* keys;
    const u64* rates;
    Replicas replicas;
    u32 row;
    u64 step;
    Clamp clamp = {};

    INLINE u32 at(u32 position) const {
        return replicas.chain_at(row, lesser(position, replicas.batch.chains - 1));
    }
    INLINE Rate rate(u32 chain) const { return Rate(rates[chain]); }
    INLINE const u32* table(const u32* words, u32 position) const {
        if (!MANY_MODELS || !words) return words;
        return Table::of_model(words, rates[replicas.batch.chains + position]);
    }
    INLINE Layout layout(const u32* words, u32 position) const {
        Layout own(words);
        if (MANY_MODELS && COMPLETE) own.pair_weight = rates[2 * replicas.batch.chains + position];
        return own;
    }
    INLINE Stream stream(u32 chain, u32 purpose, u32 substep = 0) const {
        const u32* key = keys + 2 * u64(chain);
        return {key[0], key[1], step, purpose, substep};
    }
};
