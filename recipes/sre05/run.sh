#!/usr/bin/env bash
# Usage: sjfa recipe sre05 --fisher DIR --sre04 DIR --sre06 DIR --sre05 DIR WORK
#          [--dry-run] [--allow-missing] [-C FILE] [-j N] [--quiet] [--slurm]
#
# Makes the table and DET plot of the progressive adaptation paper, on the male trials of SRE05's core condition. Repeat
# a corpus's option for each of its folders: releases, keys and error lists. The settings come from
# configs/progressive-adaptation-paper.toml, and a file given with -C overrides them. The ours-sjfa rows use this
# toolkit's defaults instead, on the same statistics. Models adapt over NIST's whole index of trials, as a participant's
# did. The oracles adapt over the trials in the key.
#
# WORK is the folder for the results. WORK/nist gets the scores in NIST's format, with decisions at the threshold of
# minimum DCF, which is found with the key.
#
# --dry-run checks the data, and prints the commands and an estimate of the time and disk space. --allow-missing leaves
# out recordings that are absent or unusable. This recipe has not been run on NIST's audio.
#
# Example: sjfa recipe sre05 --fisher LDC2004S13 --fisher LDC2004T19 --sre04 SRE04 --sre06 SRE06 --sre05 SRE05 work

source "$(dirname "$0")/../steps/common.sh"
source "$(dirname "$0")/../steps/nist.sh"
source "$(dirname "$0")/../steps/statistics.sh"
source "$(dirname "$0")/../steps/systems.sh"
source "$(dirname "$0")/../steps/progressive.sh"

options=(-C "$configs/progressive-adaptation-paper.toml")
parse_nist_arguments "fisher sre04 sre06 sre05" "$@"
training=sessions trials=index lists=$work/lists

stage 0 "lists"
list_corpus fisher "LDC2004S13 and LDC2004T19" fisher --gender male
list_corpus sre04 "LDC2006S44 and its key" sre04 --gender male
list_corpus sre06 "LDC2011S09, LDC2011S10, LDC2012S01 and their keys" dev --gender male --require-key --no-whole-index
list_corpus sre05 "LDC2011S01, LDC2011S04 and their key" eval --gender male --require-key
require_complete
derive subset "$lists/fisher" "$lists/background" --count 1464
# The paper does not say what U was trained on. SRE04 has many sessions of each speaker.
derive subset "$lists/sre04" "$lists/sessions" --without-speakers-of "$lists/eval"

extract extract-lfcc eval dev background sessions
derive subset "$corpus/background" "$corpus/impostors" --count 180
derive subset "$corpus/sessions" "$corpus/cohort" --count 200
impostors=(--only "$corpus/impostors/utt2spk")
llr_cohort=(--cohort "$work/stats/sessions" --cohort-list "$corpus/cohort/utt2spk")
svm_cohort=(--cohort "$work/stats/background" --cohort-list "$corpus/impostors/utt2spk")
align background sessions dev eval

stage 4 "session subspace and enrolment"
train_model isv
enrol isv llr svm

systems=""
for backend in llr svm; do
  stage 5 "$backend: scores"
  progressive_rows isv "$backend"
  submit "isv-$backend-base-tz"
  submit "isv-$backend-adapt-tza" --adaptation u
done

ours() {
  train_model ours-sjfa
  enrol ours-sjfa llr svm
  for backend in llr svm; do our_progressive_rows ours-sjfa "$backend"; done
}
stage 6 "Structural JFA, with our defaults"
without_the_papers_settings ours

stage 7 "error rates"
report_progressive isv ours-sjfa --beside "$recipes/sre05/published.toml"
estimate "700" "30" "50"
