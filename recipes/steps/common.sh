# shellcheck shell=bash
# What every recipe shares: help, errors, stage headings, and the way to call sjfa.
set -euo pipefail

recipes=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034
configs=$recipes/../configs
help="'sjfa recipe $(basename "$(cd "$(dirname "$0")" && pwd)") --help'"
PATH=$PATH:$recipes/../.venv/bin # a checkout's own environment, if no other has sjfa
options=()                       # -C, -j and --quiet, for every command
cluster=()                       # --slurm and its options, as they were given
finished=$'\n'                   # the shared steps that have been run, a line each
quiet=""                         # --quiet, if it was given
dry_run=""                       # if set, commands are printed and not run

usage() { # Prints the comment at the top of the recipe.
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  cat <<'END'

On a cluster: --slurm [--array N] [--partition NAME] [--memory 4G] [--time 4:00:00] runs the heavy stages as Slurm jobs
of -j cores each, with logs in WORK/logs. Put any other settings of 'sjfa submit' in a [submit] table of the -C file;
'sjfa submit --help' has the defaults.
END
}

refuse() { # CAUSE [STATUS]
  printf 'Error: %s\n' "$1" >&2
  exit "${2:-1}"
}

require_files() { # FOLDER NAME...
  local folder=$1 name
  shift
  for name in "$@"; do
    [ -s "$folder/$name" ] || refuse "$folder/$name: is missing or empty; 'sjfa prepare folder' makes such lists"
  done
}

stage() { # NUMBER TITLE
  [ -n "$quiet" ] || printf '\n== Stage %s: %s\n' "$1" "$2" >&2
}

# shellcheck disable=SC2154
run() { # COMMAND ARGUMENT...: with --slurm, heavy commands go out as jobs, with their logs in `work`
  local line
  case $1 in train-* | build-tree | adapt | svm-train) # systems share these steps, so each is run once
    printf -v line '%q ' "$@"
    [[ $finished != *$'\n'"$line"$'\n'* ]] || return 0
    finished+=$line$'\n'
    ;;
  esac
  if [ ${#cluster[@]} -gt 0 ]; then
    case $1 in
      extract-* | embed | train-ubm | accumulate-stats | train-jfa | train-sjfa | train-ivectors | adapt | svm-train | score)
        set -- "${cluster[@]}" ${options[@]+"${options[@]}"} "$@"
        set -- submit --logs "$work/logs" "${@:2}"
        ;;
    esac
  fi
  set -- "$@" ${options[@]+"${options[@]}"}
  if [ -n "$dry_run" ]; then printf '%q ' sjfa "$@" && echo; else sjfa "$@"; fi
}

# The lock belongs to descriptor 9, which every command inherits. It ends with the last of them, even after kill -9.
lock_work() { # Stops unless this is the only recipe in `work`.
  [ -z "$dry_run" ] && [ "${SJFA_LOCKED_WORK:-}" != "$work" ] || return 0
  { mkdir -p -- "$work" && true >>"$work/.lock"; } 2>/dev/null ||
    refuse "$work: is not a folder that can be written to; choose another WORK"
  exec 9>>"$work/.lock"
  sjfa recipe --lock "$work" <&9
  export SJFA_LOCKED_WORK=$work # for a recipe that this one goes on to
}

require_numbers() { # OPTION LIST
  [[ $2 =~ ^[0-9][0-9.\ ]*$ ]] || refuse "$1 takes numbers with commas between them; see $help" 2
}

# Sets `options`, `cluster`, `operands`, and the variable of each of the recipe's own LISTS that is given as --name a,b,...
# shellcheck disable=SC2034
parse_arguments() { # LISTS ARGUMENT...
  local lists=$1 known="-C --config -j --jobs --array --partition --memory --time" slurm="" requests=()
  shift
  operands=()
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) usage && exit ;;
      -q | --quiet) options+=(--quiet) quiet=--quiet ;;
      --slurm) slurm=yes ;;
      --skip-failed)
        [[ $lists == *overlap* ]] || refuse "no such option $1; see $help" 2
        skip_failed=yes
        ;;
      --*=*) set -- "" "${1%%=*}" "${1#*=}" "${@:2}" ;;
      -j?*) options+=("$1") ;;
      -*)
        [[ $1 != *\ * && " $known --${lists// / --} " == *" $1 "* ]] ||
          refuse "no such option $1; see $help" 2
        [ $# -gt 1 ] || refuse "$1 needs a value" 2
        case $1 in
          -C | --config | -j | --jobs) options+=("$1" "$2") ;;
          --array | --partition | --memory | --time) requests+=("$1" "$2") ;;
          *) printf -v "${1#--}" %s "${2//,/ }" ;;
        esac
        shift
        ;;
      *) operands+=("$1") ;;
    esac
    shift
  done
  if [ -n "$slurm" ]; then
    cluster=(--slurm ${requests[@]+"${requests[@]}"})
  elif [ ${#requests[@]} -gt 0 ]; then
    refuse "${requests[0]} needs --slurm" 2
  fi
}
