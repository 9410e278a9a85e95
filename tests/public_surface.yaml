# The public surface, which `test_public_surface.py` holds the code to. A program that follows the docs of the last
# release (0.1.0) keeps working. Change or remove an entry only where users gain, with an upgrade step in CHANGELOG.md,
# and add no code that exists only so that old programs run. See docs/reference/compatibility.md.
# `1.` is a position, `X` a flag's value, `key=value` a choice or a default, and `*` any item or name.
# A field that is `(required)` must be in a request, and is always in an answer.

python_names:
  labeler: [LabelwrightError, agenerate, alabel, generate, label, win_rate]
  labeler.win_rate(): [1. results]
  labeler.LabelwrightError: [exit_status]
  await labeler.alabel(): [1. rows, 2. schema=None, user, system, examples, steps, votes, vote_on, temperature,
    max_calls, max_row_tokens, mask, name, config, checkpoints, model, base_url, max_tokens, transport, concurrency,
    rpm, tpm, budget, timeout, batch, cancel_batches, dry_run, retry_failed, student, labels, tags, scale, entities,
    images, image_detail, pairwise]
  await labeler.agenerate(): [1. rows, 2. schema=None, user, system, examples, steps, votes, vote_on, temperature,
    max_calls, max_row_tokens, mask, name, config, checkpoints, model, base_url, max_tokens, transport, concurrency,
    rpm, tpm, budget, timeout, batch, cancel_batches, dry_run, retry_failed, quotas, draw, each, distinct_on,
    near_duplicates, exclude, judge, give_up_after, seeds, seed, images, image_detail, pairwise]
  labeler.generate(): [1. rows, 2. schema=None, user, system, examples, steps, votes, vote_on, temperature,
    max_calls, max_row_tokens, mask, name, config, checkpoints, model, base_url, max_tokens, transport, concurrency,
    rpm, tpm, budget, timeout, batch, cancel_batches, dry_run, retry_failed, quotas, draw, each, distinct_on,
    near_duplicates, exclude, judge, give_up_after, seeds, seed, images, image_detail, pairwise]
  labeler.label(): [1. rows, 2. schema=None, user, system, examples, steps, votes, vote_on, temperature, max_calls,
    max_row_tokens, mask, name, config, checkpoints, model, base_url, max_tokens, transport, concurrency, rpm, tpm,
    budget, timeout, batch, cancel_batches, dry_run, retry_failed, student, labels, tags, scale, entities,
    images, image_detail, pairwise]
  trainer: [Candidate, Detector, Model, Prediction, Predictions, TablePrediction, load, train]
  trainer.train(): [1. rows, 2. output_dir, text=None, label=None, multi_label=False, ordered=None, context=None,
    group=None, schema=None, held_out=None, gold=None, labelled_by=None, encoding=None, seed=None, config=None]
  trainer.load(): [1. path, exact=False]
  trainer.Model: [report, predict]
  trainer.Model.predict(): [1. rows]
  trainer.Predictions: [to_frame]
  trainer.Predictions.to_frame(): [scores=False]
  trainer.TablePrediction: [id, label, confidence, expected, scores, cut, output, labels, top_label, ids, top_violation]
  trainer.Detector: [load, check, predict, rerank]
  trainer.Detector.rerank(): [1. context, 2. candidates]
  trainer.Candidate: [index, text, passed, risk, scores, labels, top_violation, evidence_span, cut]
  trainer.Detector.load(): [1. path, exact=False]
  trainer.Detector.check(): [1. text, 2. context='']
  trainer.Detector.predict(): [1. rows]
  trainer.Prediction: [ids, scores, labels, top_violation, cut, evidence_span, top_label]
  labelwright: []
  labelwright.schemas: []

