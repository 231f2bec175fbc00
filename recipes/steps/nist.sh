# shellcheck shell=bash disable=SC2154,SC2034
# From the LDC's releases to features. Lists go to WORK/lists, and those of the usable recordings to WORK/data.

sources=() # pairs of a corpus and one of its folders
lenient=() # --allow-missing, if it was given
incomplete="" # the options of the corpora that lack something

parse_nist_arguments() { # CORPORA ARGUMENT...: also sets `work` and `corpus`, and locks WORK
  local corpora=$1 others=()
  shift
  while [ $# -gt 0 ]; do
    case $1 in
      --dry-run) dry_run=yes ;;
      --allow-missing) lenient=("$1") ;;
      --*=*) set -- "" "${1%%=*}" "${1#*=}" "${@:2}" ;;
      *)
        if [[ $1 != *\ * && " --${corpora// / --} " == *" $1 "* ]]; then
          [ $# -gt 1 ] || refuse "$1 needs a folder" 2
          sources+=("${1#--}" "$2")
          shift
        else
          others+=("$1")
        fi
        ;;
    esac
    shift
  done
  parse_arguments "" ${others[@]+"${others[@]}"}
  [ ${#operands[@]} -eq 1 ] || refuse "expected one WORK folder; see $help" 2
  work=${operands[0]} corpus=${operands[0]}/data
  lock_work
}

# A failure does not stop the other corpora from being checked; `require_complete` stops the recipe afterwards.
list_corpus() { # CORPUS NEEDS LISTS [OPTION...]
  local arguments folders=() status=0 pairs=(${sources[@]+"${sources[@]}"})
  while [ ${#pairs[@]} -gt 0 ]; do
    if [ "${pairs[0]}" = "$1" ]; then folders+=("${pairs[1]}"); fi
    pairs=(${pairs[2]+"${pairs[@]:2}"})
  done
  printf '\n%s, from %s\n' "$3" "$2" >&2
  if [ ${#folders[@]} -eq 0 ]; then
    printf 'missing: all of it; name its folders with --%s\n' "$1" >&2
    status=1
  else
    arguments=("$1" "${folders[@]}" "$work/lists/$3" "${@:4}" ${lenient[@]+"${lenient[@]}"})
    if [ -n "$dry_run" ]; then sjfa prepare "${arguments[@]}" "${options[@]}" --dry-run >&2 || status=1; fi
    derive "${arguments[@]}" || status=1
  fi
  [ $status -eq 0 ] || [[ "$incomplete " == *" --$1 "* ]] || incomplete+=" --$1"
}

require_complete() {
  [ -z "$incomplete" ] || [ -n "$dry_run" ] ||
    refuse "nothing was computed, since data is missing; add the folders that hold what is listed above with:$incomplete"
}

derive() { # ARGUMENT...: of `prepare`, whose counts are kept apart from the tables on standard output
  if [ -n "$dry_run" ]; then run prepare "$@"; else run prepare "$@" >&2; fi
}

# Real releases have silent and corrupt sides. They are listed and left out, unless a trial of the key needs them.
# That stops the recipe, so the sets with trials should come first.
extract() { # COMMAND SET...
  local set
  stage 1 "features"
  for set in "${@:2}"; do
    run "$1" "$work/lists/$set/wav.scp" "$work/feats/$set" --exclusive --skip-failed
    derive subset "$work/lists/$set" "$corpus/$set" --extracted "$work/feats/$set" ${lenient[@]+"${lenient[@]}"}
  done
}

without_the_papers_settings() { # STEP...: the recipe's first -C is the paper's
  local options=(${options[2]+"${options[@]:2}"})
  "$@"
}

submit() { # SYSTEM [OPTION...]: eval's scores in NIST's format, deciding where the DCF is least
  run convert "$work/scores/eval/$1.txt" "$work/nist/$1.txt" --to nist --data "$corpus/eval" \
    --threshold-from "$corpus/eval/$key" "${@:2}"
}

estimate() { # HOURS_OF_AUDIO MINUTES GIGABYTES, from the costs in docs/results.md, with every frame kept
  [ -z "$dry_run" ] ||
    printf '\nEstimate for the whole releases: %s hours of audio, %s minutes on two cores, %s GB in WORK.\n' "$@"
}
