// Whole numbers in bit slices: Word d holds binary digit d of the number of each realisation.

#include "wide_words.cuh"

constexpr int digits_of(u64 number) { return number ? 1 + digits_of(number / 2) : 0; }

INLINE Word parity(Word a, Word b, Word c) { return logic<LOGIC_A ^ LOGIC_B ^ LOGIC_C>(a, b, c); }
INLINE Word majority(Word a, Word b, Word c) {
    return logic<(LOGIC_A & LOGIC_B) | (LOGIC_C & (LOGIC_A | LOGIC_B))>(a, b, c);
}

// One step of a comparison from the lowest digit up: whether a's digits so far are at least b's.
INLINE Word at_least(Word a, Word b, Word below) {
    return logic<(LOGIC_A & ~LOGIC_B) | (LOGIC_C & (LOGIC_A | ~LOGIC_B))>(a, b, below);
}

// A digit of a number that all realisations share.
template <class Number> INLINE Word shared_digit(Number number, int digit) {
    return splat(-u32(number >> digit & 1));
}

// A loop that is always unrolled, so that digits stay in registers.
template <int COUNT, int DIGIT = 0, class Visit> INLINE void for_digits(Visit visit) {
    if constexpr (DIGIT < COUNT) {
        visit(DIGIT);
        for_digits<COUNT, DIGIT + 1>(visit);
    }
}

// Adds a column of full adders at a time. `bits` holds the carries from the column before.
template <int TERMS, int TERM_DIGITS, bool FRESH, int LONE, int DIGIT, int CARRIES, int WIDTH, class Term>
INLINE void add_columns(Word (&total)[WIDTH], Word (&bits)[2 * TERMS + 1], Term term) {
    if constexpr (DIGIT < WIDTH) {
        constexpr int NEW = DIGIT < LONE ? 1 : DIGIT < TERM_DIGITS ? TERMS : 0, COUNT = CARRIES + NEW + !FRESH;
        UNROLL
        for (int k = 0; k < NEW; ++k) bits[CARRIES + k] = term(TERMS - 1 - k, DIGIT);
        if constexpr (!FRESH) bits[COUNT - 1] = total[DIGIT];
        Word sum = COUNT ? bits[0] : splat(0);
        UNROLL
        for (int k = 1; k + 1 < COUNT; k += 2) {
            Word a = bits[k], b = bits[k + 1];
            bits[k / 2] = majority(sum, a, b);
            sum = parity(sum, a, b);
        }
        if constexpr (COUNT && COUNT % 2 == 0) {
            Word last = bits[COUNT - 1];
            bits[COUNT / 2 - 1] = sum & last;
            sum ^= last;
        }
        total[DIGIT] = sum;
        add_columns<TERMS, TERM_DIGITS, FRESH, LONE, DIGIT + 1, COUNT / 2>(total, bits, term);
    }
}

// Adds the numbers whose digits are term(k, digit). A FRESH total is taken for zero, and not read.
// Only the last term has the LONE lowest digits.
template <int TERMS, int TERM_DIGITS, bool FRESH = false, int LONE = 0, int WIDTH, class Term>
INLINE void add_terms(Word (&total)[WIDTH], Term term) {
    Word bits[2 * TERMS + 1];
    add_columns<TERMS, TERM_DIGITS, FRESH, LONE, 0, 0>(total, bits, term);
}

template <int WIDTH> INLINE void store_digits(u32* at, const Word (&digits)[WIDTH]) {
    for_digits<WIDTH>([&](int digit) INLINED { store(at + digit * LANES, digits[digit]); });
}

// The stored number of the realisation at one bit of each lane.
template <int WIDTH> INLINE Longs number_at(const u32* digits, u32 bit) {
    Word low = splat(0), mask = splat(1u << bit);
    for_digits<(WIDTH < 32 ? WIDTH : 32)>([&](int digit) INLINED {
        low = (load(digits + digit * LANES) & mask) != 0 ? low | 1u << digit : low;
    });
    if constexpr (WIDTH > 32) return widened(low) + (number_at<WIDTH - 32>(digits + 32 * LANES, bit) << 32);
    else return widened(low);
}
