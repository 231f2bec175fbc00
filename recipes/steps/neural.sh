# shellcheck shell=bash disable=SC2154,SC2034
# The systems on the pretrained network: `neural`, and `hybrid`, which fuses it with Structural JFA. Their files are in
# WORK/neural/, and their settings in configs/neural.toml.

embed_corpus() {
  local set
  neural=$work/neural
  neural_options=(-C "$configs/neural.toml")
  stage 1 "the network's embeddings and their back end"
  for set in background $sets; do
    run embed campplus "$corpus/$set/wav.scp" "$neural/vectors/$set" "${neural_options[@]}"
  done
  run train-backend "$neural/vectors/background" "$corpus/background/utt2spk" "$neural/backend" "${neural_options[@]}"
  score_network network
}

train_neural() {
  stage 10 "neural: calibration"
  fuse neural "$neural/calibration-neural" "$neural" network
  export_network neural
}

adapt_neural() {
  stage 10 "neural: progressive adaptation"
  score_network neural-progressive-network neural
  fuse neural-progressive "$neural/calibration-neural-progressive" "$neural" neural-progressive-network
  export_network neural-progressive --weigh-by "$neural/calibration-neural"
}

train_hybrid() {
  stage 11 "hybrid: Structural JFA, fusion and calibration"
  train_model sjfa
  enrol sjfa llr
  score_sjfa sjfa tz
  fuse hybrid "$neural/calibration-hybrid" "$neural" network "$neural" sjfa
  export_hybrid hybrid
}

adapt_hybrid() { # Both parts learn from a trial with the weight that their fusion gave it.
  local name=hybrid-progressive
  stage 11 "hybrid: progressive adaptation"
  score_network "$name-network" hybrid
  score_sjfa "$name-sjfa" tza hybrid
  fuse "$name" "$neural/calibration-$name" "$neural" "$name-network" "$neural" "$name-sjfa"
  export_hybrid "$name" --weigh-by "$neural/calibration-hybrid"
}

score_network() { # NAME [WEIGHING_SYSTEM]
  local set
  for set in $sets; do
    score_part "$1" "${2:-}" "$neural/backend" "$neural/vectors/$set" --enrol "$corpus/$set/enrol"
  done
}

score_sjfa() { # NAME NORM [WEIGHING_SYSTEM]
  local set
  for set in $sets; do
    score_part "$1" "${3:-}" "$work/sjfa/speakers/$set" "$work/stats/$set" --norm "$2" "${llr_cohort[@]}"
  done
}

score_part() { # NAME WEIGHING_SYSTEM MODELS TESTS OPTION..., for `set`. Without such a system, models do not learn.
  if [ -n "$2" ]; then set -- "$@" --progressive unsupervised --weigh-by "$work/scores/$set/$2.txt"; fi
  run score "$3" "$4" "$corpus/$set/$trials" "$neural/scores/$set/$1.txt" "${@:5}" "${neural_options[@]}"
}

export_network() { # SYSTEM [MODEL COHORT] [OPTION...]
  run export-system "$neural/calibration-$1" "$neural/backend" "$neural/vectors/background" "${@:2}" \
    "$work/system-$1" "${neural_options[@]}"
}

export_hybrid() { # SYSTEM [OPTION...]
  export_network "$1" "$work/sjfa/model" "$work/stats/background" "${llr_cohort[@]:2}" "${@:2}"
}
