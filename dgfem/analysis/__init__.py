"""The analyses: a problem in, a result out."""
