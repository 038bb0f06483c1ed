"""One question to one model: the request, its retries and its charges."""