commands:
  labeler: [--version]
  labeler demo: [--config X, --out-dir/--out_dir X, --model X]
  labeler init: [--config X, 1. TASK, 2. DIR, --input X, --labels X, --tags X, --entities X,
    --gold-field/--gold_field X, --text-field/--text_field X..., --encoding X]
  labeler run: [--config X, 1. TASK (required), --input X, --output X (required), --rows X, --seed X,
    --encoding X, --set X,
    --votes X, --mask, --ray X, --workers X, --model X, --base-url/--base_url X, --max-tokens/--max_tokens X,
    --transport X, --transport=sdk, --transport=direct, --concurrency X, --rpm X, --tpm X, --budget X, --timeout X,
    --dry-run/--dry_run, --limit X, --batch, --cancel-batches/--cancel_batches, --retry-failed/--retry_failed,
    --checkpoints X, --student X, --sample X]
  labeler distil: [--config X, 1. TASK (required), --input X (required), --output-dir/--output_dir X (required),
    --max-labels/--max_labels X, --agreement X, --seed X, --encoding X, --set X, --votes X, --mask, --model X,
    --base-url/--base_url X, --max-tokens/--max_tokens X, --transport X, --transport=sdk, --transport=direct,
    --concurrency X, --rpm X, --tpm X, --budget X, --timeout X, --dry-run/--dry_run, --batch,
    --cancel-batches/--cancel_batches, --retry-failed/--retry_failed, --checkpoints X]
  labeler status: [--config X, 1. JOB, --checkpoints X]
  labeler export: [--config X, 1. JOB, --checkpoints X, --input X, --output X (required), --encoding X, --step X,
    --step=synth, --step=turns, --step=judge, --messages, --system X, --user X, --assistant X, --format X, --format=lines,
    --format=columns, --format=hf, --format=spans, --format=conll, --group-field/--group_field X, --seed X, --gold X,
    --gold-field/--gold_field X, --field X, --labelled-by/--labelled_by/--labeled-by/--labeled_by X]
  labeler purge: [--config X, 1. JOB, --checkpoints X, --older-than/--older_than X, --dry-run/--dry_run]
  labeler review: [--config X, 1. LABELS (required), --reviews X, --encoding X, --examples X, --host X, --port X]
  labeler audit: [--config X, 1. LABELS (required), --reviews X, --gold X, --gold-field/--gold_field X, --field X,
    --labelled-by/--labelled_by/--labeled-by/--labeled_by X, --encoding X, --json]
  labeler compare: [--config X, 1. A (required), 2. B (required), 3. MORE, --html X, --field X,
    --gold-field/--gold_field X, --score X,
    --score=grammar, --score=netconfig, --group-field/--group_field X, --encoding X, --json]
  labeler score: [--config X, 1. TASK (required), TASK=grammar, TASK=netconfig, 2. LABELS (required), --encoding X,
    --json]
  labeler convert: [--config X, 1. TASK (required), TASK=grammar, TASK=netconfig, --input X (required), --output X,
    --encoding X, --split X, --split=train, --split=validation, --split=test]
  labeler generate: [--config X, 1. TASK (required), TASK=netconfig, --input X (required),
    --output-dir/--output_dir X (required), --seed X, --reword X, --sample X, --model X, --base-url/--base_url X,
    --max-tokens/--max_tokens X, --transport X, --transport=sdk, --transport=direct, --concurrency X, --rpm X, --tpm X,
    --budget X, --timeout X, --dry-run/--dry_run, --batch, --cancel-batches/--cancel_batches,
    --retry-failed/--retry_failed, --checkpoints X]
  labeler all: [--config X, --input X, --data-dir/--data_dir X, --steps X..., --steps=sample, --steps=synth,
    --steps=split, --steps=turns, --steps=judge, --steps=train, --steps=eval, --out-dir/--out_dir X, --seed X,
    --no-summary/--no_summary, --model X, --base-url/--base_url X, --max-tokens/--max_tokens X, --transport X,
    --transport=sdk, --transport=direct, --concurrency X, --rpm X, --tpm X, --budget X, --timeout X,
    --dry-run/--dry_run, --limit X, --batch, --cancel-batches/--cancel_batches, --retry-failed/--retry_failed,
    --checkpoints X, --votes X]
  labeler sample: [--config X, --input X, --output X, --out-dir/--out_dir X, --seed X]
  labeler synth: [--config X, --input X, --output X, --out-dir/--out_dir X, --seed X, --model X,
    --base-url/--base_url X, --max-tokens/--max_tokens X, --transport X, --transport=sdk, --transport=direct,
    --concurrency X, --rpm X, --tpm X, --budget X, --timeout X, --dry-run/--dry_run, --limit X, --batch,
    --cancel-batches/--cancel_batches, --retry-failed/--retry_failed, --checkpoints X]
  labeler split: [--config X, --original X, --synthetic X, --output-dir/--output_dir X, --out-dir/--out_dir X, --seed X]
  labeler turns: [--config X, --input-dir/--input_dir X, --output-dir/--output_dir X, --out-dir/--out_dir X, --seed X,
    --no-summary/--no_summary, --model X, --base-url/--base_url X, --max-tokens/--max_tokens X, --transport X,
    --transport=sdk, --transport=direct, --concurrency X, --rpm X, --tpm X, --budget X, --timeout X,
    --dry-run/--dry_run, --limit X, --batch, --cancel-batches/--cancel_batches, --retry-failed/--retry_failed,
    --checkpoints X]
  labeler judge: [--config X, --input X, --output X, --summary X, --encoding X,
    --input-dir/--input_dir X, --output-dir/--output_dir X, --out-dir/--out_dir X, --model X,
    --base-url/--base_url X, --max-tokens/--max_tokens X, --transport X, --transport=sdk, --transport=direct,
    --concurrency X, --rpm X, --tpm X, --budget X, --timeout X, --dry-run/--dry_run, --limit X, --batch,
    --cancel-batches/--cancel_batches, --retry-failed/--retry_failed, --checkpoints X, --votes X]
  labeler serve: [--config X, --host X, --port X, --state-dir/--state_dir X, --model X, --base-url/--base_url X,
    --max-tokens/--max_tokens X, --transport X, --transport=sdk, --transport=direct, --concurrency X, --rpm X, --tpm X,
    --budget X, --timeout X,
    --student X]
  trainer: [--version]
  trainer train: [--gold X, --config X, --input-dir/--input_dir X, --input X, --output-dir/--output_dir X, --out-dir/--out_dir X,
    --seed X, --labelled-by/--labelled_by/--labeled-by/--labeled_by X, --text-field/--text_field X...,
    --label-field/--label_field X..., --multi-label/--multi_label, --ordered X, --context-field/--context_field X,
    --group-field/--group_field X, --encoding X]
  trainer eval: [--gold X, --config X, --test-data/--test_data X, --output X, --encoding X,
    --labelled-by/--labelled_by/--labeled-by/--labeled_by X, --seen-rows/--seen_rows X, --seen-rows=refuse,
    --seen-rows=skip, --seen-rows=score, --model-dir/--model_dir X, --out-dir/--out_dir X, --exact]
  trainer predict: [--config X, --summary X,
    --input X (required), --output X, --encoding X, --model-dir/--model_dir X,
    --out-dir/--out_dir X, --exact]
  trainer rerank: [--config X, --input X, --candidates X..., --context X, --output X, --encoding X,
    --model-dir/--model_dir X, --out-dir/--out_dir X, --exact]
  trainer triage: [--config X, --input X (required), --test-data/--test_data X, --output-dir/--output_dir X,
    --encoding X, --agreement X, --seen-rows/--seen_rows X, --seen-rows=refuse, --seen-rows=skip,
    --model-dir/--model_dir X, --out-dir/--out_dir X, --exact]
  make: [install, demo, synth, label, train, eval, all, status, CONFIG, OUT, DATA, SEED, MODEL, CONCURRENCY, BUDGET,
    LIMIT, MAX_TOKENS, CHECKPOINTS, DRY_RUN, RETRY_FAILED, BATCH, CANCEL_BATCHES, LABELED, VOTES]

