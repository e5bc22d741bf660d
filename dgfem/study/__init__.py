"""Studies: every combination of some case keys, as a table and as plots."""
