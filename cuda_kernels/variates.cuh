// Real random numbers that every platform rounds alike. gpu_ising/engines/variates.py is the twin.

#include "philox.cuh"
#include "wide_words.cuh"

// 52 random bits, never 0 or 1.
INLINE double uniform_variate(const Random<u32>& random) {
    return (random.word[0] + ((random.word[1] >> 12) + 0.5) * 0x1p-20) * 0x1p-32;
}

// The natural logarithm by +, * and / alone.
template <class Real> INLINE Real portable_log(Real value) {
    auto bits = bits_of(value);
    Real fraction = same_bits<Real>((bits & ~0ull >> 12) | 1022ull << 52);
    Real ratio = (fraction - 1) / (fraction + 1), squared = ratio * ratio, series{};
    UNROLL
    for (int odd = 33; odd > 0; odd -= 2) series = series * squared + 1.0 / odd;
    return 2 * ratio * series + as_doubles(i32_of(bits >> 52) - 1022) * 0.6931471805599453;
}

// It exceeds x with the Metropolis probability, exp(-x).
INLINE double exponential_variate(const Random<u32>& random) {
    return -portable_log(uniform_variate(random));
}

// Whether a logistic variate exceeds `cost`: the heat-bath probability, 1 / (1 + exp(cost)).
INLINE bool heat_bath_accepts(double cost, const Stream& stream, u32 index) {
    constexpr double BEYOND_ANY_VARIATE = 37;
    if (cost > BEYOND_ANY_VARIATE || cost < -BEYOND_ANY_VARIATE) return cost < 0;
    double uniform = uniform_variate(stream.draw(index));
    return cost < portable_log((1 - uniform) / uniform);
}
