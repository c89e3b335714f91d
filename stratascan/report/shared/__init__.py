"""The page and picture helpers of both reports: a run's and an analysis's."""
