"""Where a person's time is best spent: on labels that seem wrong, and on texts worth labelling."""
