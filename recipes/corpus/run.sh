#!/usr/bin/env bash
# Usage: sjfa recipe corpus CORPUS WORK [--systems a,b,...] [--frontends a,b,...] [--overlap allow] [--skip-failed]
#          [-C FILE] [-j N] [--quiet] [--slurm]
#
# Trains and evaluates systems on a corpus, from audio to error rates. CORPUS holds the data folders background/
# (wav.scp, utt2spk), and dev/ and eval/ (wav.scp, enrol, trials). WORK is the folder for everything that the recipe
# writes. Scores go to WORK/scores/<set>/<system>.txt, DET plots to WORK/det-<set>.png, and a report to
# WORK/report-eval.html. A second run redoes only the stages whose inputs or settings have changed.
#
# Sets that share speakers are refused, unless --overlap allow is given. --skip-failed leaves out the recordings that
# give no features, and their trials, and writes the remaining lists to WORK/usable.
#
# Systems (default: all): map-llr map-svm isv-llr isv-svm jfa-llr jfa-svm
#                         sjfa-llr sjfa-svm sjfa-bo-svm sjfa-sp-svm
#                         progressive-llr progressive-svm oracle-llr oracle-svm
#                         ivector-plda nap-svm sjfa-asnorm
#                         best best-progressive
# Only when named:        neural neural-progressive hybrid hybrid-progressive
# Front ends of 'best' (default: all): mel linear harmonic plp
#
# -llr systems use linear scoring, and -svm systems use SVMs. sjfa is Structural JFA; bo is its back-off variant, and sp
# its speaker priors. The progressive and oracle systems are sjfa with progressive adaptation. The progressive ones use
# a WMAP that is trained on dev's labels, and the oracles read the labels of the set that they score.
#
# 'best' fuses several front ends, is calibrated on dev, and is exported as WORK/system for enrol, verify and identify.
# 'best-progressive' is the same system, with models that adapt to their trials.
#
# 'neural' downloads the pretrained network, and trains a back end and a calibration for it on this corpus. 'hybrid'
# fuses it with sjfa-llr. They and their -progressive forms are each exported as WORK/system-<system>.
#
# Example: sjfa recipe corpus my-corpus work --systems jfa-llr,jfa-svm

source "$(dirname "$0")/../steps/common.sh"
source "$(dirname "$0")/../steps/statistics.sh"
source "$(dirname "$0")/../steps/systems.sh"
source "$(dirname "$0")/../steps/progressive.sh"
source "$(dirname "$0")/../steps/best.sh"
source "$(dirname "$0")/../steps/neural.sh"

plp_systems="map-llr map-svm isv-llr isv-svm jfa-llr jfa-svm sjfa-llr sjfa-svm sjfa-bo-svm sjfa-sp-svm"
plp_systems+=" progressive-llr progressive-svm oracle-llr oracle-svm ivector-plda nap-svm sjfa-asnorm"
systems="$plp_systems best best-progressive"
all_systems="$systems neural neural-progressive hybrid hybrid-progressive"
parse_arguments "systems frontends overlap" "$@"
[ ${#operands[@]} -eq 2 ] || refuse "expected CORPUS and WORK; see $help" 2
corpus=${operands[0]} work=${operands[1]}
require_known system "$systems" "$all_systems"
require_known frontend "$frontends" "$all_frontends"

check_corpus
if wanted neural neural-progressive hybrid hybrid-progressive; then embed_corpus; fi # first, as it needs a download
# shellcheck disable=SC2086
if wanted $plp_systems hybrid hybrid-progressive; then make_statistics; fi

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

if wanted ivector-plda nap-svm sjfa-asnorm; then
  stage 6 "baselines"
  score_baselines
fi

if wanted best best-progressive; then train_best; fi

for system in neural hybrid; do
  if wanted "$system" "$system-progressive"; then "train_$system"; fi
done

stage 12 "error rates"
report dev
report eval --report "$work/report-eval.html"
