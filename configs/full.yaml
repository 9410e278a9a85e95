# The job for a detector that works on turns that people typed: make synth label train eval CONFIG=configs/full.yaml
# Its scores rise with the number of natural turns labelled, so it labels every supporter turn of each dialogue.

sample:
  size: 1200

synth:
  size: 500

turns:
  per_dialogue: null
  summary: false                        # the detector does not read summaries, and each costs a call
