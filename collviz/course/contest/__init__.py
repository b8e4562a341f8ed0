"""The fastest proved allreduce: judging the entries, and the leaderboard."""
