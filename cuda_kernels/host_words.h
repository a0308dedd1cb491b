// `Word` as an AVX-512 or AVX2 vector. words.cuh has the scalar meaning of each function.

#include <immintrin.h>

#define VECTOR_WORDS

#ifdef __AVX512F__
constexpr u32 LANES = 16;
#else
constexpr u32 LANES = 8;
#endif

typedef u32 Word __attribute__((vector_size(4 * LANES)));
typedef i32 Flags __attribute__((vector_size(4 * LANES)));
typedef u32 UnalignedWord __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE Word splat(u32 value) { return Word{} + value; }
INLINE Word load(const u32* at) { return *(const UnalignedWord*)at; }
INLINE void store(u32* at, Word word) { *(UnalignedWord*)at = word; }

INLINE Word count_from(u32 first) {
    static constexpr u32 offsets[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(offsets) + first;
}

INLINE u64 sum_lanes(Word word) {
    u64 sum = 0;
    for (u32 lane = 0; lane < LANES; ++lane) sum += word[lane];
    return sum;
}

template <class Function> INLINE Word each_lane(Word word, Function function) {
    for (u32 lane = 0; lane < LANES; ++lane) word[lane] = function(word[lane]);
    return word;
}

INLINE Word shift_across(Word low, Word high, u32 shift) {
#ifdef __AVX512VBMI2__
    return (Word)_mm512_shrdv_epi32((__m512i)low, (__m512i)high, (__m512i)splat(shift));
#else
    return low >> shift | (high + high) << (31 - shift);
#endif
}

INLINE Word count_bits(Word word) {
#ifdef __AVX512VPOPCNTDQ__
    return (Word)_mm512_popcnt_epi32((__m512i)word);
#else
    word -= word >> 1 & 0x55555555u;
    word = (word & 0x33333333u) + (word >> 2 & 0x33333333u);
    return ((word + (word >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24;
#endif
}

#ifdef __AVX512F__

INLINE __mmask16 nonzero_lanes(Word word) {
    return _mm512_test_epi32_mask((__m512i)word, (__m512i)word);
}

INLINE bool any(Word word) { return nonzero_lanes(word) != 0; }

INLINE Word load_where(Flags wanted, const u32* at, Word otherwise) {
    return (Word)_mm512_mask_loadu_epi32((__m512i)otherwise, nonzero_lanes((Word)wanted), at);
}

INLINE Word load_on_overlap(Word a, Word b, const u32* at) {
    return (Word)_mm512_maskz_loadu_epi32(_mm512_test_epi32_mask((__m512i)a, (__m512i)b), at);
}

INLINE Word load_repeated(const u32* at, u32 bits) {
    return (Word)_mm512_permutexvar_epi32((__m512i)(count_from(0) >> bits), (__m512i)load(at));
}

INLINE void multiply_wide(Word a, u32 b, Word& high, Word& low) {
    __m512i factor = _mm512_set1_epi32(b);
    __m512i even = _mm512_mul_epu32((__m512i)a, factor);
    __m512i odd = _mm512_mul_epu32(_mm512_shuffle_epi32((__m512i)a, _MM_PERM_CDAB), factor);
    high = (Word)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_CDAB);
    low = (Word)_mm512_mask_shuffle_epi32(even, 0xaaaa, odd, _MM_PERM_CDAB);
}

#else

INLINE u32 nonzero_lanes(Word word) { return _mm256_movemask_ps((__m256)(word != 0)); }

INLINE bool any(Word word) { return !_mm256_testz_si256((__m256i)word, (__m256i)word); }

INLINE Word load_where(Flags wanted, const u32* at, Word otherwise) {
    return (Word)_mm256_maskload_epi32((const int*)at, (__m256i)wanted) | (otherwise & ~(Word)wanted);
}

INLINE Word load_on_overlap(Word a, Word b, const u32* at) { return load_where((a & b) != 0, at, splat(0)); }

INLINE Word load_repeated(const u32* at, u32 bits) {
    return (Word)_mm256_permutevar8x32_epi32((__m256i)load(at), (__m256i)(count_from(0) >> bits));
}

INLINE void multiply_wide(Word a, u32 b, Word& high, Word& low) {
    __m256i factor = _mm256_set1_epi32(b);
    __m256i even = _mm256_mul_epu32((__m256i)a, factor);
    __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64((__m256i)a, 32), factor);
    high = (Word)_mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xaa);
    low = (Word)_mm256_blend_epi32(even, _mm256_slli_epi64(odd, 32), 0xaa);
}

#endif
