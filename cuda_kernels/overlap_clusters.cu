// Houdayer's move; gpu_ising/engines/overlap_clusters.py is the twin, and says what it does.
//
// Spins are [chain][site], a byte each. A block takes one of the `pairs` of chains. A cluster's
// draw is indexed by its least site, in the first chain's stream.

#include "forest.cuh"
#include "philox.cuh"

// `ends` holds the first end of every edge, then the second. For each pair, `flags` has a byte for
// each site and edge, and `words` two words for each site.
KERNEL exchange_clusters(u32 sites, u32 edges, u32 symmetric, u64 step, u32 substep, i8* spins,
                         const u32* ends, const u32* pairs, const u32* keys, u8* flags, u32* words) {
    // The largest cluster of equal and of differing sites: its size, then its root inverted.
    __shared__ u64 largest[2];
    u32 chain = pairs[2 * blockIdx.x];
    i8 *one = spins + u64(chain) * sites, *other = spins + u64(pairs[2 * blockIdx.x + 1]) * sites;
    u8 *differs = flags + u64(blockIdx.x) * (u64(sites) + edges), *bonds = differs + sites;
    u32 *forest = words + u64(blockIdx.x) * 2 * sites, *sizes = forest + sites;

    if (threadIdx.x == 0) largest[0] = largest[1] = 0;
    for (u32 site = threadIdx.x; site < sites; site += blockDim.x)
        differs[site] = one[site] != other[site], forest[site] = site, sizes[site] = 0;
    __syncthreads();
    for (u32 edge = threadIdx.x; edge < edges; edge += blockDim.x) {
        u32 first = differs[ends[edge]], second = differs[ends[edges + edge]];
        bonds[edge] = (first == second) & (first | symmetric);
    }
    __syncthreads();
    join_edges(ends, ends + edges, bonds, edges, {0, 1}, forest);
    __syncthreads();

    // Neighbours mostly share a cluster, so a thread adds up a run of them before it counts them.
    u32 last = 0, run = 0;
    for (u32 site = threadIdx.x; site < sites; site += blockDim.x) {
        u32 root = point_at_root(forest, site);
        if (root != last) block_add(sizes + last, run), last = root, run = 0;
        ++run;
    }
    if (run) block_add(sizes + last, run);
    __syncthreads();

    // From here on, `sizes` says whether the cluster of each root turns.
    Stream stream{keys[2 * chain], keys[2 * chain + 1], step, PURPOSE_OWN_MOVES, substep};
    for (u32 site = threadIdx.x; site < sites; site += blockDim.x) {
        if (!sizes[site]) continue;
        bool free = differs[site] | symmetric;
        u64 rank = u64(sizes[site]) << 32 | ~site, *best = largest + differs[site];
        for (u64 seen; free && (seen = block_peek(best)) < rank;) block_swap_if(best, seen, rank);
        sizes[site] = free && stream.draw(site).word[0] & 1;
    }
    __syncthreads();
    if (threadIdx.x == 0)
        for (u32 kind = 0; kind < 2; ++kind)
            if (largest[kind]) sizes[~u32(largest[kind])] = 0;
    __syncthreads();
    for (u32 site = threadIdx.x; site < sites; site += blockDim.x) {
        i8 sign = 1 - 2 * sizes[forest[site]];
        one[site] *= sign, other[site] *= sign;
    }
}