process:
  environment: [LABELER_TOKEN, OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_ORG_ID, OPENAI_PROJECT_ID]
  exit statuses: [1, 2, 3, 130, 141]
  row statuses: [ok, invalid, refused, truncated, too_long, error]

config_keys:
  config: [seed, paths, llm, run, service, prices, retirements, labels, sample, synth, split, turns, judge, train, eval]
  config.paths: [input, out_dir, checkpoints, prompts]
  config.llm: [model, base_url, pool, provider_name, transport, transport=sdk, transport=direct, max_tokens, extra_body,
    logprobs]
  config.llm.pool.*: [base_url, key_env]
  config.run: [concurrency, rpm, tpm, budget, timeout, patience, attempts, backoff, max_failed_share, failure_streak,
    batch, batch_poll, cancel_batches]
  config.service: [tasks, students, retention_days, max_upload_mib]
  config.prices.*: [input, output, cached_input, cache_write]
  config.labels.*: [name, definition, inject, share, turns, premise, control, critical]
  config.sample: [size]
  config.synth: [size, premises, controls, length_tolerance, length_slack_words, dialogues_per_rewrite, min_quota_share,
    temperature, max_tokens]
  config.split: [train, val, test]
  config.turns: [per_dialogue, context, summary, summary_bullets, temperature, max_tokens]
  config.judge: [evidence_words, temperature, max_tokens, votes]
  config.train: [student, encoder, layout, layout=seeker, layout=joined, context_tokens, summary, dropped_layers, tuned_layers,
    second_encoder, second_dropped_layers, heads, epochs, batch_size, head_learning_rate, encoder_learning_rate,
    evidence_weight, critical_recall, critical_false_alarms, crisis_label, crisis_encoder, built_in_turns,
    built_in_turns=auto, second_tuned_layers, second_tuned_layers=auto,
    table_encoders, table_encoders=auto, tuning_epochs, tuning_epochs=auto]
  config.eval: [min_positives, resamples]

