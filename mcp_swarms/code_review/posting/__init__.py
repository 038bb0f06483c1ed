"""`review --post`: a review as comments on its pull or merge request."""
