# shellcheck shell=bash disable=SC2154
# The steps from statistics to scores. A system is named MODEL-BACKEND. The recipe sets `corpus` and `work`.

require_systems() { # KNOWN
  local system
  set -f # names are not patterns
  [ -n "${systems// /}" ] || refuse "--systems names none; choose from: $1" 2
  for system in $systems; do
    case " $1 " in *" $system "*) ;; *) refuse "no such system '$system'; choose from: $1" 2 ;; esac
  done
}

wanted() { # SYSTEM...: true if any of them was asked for
  local system
  for system in "$@"; do
    case " $systems " in *" $system "*) return 0 ;; esac
  done
  return 1
}

train_model() { # MODEL: sets `model_file`
  local variant data=("$work/stats/background" "$corpus/background/utt2spk")
  model_file=$work/$1/model
  case $1 in
    map) model_file=$work/ubm ;;
    isv) run train-jfa "$work/ubm" "${data[@]}" "$model_file" --speaker-rank 0 ;;
    jfa) run train-jfa "$work/ubm" "${data[@]}" "$model_file" ;;
    sjfa)
      run train-jfa "$work/ubm" "${data[@]}" "$work/jfa/model"
      run build-tree "$work/jfa/model" "$work/$1/tree" --by movement
      run train-sjfa "$work/ubm" "$work/$1/tree" "${data[@]}" "$model_file"
      ;;
    sjfa-bo | sjfa-sp)
      run build-tree "$work/ubm" "$work/tree"
      if [ "$1" = sjfa-bo ]; then variant=back-off; else variant=speaker-priors; fi
      run train-sjfa "$work/ubm" "$work/tree" "${data[@]}" "$model_file" --variant "$variant"
      ;;
  esac
}

# Linear scoring, TZ-normalised. The cohort has up to three background recordings of each speaker.
score_llr() { # MODEL SET
  run score "$work/$1/speakers/$2" "$work/stats/$2" "$corpus/$2/trials" "$work/scores/$2/$1-llr.txt" \
    --norm tz --cohort "$work/stats/background" --cohort-list "$corpus/background/utt2spk" --cohort-per-speaker 3
}

# An SVM for each speaker, against up to six background recordings of each speaker.
score_svm() { # MODEL SET
  run svm-train "$work/$1/speakers/$2" "$work/$1/impostors" "$work/$1/svms/$2"
  run score "$work/$1/svms/$2" "$work/stats/$2" "$corpus/$2/trials" "$work/scores/$2/$1-svm.txt"
}

score_model() { # MODEL, whose file is `model_file`
  local set
  if wanted "$1-svm"; then
    run adapt "$model_file" "$work/stats/background" "$work/$1/impostors" \
      --only "$corpus/background/utt2spk" --per-speaker 6
  fi
  for set in dev eval; do
    run adapt "$model_file" "$work/stats/$set" "$work/$1/speakers/$set" --enrol "$corpus/$set/enrol"
    if wanted "$1-llr"; then score_llr "$1" "$set"; fi
    if wanted "$1-svm"; then score_svm "$1" "$set"; fi
  done
}

report() { # SET [OPTION...]
  local system files=()
  for system in $systems; do files+=("$work/scores/$1/$system.txt"); done
  printf '\n%s (DET plot: %s)\n' "$1" "$work/det-$1.png"
  run eval "$corpus/$1/trials" "${files[@]}" --det "$work/det-$1.png" "${@:2}"
}
