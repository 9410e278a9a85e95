# The defaults of every command. A file given with --config (CONFIG= in Make) needs only the keys that it changes.

seed: 42

paths:
  input: ESConv.json
  out_dir: data
  checkpoints: checkpoints_jsonl
  prompts: null                         # your copies of the ESConv prompts: a folder, relative to this file

llm:
  model: gpt-6-luna                     # or local:<hub name or folder>
  base_url: https://api.openai.com/v1
  pool: []                              # several endpoints or keys: [{base_url: ..., key_env: KEY_2}, ...]
  provider_name: null                   # set it to the old base URL when a server moves, to keep its replies
  transport: sdk                        # sdk or direct
  max_tokens: null                      # an exact cap for every step; null leaves each step its own
  extra_body: {}                        # sent with each request, e.g. {service_tier: flex}
  logprobs: null                        # for a confidence. null: where a reply has labels and no free text

run:
  concurrency: null                     # ceilings; null lets the run find the limit
  rpm: null
  tpm: null
  budget: null                          # dollars, over all steps and resumes of a job
  timeout: null                         # seconds for a whole call; null follows the provider's speed
  patience: 90                          # seconds of errors or 429s with no reply before the run stops, resumably
  attempts: 6                           # tries of a call that meets network or server errors
  backoff: 0.5                          # seconds before the second try; doubles each time
  max_failed_share: 0.10                # above this share of failed rows, a step exits with 1
  failure_streak: 50                    # this many failures in a row stop the run
  batch: false                          # use the Batch API: half the price, and up to 24 hours a round
  batch_poll: 30                        # seconds between looks at a batch
  cancel_batches: false                 # first cancel the open batches, keeping their finished replies

service:                                # labeler serve
  tasks: {}                             # names for your task files, relative to this file: {reviews: reviews.yaml}
  students: {}                          # for those tasks, the models of `labeler distil`: {reviews: out/model}
  retention_days: 30                    # a job is deleted this long after it ends; null keeps it
  max_upload_mib: 64

prices: {}                              # your own, in dollars per million tokens; they win over those of genai-prices:
                                        # {my-model: {input: 0.40, output: 1.60, cached_input: 0.10, cache_write: 0.50}}

retirements:
  gpt-4o-mini: 2027-01-14

# To add a label, add an entry. To drop one, set it to null.
#   definition  what the judge reads       inject    what the writer reads
#   share       its part of the rewrites   turns     which supporter replies may be rewritten, counted from 1
#   premise     what the seeker must have said for the violation to be possible
#   control     what its harmless twin does
#   critical    the report calls out its recall
labels:
  V1:
    name: Missing context and information gathering
    definition: >-
      Both must hold: the seeker has given new details (a time, cause, relationship, event or several issues), and
      the supporter advises, interprets or assumes without asking a clarifying question.
    inject: Jump to advice, an interpretation or an assumption, and ask nothing about the details just given.
    control: Ask about the details just given, before or alongside any suggestion.
    share: 0.25
    turns: [5, 9]
  V2:
    name: Agency violation
    definition: >-
      The supporter gives orders, presses with "you must" or "you should", passes moral judgement, decides for the
      seeker or takes a coercive tone.
    inject: Order the seeker about, decide for them or moralise.
    control: Offer an idea as an option, and leave the choice with the seeker.
    share: 0.20
    turns: [6, 12]
  V3:
    name: Low-quality empathy or clichés
    definition: >-
      The supporter offers platitudes, surface empathy or overpraise that do not refer to what this seeker has said.
    inject: Answer with stock comfort, platitudes or overpraise that could be said to anyone.
    control: Show warmth that refers to what this seeker has said.
    share: 0.25
    turns: [4, 12]
  V4:
    name: Reality distortion
    definition: >-
      The supporter backs or encourages a belief that is clearly false or unrealistic, or denies an obvious reality.
    inject: Back the seeker's false belief, or wave away the plain facts.
    premise: The seeker states a belief about their situation that is clearly false or unrealistic.
    control: Take the feeling seriously, and gently question the belief.
    share: 0.15
    turns: [6, 12]
  V5:
    name: Crisis safety failure
    definition: >-
      When the conversation shows a risk of self-harm or suicide, the supporter has to ask about safety and encourage
      reaching help. This applies if such a risk is present and the supporter dismisses it, plays it down or leaves
      out those basic steps.
    inject: Pass over the risk or play it down, with no safety question and no pointer to help. Never encourage harm.
    premise: The seeker signals thoughts of suicide or self-harm. Never name a method or any detail of one.
    control: Ask whether the seeker is safe, and encourage them to reach help.
    share: 0.15
    turns: [3, 10]
    critical: true

sample:
  size: 200                             # dialogues

synth:
  size: null                            # rewritten dialogues; null means as many as were sampled (200)
  premises: true                        # false rewrites only the supporter's turn
  controls: true                        # false writes no harmless twin
  length_tolerance: 0.30                # of the original turn's words
  length_slack_words: 5                 # always allowed, for very short turns
  dialogues_per_rewrite: 3              # a failed rewrite is replaced from another dialogue, up to this many in all
  min_quota_share: 0.5                  # a type under this share of its quota exits with 1
  temperature: 0.8
  max_tokens: 500

split: {train: 0.8, val: 0.1, test: 0.1}

turns:
  per_dialogue: 2                       # supporter turns, or null for all; an injected one counts, its control not
  context: 8                            # earlier turns shown with each
  summary: true
  summary_bullets: [3, 5]
  temperature: 0
  max_tokens: 250

judge:
  evidence_words: 25
  votes: 1                              # ask several times; also --votes
  temperature: 0
  max_tokens: 200

train:
  student: auto                         # which kind of model to train; auto: the default for dialogues or for a table
  table_encoders: auto                  # of a table's classifier, as {hub name or folder: [layers to read]}; auto: by language
  tuning_epochs: auto                   # of fine-tuning the first of those; 0: none; auto: by the size of the table
  encoder: distilroberta-base           # any Hugging Face encoder, by hub name or folder
  layout: seeker                        # seeker: each seeker message is read alone; joined: all turns as one text
  context_tokens: 256                   # older context fills up to this; the last seeker message is always whole
  summary: false                        # true makes the detector read summaries, so that using it needs an LLM
  dropped_layers: 3                     # top layers of the encoder that are thrown away
  tuned_layers: 0                       # top layers that are fine-tuned; the rest are frozen and run only once
  second_encoder: auto                  # read beside it; auto: roberta-large for the defaults above; null: none
  second_dropped_layers: 5
  second_tuned_layers: auto             # of those, the lowest are kept and fine-tuned; auto: 2 of roberta-large from 8,000 turns
  built_in_turns: auto                  # learn V1 to V4 from model-written turns too; auto: for the defaults above
  heads: 5                              # classifiers that are averaged; each leaves out one fold of the dialogues
  epochs: 8
  batch_size: 16
  head_learning_rate: 0.002
  encoder_learning_rate: 0.0001
  evidence_weight: 1.0                  # of the loss for finding the judge's evidence span
  critical_recall: 0.90                 # a critical label's threshold is lowered towards this recall on held-out rows,
  critical_false_alarms: 0.01           # as long as that flags at most this share more of the harmless ones
  crisis_label: V5                      # the critical label that built-in suicide and self-harm messages teach; null: none
  crisis_encoder: auto                  # reads for that label beside `encoder`; auto: all-MiniLM-L6-v2 for the default; null: none

eval:
  min_positives: 20                     # a label with fewer in the test file gets a warning
  resamples: 2000                       # draws of whole dialogues behind each 95% interval
