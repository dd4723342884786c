#!/usr/bin/env bash
# Both datasets of the sound-speed paper, on PETSc. From sonoset's checkout, after `make env`:
#
#     sbatch recipes/paper.sbatch PHOTOS PHANTOMS OUT [OPTION...]
#
# The options go to both `generate` commands: try `--train 1000` first.
# If the job runs out of time, submit it again: it resumes, on any number of tasks.
#SBATCH --job-name=sonoset-paper
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=1G
#SBATCH --time=00:30:00
#SBATCH --requeue
set -euo pipefail

photos=${1:?the folder of photos}
phantoms=${2:?the folder of label volumes}
out=${3:?the folder for both datasets}
shift 3

./mpi_launch.sh generate photos "$photos" --recipe recipes/paper-photos.toml \
    --solver petsc --out "$out/photos" "$@"
./mpi_launch.sh generate phantoms "$phantoms" --recipe recipes/paper-breast.toml \
    --solver petsc --out "$out/breast" "$@"
./mpi_launch.sh verify "$out/photos"
./mpi_launch.sh verify "$out/breast"
