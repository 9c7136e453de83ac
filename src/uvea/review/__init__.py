"""People's verdicts and corrections: their record, their effect on a result, and their tables."""
