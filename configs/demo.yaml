# `make demo`: ten starter dialogues on a model so small that many of its rewrites fail their checks.
# A file given with --config (CONFIG= in Make) is laid over this one.

paths:
  out_dir: data/demo

llm:
  model: local:HuggingFaceTB/SmolLM2-135M-Instruct

run:
  max_failed_share: 0.9

sample:
  size: 10

synth:
  dialogues_per_rewrite: 1
  min_quota_share: 0

turns:
  summary_bullets: [3, 3]

train:
  second_encoder: null                  # saves a large download and most of the training time
