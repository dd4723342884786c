#!/usr/bin/env bash
# Run a sonoset command on several ranks, from any folder:
#
#     mpi_launch.sh [-n RANKS] generate photos SOURCE --out DIR
#
# Inside a Slurm allocation it uses srun, and elsewhere mpirun. These override its choices:
#     SONOSET_PYTHON    the interpreter that has sonoset
#     SONOSET_LAUNCHER  the launcher and its options, such as "srun --mpi=pmix"
set -euo pipefail

fail() {
    echo "Error: $1" >&2
    exit 2
}

ranks=""
if [[ ${1:-} == -n || ${1:-} == -np ]]; then
    [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || fail "-n needs a number of ranks."
    ranks=$2
    shift 2
fi
(($#)) || fail "usage: mpi_launch.sh [-n RANKS] COMMAND [ARGUMENT...]"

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
    fail "no Python with sonoset was found. Run 'make env' in $checkout, or set SONOSET_PYTHON."
}
python=${SONOSET_PYTHON:-$(find_python)}
bin=$(dirname "$(command -v "$python")")

# The ranks fill the cores already, and one thread also makes the bytes repeatable.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 BLIS_NUM_THREADS=1 \
    VECLIB_MAXIMUM_THREADS=1 NUMBA_NUM_THREADS=1

if [[ -n ${SONOSET_LAUNCHER:-} ]]; then
    read -ra launcher <<<"$SONOSET_LAUNCHER"
elif [[ -n ${SLURM_JOB_ID:-} ]] && command -v srun >/dev/null; then
    launcher=(srun --kill-on-bad-exit=1)
else
    # The launcher beside the interpreter belongs to the same MPI as its mpi4py.
    found=$(PATH="$bin:$PATH" && { command -v mpirun || command -v mpiexec; }) ||
        fail "no mpirun was found. Load your MPI module, or run: $python -m pip install mpich"
    launcher=("$found")
    ranks=${ranks:-$("$python" -c "import psutil; print(psutil.cpu_count(logical=False) or 1)")}
fi

exec "${launcher[@]}" ${ranks:+-n "$ranks"} "$python" -P -m sonoset.cli "$@"
