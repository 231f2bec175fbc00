#!/usr/bin/env bash
# Usage: run.sh CORPUS WORK [--shapes 8/4/4/4,15/15] [--thresholds 2,5,10] [--lengths 3,5,10,20]
#                           [--overlap allow] [--skip-failed] [-C FILE] [-j N] [--quiet] [--slurm]
#
# The Structural JFA paper's table on any corpus: GMM-SVM systems for JFA, speaker priors (sp) and back-off (bo) at each
# tree shape and threshold. Our own rows are back-off with its threshold scaled to the call (scaled), a JFA for each
# level of the same tree (levels), and the default, sjfa. Each is compared with JFA by a bootstrap over speakers.
# Then eval's tests are cut to each length in seconds, and WORK/lengths.png shows the EER.
#
# CORPUS is as for the corpus recipe, with utt2spk in dev/ and eval/ too. WORK may be that recipe's.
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
