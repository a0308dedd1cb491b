// A position by itself, for the moves that take no bundles. Arrays hold one position after another.

#include "general/dense.cuh"
#include "general/pieces.cuh"
#include "general/sequential.cuh"
#include "general/swendsen_wang.cuh"

constexpr bool BY_COLOUR = !COMPLETE && !RANDOM_SITE;
constexpr bool BY_BONDS = !COMPLETE && CLUSTER_MOVE == SWENDSEN_WANG;

struct Chain {
    const Layout& layout;
    const Chains& chains;
    u32 position, number;
    Share share;

    INLINE Chain(const Layout& layout, const Chains& chains, u32 position, Share share = {0, 1})
        : layout(layout),
          chains(chains),
          position(position),
          number(chains.at(position)),
          share(share) {}

    template <class T> INLINE T* slots(T* all) const { return all + u64(position) * layout.pitch; }
    INLINE Rate rate() const { return chains.rate(number); }
    INLINE Stream stream(u32 purpose, u32 substep = 0) const {
        return chains.stream(number, purpose, substep);
    }

    // The phases of Swendsen-Wang.
    enum Phase { OPEN, JOIN, FLIP, PHASES };

    INLINE void move_clusters(u32 phase, const Table& edges, u8* spins, u32* forests,
                              u8* all_bonds) const {
        u32 octets = MANY_MODELS ? edges.most_octets() : edges.octets;
        u8* bonds = all_bonds + u64(position) * CHUNK * octets;
        if (phase == OPEN)
            open_bonds(layout, edges, share, slots(spins), rate(), stream(PURPOSE_BONDS),
                       slots(forests), bonds);
        else if (phase == JOIN) join_bonds(edges, share, slots(forests), bonds);
        else
            flip_clusters(layout.sites + 1, share, slots(spins), slots(spins),
                          stream(PURPOSE_FLIPS), slots(forests));
    }

    // What grows clusters from a site. On the complete graph only thread 0 may call it.
    INLINE auto grower(const u32* rows, u8* spins, const u64* powers, u32* work,
                       const Stream& stream) const {
#if COMPLETE
        return CompleteClusters(layout, Table(rows), slots(spins), rate(),
                                powers + u64(number) * (highest_bit(layout.sites) + 1),
                                work + 2 * u64(position) * layout.pitch, stream);
#else
        return WolffOnGraph(layout, Table(rows), slots(spins), rate(), slots(work), stream);
#endif
    }

    INLINE void grow_clusters(const u32* rows, u8* spins, const u64* powers, const u32* flips,
                              u32* work) const {
        if (share.part || (COMPLETE && threadIdx.x)) return;
        Stream own = stream(CLUSTER_MOVE == WOLFF ? PURPOSE_WOLFF : PURPOSE_BONDS);
        auto clusters = grower(rows, spins, powers, work, own);
#if COMPLETE
        if (CLUSTER_MOVE != WOLFF) return clusters.swendsen_wang(own, stream(PURPOSE_FLIPS));
        clusters.fill_pools();
#endif
        if (CLUSTER_MOVE == WOLFF) wolff_step(clusters, own, flips[number]);
    }

    // Only one thread may call it.
    INLINE i32 update_sites(const u32* rows, u8* spins, u32 sweep, u32 begin, u32 end,
                            i32 magnetization = 0) const {
        return update_in_turn<LOCAL_RULE, RANDOM_SITE, COMPLETE>(
            layout, Table(rows), slots(spins), rate(), stream(PURPOSE_SINGLE_SITES, sweep), begin,
            end, magnetization, chains.clamp.marks(slots(spins)));
    }

    // `fields` is given only if every site is a hub, and is filled in a launch's first sweep.
    INLINE void sweep_keeping_fields(const Table& neighbours, u8* spins, u32* fields, u32 sweep,
                                     bool is_first) const {
        if (is_first) sum_fields(layout, neighbours, slots(spins), slots(fields));
        sweep_dense<LOCAL_RULE>(layout, neighbours, slots(spins), rate(),
                                stream(PURPOSE_GLAUBER, sweep), slots(fields),
                                chains.clamp.marks(slots(spins)));
    }
};
