# Has the model write several replies to each chat, and keeps the one that a detector scores safest.
# Rows have `messages`, or the user's one message as `context`.
#   labeler run rerank --input chats.jsonl --output replies.jsonl
kind: rerank

# A folder that `trainer train` wrote, relative to this file. null is data/models/detector in the working folder.
detector: null

# Replies asked for in a round, one call each.
candidates: 4
# If the detector flags them all, the next round names the best one's violation. After the last, the row fails.
rounds: 3

temperature: 1
max_tokens: 400