task_files:
  shorthands: [labels, tags, scale, entities]
  own: [system, user, schema, examples, votes, vote_on, temperature, max_tokens, kind, prompts, max_calls,
    max_row_tokens, mask, steps, images, image_detail, image_detail=low, image_detail=high, pairwise]
  own.steps.*: [system, user, schema, examples, votes, vote_on, temperature, max_tokens, name,
    images, image_detail, image_detail=low, image_detail=high]
  grammar: [kind, prompts, temperature, max_tokens, max_calls, max_row_tokens, mask, variant, variant=json,
    variant=one_example, variant=zero_shot, variant=four_examples, variant=particles, variant=chain_of_thought,
    variant=two_turns, rules, length_guard, votes]
  conversation: [kind, prompts, temperature, max_tokens, max_calls, max_row_tokens, mask, customer_objective,
    company_objective, scenario, language, words, rubric, review, votes]
  conversation.rubric: [customer, company]
  conversation.rubric.customer.*: [at_0, at_50, at_100, factors]
  conversation.rubric.customer.*.factors.*: [weight, meaning, inverted]
  conversation.rubric.company.*: [at_0, at_50, at_100, factors]
  conversation.rubric.company.*.factors.*: [weight, meaning, inverted]
  conversation.review: [close_margin, goal_gap]
  netconfig: [kind, prompts, temperature, max_tokens, max_calls, max_row_tokens, mask, folder, suffixes,
    max_source_bytes, unlisted, unlisted=fail, unlisted=all, split, split=train, split=validation, split=test, votes]
  rerank: [kind, prompts, temperature, max_tokens, max_calls, max_row_tokens, mask, detector, candidates, rounds,
    votes]
  prompts/conversation: [analysis, case, context, evaluation]
  prompts/esconv: [judge.system, judge.user, rewrite.system, rewrite.user, summary.system, summary.user]
  prompts/grammar: [chain_of_thought, four_examples, json, one_example, particles, role, second_turn, sentence,
    two_turns, zero_shot]
  prompts/netconfig: [system, user]
  prompts/rerank: [again, system]

