# shellcheck shell=bash
# What every recipe shares: help, errors, stage headings, and the way to call sjfa.
set -euo pipefail

recipes=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$PATH:$recipes/../.venv/bin # a checkout's own environment, if no other has sjfa
options=()                       # -C, -j and --quiet, for every command
dry_run=""                       # if set, commands are printed and not run

usage() { # Prints the comment at the top of the recipe.
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

refuse() { # CAUSE [STATUS]
  printf 'Error: %s\n' "$1" >&2
  exit "${2:-1}"
}

require_files() { # FOLDER NAME...
  local folder=$1 name
  shift
  for name in "$@"; do
    [ -s "$folder/$name" ] || refuse "$folder/$name: is missing or empty; see $0 --help"
  done
}

stage() { # NUMBER TITLE
  case " ${options[*]-} " in *" --quiet "*) ;; *) printf '\n== Stage %s: %s\n' "$1" "$2" >&2 ;; esac
}

run() { # COMMAND ARGUMENT...
  if [ -n "$dry_run" ]; then
    printf '%q ' sjfa "$@" && echo
  else
    sjfa "$@" ${options[@]+"${options[@]}"}
  fi
}

require_numbers() { # OPTION LIST
  [[ $2 =~ ^[0-9][0-9.\ ]*$ ]] || refuse "$1 takes numbers with commas between them; see $0 --help" 2
}

# Sets `options`, `operands`, and the variable of each of the recipe's own LISTS that is given as --name a,b,...
# shellcheck disable=SC2034
parse_arguments() { # LISTS ARGUMENT...
  local lists=$1
  shift
  operands=()
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) usage && exit ;;
      -q | --quiet) options+=(--quiet) ;;
      --*=*) set -- "" "${1%%=*}" "${1#*=}" "${@:2}" ;;
      -j?*) options+=("$1") ;;
      -*)
        [[ $1 != *\ * && " -C --config -j --jobs --${lists// / --} " == *" $1 "* ]] ||
          refuse "no such option $1; see $0 --help" 2
        [ $# -gt 1 ] || refuse "$1 needs a value" 2
        case $1 in
          -C | --config | -j | --jobs) options+=("$1" "$2") ;;
          *) printf -v "${1#--}" %s "${2//,/ }" ;;
        esac
        shift
        ;;
      *) operands+=("$1") ;;
    esac
    shift
  done
}
