#!/usr/bin/env bash
# Run a sonoset command on several ranks, from any folder:
#
#     mpi_launch.sh [-n RANKS] generate photos SOURCE --out DIR
#
# Inside a Slurm allocation it uses srun, with the plugin that suits mpi4py's MPI. Elsewhere it uses
# that MPI's mpirun, with a rank for each core. These override its choices:
#     SONOSET_PYTHON    the interpreter that has sonoset
#     SONOSET_LAUNCHER  the launcher and its options, such as "srun --mpi=pmix"
#     SLURM_MPI_TYPE    srun's plugin
set -euo pipefail

find_python() {
    local checkout candidate
    checkout=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
    # An environment that the user has activated comes before those that make builds.
    for candidate in "$(command -v python3 || true)" "$checkout"/{.conda,.venv}/bin/python; do
        if [[ -x $candidate ]] && "$candidate" -P -c "import sonoset.cli" 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Error: no Python with sonoset was found. Run 'make env' in $checkout, or set SONOSET_PYTHON." >&2
    exit 2
}

python=${SONOSET_PYTHON:-$(find_python)}
exec "$python" -P -m sonoset.cli.launch "$@"
