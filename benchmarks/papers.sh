#!/usr/bin/env bash
# Every table and figure of docs/results.md, from the real sources.
#
#     SONOSET_REAL_DATA=FOLDER benchmarks/papers.sh [STAGE...]
#
# With no stage, all run in order. Stages on one line below can run side by side. Each one resumes
# when it is run again, and a training goes on when its budget is raised.
#
#     photos  breast  busi  busi-paper                              the datasets
#     train-photos  train-breast  train-grouped  train-paper        the runs
#     trials                                                        other sound-speed recipes
#     sound-speed  inversion  bmode                                 the tables and figures
set -euo pipefail

: "${OUT:=out/papers}"
: "${RANKS:=1}"   # of each generation
: "${THREADS:=1}" # of each training
: "${PHOTO_ROWS:=80000}" "${BREAST_ROWS:=8000}"
: "${PHOTO_MINUTES:=55}" "${BREAST_MINUTES:=12}" "${TRIAL_MINUTES:=4}" "${BMODE_EPOCHS:=9}"
: "${INVERSION_ROWS:=20}" "${INVERSION_ITERATIONS:=30}"
# Recipes for a quick trial, such as image_size = 64 and steps_per_epoch = 2.
: "${BMODE_DATA_RECIPE:=}" "${BMODE_TRAINING_RECIPE:=}"

export OMP_NUM_THREADS=$THREADS OPENBLAS_NUM_THREADS=$THREADS
root=$(dirname "${BASH_SOURCE[0]}")/..
data=$OUT/data runs=$OUT/runs results=$OUT/results

generate() { # KIND SOURCE NAME OPTION...
    local command=(sonoset)
    if ((RANKS > 1)); then command=("$root/mpi_launch.sh" -n "$RANKS"); fi
    "${command[@]}" generate "$1" "${SONOSET_REAL_DATA:?must name the folder of the sources}/$2" \
        --out "$data/$3" "${@:4}"
}

generate_busi() { # NAME PROTOCOL
    generate bmode busi "$1" --protocol "$2" --audit "$(echo "$SONOSET_REAL_DATA"/busi-audit/*.csv)" \
        ${BMODE_DATA_RECIPE:+--recipe "$BMODE_DATA_RECIPE"}
}

train_busi() { # DATASET PROTOCOL
    sonoset train "$data/$1" --out "$runs/$2" --protocol "$2" --epochs "$BMODE_EPOCHS" \
        ${BMODE_TRAINING_RECIPE:+--recipe "$BMODE_TRAINING_RECIPE"}
}

run_trials() {
    for recipe in "$root"/benchmarks/trials/*.toml "$root/recipes/train-paper-sound-speed.toml"; do
        sonoset train "$data/photos" --recipe "$recipe" --minutes "$TRIAL_MINUTES" \
            --out "$runs/trial-$(basename "$recipe" .toml)"
    done
}

stage() {
    case $1 in
    photos) generate photos open-images-v7 photos --train "$PHOTO_ROWS" --validation 500 --test 500 ;;
    breast) generate phantoms breast-mri-labels breast --train "$BREAST_ROWS" --validation 200 --test 500 ;;
    busi) generate_busi busi grouped ;;
    busi-paper) generate_busi busi-paper paper ;;
    train-photos) sonoset train "$data/photos" --out "$runs/photos-trained" --minutes "$PHOTO_MINUTES" ;;
    train-breast) sonoset train "$data/breast" --out "$runs/breast-trained" --minutes "$BREAST_MINUTES" ;;
    train-grouped) train_busi busi grouped ;;
    train-paper) train_busi busi-paper paper ;;
    trials) run_trials ;;
    sound-speed)
        sonoset evaluate "$runs/breast-trained" "$data/breast" "$data/photos" \
            --beside "$runs/photos-trained" --out "$results/sound-speed"
        ;;
    inversion)
        sonoset invert "$data/photos" --run "$runs/photos-trained" --out "$results/inversion" \
            --rows "$INVERSION_ROWS" --iterations "$INVERSION_ITERATIONS"
        ;;
    bmode)
        sonoset evaluate "$runs/grouped" "$data/busi" --out "$results/bmode-grouped"
        sonoset evaluate "$runs/paper" "$data/busi-paper" --out "$results/bmode-paper"
        ;;
    *)
        echo "There is no stage '$1'. The top of this script lists them." >&2
        exit 2
        ;;
    esac
}

if (($# == 0)); then
    set -- photos breast busi busi-paper train-photos train-breast train-grouped train-paper \
        trials sound-speed inversion bmode
fi
for name in "$@"; do stage "$name"; done
