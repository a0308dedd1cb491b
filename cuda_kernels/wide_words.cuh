// A 64-bit number for each lane of a Word. Compilers split these vectors well, but not comparisons
// of them, so there are none here.

#include "portable.cuh"
#include "words.cuh"

INLINE i64 bits_of(double value) { return same_bits<i64>(value); }
INLINE i32 i32_of(i64 value) { return value; }
INLINE double as_doubles(i32 value) { return value; }
INLINE double as_doubles(i64 value) { return value; }

#ifdef VECTOR_WORDS

typedef i64 Longs __attribute__((vector_size(8 * LANES)));
typedef double Doubles __attribute__((vector_size(8 * LANES)));

INLINE Longs bits_of(Doubles value) { return (Longs)value; }
INLINE Flags i32_of(Longs value) { return __builtin_convertvector(value, Flags); }
INLINE Doubles as_doubles(Longs value) { return __builtin_convertvector(value, Doubles); }
// GCC 12 cannot build the direct conversion without optimising.
INLINE Doubles as_doubles(Flags value) { return as_doubles(__builtin_convertvector(value, Longs)); }
INLINE Longs widened(Word word) { return __builtin_convertvector(word, Longs); }
INLINE Longs rounded_down(Doubles positive) { return __builtin_convertvector(positive, Longs); }

#else

typedef i64 Longs;
typedef double Doubles;

INLINE Longs widened(Word word) { return word; }
INLINE Longs rounded_down(Doubles positive) { return positive; }

#endif

INLINE Doubles absolute(Doubles value) { return same_bits<Doubles>(bits_of(value) & i64(~0ull >> 1)); }

// All bits where the value is below zero, and none elsewhere.
INLINE Longs where_negative(Doubles value) { return bits_of(value) >> 63; }

INLINE Doubles lower(Doubles a, Doubles b) {
    return same_bits<Doubles>(blend(where_negative(a - b), bits_of(a), bits_of(b)));
}

template <class Wide> INLINE Wide load_wide(const u64* at) {
#ifdef VECTOR_WORDS
    Wide value;
    __builtin_memcpy(&value, at, sizeof value);
    return value;
#else
    return same_bits<Wide>(*at);
#endif
}

template <class Wide> INLINE void store_wide(u64* at, Wide value) {
#ifdef VECTOR_WORDS
    __builtin_memcpy(at, &value, sizeof value);
#else
    *at = same_bits<u64>(value);
#endif
}