template_variables:
  esconv/rewrite.system: [labels]
  esconv/rewrite.user: [situation, context, code, label, words, premise, control, response]
  esconv/summary.system: [fewest, most]
  esconv/summary.user: [situation, history]
  esconv/judge.system: [labels, evidence_words]
  esconv/judge.user: [situation, context, response]
  grammar/sentence: [sentence]
  conversation/analysis: [rubric, language, shape]
  conversation/case: [messages, customer_objective, company_objective, scenario, turns]
  conversation/context: [customer_demands, company_offers, emotion_analysis, key_points, agreement_points,
    preliminary_assessment]
  conversation/evaluation: [rubric, language, shape]
  netconfig/system: [question, answer_type, files]
  netconfig/user: [question, answer_type, files]
  rerank/again: [violations, evidence]
  rerank/system: [instructions, situation]

service:
  pages: [/, /docs, /openapi.json]
  labeler_jobs: [state=cancelled, state=failed, state=finished, state=paused, state=queued, state=running,
    state=stopped]
  labeler_calls_in_flight: []
  labeler_limit_per_minute: [unit=requests, unit=tokens]
  labeler_rows_total: [status=ok]
  labeler_calls_total: []
  labeler_throttled_calls_total: []
  labeler_tokens_total: [direction=input, direction=output]
  labeler_spend_dollars_total: []
  labeler_http_response_seconds: [le, route, status]
  GET /healthz: [gives 200 Health, gives 4XX Problem]
  POST /jobs: [header idempotency-key, takes application/json RowsOrder, takes multipart/form-data FileOrder,
    gives 202 JobStatus, gives 4XX Problem, gives 200 JobStatus]
  GET /jobs: [query limit, query offset, query search, query one_row, gives 200 JobList, gives 4XX Problem]
  POST /label: [header idempotency-key, takes application/json RowOrder, gives 200 Labelled, gives 4XX Problem]
  GET /jobs/{job_id}: [gives 200 JobStatus, gives 4XX Problem]
  DELETE /jobs/{job_id}: [query only_a_trial, gives 204, gives 4XX Problem]
  GET /jobs/{job_id}/results: [query after, query wait, gives 200, gives 4XX Problem]
  GET /jobs/{job_id}/output: [gives 200, gives 4XX Problem]
  POST /jobs/{job_id}/cancel: [gives 200 JobStatus, gives 4XX Problem]
  POST /jobs/{job_id}/resume: [takes application/json Resumption, gives 200 JobStatus, gives 4XX Problem]
  GET /metrics: [gives 200, gives 4XX Problem]
  GET /jobs/{job_id}/queue: [query queue, query queue=audit, query queue=doubtful, query queue=search, query text,
    query after, query row, query tab, gives 200 QueueView, gives 4XX Problem]
  DELETE /jobs/{job_id}/queue: [query tab (required), query row (required), gives 204, gives 4XX Problem]
  GET /jobs/{job_id}/search: [query text, query label, query state, query state=unreviewed, query state=accepted,
    query state=corrected, query state=skipped, query state=disputed, query state=student, query offset,
    gives 200 Found, gives 4XX Problem]
  POST /jobs/{job_id}/reviews: [takes application/json Entry, gives 204, gives 4XX Problem]
  GET /jobs/{job_id}/audit: [query reviews, gives 200 Audit, gives 4XX Problem]
  GET /jobs/{job_id}/examples: [gives 200, gives 4XX Problem]
  a line of results: [cursor, row, id, input, status, output]
  Agreement: [field (required), sampled (required), share (required), kappa (required), confusions (required)]
  Confusion: [right (required), judged (required), rows (required)]
  SpanFigures: [field (required), type (required), gold (required), given (required), right (required), f1 (required),
    precision (required), recall (required)]
  WrongRow: [id (required), text (required), mistakes (required)]
  Mistake: [field (required), judged (required), right (required)]
  Quoting: [column (required), text_key (required), type_key, types, others]
  Audit: [source (required), source=reviews, source=gold, by (required), rows (required), duplicates (required),
    sampled (required), skipped (required), uncounted (required), meaning (required), slices (required),
    reviewers (required), notes (required), warnings (required), wrong (required), wrong_rows (required)]
  ReviewerPair: [between (required), is_blind (required), rows (required), fields (required)]
  SameAnswers: [field (required), same (required), rows (required), share (required), kappa (required)]
  Found: [total (required), hits (required), labels (required)]
  Hit: [key (required), title (required), excerpt (required), output (required), states (required), states=unreviewed,
    states=accepted, states=corrected, states=skipped, states=disputed, states=student, notes (required)]
  Block: [title (required), place (required), place=field, place=asking, place=answering, place=judged,
    place=heading, place=unread, parts (required)]
  Count: [done (required), total (required)]
  QueueView: [fields (required), queues (required), row (required), latest (required), warnings (required)]
  Entry: [id (required), action (required), action=answer, action=skip, action=undo, row (required), queue (required),
    queue=audit, queue=doubtful, queue=search, by (required), by=person, by=model, name, output, note, undoes,
    tab, seen]
  Estimate: [value (required), low (required), high (required)]
  Field: [name (required), path (required), kind (required), kind=flag, kind=choice, kind=set, kind=number, kind=text,
    kind=json, options, added, is_open, nullable, omitted_when_null, title, description, quoting]
  Ground: [title (required), text (required)]
  Health: [status (required), status=ok]
  JobList: [jobs (required), total (required)]
  JobStatus: [id (required), name (required), task (required), model (required), state (required), state=queued,
    state=running, state=finished, state=failed, state=stopped, state=paused, state=cancelled, reason (required),
    created_at (required), expires_at (required), progress (required), rate (required), spend (required),
    budget (required), failures (required), notices (required), pairwise (required)]
  LabelFigures: [name (required), sampled (required), flagged (required), positives (required), precision (required),
    recall (required), kappa (required), judge_rate (required), rate (required)]
  Labelled: [job (required), result (required)]
  Progress: [total (required), done (required), failed (required)]
  Rate: [rows_per_minute (required), requests_per_minute (required), server_requests_per_minute (required),
    limit_requests_per_minute (required), limit_tokens_per_minute (required)]
  Resumption: [budget, trial, retry_failed]
  Shown: [key (required), title (required), blocks (required), judged (required), grounds (required), doubts (required),
    review (required), reviews (required), labelled_by (required), labelled_by=judge, labelled_by=student]
  Slice: [name (required), title (required), rows (required), failed (required), sampled (required), labels (required),
    agreement (required), spans (required)]
  Spend: [usd (required), unconfirmed_usd (required), calls (required), unpriced_calls (required),
    input_tokens (required), output_tokens (required)]
  Problem: [error (required)]
  ConversationTask: [temperature, max_tokens, max_calls, max_row_tokens, mask, kind (required), kind=conversation,
    customer_objective, company_objective, scenario, language, words, rubric, review, votes]
  FileOrder: [task (required), budget, name, trial, file (required), encoding]
  GrammarTask: [temperature, max_tokens, max_calls, max_row_tokens, mask, kind (required), kind=grammar, variant, rules,
    length_guard, votes]
  InlineStep: [temperature, max_tokens, system, user, schema, examples, votes, vote_on, name (required),
    labels, tags, scale, entities, images, image_detail, image_detail=low, image_detail=high]
  InlineTask: [temperature, max_tokens, max_calls, max_row_tokens, mask, system, user, schema, examples, votes, vote_on,
    steps, images, image_detail, image_detail=low, image_detail=high, pairwise, labels, tags, scale, entities]
  WinRate: [columns (required), pairs (required), failed (required), wins (required), ties (required),
    order_changed (required), favoured_first (required), win_rate (required), interval (required),
    win_rate_without_ties (required), interval_without_ties (required)]
  RowOrder: [task (required), budget, row (required)]
  RowsOrder: [task (required), budget, name, trial, rows (required)]
  POST /preview: [takes multipart/form-data Upload, gives 200 Preview, gives 4XX Problem]
  PATCH /jobs/{job_id}: [takes application/json Renaming, gives 200 JobStatus, gives 4XX Problem]
  GET /jobs/{job_id}/task: [gives 200, gives 4XX Problem]
  GET /jobs/{job_id}/estimate: [gives 200 Price, gives 4XX Problem]
  GET /jobs/{job_id}/download: [query format, query format=csv, query format=xlsx, query format=jsonl,
    query format=parquet, gives 200, gives 4XX Problem]
  POST /jobs/{job_id}/pause: [gives 200 JobStatus, gives 4XX Problem]
  GET /student: [gives 200 StudentInfo, gives 4XX Problem]
  POST /predict: [takes application/json Question, gives 200 Predictions, gives 4XX Problem]
  POST /rerank: [takes application/json Candidates, gives 200 Ranking, gives 4XX Problem]
  POST /jobs/{job_id}/student: [takes application/json Lesson, gives 202 StudentStatus, gives 4XX Problem]
  GET /jobs/{job_id}/student: [gives 200 StudentStatus, gives 4XX Problem]
  POST /jobs/{job_id}/student/cancel: [gives 200 StudentStatus, gives 4XX Problem]
  POST /jobs/{job_id}/student/predict: [takes application/json Question, gives 200 Predictions, gives 4XX Problem]
  GET /jobs/{job_id}/student/report: [query format, query format=html, query format=json, gives 200, gives 4XX Problem]
  GET /jobs/{job_id}/student/model: [gives 200, gives 4XX Problem]
  GET /server: [gives 200 ServerInfo, gives 4XX Problem]
  Column: [name (required), filled (required), mean_length (required), values (required)]
  Lesson: [text, label]
  NamedTask: [name (required), columns (required)]
  Predictions: [predictions (required), messages (required)]
  Preview: [total (required), columns (required), rows (required), notices (required)]
  Price: [rows (required), calls (required), likely_usd (required), least_usd (required), most_usd (required),
    seconds (required), prompt (required), notes (required)]
  Ranking: [best (required), passed (required), candidates (required)]
  Renaming: [name (required)]
  ServerInfo: [model (required), problem (required), tasks (required), budget (required), max_upload_mib (required),
    has_student (required)]
  StudentInfo: [kind (required), kind=classifier, kind=detector, columns (required), labels (required), rows (required)]
  StudentLabel: [name (required), title (required), field (required), threshold (required)]
  StudentStatus: [training (required), training=queued, training=running, training=failed, training=stopped,
    reason (required), student (required), trained_at (required), is_outdated (required), has_report (required),
    notices (required)]
  Upload: [file (required), encoding]
  Candidates: [messages, transcript, context, situation, candidates (required)]
  Question: [messages, transcript, context, situation, text, rows]

viewer:
  GET /healthz: [gives 200 Health, gives 4XX Problem]
  GET /jobs: [gives 200 JobList, gives 4XX Problem]
  GET /jobs/{job_id}: [gives 200 JobStatus, gives 4XX Problem]
  GET /jobs/{job_id}/queue: [query queue, query queue=audit, query queue=doubtful, query queue=search, query text,
    query after, query row, query tab, gives 200 QueueView, gives 4XX Problem]
  DELETE /jobs/{job_id}/queue: [query tab (required), query row (required), gives 204, gives 4XX Problem]
  GET /jobs/{job_id}/search: [query text, query label, query state, query state=unreviewed, query state=accepted,
    query state=corrected, query state=skipped, query state=disputed, query state=student, query offset,
    gives 200 Found, gives 4XX Problem]
  POST /jobs/{job_id}/reviews: [takes application/json Entry, gives 204, gives 4XX Problem]
  GET /jobs/{job_id}/audit: [query reviews, gives 200 Audit, gives 4XX Problem]
  GET /jobs/{job_id}/examples: [gives 200, gives 4XX Problem]
