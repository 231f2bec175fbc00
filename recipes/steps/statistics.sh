# shellcheck shell=bash disable=SC2154,SC2034
# Stages 1 to 3, from audio to statistics, for a corpus of background/, dev/ and eval/. The recipe sets `corpus` and `work`.

overlap=refuse skip_failed=""

check_corpus() { # Also locks WORK, and takes up the sizes that 'prepare folder' chose; the user's -C beats them.
  local allow=""
  require_files "$corpus" background/{wav.scp,utt2spk} {dev,eval}/{wav.scp,enrol,trials}
  case $overlap in allow) allow=--allow-overlap ;; refuse) ;; *) refuse "--overlap takes allow or refuse" 2 ;; esac
  sjfa prepare check --quiet $allow -- "$corpus"
  lock_work
  if [ -f "$corpus/sizes.toml" ]; then options=(-C "$corpus/sizes.toml" ${options[@]+"${options[@]}"}); fi
  if [ -n "$skip_failed" ]; then leave_out_failures; fi
}

leave_out_failures() { # Makes `corpus` a copy of the lists, without the recordings that give no features or their trials.
  local set usable=$work/usable
  stage 0 "which recordings can be used"
  for set in background dev eval; do
    run extract-plp "$corpus/$set/wav.scp" "$usable/feats/$set" --exclusive --skip-failed --compress
    sjfa prepare subset --quiet --extracted "$usable/feats/$set" --allow-missing -- "$corpus/$set" "$usable/$set"
  done
  corpus=$usable
}

make_statistics() {
  local set
  stage 1 "features"
  for set in background dev eval; do
    run extract-plp "$corpus/$set/wav.scp" "$work/feats/$set" --exclusive
  done
  align background dev eval

  # The cohort has up to three background recordings of each speaker, and the SVMs' impostors up to six.
  llr_cohort=(--cohort "$work/stats/background" --cohort-list "$corpus/background/utt2spk" --cohort-per-speaker 3)
  svm_cohort=("${llr_cohort[@]}")
  impostors=(--only "$corpus/background/utt2spk" --per-speaker 6)
}

align() { # SET...: the UBM is trained on the first
  local set
  stage 2 "universal background model"
  run train-ubm "$work/feats/$1" "$work/ubm"

  stage 3 "statistics"
  for set in "$@"; do
    run accumulate-stats "$work/ubm" "$work/feats/$set" "$work/stats/$set"
  done
}
