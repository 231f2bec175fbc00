# shellcheck shell=bash disable=SC2154,SC2034
# The systems on the pretrained network: `neural`, and `hybrid`, which fuses it with Structural JFA. Their files are in
# WORK/neural/, and their settings in configs/neural.toml.

embed_corpus() {
  local set
  neural=$work/neural
  neural_options=(-C "$configs/neural.toml")
  stage 1 "the network's embeddings and their back end"
  for set in background dev; do
    run embed campplus "$corpus/$set/wav.scp" "$neural/vectors/$set" "${neural_options[@]}"
  done
  run train-backend "$neural/vectors/background" "$corpus/background/utt2spk" "$neural/backend" "${neural_options[@]}"
  run score "$neural/backend" "$neural/vectors/dev" "$corpus/dev/$trials" "$neural/scores/dev/network.txt" \
    --enrol "$corpus/dev/enrol" "${neural_options[@]}"
}

train_neural() {
  stage 10 "neural: calibration"
  run train-calibration "$corpus/dev/$key" "$neural/scores/dev/network.txt" "$neural/calibration-neural"
  finish_network neural
}

train_hybrid() {
  stage 11 "hybrid: Structural JFA, fusion and calibration"
  train_model sjfa
  enrol sjfa llr
  run score "$work/sjfa/speakers/dev" "$work/stats/dev" "$corpus/dev/$trials" "$neural/scores/dev/sjfa.txt" \
    --norm tz "${llr_cohort[@]}" "${neural_options[@]}"
  run train-calibration "$corpus/dev/$key" "$neural/scores/dev/"{network,sjfa}.txt "$neural/calibration-hybrid"
  finish_network hybrid "$work/sjfa/model" "$work/stats/background" "${llr_cohort[@]:2}"
}

finish_network() { # SYSTEM [MODEL COHORT OPTION...]
  run export-system "$neural/calibration-$1" "$neural/backend" "$neural/vectors/background" "${@:2}" \
    "$neural/fusion-$1" "${neural_options[@]}"
  finish_system "$1" "$neural/fusion-$1" "$work/system-$1"
}
