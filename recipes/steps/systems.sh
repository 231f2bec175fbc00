# shellcheck shell=bash disable=SC2154
# The steps from statistics to scores. A system is named MODEL-BACKEND. The recipe sets `corpus` and `work`,
# and the options that choose `impostors`, `llr_cohort` and `svm_cohort`.

sets="dev eval" training=background trials=trials key=trials

require_known() { # KIND NAMES KNOWN
  local name
  set -f # names are not patterns
  [ -n "${2// /}" ] || refuse "--${1}s names none of the ${1}s; choose from: $3" 2
  for name in $2; do
    case " $3 " in *" $name "*) ;; *) refuse "no such $1 '$name'; choose from: $3" 2 ;; esac
  done
}

wanted() { # SYSTEM...: true if any of them was asked for
  local system
  for system in "$@"; do
    case " $systems " in *" $system "*) return 0 ;; esac
  done
  return 1
}

train_model() { # MODEL: sets `model_file`. The name may start with ours-.
  local variant data=("$work/stats/$training" "${utt2spk:-$corpus/$training/utt2spk}") jfa=$work/${1/sjfa/jfa}/model
  model_file=$work/$1/model
  case ${1#ours-} in
    map) model_file=$work/ubm ;;
    isv) run train-jfa "$work/ubm" "${data[@]}" "$model_file" --speaker-rank 0 ;;
    ivector) run train-ivectors "$work/ubm" "${data[@]}" "$model_file" ;;
    jfa) run train-jfa "$work/ubm" "${data[@]}" "$model_file" ;;
    sjfa)
      run train-jfa "$work/ubm" "${data[@]}" "$jfa"
      run build-tree "$jfa" "$work/$1/tree" --by movement
      run train-sjfa "$work/ubm" "$work/$1/tree" "${data[@]}" "$model_file" --variant levels --reuse "$jfa"
      ;;
    sjfa-bo | sjfa-sp)
      run build-tree "$work/ubm" "$work/tree"
      variant=(--variant speaker-priors)
      if [ "$1" = sjfa-bo ]; then
        run train-jfa "$work/ubm" "${data[@]}" "$work/jfa/model"
        variant=(--variant back-off --reuse "$work/jfa/model")
      fi
      run train-sjfa "$work/ubm" "$work/tree" "${data[@]}" "$model_file" "${variant[@]}"
      ;;
  esac
}

enrol() { # MODEL BACKEND..., with `model_file`: speakers for llr, and for svm also an SVM for each
  local set
  for set in $sets; do
    run adapt "$model_file" "$work/stats/$set" "$work/$1/speakers/$set" --enrol "$corpus/$set/enrol"
  done
  case " ${*:2} " in *" svm "*) ;; *) return 0 ;; esac
  run adapt "$model_file" "$work/stats/background" "$work/$1/impostors" "${impostors[@]}"
  for set in $sets; do
    run svm-train "$work/$1/speakers/$set" "$work/$1/impostors" "$work/$1/svms/$set"
  done
}

score_as() { # SYSTEM MODEL BACKEND SET [OPTION...]: scores the list `trials` of the set
  local models=speakers
  if [ "$3" = svm ]; then models=svms; fi
  run score "$work/$2/$models/$4" "$work/stats/$4" "$corpus/$4/$trials" "$work/scores/$4/$1.txt" "${@:5}"
}

# Linear scores are TZ-normalised, and those of SVMs are not normalised.
score_model() { # MODEL, with `model_file`
  local set
  if wanted "$1-svm"; then enrol "$1" svm; else enrol "$1" llr; fi
  for set in $sets; do
    if wanted "$1-llr"; then score_as "$1-llr" "$1" llr "$set" --norm tz "${llr_cohort[@]}"; fi
    if wanted "$1-svm"; then score_as "$1-svm" "$1" svm "$set"; fi
  done
}

score_baselines() { # the systems of `systems` that are not from the two papers
  local set
  if wanted ivector-plda; then
    train_model ivector
    enrol ivector llr
    for set in $sets; do score_as ivector-plda ivector llr "$set"; done
  fi
  if wanted nap-svm; then # MAP supervectors; the projection is learned from the impostors, so it takes more of them
    run adapt "$work/ubm" "$work/stats/background" "$work/nap/impostors" --only "$corpus/background/utt2spk" --per-speaker 12
    train_model map
    enrol map llr
    for set in $sets; do
      run svm-train "$work/map/speakers/$set" "$work/nap/impostors" "$work/nap/svms/$set" -C "$configs/nap.toml"
      score_as nap-svm nap svm "$set"
    done
  fi
  if wanted sjfa-asnorm; then
    train_model sjfa
    enrol sjfa llr
    for set in $sets; do score_as sjfa-asnorm sjfa llr "$set" --norm as "${llr_cohort[@]}"; done
  fi
}

# A fusion of scores knows only clean, whole recordings. The finished system also knows short and damaged ones, and
# scores both sets from audio. NAME-progressive is the same system, with models that learn.
finish_system() { # NAME FUSION SYSTEM
  run recalibrate "$2" "$corpus/dev" "$3" --cohort keep
  if wanted "$1"; then score_system "$1" "$3"; fi
  if wanted "$1-progressive"; then
    second_name "$3" "$3-progressive"
    score_system "$1-progressive" "$3" --progressive unsupervised
  fi
}

second_name() { # SYSTEM NAME: another system of that name is kept for its rosters, as export-system does
  if [ "$1" -ef "$2" ] || cmp -s -- "$1" "$2"; then return; fi
  if [ -e "$2" ]; then
    local kept
    kept=$2-$(sjfa info -- "$2" | sed -n 's/^fingerprint  *//p')
    if [ "$2" -ef "$kept" ]; then rm -- "$2"; else mv -f -- "$2" "$kept"; fi
  fi
  ln -- "$1" "$2" 2>/dev/null || cp -p -- "$1" "$2"
}

score_system() { # NAME SYSTEM [OPTION...]
  local set
  for set in $sets; do
    run score "$2" "$corpus/$set/wav.scp" "$corpus/$set/$trials" "$work/scores/$set/$1.txt" \
      --enrol "$corpus/$set/enrol" --voices one "${@:3}"
  done
}

report() { # SET [OPTION...]: the error rates of `systems` on the list `key`
  local system files=()
  for system in $systems; do files+=("$work/scores/$1/$system.txt"); done
  printf '\n%s (DET plot: %s)\n' "$1" "$work/det-$1.png"
  run eval "$corpus/$1/$key" "${files[@]}" --det "$work/det-$1.png" "${@:2}"
}
