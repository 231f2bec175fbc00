#!/usr/bin/env bash
# Usage: sjfa recipe structural CORPUS WORK [--shapes 8/4/4/4,15/15] [--thresholds 2,5,10] [--lengths 3,5,10,20]
#          [--overlap allow] [--skip-failed] [-C FILE] [-j N] [--quiet] [--slurm]
#
# Makes the table of the Structural JFA paper on any corpus. The paper's rows are GMM-SVM systems for JFA, for speaker
# priors (sp) at each of the tree --shapes, and for back-off (bo) at each shape and each of the --thresholds, which are
# counts of frames. Further rows are back-off with its threshold scaled to the recording's length (scaled), a JFA for
# each level of the same tree (levels), and this toolkit's default (sjfa). Each row is compared with JFA by a bootstrap
# over speakers. Then eval's tests are cut to each of the --lengths in seconds, and WORK/lengths.png shows the EER
# against the length.
#
# CORPUS is as for the corpus recipe, with utt2spk in dev/ and eval/ too. WORK is the folder for the results, and may be
# the one that the corpus recipe used.
#
# Example: sjfa recipe structural my-corpus work --shapes 15/15 --thresholds 5

source "$(dirname "$0")/../steps/common.sh"
source "$(dirname "$0")/../steps/statistics.sh"
source "$(dirname "$0")/../steps/systems.sh"
source "$(dirname "$0")/../steps/structural.sh"

shapes="8/4/4/4 15/15" thresholds="2 5 10" lengths="3 5 10 20"
parse_arguments "shapes thresholds lengths overlap" "$@"
[ ${#operands[@]} -eq 2 ] || refuse "expected CORPUS and WORK; see $help" 2
corpus=${operands[0]} work=${operands[1]}
require_numbers --shapes "${shapes//\// }"
require_numbers --thresholds "$thresholds"
require_numbers --lengths "$lengths"
require_files "$corpus" {dev,eval}/utt2spk

check_corpus
make_statistics

systems=""
row jfa
for shape in $shapes; do
  structural_rows "$shape"
  row "scaled-$name" "$tree" --variant back-off --back-off scaled
  row "levels-$name" "$tree" --variant levels
done
row sjfa

stage 5 "short tests"
# JFA, the default variant, and the others at the first shape and threshold.
shape=${shapes%% *} count=${thresholds%% *}
name=${shape//\//x}
short_scores=()
for seconds in $lengths; do
  short=$work/short/$seconds
  run extract-plp "$corpus/eval/wav.scp" "$short/feats" --max-seconds "$seconds" --exclusive
  run accumulate-stats "$work/ubm" "$short/feats" "$short/stats"
  for model in jfa sjfa "scaled-$name" "bo-$name-$count" "sp-$name"; do
    run score "$work/$model/svms/eval" "$short/stats" "$corpus/eval/trials" "$short/$model-svm.txt"
    short_scores+=("$short/$model-svm.txt")
  done
done

stage 6 "error rates"
report dev --bootstrap 1000
report eval --bootstrap 1000
printf '\neval, with short tests (plot: %s)\n' "$work/lengths.png"
run eval "$corpus/eval/trials" "${short_scores[@]}" --trend "$work/lengths.png" --trend-label "Length of the test (s)"
