#!/usr/bin/env bash
# Usage: run.sh CORPUS WORK [--systems a,b,...] [-C FILE] [-j N] [--quiet]
#
# From audio to error rates. CORPUS holds the data folders background/ (wav.scp, utt2spk), and dev/ and eval/
# (wav.scp, enrol, trials). Scores go to WORK/scores/<set>/<system>.txt, and DET plots to WORK/det-<set>.png.
# A second run redoes only the stages whose inputs or settings have changed.
#
# Systems (default: all): map-llr map-svm isv-llr isv-svm jfa-llr jfa-svm
#
# Example: sjfa recipe corpus my-corpus work --systems jfa-llr,jfa-svm

source "$(dirname "$0")/../steps/common.sh"
source "$(dirname "$0")/../steps/systems.sh"

all_systems="map-llr map-svm isv-llr isv-svm jfa-llr jfa-svm"
systems=$all_systems
parse_arguments "$@"
[ ${#operands[@]} -eq 2 ] || refuse "expected CORPUS and WORK; see $0 --help" 2
corpus=${operands[0]} work=${operands[1]}
require_systems "$all_systems"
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

for model in map isv jfa; do
  if wanted "$model-llr" "$model-svm"; then
    stage 4 "$model: training, enrolment and scores"
    score_model "$model"
  fi
done

stage 5 "error rates"
report dev
report eval
