"""From a request to a list: resolve, eligibility, retrieve, features, score, rerank, backfill."""
