# shellcheck shell=bash disable=SC2154,SC2034,SC2030,SC2031
# The system `best`: Structural JFA on each of several front ends, fused. Each has its settings in configs/best/, and
# its files in WORK/best/. Training takes the background at two more speeds, which triples its speakers.

all_frontends="mel linear harmonic plp"
frontends=$all_frontends speeds=0.9,1.1

train_best() {
  local name best=$work/best
  local utt2spk=$best/perturbed/utt2spk
  local members=(--cohort-list "$utt2spk" --cohort-per-speaker 1)
  sjfa prepare perturb --quiet --speeds "$speeds" -- "$corpus/background" "$best/perturbed"
  for name in $frontends; do
    stage 7 "best: the $name front end"
    in_front_end "$name" train_and_score
  done

  stage 8 "best: fusion and calibration"
  fuse_front_ends best
  export_fusion best system
}

adapt_best() { # Each front end learns from a trial with the weight that their fusion gave it.
  local name best=$work/best scores=$work/scores
  local members=(--cohort-list "$best/perturbed/utt2spk" --cohort-per-speaker 1)
  stage 9 "best: progressive adaptation"
  for name in $frontends; do in_front_end "$name" adapt_and_score; done
  fuse_front_ends best-progressive
  export_fusion best-progressive system-progressive --weigh-by "$best/calibration-best"
}

in_front_end() ( # NAME STEP: a subshell, so that the shared steps work in the front end's folder, with its settings
  work=$best/$1 quiet=--quiet options=(-C "$configs/best/$1.toml" ${options[@]+"${options[@]}"})
  cohort=(--cohort "$work/stats/background" "${members[@]}")
  "$2" "$1"
)

train_and_score() { # NAME
  local set extract
  extract=$(sed -n 's/^\[\(extract-.*\)\]$/\1/p' "$configs/best/$1.toml")
  run "$extract" "$corpus/background/wav.scp" "$work/feats/background" --exclusive --speeds "$speeds"
  for set in $sets; do run "$extract" "$corpus/$set/wav.scp" "$work/feats/$set" --exclusive; done
  align background dev eval
  train_model sjfa
  enrol sjfa llr
  for set in $sets; do score_as "best-$1" sjfa llr "$set" --norm tz "${cohort[@]}"; done
}

adapt_and_score() { # NAME
  local set
  for set in $sets; do
    score_as "best-progressive-$1" sjfa llr "$set" --progressive unsupervised --weigh-by "$scores/$set/best.txt" \
      --norm tza "${cohort[@]}" -C "$configs/best/adaptation.toml"
  done
}

fuse_front_ends() { # SYSTEM
  local name parts=()
  for name in $frontends; do parts+=("$best/$name" "$1-$name"); done
  fuse "$1" "$best/calibration-$1" "${parts[@]}"
}

export_fusion() { # SYSTEM FILE [OPTION...]
  local name parts=()
  for name in $frontends; do parts+=("$best/$name/sjfa/model" "$best/$name/stats/background"); done
  run export-system "$best/calibration-$1" "${parts[@]}" "$work/$2" "${members[@]}" -C "$configs/best/adaptation.toml" "${@:3}"
}
