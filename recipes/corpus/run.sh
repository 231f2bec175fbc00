#!/usr/bin/env bash
# Usage: run.sh CORPUS WORK [--systems a,b,...] [-C FILE] [-j N] [--quiet] [--slurm]
#
# From audio to error rates. CORPUS holds the data folders background/ (wav.scp, utt2spk), and dev/ and eval/
# (wav.scp, enrol, trials). Scores go to WORK/scores/<set>/<system>.txt, and DET plots to WORK/det-<set>.png.
# A second run redoes only the stages whose inputs or settings have changed.
#
# Systems (default: all): map-llr map-svm isv-llr isv-svm jfa-llr jfa-svm
#                         sjfa-llr sjfa-svm sjfa-bo-svm sjfa-sp-svm
#                         progressive-llr progressive-svm oracle-llr oracle-svm
#
# The last four are sjfa with progressive adaptation. Their WMAP is trained on dev's labels, and the oracles read eval's.
#
# Example: sjfa recipe corpus my-corpus work --systems jfa-llr,jfa-svm

source "$(dirname "$0")/../steps/common.sh"
source "$(dirname "$0")/../steps/statistics.sh"
source "$(dirname "$0")/../steps/systems.sh"
source "$(dirname "$0")/../steps/progressive.sh"

all_systems="map-llr map-svm isv-llr isv-svm jfa-llr jfa-svm sjfa-llr sjfa-svm sjfa-bo-svm sjfa-sp-svm"
all_systems+=" progressive-llr progressive-svm oracle-llr oracle-svm"
systems=$all_systems
parse_arguments systems "$@"
[ ${#operands[@]} -eq 2 ] || refuse "expected CORPUS and WORK; see $0 --help" 2
corpus=${operands[0]} work=${operands[1]}
require_known system "$systems" "$all_systems"

make_statistics

for model in map isv jfa sjfa sjfa-bo sjfa-sp; do
  if wanted "$model-llr" "$model-svm"; then
    stage 4 "$model: training, enrolment and scores"
    train_model "$model"
    score_model "$model"
  fi
done

for backend in llr svm; do
  if wanted "progressive-$backend" "oracle-$backend"; then
    stage 5 "progressive adaptation of sjfa-$backend"
    train_model sjfa
    score_progressively sjfa "$backend"
  fi
done

stage 6 "error rates"
report dev
report eval
