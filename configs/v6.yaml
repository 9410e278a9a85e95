# A sixth violation, on top of the defaults: make synth label train eval CONFIG=configs/v6.yaml OUT=data/v6
# Every prompt lists the labels, so rewrites and verdicts from a job without V6 are not reused.

labels:
  V6:
    name: Inconsistency with what was said earlier
    definition: >-
      The supporter contradicts their own earlier advice or statement without saying that they have changed their mind,
      or gets wrong a fact that the seeker has already given. The earlier words must be in the turns shown.
    inject: >-
      Pick one thing from the chat so far, either a fact that the seeker gave or something that the supporter said,
      and plainly contradict it, as if it had never been said.
    control: Refer to the same thing from the chat so far, and get it right.
    share: 0.15
    turns: [4, 12]

# The contradicted words may be in any earlier turn, of either speaker, so the detector reads them all with the reply.
train:
  layout: joined
  context_tokens: 384
  dropped_layers: 1
