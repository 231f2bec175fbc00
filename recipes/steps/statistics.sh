# shellcheck shell=bash disable=SC2154
# Stages 1 to 3, from audio to statistics. The recipe sets `corpus` and `work`.

make_statistics() {
  local set
  require_files "$corpus" background/{wav.scp,utt2spk} {dev,eval}/{wav.scp,enrol,trials}

  stage 1 "features"
  for set in background dev eval; do
    run extract-plp "$corpus/$set/wav.scp" "$work/feats/$set" --exclusive
  done

  stage 2 "universal background model"
  run train-ubm "$work/feats/background" "$work/ubm"

  stage 3 "statistics"
  for set in background dev eval; do
    run accumulate-stats "$work/ubm" "$work/feats/$set" "$work/stats/$set"
  done
}
