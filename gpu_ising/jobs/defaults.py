"""What a sweep does unless told otherwise. Free of NumPy, since `--help` shows these."""

REPLICAS = 4
MAX_SWEEPS = 1_000_000
# A glass has no coldest temperature of interest, so its scan ends where this is too few.
MAX_SWEEPS_OF_A_GLASSY_SCAN = 8192
CORRELATION_DRAWS = 1024
# A search for ground states ends once it has found its best so often, or after so long.
SEARCH_REPEATS, SEARCH_SECONDS = 32, 60
