# shellcheck shell=bash disable=SC2154
# Progressive adaptation of a system that is named MODEL-BACKEND.

choose_cohort() { # BACKEND: sets `cohort`
  if [ "$1" = svm ]; then cohort=("${svm_cohort[@]}"); else cohort=("${llr_cohort[@]}"); fi
}

train_wmap() { # MODEL BACKEND WMAP [OPTION...]: from the TZ scores of dev
  score_as "$1-$2-base-tz" "$1" "$2" dev --norm tz "${cohort[@]}"
  run train-wmap "$corpus/dev/$key" "$work/scores/dev/$1-$2-base-tz.txt" "${@:3}"
}

score_progressively() { # MODEL BACKEND, with `model_file`: the systems progressive-BACKEND and oracle-BACKEND
  local set cohort wmap=$work/$1/wmap-$2
  choose_cohort "$2"
  enrol "$1" "$2"
  if wanted "progressive-$2"; then train_wmap "$1" "$2" "$wmap"; fi
  for set in $sets; do
    if wanted "progressive-$2"; then
      score_as "progressive-$2" "$1" "$2" "$set" --progressive unsupervised --wmap "$wmap" --norm tza "${cohort[@]}"
    fi
    if wanted "oracle-$2"; then
      score_as "oracle-$2" "$1" "$2" "$set" --progressive oracle --norm tza "${cohort[@]}"
    fi
  done
}

# The paper's table on eval, and the hard decision that it argues against. Adds to `systems`.
progressive_rows() { # MODEL BACKEND
  local cohort model=$1 backend=$2 wmap=$work/$1/paper-wmap-$2 tza=(--norm tza --shift 0)
  local unsupervised=(--progressive unsupervised --wmap "$wmap" --protocol paper)
  if [ "$backend" = llr ]; then tza+=(--z-above 0.1); fi # the paper's GMM saves time in this way
  choose_cohort "$backend"
  train_wmap "$model" "$backend" "$wmap"

  progressive_row base
  progressive_row base-tz --norm tz "${cohort[@]}"
  progressive_row adapt "${unsupervised[@]}" "${cohort[@]}"
  progressive_row adapt-tz "${unsupervised[@]}" --norm tz "${cohort[@]}"
  progressive_row adapt-tza "${unsupervised[@]}" "${tza[@]}" "${cohort[@]}"
  trials=$key progressive_row oracle --progressive oracle
  trials=$key progressive_row oracle-tz --progressive oracle --norm tz "${cohort[@]}"
  trials=$key progressive_row oracle-tza --progressive oracle "${tza[@]}" "${cohort[@]}"
  progressive_row threshold-tza --progressive threshold "${tza[@]}" "${cohort[@]}"
}

# The paper's weights with our correction of the scores, and then our weights under each protocol. Adds to `systems`.
our_progressive_rows() { # MODEL BACKEND
  local cohort model=$1 backend=$2 wmap=$work/$1/paper-wmap-$2
  choose_cohort "$backend"
  local adapting=(--progressive unsupervised --wmap "$wmap" --norm tza --shift=-1 --least-change 0.25 "${cohort[@]}")
  train_wmap "$model" "$backend" "$wmap"
  [[ "$systems " == *" $model-$backend-base-tz "* ]] || progressive_row base-tz --norm tz "${cohort[@]}"
  progressive_row adapt-tza-shift "${adapting[@]}" --protocol paper
  progressive_row independent "${adapting[@]}" --protocol independent
  progressive_row shared "${adapting[@]}" --protocol shared
}

progressive_row() { # ROW [OPTION...], for `model` and `backend`
  systems+=" $model-$backend-$1"
  score_as "$model-$backend-$1" "$model" "$backend" eval "${@:2}"
}

draw() { # SCORES... OPTION PLOT
  set -- eval "$corpus/eval/$key" "$@" -q
  if [ -n "$dry_run" ]; then run "$@"; else run "$@" >/dev/null; fi
}

report_progressive() { # MODELS OURS [OPTION...]: the table of `systems`; for each model a DET plot and the score shift
  local model system files=() scores=$work/scores/eval
  for model in $1; do
    draw "$scores/$model"-{llr,svm}-{base-tz,adapt-tza,oracle-tza}.txt "$scores/${2:-$model}"-{llr,svm}-shared.txt \
      --det "$work/det-$model.png"
    draw "$scores/$model"-llr-adapt-{tz,tza}.txt "$scores/${2:-$model}"-llr-shared.txt \
      "$scores/$model"-svm-adapt-{tz,tza}.txt "$scores/${2:-$model}"-svm-shared.txt --shift-plot "$work/shift-$model.png"
    printf '\nPlots: %s and %s\n' "$work/det-$model.png" "$work/shift-$model.png"
  done
  for system in $systems; do files+=("$scores/$system.txt"); done
  run eval "$corpus/eval/$key" "${files[@]}" "${@:3}"
}
