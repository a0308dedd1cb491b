// `Word` is what one thread computes on: a u32 on the device, and on a host with vector
// instructions LANES consecutive u32s. Logic written on Words serves both.

#if !defined(__CUDACC__) && !defined(SCALAR_WORDS) && defined(__AVX2__)
#include "host_words.h"
#else

constexpr u32 LANES = 1;
typedef u32 Word;
typedef bool Flags;  // the result of comparing Words

INLINE Word splat(u32 value) { return value; }
INLINE Word count_from(u32 first) { return first; }
INLINE bool any(Word word) { return word != 0; }
INLINE u32 nonzero_lanes(Word word) { return word != 0; }  // a bit for each
INLINE Word count_bits(Word word) { return __popc(word); }
INLINE u64 sum_lanes(Word word) { return word; }
INLINE Word load(const u32* at) { return *at; }
INLINE void store(u32* at, Word word) { *at = word; }

// Touches no memory where `wanted` is false.
INLINE Word load_where(Flags wanted, const u32* at, Word otherwise) {
    return wanted ? *at : otherwise;
}

// The same where two Words share a bit, and zero elsewhere.
INLINE Word load_on_overlap(Word a, Word b, const u32* at) { return a & b ? *at : 0; }

// Lane k reads at[k >> bits].
INLINE Word load_repeated(const u32* at, u32) { return *at; }

template <class Function> INLINE Word each_lane(Word word, Function function) { return function(word); }

#endif

// The sum of the lanes as signed numbers, in two's complement.
INLINE u64 signed_sum(Word word) { return sum_lanes(word ^ 1u << 31) - (u64(LANES) << 31); }

// The 32 bits from `shift` up of two words, of which `low` comes first.
INLINE u32 shift_across(u32 low, u32 high, u32 shift) {
#ifdef __CUDACC__
    return __funnelshift_r(low, high, shift);
#else
    return (u64(high) << 32 | low) >> shift % 32;
#endif
}

// Stores each lane as two 16-bit numbers, the low one first, at a multiple of four bytes.
INLINE void store_pairs(u16* at, Word word) {
#ifdef __CUDACC__
    *(u32*)at = word;
#else
    __builtin_memcpy(at, &word, sizeof word);
#endif
}

// Bits of `ones` where the mask is set, and of `zeros` elsewhere.
template <class T> INLINE T blend(T mask, T ones, T zeros) { return zeros ^ (mask & (ones ^ zeros)); }

// Any bitwise function of three Words: bit 4 a + 2 b + c of TABLE is its value, so TABLE is the
// same function of these three constants. A GPU, and AVX-512, take one instruction for it.
constexpr u32 LOGIC_A = 0xf0, LOGIC_B = 0xcc, LOGIC_C = 0xaa;

template <u32 TABLE> INLINE Word logic(Word a, Word b, Word c) {
#if defined(__CUDACC__)
    Word result;
    asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(TABLE));
    return result;
#elif defined(VECTOR_WORDS) && defined(__AVX512F__)
    return (Word)_mm512_ternarylogic_epi32((__m512i)a, (__m512i)b, (__m512i)c, TABLE);
#else
    auto of_c = [&](u32 rows) INLINED { return blend(c, splat(-(rows >> 1 & 1)), splat(-(rows & 1))); };
    auto of_b = [&](u32 rows) INLINED { return blend(b, of_c(rows >> 2), of_c(rows)); };
    return blend(a, of_b(TABLE >> 4), of_b(TABLE));
#endif
}

INLINE void multiply_wide(u32 a, u32 b, u32& high, u32& low) {
    u64 product = (u64)a * b;
    high = product >> 32;
    low = product;
}
