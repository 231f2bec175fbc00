#!/usr/bin/env bash
# Usage: sjfa recipe progressive CORPUS WORK [--models isv,sjfa] [--overlap allow] [--skip-failed]
#          [-C FILE] [-j N] [--quiet] [--slurm]
#
# Makes the table of the progressive adaptation paper on the eval set of any corpus, for linear (llr) and SVM scores.
# The paper's rows are no adaptation (base), unsupervised adaptation (adapt), and adaptation with the true labels
# (oracle). Each is scored raw, with TZ-norm and with TZa-norm. Further rows use a hard decision (threshold), TZa with
# this toolkit's score correction (shift), and this toolkit's weights under two protocols (independent, shared). WMAP is
# trained on dev. For the paper's settings, apart from its LFCC features, add
# -C configs/progressive-adaptation-paper.toml.
#
# CORPUS is as for the corpus recipe. WORK is the folder for the results, and may be the one that the corpus recipe
# used. WORK/det-<model>.png has the DET curves, and WORK/shift-<model>.png shows how target and impostor scores move as
# trials arrive.
#
# --models takes any of map, isv, jfa, sjfa, sjfa-bo and sjfa-sp. The paper uses isv.
#
# Example: sjfa recipe progressive my-corpus work --models isv

source "$(dirname "$0")/../steps/common.sh"
source "$(dirname "$0")/../steps/statistics.sh"
source "$(dirname "$0")/../steps/systems.sh"
source "$(dirname "$0")/../steps/progressive.sh"

models="isv sjfa"
parse_arguments "models overlap" "$@"
[ ${#operands[@]} -eq 2 ] || refuse "expected CORPUS and WORK; see $help" 2
corpus=${operands[0]} work=${operands[1]}
require_known model "$models" "map isv jfa sjfa sjfa-bo sjfa-sp"

check_corpus
make_statistics

systems=""
for model in $models; do
  stage 4 "$model: training and enrolment"
  train_model "$model"
  enrol "$model" llr svm
  for backend in llr svm; do
    stage 5 "$model-$backend: scores"
    progressive_rows "$model" "$backend"
    our_progressive_rows "$model" "$backend"
  done
done

stage 6 "error rates"
report_progressive "$models"
