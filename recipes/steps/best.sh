# shellcheck shell=bash disable=SC2154,SC2034,SC2030,SC2031
# The system `best`: Structural JFA on each of several front ends, fused. Each has its settings in configs/best/, and
# its files in WORK/best/. Training takes the background at two more speeds, which triples its speakers.

all_frontends="mel linear harmonic plp"
frontends=$all_frontends speeds=0.9,1.1

train_best() {
  local name best=$work/best scores=() parts=()
  local utt2spk=$best/perturbed/utt2spk
  local members=(--cohort-list "$utt2spk" --cohort-per-speaker 1)
  sjfa prepare perturb --quiet --speeds "$speeds" -- "$corpus/background" "$best/perturbed"
  for name in $frontends; do
    stage 7 "best: the $name front end"
    in_front_end "$name" train_and_score
  done

  stage 8 "best: fusion and calibration"
  for name in $frontends; do
    scores+=("$best/$name/scores/dev/best-$name.txt")
    parts+=("$best/$name/sjfa/model" "$best/$name/stats/background")
  done
  run train-calibration "$corpus/dev/$key" "${scores[@]}" "$best/calibration-best"
  run export-system "$best/calibration-best" "${parts[@]}" "$best/fusion" "${members[@]}"
  finish_system best "$best/fusion" "$work/system"
}

in_front_end() ( # NAME STEP: a subshell, so that the shared steps work in the front end's folder, with its settings
  work=$best/$1 quiet=--quiet options=(-C "$configs/best/$1.toml" ${options[@]+"${options[@]}"})
  cohort=(--cohort "$work/stats/background" "${members[@]}")
  "$2" "$1"
)

train_and_score() { # NAME
  local extract sets=dev
  extract=$(sed -n 's/^\[\(extract-.*\)\]$/\1/p' "$configs/best/$1.toml")
  run "$extract" "$corpus/background/wav.scp" "$work/feats/background" --exclusive --speeds "$speeds"
  run "$extract" "$corpus/dev/wav.scp" "$work/feats/dev" --exclusive
  align background dev
  train_model sjfa
  enrol sjfa llr
  score_as "best-$1" sjfa llr dev --norm tz "${cohort[@]}"
}
