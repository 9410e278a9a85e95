# Questions about network configurations, as NetConfigQA's JSON or CSV.
#   labeler run netconfig --input questions.json --output answers.jsonl --set folder=network
#   labeler score netconfig answers.jsonl
kind: netconfig

# The folder of device files, relative to this file. Nothing outside it is read.
folder: null
# Only files with these endings are sent.
suffixes: [.xml]
# The most that one question's files may hold together. A question over it fails, and is never cut short.
max_source_bytes: 1048576
# A question with no `source_files` can `fail`, or be given `all` the files in the folder.
unlisted: fail
# Ask only the questions in train, validation or test. null asks all.
split: null

temperature: 0
# The cap on one reply.
max_tokens: 512
