#!/usr/bin/env bash
# Usage: sjfa recipe demo [WORK] [--systems a,b,...] [--frontends a,b,...] [-C FILE] [-j N] [--quiet] [--slurm]
#
# Synthesises a small corpus in WORK (default: work/demo), and runs the corpus recipe on it with small models.
# By default it runs the systems of the Structural JFA and progressive adaptation papers, and 'best' with one front
# end. The voices are not speech, so the error rates show only that everything works.
#
# Example: sjfa recipe demo

source "$(dirname "$0")/../steps/common.sh"

systems=$(echo {map,isv,jfa,sjfa}-{llr,svm} sjfa-{bo,sp}-svm {progressive,oracle}-{llr,svm} best) frontends=mel
options=(-C "$configs/demo.toml")
parse_arguments "systems frontends" "$@"
[ ${#operands[@]} -le 1 ] || refuse "expected at most one WORK folder; see $help" 2
work=${operands[0]:-work/demo}
lock_work

stage 0 "a synthetic corpus"
run prepare synthetic "$work/corpus"

exec bash "$recipes/corpus/run.sh" "$work/corpus" "$work" "${options[@]}" --systems "$systems" \
  --frontends "$frontends" ${cluster[@]+"${cluster[@]}"}
