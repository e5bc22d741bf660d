"""The report of a result folder: one HTML file for a checker."""
