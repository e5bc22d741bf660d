"""What Python programs call, and the results that they get."""
