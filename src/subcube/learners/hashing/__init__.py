"""Finding parities of any degree by hashing them into buckets and reading them bit by bit."""
