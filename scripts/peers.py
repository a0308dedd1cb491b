"""Other packages' samplers, each as a function that runs a number of sweeps on one thread."""

import os
import time

import numpy as np

os.environ["RAYON_NUM_THREADS"] = "1"

MCISING_LATTICES = "chain", "square", "triangular", "honeycomb", "cubic"
PEAPODS_AXES = {"chain": 1, "square": 2, "triangular": 2, "cubic": 3, "bcc": 3, "fcc": 3}


def mcising_simulation(kind, side, algorithm, j2=0.0, field=0.0):
    from mcising._core import IsingSimulation

    simulation = IsingSimulation(side, 1.0, j2, 0.0, field, 1, algorithm, kind)
    simulation.set_spins(np.ones_like(simulation.get_spins()))
    return simulation


def mcising_run(kind, side, temperature, algorithm, **terms):
    simulation = mcising_simulation(kind, side, algorithm, **terms)
    return lambda sweeps: simulation.sweep(sweeps, temperature=temperature)


def mcising_wolff(kind, side, temperature):
    """In equilibrium, since the cost of a flip depends on it."""
    settled, simulation = (mcising_simulation(kind, side, a) for a in ("swendsen_wang", "wolff"))
    settled.sweep(30, temperature=temperature)
    simulation.set_spins(settled.get_spins())
    return simulation


def mcising_wolff_nanoseconds(kind, side, temperature, spins):
    """The time of a flipped spin, over at least so many."""
    simulation, turned, flips = mcising_wolff(kind, side, temperature), 0, 1
    began = time.perf_counter()
    while turned < spins:
        turned += simulation.sweep(flips, temperature=temperature)[0]
        flips += flips // 4 + 1
    return (time.perf_counter() - began) / turned * 1e9


def mcising_wolff_record(side, temperature, flips):
    """Returns the magnetisation after every so many flips."""
    simulation = mcising_wolff("square", side, temperature)
    return lambda count: simulation.production_sweeps(
        count, flips, temperature=temperature, store_configs=False
    )["magnetizations"]


def mcising_ladder(kind, side, temperatures, sweeps):
    """A step is `sweeps` sweeps, a round of swaps and a measurement."""
    from mcising._core import run_parallel_tempering

    model = side, 1.0, 0.0, 0.0, 0.0, 1, "metropolis", kind, sorted(temperatures)
    return lambda steps: run_parallel_tempering(*model, 0, steps * sweeps, sweeps, sweeps)


def peapods_model(kind, side, temperatures, disorder=None, replicas=1):
    from peapods import Ising

    couplings = {None: "ferro", "pm": "bimodal", "gaussian": "gaussian"}[disorder]
    geometry = kind if kind in ("triangular", "bcc", "fcc") else None
    shape = (side,) * PEAPODS_AXES[kind]
    return Ising(shape, couplings, np.array(temperatures), replicas, geometry=geometry)


def peapods_run(kind, side, temperature, cluster, gibbs=False):
    """Its Swendsen-Wang step always comes with a local sweep."""
    model, mode = peapods_model(kind, side, [temperature]), "gibbs" if gibbs else "metropolis"
    return lambda sweeps: model.sample(sweeps, mode, 1 if cluster else None)


def peapods_ladder(kind, side, disorder, temperatures, replicas, sweeps):
    """A step is `sweeps` sweeps and a round of swaps."""
    model = peapods_model(kind, side, sorted(temperatures), disorder, replicas)
    return lambda steps: model.sample(steps * sweeps, pt_interval=sweeps)


def emcee_run(log_weight, start, scale):
    import emcee

    move = emcee.moves.GaussianMove(scale**2)
    sampler = emcee.EnsembleSampler(*start.shape, log_weight, moves=move, vectorize=True)

    def run(steps):
        sampler.reset()
        sampler.run_mcmc(start, steps, skip_initial_state_check=True)

    return run


def dwave_run(model, temperature, chains, algorithm="glauber"):
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    quadratic = (*model.edges().T, -model.couplings())
    problem = dimod.BQM.from_numpy_vectors(-model.fields(), quadratic, 0, "SPIN")
    return lambda sweeps: SimulatedAnnealingSampler().sample(
        problem,
        num_reads=chains,
        beta_schedule_type="custom",
        beta_schedule=[1 / temperature] * sweeps,
        proposal_acceptance_criteria="Gibbs" if algorithm == "glauber" else "Metropolis",
        seed=1,
    )


def dwave_annealer(model):
    """Returns the energies H of so many annealed states, by the default schedule."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler
    from dwave.samplers.sa.sampler import default_beta_range

    quadratic = (*model.edges().T, -model.couplings())
    problem = dimod.BQM.from_numpy_vectors(-model.fields(), quadratic, 0, "SPIN")
    anneal, betas = SimulatedAnnealingSampler().sample, default_beta_range(problem)
    return lambda reads, sweeps: (
        anneal(problem, beta_range=betas, num_reads=reads, num_sweeps=sweeps, seed=1).record.energy
    )


def peapods_glass(models, temperatures, replicas):
    """These very square lattices, with swaps and a Houdayer move after every sweep.

    A run returns the mean energy a spin at the lowest temperature, over its sweeps and the models.
    """
    from peapods import Ising

    shape = models[0].shape
    couplings = np.array([np.moveaxis(one.couplings().reshape(2, *shape), 0, -1) for one in models])
    couplings = np.ascontiguousarray(couplings if len(models) > 1 else couplings[0])
    glass = Ising(shape, couplings, np.sort(temperatures), replicas, len(models))
    moves = {"pt_interval": 1, "overlap_cluster_update_interval": 1}
    return lambda sweeps: -glass.sample(sweeps, warmup_ratio=0, **moves)["energies"][0]
