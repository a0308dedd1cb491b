// The spins that chains had after each of many steps, for the sums of projections.cu.
//
// It is [stretch of 32 steps][chain][word][step in the stretch]. A word holds 32 slots, with 1 for
// up; the engine says which slot each site has.

#include "portable.cuh"

constexpr u32 STRETCH = 32;

template <class T> struct TrailOf {
    T* all;
    u32 chains, words;

    // The chain's next word is STRETCH further on.
    INLINE T* first_word(u32 step, u32 chain) const {
        return all + (u64(step / STRETCH) * chains + chain) * words * STRETCH + step % STRETCH;
    }
};
