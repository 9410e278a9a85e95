# For a machine with a GPU: the detector reads the situation and all eight turns, and every layer is fine-tuned.

train:
  layout: joined
  context_tokens: 512
  dropped_layers: 0
  tuned_layers: 24                      # more than the encoder has means all of them
  encoder_learning_rate: 0.00005
