# shellcheck shell=bash disable=SC2154
# The rows of the Structural JFA paper's table, each a GMM-SVM system. They are added to `systems`.

row() { # MODEL [TREE OPTION...]: trains and scores one row of the table, after that of jfa
  local reuse=(--reuse "$work/jfa/model")
  case $1 in sp-*) reuse=() ;; esac # speaker priors train their own V and U
  stage 4 "$1"
  systems+=" $1-svm"
  model_file=$work/$1/model
  if [ $# -eq 1 ]; then
    train_model "$1"
  else
    run train-sjfa "$work/ubm" "$2" "$work/stats/background" "$corpus/background/utt2spk" "$model_file" \
      "${@:3}" ${reuse[@]+"${reuse[@]}"}
  fi
  score_model "$1"
}

structural_rows() { # SHAPE: speaker priors, and back-off at each of `thresholds`. Sets `name` and `tree`.
  local count
  name=${1//\//x}
  tree=$work/trees/$name
  run build-tree "$work/ubm" "$tree" --shape "$1"
  row "sp-$name" "$tree" --variant speaker-priors
  for count in $thresholds; do
    # As in the paper, the nodes have the ranks of the Gaussians' JFA, as far as their columns allow.
    row "bo-$name-$count" "$tree" --variant back-off --min-count "$count" --back-off printed \
      --node-speaker-rank 1000 --node-session-rank 1000
  done
}
