#!/usr/bin/env bash
# Usage: sjfa recipe sre06 --sre04 DIR --sre05 DIR --switchboard DIR --sre06 DIR WORK
#          [--dry-run] [--allow-missing] [-C FILE] [-j N] [--quiet] [--slurm]
#
# Makes the table and DET plot of the Structural JFA paper, on the English trials of SRE06's core condition. Repeat a
# corpus's option for each of its folders: releases, keys and error lists. The settings come from
# configs/structural-jfa-paper.toml, and a file given with -C overrides them. The rows ours-jfa and ours-sjfa use this
# toolkit's defaults instead, on the same statistics.
#
# WORK is the folder for the results. WORK/nist gets the scores in NIST's format, with decisions at the threshold of
# minimum DCF, which is found with the key.
#
# --dry-run checks the data, and prints the commands and an estimate of the time and disk space. --allow-missing leaves
# out recordings that are absent or unusable. This recipe has not been run on NIST's audio.
#
# Example: sjfa recipe sre06 --sre04 LDC2006S44 --sre04 keys --sre05 SRE05 --switchboard LDC98S75 --sre06 SRE06 work

source "$(dirname "$0")/../steps/common.sh"
source "$(dirname "$0")/../steps/nist.sh"
source "$(dirname "$0")/../steps/statistics.sh"
source "$(dirname "$0")/../steps/systems.sh"
source "$(dirname "$0")/../steps/structural.sh"

options=(-C "$configs/structural-jfa-paper.toml")
parse_nist_arguments "sre04 sre05 switchboard sre06" "$@"
sets=eval key=trials-english thresholds="2 5 10" lists=$work/lists

stage 0 "lists"
list_corpus sre04 "LDC2006S44 and its key" sre04
list_corpus sre04 "LDC2006S44 and its key" sre04-train --part train
list_corpus sre05 "LDC2011S01, LDC2011S04 and their key" sre05 --purpose training
list_corpus switchboard "LDC98S75" switchboard
list_corpus sre06 "LDC2011S09, LDC2011S10, LDC2012S01 and their keys" eval --require-key --no-whole-index
require_complete
derive combine "$lists"/{sre04,sre05,switchboard} "$lists/background" --without-speakers-of "$lists/eval"

extract extract-plp eval background
derive subset "$lists/sre04-train" "$corpus/impostors" --extracted "$work/feats/background"
impostors=(--only "$corpus/impostors/utt2spk")
align background eval

systems=""
row jfa
structural_rows 8/4/4/4
structural_rows 15/15
for model in ours-jfa ours-sjfa; do without_the_papers_settings row "$model"; done

stage 5 "error rates"
for system in $systems; do submit "$system"; done
report eval --beside "$recipes/sre06/published.toml"
estimate "1,400" "60" "110"
