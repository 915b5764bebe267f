"""Items, chats, rubrics, labels, verdicts and hashes: the words that every package uses."""
